"""The rows of a Sudoku grid, and what stands around them: headers, empty cells and borders."""

import itertools
import re
import string
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from ablrefl_jax.formats.sudoku.boxes import BOX_OF, OBLONG_SIDES, sudoku_units
from ablrefl_jax.formats.sudoku.cells import BARS, BLANK_MARKS, EMPTY, NUMBERS, not_a_cell

MIN_GIVENS = {4: 4, 6: 8, 9: 17, 12: 30}
"""Of the known puzzles with one solution, by their side."""

_CELL_CHARACTER = r"[\w.*?~-]"
_NOT_A_MARK = re.compile(r"[^|!+:\u2500-\u257f]")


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
    for side, fewest in MIN_GIVENS.items():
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


def ambiguity_of(grid: list[Row]) -> str | None:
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
    if side in OBLONG_SIDES and _shows_other_boxes(grid):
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
    fitting = (x for x in MIN_GIVENS if used <= x < side and not not_a_cell(x).search(cells))
    return next((x for x in fitting if count_givens(grid) >= MIN_GIVENS[x]), None)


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


def _shows_other_boxes(grid: list[Row]) -> bool:
    """Whether bars, spaces or borders group the cells in another way than `BOX_OF` does.

    A joint is what stands between two neighbouring cells, or between two rows.
    """
    side, between_rows = len(grid), [row.gap for row in grid[1:]]
    height, width = BOX_OF[side]
    # One row's odd spacing may be a slip, or a number of two digits.
    spaced_in = set.intersection(*(_spacings(row.text, side) for row in grid))
    barred_inside = any(len(_inside(_bars(row.text, side), width)) > 1 for row in grid)
    return barred_inside or bool(spaced_in - {width} or _group_sizes(between_rows) - {height})


def _inside(joints: Sequence[Hashable], size: int) -> set[Hashable]:
    """The kinds of joint inside groups of that size."""
    return {joint for place, joint in enumerate(joints, 1) if place % size}


def _group_sizes(joints: Sequence[Hashable]) -> set[int]:
    """The sizes of equal groups that are parted by other joints than those inside them."""
    count = len(joints) + 1
    sizes = (size for size in range(2, count) if count % size == 0)
    return {x for x in sizes if _inside(joints, x).isdisjoint(joints[x - 1 :: x])}


def _neighbours(line: str, side: int) -> list[tuple[re.Match[str], re.Match[str]]]:
    """The pairs of cells, be they words or characters. None if some cells are left empty."""
    for cell in (_CELL_CHARACTER + "+", _CELL_CHARACTER):
        if len(cells := list(re.finditer(cell, line))) == side:
            return list(itertools.pairwise(cells))
    return []


def _bars(line: str, side: int) -> list[str]:
    if len(bars := BARS.findall(line)) == side + 1 and "||" not in line:
        return bars[1:-1]
    return [_NOT_A_MARK.sub("", line[a.end() : b.start()]) for a, b in _neighbours(line, side)]


def _spacings(line: str, side: int) -> set[int]:
    """The sizes of group that spacing shows, with numbers unpadded or aligned either way."""
    pairs = _neighbours(line, side)
    return (
        _group_sizes([line[a.end() : b.start()] for a, b in pairs])
        | _group_sizes([b.start() - a.start() for a, b in pairs])
        | _group_sizes([b.end() - a.end() for a, b in pairs])
        | _group_sizes(["\t" in line[a.end() : b.start()] for a, b in pairs])
    )
