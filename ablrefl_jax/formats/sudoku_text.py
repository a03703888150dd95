"""Find the boards in lines of text: one a line, in a table's columns, or drawn as grids."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ablrefl_jax.formats.lines import LineError
from ablrefl_jax.formats.sudoku_grid import FEWEST_GIVENS, GridCollector, Row
from ablrefl_jax.formats.sudoku_symbols import (
    BLANK_MARKS,
    EMPTY,
    SIDES,
    not_a_cell,
    read_cell,
)

_SIDE_OF = {side * side: side for side in SIDES}
_SIZES = "a board has 16, 81, 256 or 625 and a row 4, 9, 16 or 25"

_DIGIT_OR_BLANK = re.compile(f"[1-9x{BLANK_MARKS}]")
_NOT_A_DIGIT = re.compile(f"[^1-9x{BLANK_MARKS}]")
_LONG_RUN = re.compile(f"[1-9A-Za-z{BLANK_MARKS}]{{81}}|.?[1-9A-Za-z{BLANK_MARKS}]{{200}}.*")
_PLAIN_LINE = re.compile(r"([0-9.]{81})(?:,([1-9]{81}))?")
_EMPTY_4X4 = re.compile(f"[x{BLANK_MARKS}]{{16}}")
_BARS = re.compile(r"[|\u2502\u2503\u2551]")
_DECORATION = re.compile(r"""[\s|!+:'\u2500-\u257f]""")
_BORDER = re.compile(r"\W*?([-=~\u2500-\u257f])\1\1\W*|[_ ]{10,}|```.*")
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+?[1-9]\d")
_NUMBERED_TITLE = re.compile(r"\d{1,4}[.):]|(19|20)\d\d-\d\d-\d\d")
_HASHES_AS_BLANKS = re.compile(r"(?=.*[1-9].*#)[#1-9]{81}")  # a faulty board, not a comment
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
        if not boards and (line.separated or len(line.fields) < 4):
            boards = [i for i, field in enumerate(line.fields) if _run(field, 16, side=4)]
        has_columns = line.separated and sum(map(bool, line.fields)) > 1
        if not boards and not self._named:
            if has_columns and len(line.fields) == self._width:
                raise LineError(line.number, "this row of the table has no board")
            return None
        self._width = len(line.fields) if has_columns else 0
        if self.puzzle is None:
            if len(boards) > 2:
                raise LineError(line.number, "several boards; add a header that names the puzzle")
            boards.sort(key=lambda i: -sum(x in BLANK_MARKS for x in line.fields[i]))
        puzzle = boards[0] if self.puzzle is None else self.puzzle
        others = [i for i in boards if i != puzzle]
        if self.solution is None and len(others) == 1:
            self.puzzle, self.solution = puzzle, others[0]
        self.begun = self.puzzle is not None

        fields = dict(enumerate(line.fields))
        board = _checked(line.number, fields.get(puzzle, ""), "puzzle")
        solution = fields.get(self.solution) if with_solution and self.solution is not None else ""
        solution = _checked(line.number, solution, "solution") if solution else None
        if solution and len(solution) != len(board):
            raise LineError(line.number, "the puzzle and the solution differ in size")
        return Record(line.number, board, solution)


def parse_boards(lines: Iterable[tuple[int, str]], with_solutions: bool) -> Iterator[Record]:
    """The boards in order. Unless they are asked for, solutions are not even checked."""
    other_sizes, doubtful = False, []
    for record in _records(lines, with_solutions):
        other_sizes |= len(record.puzzle) != 16
        if _EMPTY_4X4.fullmatch(record.puzzle):
            doubtful.append(record)
        if doubtful and other_sizes:
            problem = "this may be a divider or an empty 4×4 board; remove it"
            raise LineError(doubtful[0].line, problem)
        if not doubtful or doubtful[-1] is not record:
            yield from (*doubtful, record)
            doubtful = []
    yield from doubtful


def _records(lines: Iterable[tuple[int, str]], with_solutions: bool) -> Iterator[Record]:
    grids, table = GridCollector(), _Table()
    shape_of_last = last_side = None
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
        elif not table.begun and (row := _grid_row(line, last_side)):
            last_side = last_side if row.maybe_spacer else len(row.cells)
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
            last_side = _SIDE_OF[len(record.puzzle)]
            yield record
            if plain and table.puzzle in (None, 0):
                shape_of_last = plain.lastindex
    yield from (Record(*board) for board in grids.finish())


def _split(number: int, text: str) -> _Line:
    """Cut a line at its commonest separator outside quotes, or else at spaces."""
    text = re.sub(r"\s+#\s.*|[\[\]\ufeff]", "", unicodedata.normalize("NFKC", text))
    boxes = _BARS.split(text.strip())
    one_cell_each = len(boxes) - 2 in SIDES and all(len(box.strip()) < 3 for box in boxes)
    if one_cell_each or len(boxes) - 2 == 9:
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


def _cells(line: _Line, count: int, side: int) -> str | None:
    """The line as `count` cells of a board of `side` rows and nothing else, or None."""
    filled = [field for field in line.fields if field]
    fits = line.separated and len(line.fields) >= count and not any(line.fields[count:])
    if fits and (cells := _joined([field or EMPTY for field in line.fields[:count]], side)):
        return cells
    if line.separated and len(filled) > 1:
        return None
    return _run(" ".join(filled), count, side)


def _joined(tokens: list[str], side: int) -> str | None:
    cells = "".join(read_cell(token) or "#" for token in tokens)
    return None if not_a_cell(side).search(cells) else cells


def _run(text: str, count: int, side: int) -> str | None:
    """`text` as `count` cells: one a word, or one a character."""
    words = _DECORATION.sub(" ", text).split()
    if len(words) == count:
        return _joined(words, side)
    # Uneven words are a title, or numbers of which one is missing.
    even = count in (9, 81) or len({len(word) for word in words}) == 1
    return _joined(list("".join(words)), side) if even and sum(map(len, words)) == count else None


def _grid_row(line: _Line, last_side: int | None) -> Row | None:
    if len(line.fields) >= 81 or ((last_side or 4) > 4 and _NUMBERED_TITLE.fullmatch(line.text)):
        return None
    # A sheet's rows are all as long, so the size must not hang on how many cells end one empty.
    widest = max((side for side in SIDES if side <= len(line.fields)), default=0)
    in_columns = line.separated and sum(map(bool, line.fields)) > 1
    for side in [widest] if in_columns else [widest, *SIDES]:
        if side and (cells := _cells(line, side, side)):
            only_dashes = not _DECORATION.sub("", "".join(line.fields)).strip("-")
            maybe_shifted = len(line.fields) > side and not line.fields[0]
            return Row(line.number, cells, only_dashes, maybe_shifted, line.separated)
    return None


def _whole_board(line: _Line) -> str | None:
    readings = (_cells(line, side * side, side) for side in (25, 16, 9))
    return next(filter(None, readings), None)


def _is_border(line: _Line) -> bool:
    return bool(_BORDER.fullmatch(line.text.strip())) and _cells(line, 81, 9) is None


def _spread_board(line: _Line) -> Record | None:
    """A board whose cells are spread along the line, or None for a title."""
    if cells := _whole_board(line):
        return Record(line.number, cells)
    content = _DECORATION.sub("", "".join(line.fields))
    tokens = line.fields if line.separated else _DECORATION.sub(" ", line.text).split()
    words = [token for token in tokens if token and not read_cell(token)]
    if (len(tokens) >= 9 and not words) or (len(tokens) in SIDES and line.separated and not words):
        side = len(tokens) if len(tokens) in SIDES else _SIDE_OF.get(len(tokens), 0)
        beyond = [x for x in tokens if x and side in SIDES and not _joined([x], side)]
        if beyond:
            raise LineError(line.number, f"{beyond[0]!r} is not a digit of a {side}×{side} board")
        raise LineError(line.number, f"{len(tokens)} cells, but {_SIZES}")
    is_row = (line.separated and len(tokens) >= 9) or len(tokens) >= 16 > 4 * len(words)
    if is_row and 0 < len(words) < sum(map(bool, tokens)):
        raise LineError(line.number, f"{words[0]!r} is not a digit or a blank")
    stray = _NOT_A_DIGIT.search(content)
    if _NUMBERED_TITLE.fullmatch(line.text.strip()) or (stray and _is_title(line, content)):
        return None
    if stray:
        raise LineError(line.number, f"{stray[0]!r} is not a digit or a blank")
    if len(content) == 4:
        raise LineError(line.number, f"{max(content)!r} is not a digit of a 4×4 board")
    count = len(tokens) if line.separated and not words else len(content)
    raise LineError(line.number, f"{count} cells, but {_SIZES}")


def _is_title(line: _Line, content: str) -> bool:
    """Whether a line that has more than cells is words, and not a board with a fault."""
    strays = _NOT_A_DIGIT.findall(content)
    mostly_cells = len(content) - len(strays) >= max(8, 0.8 * len(content))
    own_blank_mark = len(content) in (9, 81) and len(set(strays)) == 1 < len(set(content))
    long_number = any(sum(map(str.isdigit, field)) >= FEWEST_GIVENS for field in line.fields)
    long_run = any(
        re.search("[1-9]", run) for run in re.findall(f"{_DIGIT_OR_BLANK.pattern}{{20,}}", content)
    )
    return not (mostly_cells or own_blank_mark or long_number or long_run)


def _looks_like_board(field: str) -> bool:
    """Whether a field is meant as a board of 9×9 or more, perhaps with a fault."""
    cells = len(_DIGIT_OR_BLANK.findall(field))
    if cells >= max(41, 0.8 * len(field)) or _ROUNDED.fullmatch(field):
        return True
    return len(field) >= 81 and bool(_LONG_RUN.fullmatch(field) or _in_field(field))


def _in_field(field: str) -> str | None:
    readings = (_run(field.replace(",", " "), side * side, side) for side in SIDES)
    return next(filter(None, readings), None)


def _checked(number: int, field: str, role: str) -> str:
    if _ROUNDED.fullmatch(field):
        raise LineError(
            number,
            f"the {role} reads {field}: a spreadsheet took it for a number and rounded it, so its "
            "digits are lost. Export it again with the column formatted as text",
        )
    if cells := _in_field(field):
        return cells
    side = _SIDE_OF.get(len(field), SIDES[-1])
    if stray := next((x for x in field if x != " " and not _joined([x], side)), None):
        raise LineError(number, f"the {role} holds {stray!r}, which is not a digit or a blank")
    count = len(field.split()) if " " in field else len(field)
    raise LineError(number, f"the {role} has {count} cells, but a board has 16, 81, 256 or 625")
