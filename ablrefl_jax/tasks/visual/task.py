"""The visual Sudoku task, for the commands."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import PRNGKeyArray

from ablrefl_jax.arrays import fingerprint, take
from ablrefl_jax.constants import BLANK
from ablrefl_jax.errors import InputError
from ablrefl_jax.evaluation.evaluator import evaluate
from ablrefl_jax.formats.images.board_pictures import read_board_images
from ablrefl_jax.formats.images.idx import read_mnist
from ablrefl_jax.formats.lines import display_name
from ablrefl_jax.formats.sudoku.reading import Puzzles, read_sudoku
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.solvers.knowledge import make_knowledge_base
from ablrefl_jax.solvers.sat import SatSolver
from ablrefl_jax.tasks.answer import Answer
from ablrefl_jax.tasks.sudoku_puzzles import generate_sudoku, sudoku_rules
from ablrefl_jax.tasks.task import (
    TEST_SEED,
    Progress,
    Request,
    SolveOptions,
    Source,
    TrainingData,
    Trial,
    describe_images,
    summarise_reflection,
)
from ablrefl_jax.tasks.visual.boards import board_sampler, draw_boards
from ablrefl_jax.tasks.visual.controls import visual_methods
from ablrefl_jax.tasks.visual.learning import init_params, make_step, network_for
from ablrefl_jax.tasks.visual.solving import solve_boards
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.step import Batch

TRAINING_BOARDS, TEST_BOARDS = 9_000, 1_000
_EMPTY_SHARE = 0.1  # an empty cell is soon learned


class VisualSudoku:
    def training_data(self, config: TrainConfig, source: Source, advance: Progress) -> TrainingData:
        digits = read_mnist(source.data)
        count = min(TRAINING_BOARDS, config.steps * config.batch_size)
        puzzles = _puzzles(source.examples, count, config.seed)
        if config.labels is not None and not 0 < config.labels <= len(puzzles.labels):
            raise InputError(f"labels must be from 1 to the {len(puzzles.labels):,} boards")
        puzzles = Puzzles(*(x[: config.labels] for x in puzzles))
        boards = draw_boards(puzzles, digits, config.seed, _EMPTY_SHARE)
        if config.ungrounded:
            boards = boards._replace(labels=np.where(puzzles.givens == BLANK, boards.labels, BLANK))
        count = len(boards.labels)
        description = describe_images(source, count, count, fingerprint(boards))
        batch_at = board_sampler(boards, config.batch_size, config.seed)
        return TrainingData(description, batch_at, partial(make_step, _RULES, config), _summarise)

    def init(self, config: TrainConfig, key: PRNGKeyArray) -> Params:
        return init_params(_RULES, config, key)

    def solve(
        self, config: TrainConfig, params: Params, path: str, options: SolveOptions
    ) -> Iterator[Answer]:
        apply, batches = network_for(_RULES, config).apply, read_board_images(path)
        return solve_boards(_RULES, apply, params, batches, options)

    def trial(self, config: TrainConfig, params: Params, request: Request) -> Trial:
        source, seconds = request.source, request.time_limit
        apply = network_for(_RULES, config).apply
        boards = take(held_out_boards(source), slice(request.most))

        def measure(keeps: Sequence[float]) -> dict[str, Any]:
            solver = SatSolver(_RULES, None, seconds)
            knowledge = make_knowledge_base(_RULES, solver, propagate=request.propagate)
            methods = visual_methods(_RULES, knowledge, params, seconds, keeps)
            return evaluate(_RULES, knowledge, apply, params, [boards], request.advance, methods)

        puzzles = display_name(source.examples) if source.examples else "new puzzles"
        return Trial(
            f"{puzzles}, in the test digits of {source.data or 'MNIST'}",
            measure,
            lambda: solve_boards(
                _RULES,
                apply,
                params,
                [boards.instances.features],
                SolveOptions(False, "minisat", seconds),
            ),
        )


TASK = VisualSudoku()
_RULES = sudoku_rules()


def held_out_boards(source: Source, empty_blanks: bool = False) -> Batch:
    """The test boards: the same for every run, and of test images alone."""
    digits = read_mnist(source.data, test=True)
    puzzles = _puzzles(source.examples, TEST_BOARDS, TEST_SEED)
    return draw_boards(puzzles, digits, TEST_SEED, empty_blanks).batch(slice(None))


def _puzzles(path: str | None, count: int, seed: int) -> Puzzles:
    """The first `count` of a file, or new ones."""
    if path is None:
        return generate_sudoku(count, seed)
    puzzles = next(read_sudoku(path, count))
    if puzzles.givens.shape[-1] != 81 or (puzzles.labels == BLANK).any():
        raise InputError(f"{display_name(path)} must hold 9×9 puzzles, each with its solution")
    return puzzles


def _summarise(metrics: dict[str, Any]) -> str:
    if metrics.get("contrastive_loss", 0) > metrics["labelled_loss"]:
        return f"contrastive loss {metrics['contrastive_loss']:.2f}"
    return summarise_reflection(metrics)
