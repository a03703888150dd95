"""The Sudoku task."""

import dataclasses
import itertools
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ablrefl_jax.answers.answer import Answer
from ablrefl_jax.answers.boards import BoardAnswer, Boards, DigitAnswers
from ablrefl_jax.arrays import fingerprint, joined, take
from ablrefl_jax.compiling import built_once
from ablrefl_jax.constants import BLANK, Status
from ablrefl_jax.driver.parallel import one_ahead
from ablrefl_jax.errors import InputError
from ablrefl_jax.evaluation.controls import standard_methods
from ablrefl_jax.evaluation.evaluator import evaluate
from ablrefl_jax.formats.lines import display_name
from ablrefl_jax.formats.sudoku.boxes import BOX_OF
from ablrefl_jax.formats.sudoku.reading import Puzzles, read_with_symbols
from ablrefl_jax.hardware import on_accelerator, usable_cores
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.progress import Progress
from ablrefl_jax.reflection.learner import from_solver, reflective_learner
from ablrefl_jax.reflection.options import SolveOptions
from ablrefl_jax.reflection.pipeline import REPRODUCIBLE, Pipeline, make_pipeline
from ablrefl_jax.reflection.solution import Solution
from ablrefl_jax.reflection.solver import ReflectiveSolver
from ablrefl_jax.rules.types import Instance, Rules
from ablrefl_jax.solvers.conflicts import make_explainer
from ablrefl_jax.tasks.defaults import Source
from ablrefl_jax.tasks.sudoku_puzzles import generate_sudoku, random_symmetry, sudoku_rules
from ablrefl_jax.tasks.task import TEST_SEED, Evaluation, Task
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.data import (
    Batch,
    batch_sampler,
    is_labelled,
    limit_labels,
    sample_stream,
)
from ablrefl_jax.training.learner import Learner, describe

MAX_EXAMPLES = 100_000
GENERATED_FOR_TRAINING, GENERATED_FOR_TESTING = 10_000, 2_000
BOARDS_A_CHUNK = {"compact": 1, "paper": 8}  # in training; the compact body packs each board


def learner(config: TrainConfig, source: Source, progress: Progress) -> Learner:
    if config.labels is not None and config.labels > MAX_EXAMPLES:
        raise InputError(f"sudoku trains on at most {MAX_EXAMPLES:,} labels, not {config.labels:,}")
    if source.data is None:
        count = max(
            min(GENERATED_FOR_TRAINING, config.steps * config.batch_size), config.labels or 0
        )
        name, batches = "generated", iter([_as_batch(generate_sudoku(count, config.seed))])
    else:
        name = display_name(source.data)
        batches = (batch for batch, _ in _of_one_size(config, source.data, 4096))
    examples = limit_labels(
        sample_stream(batches, MAX_EXAMPLES, config.seed, progress), config.labels
    )
    batch_at = batch_sampler(examples, config.batch_size, config.seed)
    if config.body == "paper":  # the compact body is blind to symmetries
        batch_at = partial(_shuffled, batch_at, config.seed)
    rules = _rules_for(config, examples.instances)
    network, knowledge, *_ = make_pipeline(rules, None, config, REPRODUCIBLE)
    unlabelled = from_solver(config, rules, examples)
    counts = len(examples.labels), int(is_labelled(examples).sum())
    return reflective_learner(
        config, network, knowledge, batch_at, unlabelled, chunk_size=BOARDS_A_CHUNK[config.body]
    )._replace(description=describe(name, *counts, fingerprint(examples)))


def pipeline(
    config: TrainConfig, _: Params, options: SolveOptions, boards: Instance | None
) -> Pipeline:
    if options.once and config.max_rounds:  # the first attempt alone
        config = dataclasses.replace(config, max_rounds=config.attempt_stages * config.rounds)
    return make_pipeline(_rules_for(config, boards), None, config, options)


def solve_file(solver: ReflectiveSolver, source: Source) -> Iterator[DigitAnswers]:
    # A pipe's next boards may be long in coming, and must not hold up the answers so far.
    path = str(source.data)
    is_file, size = Path(path).is_file(), 1 if path == "-" and sys.stdin.isatty() else 1024
    enough = 81 * (65_536 if on_accelerator() else 8192 * usable_cores())  # for all the threads
    batches = read_with_symbols(path, size, False, enough if is_file else 0)
    each: Any = one_ahead if is_file else map
    return each(lambda batch: _answers(solver, batch[0].givens, batch[1]), batches)


def evaluation(
    solver: ReflectiveSolver, source: Source, most: int | None, progress: Progress
) -> Evaluation:
    if source.data is None:
        puzzles = _as_batch(generate_sudoku(most or GENERATED_FOR_TESTING, TEST_SEED))
        name, parts = "newly generated, 9×9", iter([(puzzles, list("123456789"))])
    else:
        parts = _of_one_size(solver.config, source.data, most or 10_000)
        is_own = Path(source.data).resolve() == Path(solver.trained_on.get("source", "")).resolve()
        name = display_name(source.data) + ", its own training data" * is_own
    held = [next(parts)]  # a file's parts end where its symbols change
    while sum(len(x.labels) for x, _ in held) < (most or 0) and (more := next(parts, None)):
        held.append(more)

    def figures(keeps: Sequence[float]) -> dict[str, Any]:
        first = take(joined([batch for batch, _ in held]), slice(most))
        batches = itertools.chain([first], [] if most else (batch for batch, _ in parts))
        return evaluate(solver, batches, partial(standard_methods, keeps=keeps), progress=progress)

    def answers() -> Iterable[Answer]:
        to_the_end = solver.with_options(max_rounds=solver.config.max_rounds)
        each = (
            _answers(to_the_end, np.asarray(x.instances.givens), symbols) for x, symbols in held
        )
        return itertools.islice(itertools.chain.from_iterable(each), most)

    return Evaluation(name, figures, answers)


TASK = Task(learner, pipeline, solve_file, evaluation)


def _answers(solver: ReflectiveSolver, givens: Boards, symbols: list[str]) -> DigitAnswers:
    own_symbols = None if symbols[-1] == str(len(symbols)) else symbols

    def answer(found: Solution, row: int) -> BoardAnswer:
        if found.status != Status.INFEASIBLE:
            return BoardAnswer(found, givens[row], own_symbols)
        explain = built_once(make_explainer, _rules(len(symbols)))
        conflict = explain(givens[row], solver.options.time_limit)
        return BoardAnswer(found, givens[row], own_symbols, conflict)

    return DigitAnswers(solver.solve(Instance(givens)), answer)  # type: ignore[arg-type]


def _rules_for(config: TrainConfig, boards: Instance | None) -> Rules:
    cells = 81 if boards is None else np.shape(boards.givens)[-1]
    side = math.isqrt(cells)
    if side not in BOX_OF or side * side != cells:
        sizes = ", ".join(str(x * x) for x in BOX_OF)
        raise InputError(f"a board is one row of {sizes} cells, not of {cells}")
    if config.body == "paper" and side != 9:
        raise InputError(f"the paper's body is for 9×9 boards, not {side}×{side}")
    return _rules(side)


def _rules(side: int) -> Rules:
    """The same rules find their compiled programs again."""
    return built_once(sudoku_rules, BOX_OF[side])


def _shuffled(batch_at: Callable[[int], Batch], seed: int, step: int) -> Batch:
    """A step's boards with their lines and digits in a new order.

    A network that has learned its boards by heart leaves the reflection no errors to learn from.
    """
    batch, generator = batch_at(step), np.random.default_rng([seed, 5, step])
    cells = random_symmetry(3, generator)
    digits = np.append(generator.permutation(9), BLANK).astype(np.int8)  # BLANK indexes the last
    return jax.tree.map(lambda boards: digits[boards[:, cells]], batch)


def _as_batch(puzzles: Puzzles) -> Batch:
    return Batch(Instance(puzzles.givens), puzzles.labels)  # type: ignore[arg-type]


def _of_one_size(config: TrainConfig, path: str, size: int) -> Iterator[tuple[Batch, list[str]]]:
    sides = set()
    for puzzles, symbols in read_with_symbols(path, size, with_labels=True):
        sides.add(len(symbols))
        if len(sides) > 1:
            sizes = " and ".join(f"{side}×{side}" for side in sorted(sides))
            raise InputError(f"{display_name(path)} mixes {sizes} boards; only solve takes that")
        batch = _as_batch(puzzles)
        _rules_for(config, batch.instances)  # refuses a size that the body cannot read
        yield batch, symbols
