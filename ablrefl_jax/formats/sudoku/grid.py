"""Put the rows of Sudoku grids together into boards."""

from collections.abc import Iterator
from typing import NamedTuple

from ablrefl_jax.formats.lines import LineError
from ablrefl_jax.formats.sudoku.boxes import BOX_OF
from ablrefl_jax.formats.sudoku.cells import not_a_cell
from ablrefl_jax.formats.sudoku.rows import (
    Row,
    ambiguity_of,
    as_gaps,
    count_givens,
    maybe_header,
    narrowed,
    without_spare_columns,
)

MAX_UNSETTLED_ROWS = 10_000
_MAX_GAP = 1_000  # characters: enough to tell one kind of border from another


class Record(NamedTuple):
    line: int  # the first
    puzzle: str
    solution: str | None = None


class GridCollector:
    """Takes rows one by one, and gives each board once it is beyond doubt."""

    def __init__(self) -> None:
        self._rows: list[Row] = []
        self._gap = ""
        self._in_list = False  # of 4×4 boards, one a line
        self._at_top = True  # where a header may stand
        self._padded_side: int | None = None  # of the grids in a long sheet with spare columns

    def gap(self, text: str) -> None:
        """Note an empty line or a drawn border."""
        self._gap = f"{self._gap[-_MAX_GAP:]}{text.strip()}\n"

    def add(self, row: Row) -> Iterator[Record]:
        if self._padded_side:
            (row,) = narrowed([row], self._padded_side) or [row]
        side = len(row.cells)
        if self._rows and side != len(self._rows[0].cells):
            if row.maybe_spacer and not all(x.maybe_spacer for x in self._rows):
                self.gap(row.text)
                return
            yield from self.finish(f", and line {row.line} has {side} cells")
        elif self._gap and not _could_be_boards([row]) and _are_few_boards(self._rows):
            yield from self.finish()
        self._in_list &= _could_be_boards([row])
        self._rows.append(row._replace(gap=row.gap + self._gap))
        self._gap = ""
        last, before = self._rows[-side:], self._rows[:-side]
        plain = len(last) == side and not any(x.maybe_spacer for x in last) and not _odd_gap(last)
        if self._in_list or (len(self._rows) == side and _are_boards(last)):
            rows, self._rows, self._in_list = self._rows, [], True
            yield from _one_per_row(rows)
        elif plain and all(x.maybe_spacer for x in before) and not self._needs_more(last):
            self._rows, self._at_top = [], False
            yield _board(last)
        elif len(self._rows) > MAX_UNSETTLED_ROWS:
            yield from self._go_on_narrower()

    def _needs_more(self, grid: list[Row]) -> bool:
        """Whether only the number of rows to come can tell what these are."""
        return (self._at_top and maybe_header(grid)) or without_spare_columns(grid) is not grid

    def _go_on_narrower(self) -> Iterator[Record]:
        rows = without_spare_columns(self._rows)
        if rows is self._rows:
            raise LineError(
                rows[0].line,
                f"over {MAX_UNSETTLED_ROWS:,} rows from here do not fall plainly into grids; "
                "put a title above each grid, or write one board a line",
            )
        self._rows, self._padded_side = [], len(rows[0].cells)
        for row in rows:
            yield from self.add(row)

    def finish(self, interruption: str = "") -> Iterator[Record]:
        """Settle the rows so far, since what follows is not a row."""
        rows, self._rows, self._padded_side = self._rows, [], None
        self._in_list, self._at_top = False, True
        if _are_boards_under_header(rows):
            yield from _one_per_row(rows[1:])
            return
        # Lines of 4×4 boards are not all empty beyond their fourth cell.
        if not _could_be_boards(rows) or (0 < len(rows) < 16 and narrowed(rows, 4)):
            rows = without_spare_columns(rows)
        filled = [row for row in rows if not row.maybe_spacer]
        if not filled:
            return
        side = len(filled[0].cells)
        if len(rows) < side and _could_be_boards(rows):
            yield from _one_per_row(rows)
            return
        if not any("-" in row.cells for row in filled):  # then a line of dashes is no row of blanks
            rows = as_gaps(rows, lambda row: row.cells == "-" * side)
        if not any("+" in row.text for row in filled):  # nor is one that crosses the bars
            rows = as_gaps(rows, lambda row: "+" in row.text)
        partitions = _partitions(rows, side)
        if not partitions and len(filled) == side:
            partitions = [[as_gaps(rows, lambda row: row.maybe_spacer)]]
        if len(partitions) != 1 and len(filled) < len(rows) >= side:
            raise LineError(
                filled[0].line,
                "cannot tell which empty rows belong to the grid here; "
                "write a dot in a cell of each that does, or delete the others",
            )
        if len(partitions) > 1:
            problem = "cannot tell which rows are headers in the grids from here; delete them"
            raise LineError(rows[0].line, problem)
        if not partitions:
            start = next(i for i in range(0, len(rows), side) if not _is_grid(rows, i, side))
            count = _odd_gap(rows[start : start + side]) or len(rows) - start
            raise LineError(
                rows[start].line,
                f"the grid that starts here has {count} of its {side} rows{interruption}",
            )
        yield from map(_board, partitions[0])


def _could_be_boards(rows: list[Row]) -> bool:
    """Sixteen cells are a row of a 16×16 board or, in the first four symbols, a 4×4 board."""
    return all(len(row.cells) == 16 and not not_a_cell(4).search(row.cells) for row in rows)


def _are_few_boards(rows: list[Row]) -> bool:
    """Whether the lines before a gap are 4×4 boards, and not the top bands of a 16×16 one."""
    return _could_be_boards(rows) and len(rows) % 4 > 0 and count_givens(rows) >= 4 * len(rows)


def _are_boards(rows: list[Row]) -> bool:
    """Whether sixteen lines are 4×4 boards: no 16×16 board has that many givens of four symbols."""
    if not _could_be_boards(rows) or count_givens(rows) <= 16:
        return False
    if count_givens(rows) < 48:
        raise LineError(
            rows[0].line,
            "cannot tell whether these lines are 4×4 boards or the rows of a 16×16 board; "
            "write each 4×4 board as a grid, or the 16×16 board on one line",
        )
    return True


def _are_boards_under_header(rows: list[Row]) -> bool:
    boards = rows[1:]
    if not boards or not _could_be_boards(boards) or not maybe_header(rows[:16]):
        return False
    return count_givens(boards) >= 3 * len(boards)


def _one_per_row(rows: list[Row]) -> list[Record]:
    return [Record(row.line, row.cells) for row in rows if not row.maybe_spacer]


def _board(grid: list[Row]) -> Record:
    if doubt := ambiguity_of(grid):
        raise LineError(grid[0].line, doubt)
    return Record(grid[0].line, "".join(row.cells for row in grid))


def _odd_gap(rows: list[Row]) -> int:
    """How many rows precede the first gap inside a band; 0 if none does, or all rows have one."""
    if all(row.gap for row in rows[1:]):
        return 0
    band = BOX_OF[len(rows[0].cells)][0]
    return next((i for i, row in enumerate(rows) if row.gap and i % band), 0)


def _is_grid(rows: list[Row], start: int, side: int) -> bool:
    grid, following = rows[start : start + side], rows[start + side : start + side + 1]
    if len(grid) < side or all(row.maybe_spacer for row in grid):
        return False
    # A gap inside and none after is a short grid that has borrowed rows from the next.
    return not (_odd_gap(grid) and following and not following[0].gap)


def _partitions(rows: list[Row], side: int) -> list[list[list[Row]]]:
    """Up to two ways to cut `rows` into grids, leaving out nothing but spacers and headers."""
    ways: dict[int, list[list[list[Row]]]] = {len(rows): [[]]}
    for start in reversed(range(len(rows))):
        is_header = start + side < len(rows) and maybe_header(rows[start : start + side])
        ways[start] = list(ways[start + 1]) if rows[start].maybe_spacer or is_header else []
        if _is_grid(rows, start, side):
            ways[start] += [[rows[start : start + side], *rest] for rest in ways[start + side]]
        del ways[start][2:]
        ways.pop(start + side, None)
    return ways[0]
