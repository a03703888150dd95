"""The rows on which a visual network is measured."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from ablrefl_jax.constants import BLANK, Status
from ablrefl_jax.driver.batching import in_batches
from ablrefl_jax.driver.parallel import in_parallel
from ablrefl_jax.evaluation.detectors import Detection, Predictions
from ablrefl_jax.evaluation.evaluator import Method, standard_methods, with_detector
from ablrefl_jax.networks.images import SymbolReader
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.reflection.rectification import Rectified
from ablrefl_jax.reflection.solving import make_rectifier
from ablrefl_jax.rules.types import Instance, Rules
from ablrefl_jax.solvers.knowledge import KnowledgeBase
from ablrefl_jax.solvers.readings import Read
from ablrefl_jax.solvers.sat import SatSolver
from ablrefl_jax.tasks.visual.solving import settle, with_empty_cells

Readings = Float[np.ndarray, "boards cells symbols"]


def visual_methods(
    rules: Rules,
    knowledge: KnowledgeBase,
    params: Params,
    seconds: float,
    keeps: Sequence[float] = (),
) -> dict[str, Method]:
    """The rows that docs/commands.md defines."""
    standard, solver = standard_methods(rules, knowledge, keeps), SatSolver(rules)
    once, read = make_rectifier(knowledge, once=True), _make_reader(params)

    def default(predictions: Predictions) -> Rectified:
        first: Any = standard["once"].run(predictions)
        rows = map(Rectified, *first)
        readings = with_empty_cells(predictions.proposal.reading, predictions.instances.features)
        reads = [settle(solver, *each, seconds) for each in zip(readings, rows, strict=True)]
        return _as_rectified(reads, first.flagged, first.propagations)

    def search_alone(predictions: Predictions) -> Rectified:
        readings = with_empty_cells(read(predictions.instances), predictions.instances.features)
        reads = [settle(solver, reading, None, seconds) for reading in readings]
        return _as_rectified(reads, np.zeros_like(predictions.flaggable), np.zeros(len(reads), int))

    def reader_and_solver(predictions: Predictions) -> Rectified:
        givens: Any = read(predictions.instances).argmax(-1) - 1
        return once(Instance(givens), np.full_like(predictions.intuition, BLANK), givens == BLANK)

    def read_as_blank(predictions: Predictions) -> Detection:
        reading: Any = predictions.proposal.reading
        return Detection((reading.argmax(-1) != predictions.intuition + 1) & predictions.flaggable)

    return standard | {
        "default": Method("Reflection, default", default),
        "solver": Method("Reader and solver", reader_and_solver, uses_network=False),
        "all_open": with_detector("Unread cells if invalid", read_as_blank, once),
        "likelihood": Method("Likelihood search alone", search_alone, uses_network=False),
    }


def _make_reader(params: Params) -> Callable[[Instance], Readings]:
    def read(instance: Instance) -> Any:
        logits, _ = SymbolReader(10).apply({"params": params["reader"]}, instance.features)
        return jax.nn.log_softmax(logits)

    return in_parallel(in_batches(read))


def _as_rectified(reads: list[Read], flagged: Any, propagations: Any) -> Rectified:
    solved = np.array([read.solution is not None for read in reads])
    solutions = [np.full(81, BLANK) if x.solution is None else x.solution for x in reads]
    arrays: Any = (
        np.where(solved, Status.SOLVED, Status.UNKNOWN),
        np.stack(solutions),
        flagged,
        np.array([read.solver_calls for read in reads]),
        propagations,
    )
    return Rectified(*arrays)
