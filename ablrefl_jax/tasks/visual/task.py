"""The visual Sudoku task."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ablrefl_jax.answers.answer import Answers
from ablrefl_jax.answers.boards import BoardAnswer
from ablrefl_jax.arrays import fingerprint, take
from ablrefl_jax.constants import BLANK
from ablrefl_jax.errors import InputError
from ablrefl_jax.evaluation.evaluator import evaluate
from ablrefl_jax.formats.images.board_pictures import read_board_images
from ablrefl_jax.formats.images.idx import read_mnist
from ablrefl_jax.formats.lines import display_name
from ablrefl_jax.formats.sudoku.reading import Puzzles, read_sudoku
from ablrefl_jax.progress import Progress
from ablrefl_jax.reflection.solver import ReflectiveSolver
from ablrefl_jax.tasks.defaults import Source
from ablrefl_jax.tasks.sudoku_puzzles import generate_sudoku
from ablrefl_jax.tasks.task import TEST_SEED, Evaluation, Task, describe_images, with_own_images
from ablrefl_jax.tasks.visual.boards import as_instance, board_sampler, draw_boards
from ablrefl_jax.tasks.visual.learning import visual_learner
from ablrefl_jax.tasks.visual.solving import RULES, pipeline, visual_methods
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.data import Batch
from ablrefl_jax.training.learner import Learner

TRAINING_BOARDS, TEST_BOARDS = 9_000, 1_000
_EMPTY_SHARE = 0.1  # an empty cell is soon learned


def learner(config: TrainConfig, source: Source, _: Progress) -> Learner:
    digits = read_mnist(source.data)
    count = min(TRAINING_BOARDS, config.steps * config.batch_size)
    puzzles = _puzzles(source.examples, count, config.seed)
    if config.labels is not None and not 0 < config.labels <= len(puzzles.labels):
        raise InputError(f"labels must be from 1 to the {len(puzzles.labels):,} boards")
    puzzles = take(puzzles, slice(config.labels))
    boards = draw_boards(puzzles, digits, config.seed, _EMPTY_SHARE)
    if config.ungrounded:
        boards = boards._replace(labels=np.where(puzzles.givens == BLANK, boards.labels, BLANK))
    count, batch_at = len(boards.labels), board_sampler(boards, config.batch_size, config.seed)
    description = describe_images(source, count, count, fingerprint(boards))
    return visual_learner(RULES, config, batch_at)._replace(description=description)


def solve_file(solver: ReflectiveSolver, source: Source) -> Iterator[Answers]:
    return map(partial(_answers, solver), read_board_images(str(source.data)))


def evaluation(
    solver: ReflectiveSolver, source: Source, most: int | None, progress: Progress
) -> Evaluation:
    source = with_own_images(solver, source)
    boards = take(held_out_boards(source), slice(most))

    def figures(keeps: Sequence[float]) -> dict[str, Any]:
        methods = partial(visual_methods, solver, keeps=keeps)
        return evaluate(solver, boards, methods, progress=progress)

    puzzles = display_name(source.examples) if source.examples else "new puzzles"
    name = f"{puzzles}, in the test digits of {source.data or 'MNIST'}"
    return Evaluation(name, figures, lambda: _answers(solver, boards.instances.inputs))


TASK = Task(learner, pipeline, solve_file, evaluation, needs_time=False)


def _answers(solver: ReflectiveSolver, images: np.ndarray) -> Answers:
    def answer(found: Any, row: int) -> BoardAnswer:
        return BoardAnswer(found, found.reading.argmax(-1) - 1, images=images[row])

    return Answers(solver.solve(as_instance(images)), answer)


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
