"""Find the boards in lines of text: one a line, in a table's columns, or drawn as grids."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ablrefl_jax.formats.lines import LineError
from ablrefl_jax.formats.sudoku_grid import SIDE, GridCollector, Row

CELLS = SIDE * SIDE
BLANK_MARKS = "0._*?xX-"

_CELL = re.compile(f"[1-9{BLANK_MARKS}]")
_NOT_A_CELL = re.compile(f"[^1-9{BLANK_MARKS}]")
_PLAIN_LINE = re.compile(r"([0-9.]{81})(?:,([1-9]{81}))?")
_BARS = re.compile(r"[|\u2502\u2503\u2551]")
_DECORATION = re.compile(r"""[\s|!+:'\u2500-\u257f]""")
_BORDER = re.compile(r"\W*?([-=~\u2500-\u257f])\1\1\W*|[_ ]{10,}|```.*")
_ONE_DIGIT = re.compile(r"\d([.,]0+)?([eE]\+?0+)?")
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+?[2-9]\d")
_NUMBERED_TITLE = re.compile(r"\d{1,4}[.):]|(19|20)\d\d-\d\d-\d\d")
_HASHES_AS_BLANKS = re.compile(r"(?=.*[1-9].*#)[#1-9]{81}")  # a faulty board, not a comment
_FEWEST_GIVENS = 17
_PUZZLE_NAME = re.compile(r"(puzzle|quiz|quizze|question|problem|board|sudoku|input)s?")
_SOLUTION_NAME = re.compile(r"(solution|answer|target|output)s?")


class Record(NamedTuple):
    line: int
    puzzle: str
    solution: str | None = None


class _Line(NamedTuple):
    number: int
    text: str
    fields: list[str]
    separated: bool  # by a comma, semicolon, tab or bar, so that a field can be empty


class _Table:
    """Which fields hold the puzzle and the solution, by a header or by the rows so far."""

    def __init__(self, puzzle: int | None = None, solution: int | None = None) -> None:
        self.puzzle, self.solution = puzzle, solution
        # A title can pass for a header, so one column name alone commits us to nothing.
        self.begun = self._named = puzzle is not None and solution is not None
        self._width = 0  # of the last row that had several fields

    def record(self, line: _Line, with_solution: bool) -> Record | None:
        """The line's board. Each line under a header, or shaped like the last, must have one."""
        boards = [i for i, field in enumerate(line.fields) if _looks_like_board(field)]
        has_columns = line.separated and sum(map(bool, line.fields)) > 1
        if not boards and not self._named:
            if has_columns and len(line.fields) == self._width:
                raise LineError(line.number, "this row of the table has no board")
            return None
        self._width = len(line.fields) if has_columns else 0
        if self.puzzle is None:
            if len(boards) > 2:
                raise LineError(line.number, "several boards; add a header that names the puzzle")
            boards.sort(key=lambda i: len(re.findall("[1-9]", line.fields[i])))
        puzzle = boards[0] if self.puzzle is None else self.puzzle
        others = [i for i in boards if i != puzzle]
        if self.solution is None and len(others) == 1:
            self.puzzle, self.solution = puzzle, others[0]
        self.begun = self.puzzle is not None

        fields = dict(enumerate(line.fields))
        board = _checked(line.number, fields.get(puzzle, ""), "puzzle")
        solution = fields.get(self.solution) if with_solution and self.solution is not None else ""
        return Record(
            line.number, board, _checked(line.number, solution, "solution") if solution else None
        )


def parse_boards(lines: Iterable[tuple[int, str]], with_solutions: bool) -> Iterator[Record]:
    """The boards in order. Unless they are asked for, solutions are not even checked."""
    grids, table = GridCollector(), _Table()
    shape_of_last = None
    for number, text in lines:
        # Millions of lines may follow that are just like the last: those need no thought.
        plain = _PLAIN_LINE.fullmatch(text)
        if plain and plain.lastindex == shape_of_last:
            yield Record(number, plain[1], plain[2] if with_solutions else None)
            continue
        shape_of_last = None

        line = _split(number, text)
        if header := _header(line):
            table, record = header, None
        elif text.lstrip().startswith("#") and not _HASHES_AS_BLANKS.fullmatch(text.strip()):
            continue
        elif not table.begun and (row := _grid_row(line)):
            yield from (Record(*board) for board in grids.add(row))
            continue
        elif not any(line.fields) or _is_border(line):
            grids.gap()
            continue
        else:
            record = table.record(line, with_solutions) or _spread_board(line)
        interruption = "" if record else f", and line {number} is not one"
        yield from (Record(*board) for board in grids.finish(interruption))
        if record:
            yield record
            if plain and table.puzzle in (None, 0):
                shape_of_last = plain.lastindex
    yield from (Record(*board) for board in grids.finish())


def _split(number: int, text: str) -> _Line:
    """Cut a line at its commonest separator outside quotes, or else at spaces."""
    text = re.sub(r"\s+#\s.*|[\[\]\ufeff]", "", unicodedata.normalize("NFKC", text))
    boxes = _BARS.split(text.strip())
    if len(boxes) == SIDE + 2:
        return _Line(number, text, [box.strip() for box in boxes[1:-1]], True)
    unquoted = re.sub(r'"[^"]*"', "", text)
    separator = max("\t;,", key=unquoted.count)
    if separator not in unquoted:
        return _Line(number, text, [field.strip('"') for field in text.split()], False)
    fields = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    # A leading apostrophe is how spreadsheets are told that digits are text.
    return _Line(number, text, [field.strip().lstrip("'") for field in fields], True)


def _header(line: _Line) -> _Table | None:
    names = [field.lower() for field in line.fields]
    if not line.separated or sum(map(bool, names)) < 2 or any(map(_looks_like_board, names)):
        return None
    puzzle, solution = (
        next((i for i, name in enumerate(names) if known.fullmatch(name)), None)
        for known in (_PUZZLE_NAME, _SOLUTION_NAME)
    )
    if line.text.lstrip().startswith("#") and names[0] != "#":
        return None
    return None if puzzle is None else _Table(puzzle, solution)


def _cells(line: _Line, count: int) -> str | None:
    """The line as `count` cells and nothing else, or None."""
    filled = [field for field in line.fields if field]
    if line.separated and len(line.fields) >= count and not any(line.fields[count:]):
        cells = [x[0] if _ONE_DIGIT.fullmatch(x) else x or "0" for x in line.fields[:count]]
        if all(map(_CELL.fullmatch, cells)):
            return "".join(cells)
    if line.separated and len(filled) > 1:
        return None
    run = _DECORATION.sub("", "".join(filled))
    return run if len(run) == count and not _NOT_A_CELL.search(run) else None


def _grid_row(line: _Line) -> Row | None:
    cells = _cells(line, SIDE)
    if cells is None or len(line.fields) >= CELLS:
        return None
    only_dashes = not _DECORATION.sub("", "".join(line.fields)).strip("-")
    maybe_shifted = len(line.fields) > SIDE and not line.fields[0]
    return Row(line.number, cells, only_dashes, maybe_shifted)


def _is_border(line: _Line) -> bool:
    return bool(_BORDER.fullmatch(line.text.strip())) and _cells(line, CELLS) is None


def _spread_board(line: _Line) -> Record | None:
    """A board whose cells are spread along the line, or None for a title."""
    if cells := _cells(line, CELLS):
        return Record(line.number, cells)
    content = _DECORATION.sub("", "".join(line.fields))
    stray = _NOT_A_CELL.search(content)
    words = [field for field in line.fields if len(field) > 1 or _NOT_A_CELL.search(field)]
    if line.separated and len(line.fields) >= SIDE and 0 < len(words) < sum(map(bool, line.fields)):
        raise LineError(line.number, f"{words[0]!r} is not a digit or a blank")
    if _NUMBERED_TITLE.fullmatch(line.text.strip()) or (stray and _is_title(line, content)):
        return None
    if stray:
        raise LineError(line.number, f"{stray[0]!r} is not a digit or a blank")
    count = len(line.fields) if line.separated and not words else len(content)
    raise LineError(line.number, f"{count} cells, but a board has {CELLS} and a row {SIDE}")


def _is_title(line: _Line, content: str) -> bool:
    """Whether a line that has more than cells is words, and not a board with a fault."""
    strays = _NOT_A_CELL.findall(content)
    mostly_cells = len(content) - len(strays) >= max(SIDE - 1, 0.8 * len(content))
    own_blank_mark = len(content) in (SIDE, CELLS) and len(set(strays)) == 1 < len(set(content))
    long_number = any(sum(map(str.isdigit, field)) >= _FEWEST_GIVENS for field in line.fields)
    long_run = any(
        re.search("[1-9]", run) for run in re.findall(f"{_CELL.pattern}{{20,}}", content)
    )
    return not (mostly_cells or own_blank_mark or long_number or long_run)


def _looks_like_board(field: str) -> bool:
    cells = len(_CELL.findall(field))
    return cells >= max(CELLS // 2 + 1, 0.8 * len(field)) or bool(_ROUNDED.fullmatch(field))


def _checked(number: int, field: str, role: str) -> str:
    if _ROUNDED.fullmatch(field):
        raise LineError(
            number,
            f"the {role} reads {field}: a spreadsheet took it for a number and rounded it, so its "
            "digits are lost. Export it again with the column formatted as text",
        )
    if stray := _NOT_A_CELL.search(field):
        raise LineError(number, f"the {role} holds {stray[0]!r}, which is not a digit or a blank")
    if len(field) != CELLS:
        raise LineError(number, f"the {role} has {len(field)} cells, but a board has {CELLS}")
    return field
