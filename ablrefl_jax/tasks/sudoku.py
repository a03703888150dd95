"""The Sudoku task: its data and networks, for the commands."""

import functools
import itertools
import math
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Int, PRNGKeyArray

from ablrefl_jax.arrays import fingerprint, joined, take
from ablrefl_jax.constants import BLANK
from ablrefl_jax.driver.parallel import one_ahead
from ablrefl_jax.errors import InputError
from ablrefl_jax.evaluation.evaluator import evaluate, standard_methods
from ablrefl_jax.formats.lines import display_name
from ablrefl_jax.formats.sudoku.boxes import BOX_OF
from ablrefl_jax.formats.sudoku.reading import Puzzles, read_with_symbols
from ablrefl_jax.hardware import on_accelerator, usable_cores
from ablrefl_jax.networks.bodies import CandidateBody, CellBody
from ablrefl_jax.networks.model import Network, make_network
from ablrefl_jax.networks.proposal import Params, Proposal
from ablrefl_jax.reflection.solving import make_batch_solver
from ablrefl_jax.reflection.targets import solver_labelled_loss
from ablrefl_jax.rules.types import Instance, Rules
from ablrefl_jax.solvers.conflicts import Conflict, make_explainer
from ablrefl_jax.solvers.knowledge import KnowledgeBase, make_knowledge_base
from ablrefl_jax.solvers.prolog import PrologSolver
from ablrefl_jax.solvers.sat import SatSolver
from ablrefl_jax.tasks.answer import Answer
from ablrefl_jax.tasks.board_answers import BoardAnswers
from ablrefl_jax.tasks.defaults import in_turn
from ablrefl_jax.tasks.sudoku_puzzles import generate_sudoku, random_symmetry, sudoku_rules
from ablrefl_jax.tasks.task import (
    TEST_SEED,
    Progress,
    Request,
    SolveOptions,
    Source,
    TrainingData,
    Trial,
)
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.data import batch_sampler, is_labelled, limit_labels, sample_stream
from ablrefl_jax.training.devices import data_mesh
from ablrefl_jax.training.stages import for_inference, for_training
from ablrefl_jax.training.step import Batch, TrainStep, make_train_step

BODIES = {"compact": CandidateBody, "paper": CellBody}
SOLVERS: dict[str, Any] = {"minisat": SatSolver, "prolog": PrologSolver}

MAX_EXAMPLES = 100_000
GENERATED_FOR_TRAINING, GENERATED_FOR_TESTING = 10_000, 2_000


class Sudoku:
    def training_data(self, config: TrainConfig, source: Source, advance: Progress) -> TrainingData:
        path = source.data
        if config.labels is not None and config.labels > MAX_EXAMPLES:
            raise InputError(
                f"sudoku trains on at most {MAX_EXAMPLES:,} labels, not {config.labels:,}"
            )
        if path is None:
            count = min(GENERATED_FOR_TRAINING, config.steps * config.batch_size)
            count = max(count, config.labels or 0)
            batches: Iterable[Batch] = [as_batch(generate_sudoku(count, config.seed))]
        else:
            batches = (batch for batch, _ in _of_one_size(config, path, 4096))
        examples = sample_stream(batches, MAX_EXAMPLES, config.seed, advance)
        examples = limit_labels(examples, config.labels)
        description = {
            "source": "generated" if path is None else display_name(path),
            "examples": len(examples.labels),
            "labelled": int(is_labelled(examples).sum()),
            "sha256": fingerprint(examples),
        }
        batch_at = batch_sampler(examples, config.batch_size, config.seed)
        if config.body == "paper":  # the compact body is blind to these symmetries
            batch_at = partial(_shuffled, batch_at, config.seed)
        return TrainingData(description, batch_at, partial(self.train_step, config))

    def init(self, config: TrainConfig, key: PRNGKeyArray) -> Params:
        return network_for(config, 9).init(key, Instance(jnp.full(81, BLANK)))

    def train_step(self, config: TrainConfig, optimiser: optax.GradientTransformation) -> TrainStep:
        @functools.cache
        def step_for(side: int) -> TrainStep:
            knowledge = make_knowledge_base(_rules(side), bonus=config.bonus)

            def by_solver(instance: Instance, proposal: Proposal, _: Array) -> Array:
                return solver_labelled_loss(knowledge, instance, proposal)

            return make_train_step(
                for_training(network_for(config, side), knowledge, config),
                knowledge,
                optimiser,
                config.keep,
                config.samples,
                config.reflection_weight,
                by_solver if config.labels == 0 else None,
                priced=config.stages == 1,  # a price cannot follow so few finished rows a step
                in_turn=in_turn(config),
                mesh=data_mesh(),
            )

        return lambda state, batch, key: step_for(_side(batch))(state, batch, key)

    def solve(
        self, config: TrainConfig, params: Params, path: str, options: SolveOptions
    ) -> Iterator[BoardAnswers]:
        solver_for = functools.cache(partial(make_board_solver, config, params, options))
        # A pipe's next boards may be long in coming, and must not hold up the answers so far.
        is_file = Path(path).is_file()
        size = 1 if path == "-" and sys.stdin.isatty() else 1024
        batches = read_with_symbols(path, size, False, _cells_a_batch() if is_file else 0)
        jobs = (partial(solver_for(len(symbols)), x.givens, symbols) for x, symbols in batches)
        return (one_ahead if is_file else map)(operator.call, jobs)

    def trial(self, config: TrainConfig, params: Params, request: Request) -> Trial:
        path, most = request.source.data, request.most
        if path is None:
            puzzles = as_batch(generate_sudoku(most or GENERATED_FOR_TESTING, TEST_SEED))
            name, parts = "newly generated, 9×9", iter([(puzzles, list("123456789"))])
        else:
            name, parts = display_name(path), _of_one_size(config, path, most or 10_000)
            is_own = Path(path).resolve() == Path(request.trained_on["source"]).resolve()
            name += ", its own training data" * is_own
        held = [next(parts)]  # a file's parts end where its symbols change
        while sum(len(x.labels) for x, _ in held) < (most or 0) and (more := next(parts, None)):
            held.append(more)
        first = take(joined([batch for batch, _ in held]), slice(most))
        side = _side(first)

        def measure(keeps: Sequence[float]) -> dict[str, Any]:
            rules = _rules(side)
            knowledge = _knowledge(side, "minisat", request.time_limit, request.propagate)
            apply = for_inference(network_for(config, side), knowledge, config)
            every = itertools.chain([first], [] if most else (batch for batch, _ in parts))
            methods = standard_methods(rules, knowledge, keeps)
            return evaluate(rules, knowledge, apply, params, every, request.advance, methods)

        def answers() -> Iterator[Answer]:
            options = SolveOptions(False, "minisat", request.time_limit, halt_early=False)
            solve = make_board_solver(config, params, options, side)
            each = (solve(np.asarray(x.instances.givens), symbols) for x, symbols in held)
            return itertools.islice(itertools.chain.from_iterable(each), most)

        return Trial(name, measure, answers)


TASK = Sudoku()


def network_for(config: TrainConfig, side: int) -> Network:
    if config.body == "paper" and side != 9:
        raise InputError(f"the paper's body is for 9×9 boards, not {side}×{side}")
    return _network(config.body, config.width, config.rounds, side)


@functools.cache  # the same functions find their compiled programs again
def _network(body: str, width: int, rounds: int, side: int) -> Network:
    return make_network(_rules(side), BODIES[body](width, rounds))


def _knowledge(side: int, solver: str, seconds: float, propagate: bool) -> KnowledgeBase:
    rules = _rules(side)
    return make_knowledge_base(rules, SOLVERS[solver](rules, None, seconds), propagate=propagate)


def make_board_solver(
    config: TrainConfig, params: Params, options: SolveOptions, side: int
) -> Callable[[Int[np.ndarray, "boards cells"], list[str]], BoardAnswers]:
    """Build `solve(givens, symbols)` for boards of one size."""
    knowledge = _knowledge(side, options.solver, options.time_limit, options.propagate)
    apply = for_inference(network_for(config, side), knowledge, config)
    solver = make_batch_solver(
        apply, params, knowledge, options.once, halt_early=options.halt_early
    )
    find_conflict = make_explainer(_rules(side))

    def explain(givens: Int[np.ndarray, "cells"]) -> Conflict:
        return find_conflict(givens, options.time_limit)

    def solve(boards: Int[np.ndarray, "boards cells"], symbols: list[str]) -> BoardAnswers:
        intuitions, results = solver(Instance(boards))  # type: ignore[arg-type]
        own_symbols = None if symbols[-1] == str(side) else symbols
        return BoardAnswers(boards, intuitions, results, own_symbols, explain)

    return solve


def _cells_a_batch() -> int:
    """Enough for all the threads of a device."""
    return 81 * (65_536 if on_accelerator() else 8192 * usable_cores())


@functools.cache
def _rules(side: int) -> Rules:
    with jax.ensure_compile_time_eval():  # a step learns its boards' size as it is traced
        return sudoku_rules(BOX_OF[side])


def _side(batch: Batch) -> int:
    return math.isqrt(batch.labels.shape[-1])


def _shuffled(batch_at: Callable[[int], Batch], seed: int, step: int) -> Batch:
    """A step's boards with their lines and digits in a new order.

    A network that has learned its boards by heart leaves the reflection no errors to learn from.
    """
    batch, generator = batch_at(step), np.random.default_rng([seed, 5, step])
    cells = random_symmetry(3, generator)
    digits = np.append(generator.permutation(9), BLANK).astype(np.int8)  # BLANK indexes the last
    return jax.tree.map(lambda boards: digits[boards[:, cells]], batch)


def as_batch(examples: Puzzles) -> Batch:
    givens, labels = examples
    return Batch(Instance(givens), labels)  # type: ignore[arg-type]


def _of_one_size(config: TrainConfig, path: str, size: int) -> Iterator[tuple[Batch, list[str]]]:
    sides = set()
    for examples, symbols in read_with_symbols(path, size, with_labels=True):
        batch = as_batch(examples)
        sides.add(_side(batch))
        if len(sides) > 1:
            sizes = " and ".join(f"{side}×{side}" for side in sorted(sides))
            raise InputError(f"{display_name(path)} mixes {sizes} boards; only solve takes that")
        network_for(config, _side(batch))  # refuses a size that the body cannot read
        yield batch, symbols
