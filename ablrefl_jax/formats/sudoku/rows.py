"""The rows of a Sudoku grid, and what a spreadsheet puts around them: headers and empty cells."""

import string
from collections.abc import Callable
from typing import NamedTuple

from ablrefl_jax.formats.sudoku.borders import BARS, shows_other_boxes
from ablrefl_jax.formats.sudoku.boxes import BOX_OF, OBLONG_SIDES, sudoku_units
from ablrefl_jax.formats.sudoku.symbols import BLANK_MARKS, EMPTY, NUMBERS, not_a_cell

FEWEST_GIVENS = {4: 4, 6: 8, 9: 17, 12: 30}
"""Of the known puzzles with one solution, by their side."""


class Row(NamedTuple):
    line: int
    text: str
    cells: str
    maybe_spacer: bool  # bare separators or dashes: a row of blanks, or only a gap
    maybe_shifted: bool  # more fields than cells, with an empty one at each end
    in_columns: bool  # as from a spreadsheet
    gap: str = ""  # the empty lines and borders above it


def count_givens(rows: list[Row]) -> int:
    return sum(cell not in BLANK_MARKS for row in rows for cell in row.cells)


def as_gaps(rows: list[Row], is_gap: Callable[[Row], bool]) -> list[Row]:
    """The other rows, each with any such gap above it."""
    kept, gap = [], ""
    for row in rows:
        if is_gap(row):
            gap += f"{row.gap}{row.text}\n"
        else:
            kept.append(row._replace(gap=gap + row.gap))
            gap = ""
    return kept


def narrowed(rows: list[Row], side: int) -> list[Row] | None:
    """A sheet's rows as those of a smaller board, if only empty cells lie beyond it."""
    for row in rows:
        if not row.in_columns or row.cells[side:].strip(EMPTY):
            return None
        if not_a_cell(side).search(row.cells):
            return None
    return [x._replace(cells=x.cells[:side], maybe_shifted=x.cells[0] == EMPTY) for x in rows]


def without_spare_columns(rows: list[Row]) -> list[Row]:
    """A sheet pads its rows to the widest, so a note far to the right widens a grid."""
    width = len(rows[0].cells)
    for side, fewest in FEWEST_GIVENS.items():
        if side < width and side <= len(rows) and (narrow := narrowed(rows, side)):
            is_usual = side == 9 or width == 6  # sizes that a few more columns do not put in doubt
            if len(rows) < width or (is_usual and count_givens(rows) >= fewest):
                return narrow
    return rows


def maybe_header(grid: list[Row]) -> bool:
    """Whether the first row may number or letter the columns, as pandas does."""
    top, side = grid[0], len(grid[0].cells)
    if not top.in_columns:
        return False
    if top.cells == string.ascii_uppercase[:side]:
        return any(cell in NUMBERS[1:] for row in grid for cell in row.cells)
    # Many a puzzle begins with its digits in order.
    return top.cells == NUMBERS[:side] or (
        top.cells == NUMBERS[1 : side + 1] and bool(_clashes(grid))
    )


def doubt_about(grid: list[Row]) -> str | None:
    """Why these rows may not be the board that they seem to be, and how to settle it."""
    side = len(grid)
    if all(row.maybe_shifted for row in grid):
        return "cannot tell in which column this grid starts; write a dot in its top left cell"
    if smaller := _smaller_board_inside(grid):
        return (
            f"cannot tell whether this is a {side}×{side} board or a {smaller}×{smaller} one "
            "among empty columns; delete those, or write a dot in each"
        )
    if edge := _doubtful_edge(grid):
        return (
            f"cannot tell whether line {edge.line} is a row of blanks, or a gap beside a grid "
            f"that has {side - 1} of its {side} rows; write a dot in one of its cells, or add the "
            "missing row"
        )
    if maybe_header(grid) and _clashes(grid):
        return (
            f"cannot tell whether this is a header above {side - 1} of {side} rows, or a row that "
            "clashes with the others; add the missing row, or write the board on one line"
        )
    if side in OBLONG_SIDES and shows_other_boxes(
        [x.text for x in grid], [x.gap for x in grid[1:]]
    ):
        height, width = BOX_OF[side]
        return (
            f"a {side}×{side} board has boxes of {height} rows by {width} columns, but this grid "
            f"is drawn with others. If they are {width} rows by {height} columns, write its "
            "columns as rows"
        )
    return None


def _smaller_board_inside(grid: list[Row]) -> int | None:
    """The side of a board that empty columns, as margins or between boxes, may have widened."""
    side = len(grid)
    if not all(row.in_columns for row in grid):
        return None
    cells = "".join(row.cells for row in grid)
    used = sum(bool(cells[column::side].strip(EMPTY)) for column in range(side))
    fitting = (x for x in FEWEST_GIVENS if used <= x < side and not not_a_cell(x).search(cells))
    return next((x for x in fitting if count_givens(grid) >= FEWEST_GIVENS[x]), None)


def _doubtful_edge(grid: list[Row]) -> Row | None:
    """A first or last row that may be a gap, standing in for a row that was lost."""
    top, bottom = grid[0], grid[-1]
    is_empty_row = top.in_columns and not BARS.search(top.text)
    is_underline = top.text.strip() == top.cells and not top.gap
    if top.maybe_spacer and top.line > 1 and (is_empty_row or is_underline):
        return top
    edge = next((row for row in (top, bottom) if row.maybe_spacer), None)
    # A lost row moves the others into the wrong boxes, but keeps them in their columns.
    return edge if edge and _clashes(grid) == {"box"} else None


def _clashes(grid: list[Row]) -> set[str]:
    """Which of "row", "column" and "box" hold a given twice."""
    side = len(grid[0].cells)
    cells = "".join(row.cells for row in grid).ljust(side * side, EMPTY)
    givens = {
        name: [cells[x] for x in unit if cells[x] not in BLANK_MARKS]
        for name, unit in sudoku_units(BOX_OF[side]).items()
    }
    return {name.split()[0] for name, each in givens.items() if len(set(each)) < len(each)}
