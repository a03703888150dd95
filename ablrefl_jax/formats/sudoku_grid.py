"""Put the rows of Sudoku grids together into boards."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ablrefl_jax.formats.lines import LineError
from ablrefl_jax.formats.sudoku_symbols import BLANK_MARKS, not_a_cell

MAX_UNSETTLED_ROWS = 10_000
FEWEST_GIVENS = 17  # of a 9×9 puzzle with one solution

Boards = Iterator[tuple[int, str]]


class Row(NamedTuple):
    line: int
    cells: str
    maybe_spacer: bool  # bare separators or dashes: a row of blanks, or only a gap
    maybe_shifted: bool  # more fields than cells, with an empty one at each end
    in_columns: bool  # as from a spreadsheet
    after_gap: bool = False


class GridCollector:
    """Takes rows one by one, and gives `(first line, cells)` once a board is beyond doubt."""

    def __init__(self) -> None:
        self._rows: list[Row] = []
        self._gap = False
        self._in_list = False  # of 4×4 boards, one a line

    def gap(self) -> None:
        """Note an empty line or a drawn border."""
        self._gap = True

    def add(self, row: Row) -> Boards:
        side = len(row.cells)
        if self._rows and side != len(self._rows[0].cells):
            if row.maybe_spacer and not all(x.maybe_spacer for x in self._rows):
                self.gap()
                return
            yield from self.finish(f", and line {row.line} has {side} cells")
        elif self._gap and not _could_be_boards([row]) and _are_few_boards(self._rows):
            yield from self.finish()
        self._in_list &= _could_be_boards([row])
        self._rows.append(row._replace(after_gap=self._gap))
        self._gap = False
        last, before = self._rows[-side:], self._rows[:-side]
        plain = len(last) == side and not any(x.maybe_spacer for x in last) and not _odd_gap(last)
        if self._in_list or (len(self._rows) == side and _are_boards(last)):
            rows, self._rows, self._in_list = self._rows, [], True
            yield from ((x.line, x.cells) for x in rows if not x.maybe_spacer)
        elif plain and all(x.maybe_spacer for x in before):
            self._rows = []
            yield _board(last)
        elif len(self._rows) > MAX_UNSETTLED_ROWS:
            raise LineError(
                self._rows[0].line,
                f"over {MAX_UNSETTLED_ROWS:,} rows from here do not fall plainly into grids; "
                "put a title above each grid, or write one board a line",
            )

    def finish(self, interruption: str = "") -> Boards:
        """Settle the rows so far, since what follows is not a row."""
        rows, self._rows, self._in_list = _without_spare_columns(self._rows), [], False
        filled = [row for row in rows if not row.maybe_spacer]
        if not filled:
            return
        side = len(filled[0].cells)
        if len(rows) < side and _could_be_boards(rows):
            yield from ((row.line, row.cells) for row in filled)
            return
        if not any("-" in row.cells for row in filled):  # then a line of dashes is no row of blanks
            rows = [row for row in rows if row.cells != "-" * side]
        readings = _readings(rows, side)
        if not readings and len(filled) == side:
            readings = [[filled]]
        if len(readings) != 1 and len(filled) < len(rows) >= side:
            raise LineError(
                filled[0].line,
                "cannot tell which empty rows belong to the grid here; "
                "write 0 in a cell of each that does, or delete the others",
            )
        if not readings:
            start = next(i for i in range(0, len(rows), side) if not _is_grid(rows, i, side))
            count = _odd_gap(rows[start : start + side]) or len(rows) - start
            raise LineError(
                rows[start].line,
                f"the grid that starts here has {count} of its {side} rows{interruption}",
            )
        yield from map(_board, readings[0])


def _count_givens(rows: list[Row]) -> int:
    return sum(cell not in BLANK_MARKS for row in rows for cell in row.cells)


def _could_be_boards(rows: list[Row]) -> bool:
    """Sixteen cells are a row of a 16×16 board or, in the first four symbols, a 4×4 board."""
    return all(len(row.cells) == 16 and not not_a_cell(4).search(row.cells) for row in rows)


def _are_few_boards(rows: list[Row]) -> bool:
    """Whether the lines before a gap are 4×4 boards, and not the top bands of a 16×16 one."""
    return _could_be_boards(rows) and len(rows) % 4 > 0 and _count_givens(rows) >= 4 * len(rows)


def _are_boards(rows: list[Row]) -> bool:
    """Whether sixteen lines are 4×4 boards: no 16×16 board has that many givens of four symbols."""
    if not _could_be_boards(rows) or _count_givens(rows) <= 16:
        return False
    if _count_givens(rows) < 48:
        raise LineError(
            rows[0].line,
            "cannot tell whether these lines are 4×4 boards or the rows of a 16×16 board; "
            "write each 4×4 board as a grid, or the 16×16 board on one line",
        )
    return True


def _without_spare_columns(rows: list[Row]) -> list[Row]:
    """A sheet pads its rows to the widest, so a note far to the right widens a 9×9 grid."""
    if not all(row.in_columns for row in rows) or _could_be_boards(rows):
        return rows
    narrow = [row._replace(cells=row.cells[:9]) for row in rows]
    only_there = _count_givens(narrow) == _count_givens(rows) >= FEWEST_GIVENS
    return narrow if only_there and not any(not_a_cell(9).search(x.cells) for x in narrow) else rows


def _board(grid: list[Row]) -> tuple[int, str]:
    if all(row.maybe_shifted for row in grid):
        problem = "cannot tell in which column this grid starts; write 0 in its top left cell"
        raise LineError(grid[0].line, problem)
    return grid[0].line, "".join(row.cells for row in grid)


def _odd_gap(rows: list[Row]) -> int:
    """How many rows precede the first gap inside a band; 0 if none does, or all rows have one."""
    if all(row.after_gap for row in rows[1:]):
        return 0
    band = math.isqrt(len(rows[0].cells))
    return next((i for i, row in enumerate(rows) if row.after_gap and i % band), 0)


def _is_grid(rows: list[Row], start: int, side: int) -> bool:
    grid, following = rows[start : start + side], rows[start + side : start + side + 1]
    if len(grid) < side or all(row.maybe_spacer for row in grid):
        return False
    # A gap inside and none after is a short grid that has borrowed rows from the next.
    return not (_odd_gap(grid) and following and not following[0].after_gap)


def _readings(rows: list[Row], side: int) -> list[list[list[Row]]]:
    """Up to two ways to cut `rows` into grids, leaving out nothing but spacers."""
    ways: dict[int, list[list[list[Row]]]] = {len(rows): [[]]}
    for start in reversed(range(len(rows))):
        ways[start] = list(ways[start + 1]) if rows[start].maybe_spacer else []
        if _is_grid(rows, start, side):
            ways[start] += [[rows[start : start + side], *rest] for rest in ways[start + side]]
        del ways[start][2:]
        ways.pop(start + side, None)
    return ways[0]
