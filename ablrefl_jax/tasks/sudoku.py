"""The Sudoku task: its data and networks, for the commands."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray

from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.lines import display_name
from ablrefl_jax.formats.sudoku import Examples, read_sudoku
from ablrefl_jax.networks.bodies import CandidateBody, CellBody
from ablrefl_jax.networks.model import Network, make_network
from ablrefl_jax.networks.proposal import Params, Proposal
from ablrefl_jax.reflection.flags import reflect
from ablrefl_jax.reflection.targets import solver_labelled_loss
from ablrefl_jax.rules.types import BLANK, Instance
from ablrefl_jax.solvers.conflicts import make_explainer
from ablrefl_jax.solvers.knowledge import make_knowledge_base
from ablrefl_jax.solvers.sat import SatSolver
from ablrefl_jax.solvers.types import Status
from ablrefl_jax.tasks.sudoku_puzzles import generate_sudoku, sudoku_rules
from ablrefl_jax.tasks.task import TEST_SEED, Advance, Answer, SolveOptions, TrainingData
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.data import (
    batch_sampler,
    fingerprint,
    is_labelled,
    limit_labels,
    sample_stream,
)
from ablrefl_jax.training.evaluation import evaluate
from ablrefl_jax.training.inference import make_proposer, make_rectifier
from ablrefl_jax.training.step import Batch, TrainStep, make_train_step

BODIES = {"compact": CandidateBody, "paper": CellBody}

MAX_EXAMPLES = 100_000
GENERATED_FOR_TRAINING, GENERATED_FOR_TESTING = 10_000, 2_000


class Sudoku:
    def training_data(
        self, config: TrainConfig, path: str | None, advance: Advance
    ) -> TrainingData:
        if config.labels is not None and config.labels > MAX_EXAMPLES:
            raise InputError(
                f"sudoku trains on at most {MAX_EXAMPLES:,} labels, not {config.labels:,}"
            )
        if path is None:
            count = min(GENERATED_FOR_TRAINING, config.steps * config.batch_size)
            count = max(count, config.labels or 0)
            batches: Iterable[Batch] = [as_batch(generate_sudoku(count, config.seed))]
        else:
            batches = read_batches(path, 4096)
        examples = sample_stream(batches, MAX_EXAMPLES, config.seed, advance)
        examples = limit_labels(examples, config.labels)
        description = {
            "source": "generated" if path is None else display_name(path),
            "examples": len(examples.labels),
            "labelled": int(is_labelled(examples).sum()),
            "sha256": fingerprint(examples),
        }
        return TrainingData(description, batch_sampler(examples, config.batch_size, config.seed))

    def init(self, config: TrainConfig, key: PRNGKeyArray) -> Params:
        return network_for(config).init(key, Instance(jnp.full(81, BLANK)))

    def train_step(self, config: TrainConfig, optimiser: optax.GradientTransformation) -> TrainStep:
        knowledge = make_knowledge_base(sudoku_rules(), bonus=config.bonus)

        def by_solver(instance: Instance, proposal: Proposal, _: Array) -> Array:
            return solver_labelled_loss(knowledge, instance, proposal)

        return make_train_step(
            network_for(config).apply,
            knowledge,
            optimiser,
            config.keep,
            config.samples,
            config.reflection_weight,
            by_solver if config.labels == 0 else None,
            priced=True,
        )

    def solve(
        self, config: TrainConfig, params: Params, path: str, options: SolveOptions
    ) -> Iterator[Answer]:
        rules = sudoku_rules()
        solver = SatSolver(rules, conflicts=None, seconds=options.time_limit)
        propose = make_proposer(network_for(config).apply, params)
        rectify = make_rectifier(make_knowledge_base(rules, solver), options.once)
        explain = make_explainer(rules)
        typed = path == "-" and sys.stdin.isatty()
        for boards, _ in read_batches(path, 1 if typed else 256, with_labels=False):
            proposal = propose(boards)
            intuition = proposal.logits.argmax(-1)
            result = rectify(boards, intuition, reflect(proposal))
            for row, status in enumerate(map(Status, result.status)):
                givens = np.asarray(boards.givens[row])
                infeasible = status == Status.INFEASIBLE
                yield Answer(
                    status=status.name.lower(),
                    solution=_digits(result.solution[row]) if status == Status.SOLVED else None,
                    intuition=_digits(intuition[row]),
                    flagged=np.flatnonzero(result.flagged[row]).tolist(),
                    solver_calls=int(result.solver_calls[row]),
                    conflict=explain(givens, options.time_limit) if infeasible else None,
                    givens=_digits(givens),
                )

    def evaluate(
        self,
        config: TrainConfig,
        params: Params,
        path: str | None,
        trained_on: dict[str, Any],
        time_limit: float,
        advance: Advance,
    ) -> dict[str, Any]:
        if path is None:
            source = "newly generated"
            batches: Iterable[Batch] = [as_batch(generate_sudoku(GENERATED_FOR_TESTING, TEST_SEED))]
        else:
            source, batches = display_name(path), read_batches(path, 10_000)
            source += ", its own training data" * (
                Path(path).resolve() == Path(trained_on["source"]).resolve()
            )
        rules, apply = sudoku_rules(), network_for(config).apply
        knowledge = make_knowledge_base(rules, SatSolver(rules, None, time_limit))
        figures = evaluate(rules, knowledge, apply, params, batches, advance)
        return {"source": source, **figures}


TASK = Sudoku()


def network_for(config: TrainConfig) -> Network:
    return make_network(sudoku_rules(), BODIES[config.body](config.width, config.rounds))


def as_batch(examples: Examples) -> Batch:
    givens, labels = examples
    return Batch(Instance(givens), labels)  # type: ignore[arg-type]


def read_batches(path: str | Path, size: int, with_labels: bool = True) -> Iterator[Batch]:
    return map(as_batch, read_sudoku(path, size, with_labels))


def _digits(values: Any) -> list[int]:
    digits: list[int] = (values + 1).tolist()
    return digits
