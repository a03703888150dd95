"""Read Sudoku files as arrays, a batch at a time."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.lines import LineError, display_name, open_bytes, reading, text_lines
from ablrefl_jax.formats.sudoku.boxes import BOX_OF, sudoku_units
from ablrefl_jax.formats.sudoku.cells import BLANK_MARKS, alphabet_of, as_written
from ablrefl_jax.formats.sudoku.grid import Record
from ablrefl_jax.formats.sudoku.text import parse_boards

MAX_LINE_LENGTH = 10_000

_NO_SYMBOL = -2


class Puzzles(NamedTuple):
    """Values count from 0, so digit d is d − 1, and a blank is −1."""

    givens: Int[np.ndarray, "boards cells"]
    labels: Int[np.ndarray, "boards cells"]  # all blank where there is no solution


def read_sudoku(
    path: str | Path, batch_size: int = 4096, with_labels: bool = True
) -> Iterator[Puzzles]:
    """Stream the boards of a file, in any form that docs/formats.md lists. A batch has one size.

    Raises `InputError`, naming the line, on reaching anything else, or a label that breaks the
    rules or the givens. Clashing givens are not an error: such a puzzle is infeasible.
    """
    return (examples for examples, _ in read_with_symbols(path, batch_size, with_labels))


def read_with_symbols(
    path: str | Path, batch_size: int, with_labels: bool, grow_to_cells: int = 0
) -> Iterator[tuple[Puzzles, list[str]]]:
    """As `read_sudoku`, with the symbols in which each batch's values are written.

    The batches double in size while they stay within `grow_to_cells`.
    """
    found = False
    with reading(path), open_bytes(path) as stream:
        records = parse_boards(text_lines(stream, MAX_LINE_LENGTH), with_labels)
        for alphabet, alike in itertools.groupby(records, _alphabet):
            count = batch_size
            while batch := list(itertools.islice(alike, count)):
                found = True
                yield _to_arrays(batch, alphabet), list(map(as_written, alphabet))
                if 2 * count * len(alphabet) ** 2 <= grow_to_cells:
                    count *= 2
    if not found:
        raise InputError(f"{display_name(path)} holds no Sudoku board")


def cell_name(cell: int, side: int) -> str:
    return f"r{cell // side + 1}c{cell % side + 1}"


def _alphabet(record: Record) -> str:
    return alphabet_of(record.solution or record.puzzle)


def _to_arrays(records: list[Record], alphabet: str) -> Puzzles:
    side = len(alphabet)
    puzzles = [(record.line, record.puzzle) for record in records]
    givens = _values(puzzles, alphabet)
    labelled = np.array([record.solution is not None for record in records])
    if not labelled.any():
        return Puzzles(givens, np.full_like(givens, -1))
    solutions = [(record.line, record.solution or "." * side**2) for record in records]
    labels = _values(solutions, alphabet)

    units = sudoku_units(BOX_OF[side])
    seen = np.left_shift(1, labels + 1, dtype=np.int32)[:, np.stack(list(units.values()))]
    repeats = np.bitwise_or.reduce(seen, -1) != 2 ** (side + 1) - 2
    changed = (givens >= 0) & (labels != givens)
    for i in np.flatnonzero(labelled & (repeats.any(-1) | changed.any(-1))):
        if labels[i].min() < 0:
            problem = f"leaves {cell_name(labels[i].argmin(), side)} blank"
        elif changed[i].any():
            problem = f"differs from the given at {cell_name(changed[i].argmax(), side)}"
        else:
            problem = f"repeats a digit in {list(units)[repeats[i].argmax()]}"
        raise LineError(records[i].line, f"the solution {problem}")
    return Puzzles(givens, labels)


def _values(boards: list[tuple[int, str]], alphabet: str) -> Int[np.ndarray, "boards cells"]:
    table = np.full(128, _NO_SYMBOL, np.int8)
    table[list(BLANK_MARKS.encode())] = -1
    table[list(alphabet.encode())] = range(len(alphabet))
    codes = np.frombuffer("".join(cells for _, cells in boards).encode(), np.uint8)
    values = table[codes].reshape(len(boards), -1)
    for row, cell in np.argwhere(values == _NO_SYMBOL)[:1]:
        (line, cells), first, last = boards[row], alphabet[0], as_written(alphabet[-1])
        raise LineError(
            line,
            f"{cell_name(cell, len(alphabet))} of this board is {as_written(cells[cell])!r}, "
            f"but the others are written from {first} to {last}",
        )
    return values
