"""Read Sudoku files as arrays, a batch at a time."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.lines import LineError, display_name, open_bytes, reading, text_lines
from ablrefl_jax.formats.sudoku_text import BLANK_MARKS, CELLS, Record, parse_boards

MAX_LINE_LENGTH = 10_000

_VALUES = bytes.maketrans(
    b"123456789" + BLANK_MARKS.encode(), bytes(range(9)) + b"\xff" * len(BLANK_MARKS)
)


class Examples(NamedTuple):
    """Values count from 0, so digit d is d − 1, and a blank is −1."""

    givens: Int[np.ndarray, "boards cells"]
    labels: Int[np.ndarray, "boards cells"]  # all blank where there is no solution


def read_sudoku(
    path: str | Path, batch_size: int = 4096, with_labels: bool = True
) -> Iterator[Examples]:
    """Stream the 9×9 boards of a file, in any form that docs/formats.md lists.

    Raises `InputError`, naming the line, on reaching anything else, or a label that breaks the
    rules or the givens. Clashing givens are not an error: such a puzzle is infeasible.
    """
    found = False
    with reading(path), open_bytes(path) as stream:
        records = parse_boards(text_lines(stream, MAX_LINE_LENGTH), with_labels)
        while batch := list(itertools.islice(records, batch_size)):
            found = True
            yield _to_arrays(batch)
    if not found:
        raise InputError(f"{display_name(path)} holds no Sudoku board")


def sudoku_units(box: int) -> dict[str, Int[np.ndarray, "side"]]:
    """The cells of each row, column and box, by name."""
    side = box * box
    rows = np.arange(side * side).reshape(side, side)
    boxes = rows.reshape(box, box, box, box).swapaxes(1, 2).reshape(side, side)
    kinds = {"row": rows, "column": rows.T, "box": boxes}
    return {f"{kind} {i + 1}": each[i] for kind, each in kinds.items() for i in range(side)}


def cell_name(cell: int, side: int = 9) -> str:
    return f"r{cell // side + 1}c{cell % side + 1}"


def _to_arrays(records: list[Record]) -> Examples:
    givens = _values([record.puzzle for record in records])
    labels = _values([record.solution or "0" * CELLS for record in records])
    labelled = np.array([record.solution is not None for record in records])

    units = sudoku_units(3)
    seen = np.left_shift(1, labels + 1, dtype=np.int16)[:, np.stack(list(units.values()))]
    repeats = np.bitwise_or.reduce(seen, -1) != 0b1111111110
    changed = (givens >= 0) & (labels != givens)
    for i in np.flatnonzero(labelled & (repeats.any(-1) | changed.any(-1))):
        if labels[i].min() < 0:
            problem = f"leaves {cell_name(labels[i].argmin())} blank"
        elif changed[i].any():
            problem = f"differs from the given at {cell_name(changed[i].argmax())}"
        else:
            problem = f"repeats a digit in {list(units)[repeats[i].argmax()]}"
        raise LineError(records[i].line, f"the solution {problem}")
    return Examples(givens, labels)


def _values(boards: list[str]) -> Int[np.ndarray, "boards cells"]:
    codes = bytearray("".join(boards), "ascii").translate(_VALUES)
    return np.frombuffer(codes, np.int8).reshape(-1, CELLS)
