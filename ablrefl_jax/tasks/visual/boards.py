"""Draw puzzles in handwritten digits."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from ablrefl_jax.constants import BLANK
from ablrefl_jax.formats.images.glyphs import Glyphs, Labelled
from ablrefl_jax.formats.sudoku.reading import Puzzles
from ablrefl_jax.rules.types import Instance
from ablrefl_jax.training.data import Batch, draw_images, step_generator


def as_instance(images: Glyphs) -> Instance:
    """An instance, or a batch, from an image for each cell."""
    return Instance(np.full(images.shape[:-2], BLANK, np.int32), inputs=images)  # type: ignore[arg-type]


class Boards(NamedTuple):
    """Boards as indices, as their images would take 64 kB each."""

    images: Glyphs  # the last is an empty cell
    cells: Int[np.ndarray, "boards 81"]
    labels: Int[np.ndarray, "boards 81"]

    def batch(self, rows: Any) -> Batch:
        return Batch(as_instance(self.images[self.cells[rows]]), self.labels[rows])


def draw_boards(puzzles: Puzzles, digits: Labelled, seed: int, empty_share: float = 0.0) -> Boards:
    """A random image for each cell. Blanks are zeros, but empty on `empty_share` of the boards."""
    generator = np.random.default_rng([seed, 4])
    cells = draw_images(digits.symbols, puzzles.givens + 1, generator)
    empty = (generator.random((len(cells), 1)) < empty_share) & (puzzles.givens == BLANK)
    images = np.concatenate([digits.images, np.zeros_like(digits.images[:1])])
    return Boards(images, np.where(empty, len(digits.images), cells), puzzles.labels)


def board_sampler(boards: Boards, batch_size: int, seed: int) -> Callable[[int], Batch]:
    def batch_at(step: int) -> Batch:
        generator = step_generator(seed, step)
        return boards.batch(generator.integers(len(boards.cells), size=batch_size))

    return batch_at
