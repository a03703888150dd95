"""The visual Sudoku task, for the commands."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import PRNGKeyArray

from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.board_pictures import read_board_images
from ablrefl_jax.formats.idx import read_mnist
from ablrefl_jax.formats.lines import display_name
from ablrefl_jax.formats.sudoku import Examples, read_sudoku
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.reflection.rectification import Rectified
from ablrefl_jax.rules.types import BLANK, Instance
from ablrefl_jax.solvers.knowledge import make_knowledge_base
from ablrefl_jax.solvers.readings import Read, reading_of
from ablrefl_jax.solvers.sat import SatSolver
from ablrefl_jax.solvers.types import Status
from ablrefl_jax.tasks.sudoku_puzzles import generate_sudoku, sudoku_rules
from ablrefl_jax.tasks.task import (
    TEST_SEED,
    Advance,
    Answer,
    SolveOptions,
    Source,
    TrainingData,
    describe_images,
)
from ablrefl_jax.tasks.visual.boards import board_sampler, draw_boards
from ablrefl_jax.tasks.visual.learning import init_params, make_step, network_for
from ablrefl_jax.tasks.visual.solving import if_credible, settle, visual_methods, with_empty_cells
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.data import fingerprint
from ablrefl_jax.training.evaluation import evaluate
from ablrefl_jax.training.inference import make_proposer, make_rectifier
from ablrefl_jax.training.step import Batch

TRAINING_BOARDS, TEST_BOARDS = 9_000, 1_000
_EMPTY_SHARE = 0.1  # an empty cell is soon learned


class VisualSudoku:
    def training_data(self, config: TrainConfig, source: Source, advance: Advance) -> TrainingData:
        digits = read_mnist(source.data)
        count = min(TRAINING_BOARDS, config.steps * config.batch_size)
        puzzles = _puzzles(source.examples, count, config.seed)
        if config.labels is not None and not 0 < config.labels <= len(puzzles.labels):
            raise InputError(f"labels must be from 1 to the {len(puzzles.labels):,} boards")
        puzzles = Examples(*(x[: config.labels] for x in puzzles))
        boards = draw_boards(puzzles, digits, config.seed, _EMPTY_SHARE)
        if config.ungrounded:
            boards = boards._replace(labels=np.where(puzzles.givens == BLANK, boards.labels, BLANK))
        count = len(boards.labels)
        description = describe_images(source, count, count, fingerprint(boards))
        batch_at = board_sampler(boards, config.batch_size, config.seed)
        return TrainingData(description, batch_at, partial(make_step, _RULES, config))

    def init(self, config: TrainConfig, key: PRNGKeyArray) -> Params:
        return init_params(_RULES, config, key)

    def solve(
        self, config: TrainConfig, params: Params, path: str, options: SolveOptions
    ) -> Iterator[Answer]:
        solver = SatSolver(_RULES, None, options.time_limit)
        propose = make_proposer(network_for(_RULES, config).apply, params)
        rectify = make_rectifier(make_knowledge_base(_RULES, solver), once=True)
        for images in read_board_images(path):
            blank: Any = np.full((len(images), 81), BLANK)
            proposal: Any = propose(Instance(blank, images))  # type: ignore[arg-type]
            intuitions = proposal.logits.argmax(-1)
            results = rectify(Instance(blank), intuitions, proposal.flag_logits > 0)
            for row, once in enumerate(map(Rectified, *results)):
                reading = with_empty_cells(proposal.reading[row], images[row])
                if options.once:
                    read = if_credible(reading, _as_read(reading, once))
                else:
                    read = settle(solver, reading, once, options.time_limit)
                yield Answer(
                    status="unknown" if read.solution is None else "solved",
                    solution=None if read.solution is None else (read.solution + 1).tolist(),
                    intuition=(intuitions[row] + 1).tolist(),
                    flagged=np.flatnonzero(once.flagged).tolist(),
                    solver_calls=read.solver_calls,
                    reading=read.symbols.tolist(),
                    corrected=np.flatnonzero(read.symbols != reading.argmax(-1)).tolist(),
                    unique=read.unique,
                    images=images[row],
                    givens=reading.argmax(-1).tolist(),
                )

    def evaluate(
        self,
        config: TrainConfig,
        params: Params,
        source: Source,
        trained_on: dict[str, Any],
        time_limit: float,
        advance: Advance,
    ) -> dict[str, Any]:
        source = source._replace(data=source.data or trained_on.get("images"))
        knowledge = make_knowledge_base(_RULES, SatSolver(_RULES, None, time_limit))
        methods = visual_methods(_RULES, knowledge, params, time_limit)
        apply, batches = network_for(_RULES, config).apply, [held_out_boards(source)]
        report = evaluate(_RULES, knowledge, apply, params, batches, advance, methods)
        puzzles = display_name(source.examples) if source.examples else "new puzzles"
        return {"source": f"{puzzles}, in the test digits of {source.data or 'MNIST'}", **report}


TASK = VisualSudoku()
_RULES = sudoku_rules()


def held_out_boards(source: Source, empty_blanks: bool = False) -> Batch:
    """The test boards: the same for every run, and of test images alone."""
    digits = read_mnist(source.data, test=True)
    puzzles = _puzzles(source.examples, TEST_BOARDS, TEST_SEED)
    return draw_boards(puzzles, digits, TEST_SEED, empty_blanks).batch(slice(None))


def _puzzles(path: str | None, count: int, seed: int) -> Examples:
    """The first `count` of a file, or new ones."""
    if path is None:
        return generate_sudoku(count, seed)
    puzzles = next(read_sudoku(path, count))
    if puzzles.givens.shape[-1] != 81 or (puzzles.labels == BLANK).any():
        raise InputError(f"{display_name(path)} must hold 9×9 puzzles, each with its solution")
    return puzzles


def _as_read(reading: Any, once: Any) -> Read:
    if once.status != Status.SOLVED:
        return Read(reading.argmax(-1), None, int(once.solver_calls))
    return Read(reading_of(reading, once.solution), once.solution, int(once.solver_calls))
