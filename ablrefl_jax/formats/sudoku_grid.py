"""Put the rows of Sudoku grids together into boards."""

from collections.abc import Iterator
from typing import NamedTuple

from ablrefl_jax.formats.lines import LineError

SIDE = 9
MAX_UNSETTLED_ROWS = 10_000


class Row(NamedTuple):
    line: int
    cells: str
    maybe_spacer: bool  # bare separators or dashes: nine blanks, or only a gap
    maybe_shifted: bool  # over nine fields, with an empty one at each end
    after_gap: bool = False


class GridCollector:
    """Takes rows one by one, and gives `(first line, 81 cells)` once a board is beyond doubt."""

    def __init__(self) -> None:
        self._rows: list[Row] = []
        self._gap = False

    def gap(self) -> None:
        """Note an empty line or a drawn border."""
        self._gap = True

    def add(self, row: Row) -> Iterator[tuple[int, str]]:
        self._rows.append(row._replace(after_gap=self._gap))
        self._gap = False
        last, before = self._rows[-SIDE:], self._rows[:-SIDE]
        plain = len(last) == SIDE and not any(x.maybe_spacer for x in last) and not _odd_gap(last)
        if plain and all(x.maybe_spacer for x in before):
            self._rows = []
            yield _board(last)
        elif len(self._rows) > MAX_UNSETTLED_ROWS:
            raise LineError(
                self._rows[0].line,
                f"over {MAX_UNSETTLED_ROWS:,} rows from here do not fall plainly into grids; "
                "put a title above each grid, or write one board a line",
            )

    def finish(self, interruption: str = "") -> Iterator[tuple[int, str]]:
        """Settle the rows so far, since what follows is not a row."""
        rows, self._rows = self._rows, []
        filled = [row for row in rows if not row.maybe_spacer]
        if not filled:
            return
        if not any("-" in row.cells for row in filled):  # then a line of dashes is no row of blanks
            rows = [row for row in rows if row.cells != "-" * SIDE]
        readings = _readings(rows)
        if not readings and len(filled) == SIDE:
            readings = [[filled]]
        if len(readings) != 1 and len(filled) < len(rows) >= SIDE:
            raise LineError(
                filled[0].line,
                "cannot tell which empty rows belong to the grid here; "
                "write 0 in a cell of each that does, or delete the others",
            )
        if not readings:
            start = _first_broken(rows)
            count = _odd_gap(rows[start : start + SIDE]) or len(rows) - start
            raise LineError(
                rows[start].line,
                f"the grid that starts here has {count} of its {SIDE} rows{interruption}",
            )
        yield from map(_board, readings[0])


def _board(grid: list[Row]) -> tuple[int, str]:
    if all(row.maybe_shifted for row in grid):
        problem = "cannot tell in which column this grid starts; write 0 in its top left cell"
        raise LineError(grid[0].line, problem)
    return grid[0].line, "".join(row.cells for row in grid)


def _odd_gap(rows: list[Row]) -> int:
    """How many rows precede the first gap inside a band; 0 if none does, or all rows have one."""
    if all(row.after_gap for row in rows[1:]):
        return 0
    return next((i for i, row in enumerate(rows) if row.after_gap and i % 3), 0)


def _is_grid(rows: list[Row], start: int) -> bool:
    grid, following = rows[start : start + SIDE], rows[start + SIDE : start + SIDE + 1]
    if len(grid) < SIDE or all(row.maybe_spacer for row in grid):
        return False
    # A gap inside and none after is a short grid that has borrowed rows from the next.
    return not (_odd_gap(grid) and following and not following[0].after_gap)


def _first_broken(rows: list[Row]) -> int:
    return next(start for start in range(0, len(rows), SIDE) if not _is_grid(rows, start))


def _readings(rows: list[Row]) -> list[list[list[Row]]]:
    """Up to two ways to cut `rows` into grids, leaving out nothing but spacers."""
    ways: dict[int, list[list[list[Row]]]] = {len(rows): [[]]}
    for start in reversed(range(len(rows))):
        ways[start] = list(ways[start + 1]) if rows[start].maybe_spacer else []
        if _is_grid(rows, start):
            ways[start] += [[rows[start : start + SIDE], *rest] for rest in ways[start + SIDE]]
        del ways[start][2:]
        ways.pop(start + SIDE, None)
    return ways[0]
