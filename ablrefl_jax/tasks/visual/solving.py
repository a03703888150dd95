"""The repairs of a board in images, and the rows on which they are measured."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ablrefl_jax.compiling import built_once
from ablrefl_jax.constants import BLANK, Status
from ablrefl_jax.evaluation.controls import Method, standard_methods, with_detector
from ablrefl_jax.evaluation.detectors import Detection, Predictions
from ablrefl_jax.networks.proposal import Network, Params, Proposal
from ablrefl_jax.reflection.options import SolveOptions
from ablrefl_jax.reflection.pipeline import Pipeline, make_pipeline
from ablrefl_jax.reflection.readings import search_readings, with_reading
from ablrefl_jax.reflection.repairs import no_repair, one_call, solver_alone
from ablrefl_jax.reflection.solution import Solution
from ablrefl_jax.reflection.solver import ReflectiveSolver
from ablrefl_jax.reflection.solving import propose, repair_batch, solve
from ablrefl_jax.rules.types import Instance
from ablrefl_jax.tasks.sudoku_puzzles import sudoku_rules
from ablrefl_jax.tasks.visual.learning import READER, network_for, with_empty_cells
from ablrefl_jax.training.config import TrainConfig

RULES = sudoku_rules()
AMBIGUITY = 10.0  # what several solutions cost a reading, in nats
MOST_CORRECTIONS = 6


def pipeline(config: TrainConfig, _: Params, options: SolveOptions, __: Any) -> Pipeline:
    revise = with_reading if options.once else search_readings(RULES, options.time_limit, AMBIGUITY)
    usual = make_pipeline(RULES, built_once(network_for, RULES, config), config, options)
    return usual._replace(repair=one_call.then(revise).then(if_credible))


def if_credible(_: Instance, found: Solution) -> Solution:
    """Some reading fits any picture at all. One that needs many corrections is no answer."""
    first = np.argmax(found.reading, -1) - 1  # type: ignore[arg-type]
    if np.sum(found.givens != first) <= MOST_CORRECTIONS:
        return found
    unsolved = {"status": np.int32(Status.UNKNOWN), "solution": np.full_like(first, BLANK)}
    return found._replace(givens=first, unique=np.int32(BLANK), **unsolved)


def visual_methods(
    solver: ReflectiveSolver, pipeline: Pipeline, keeps: Sequence[float] = ()
) -> dict[str, Method]:
    """The rows that docs/commands.md defines."""
    knowledge, params = pipeline.knowledge, solver.params
    search = search_readings(RULES, solver.options.time_limit, AMBIGUITY)

    def search_alone(predictions: Predictions) -> Solution:
        repair = no_repair.then(search).then(if_credible)
        return solve(_READER_ALONE, params, knowledge, predictions.instances, repair)

    def reader_and_solver(predictions: Predictions) -> Solution:
        reading: Any = propose(_READER_ALONE, params, predictions.instances).reading
        return repair_batch(knowledge, solver_alone, Instance(reading.argmax(-1) - 1))

    def read_as_blank(predictions: Predictions) -> Detection:
        reading: Any = predictions.proposal.reading
        return Detection((reading.argmax(-1) != predictions.intuition + 1) & predictions.flaggable)

    return standard_methods(pipeline, keeps) | {
        "solver": Method("Reader and solver", reader_and_solver, "within"),
        "all_open": with_detector("Unread cells if invalid", read_as_blank, knowledge),
        "likelihood": Method("Likelihood search alone", search_alone, "within"),
    }


def _read(params: Params, instance: Instance, _: Any) -> Proposal:
    logits, _ = READER.apply({"params": params["reader"]}, instance.inputs)
    proposal = Proposal(logits[:, 1:], jnp.zeros(len(logits)), jax.nn.log_softmax(logits))
    return with_empty_cells(proposal, instance)


_READER_ALONE = Network(None, _read)  # type: ignore[arg-type]
