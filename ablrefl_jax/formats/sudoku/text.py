"""Find the boards in lines of text: one a line, in a table's columns, or drawn as grids."""

import re
import string
from collections.abc import Iterable, Iterator

from ablrefl_jax.formats.lines import LineError
from ablrefl_jax.formats.sudoku.boxes import OBLONG_SIDES, SIDES
from ablrefl_jax.formats.sudoku.cells import (
    BLANK_MARKS,
    DECORATION,
    NUMBERS,
    Line,
    cells_in_boxes,
    cells_of,
    joined_cells,
    not_a_cell,
    read_cell,
    run_of_cells,
    split_line,
)
from ablrefl_jax.formats.sudoku.grid import GridCollector, Record
from ablrefl_jax.formats.sudoku.rows import MIN_GIVENS, Row

_SIDE_OF = {side * side: side for side in SIDES}
_BOARD_SIZES = "a board has 16, 36, 81, 144, 256 or 625"
_SIZES = f"{_BOARD_SIZES} and a row 4, 6, 9, 12, 16 or 25"
_DIVIDER_LENGTHS = (16, 36)

_DIGIT_OR_BLANK = re.compile(f"[1-9x{BLANK_MARKS}]")
_NOT_A_DIGIT = re.compile(f"[^1-9x{BLANK_MARKS}]")
_LONG_RUN = re.compile(f"[1-9A-Za-z{BLANK_MARKS}]{{81}}|.?[1-9A-Za-z{BLANK_MARKS}]{{120}}.*")
_PLAIN_LINE = re.compile(r"([0-9.]{81})(?:,([1-9]{81}))?")
_BORDER = re.compile(r"\W*?([-=~\u2500-\u257f])\1\1\W*|[_ ]{10,}|```.*")
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+?[1-9]\d")
_NUMBERED_TITLE = re.compile(r"\d{1,4}[.):]|(19|20)\d\d-\d\d-\d\d")
# A faulty board, not a comment.
_HASHES_AS_BLANKS = re.compile(r"(?=.*[1-9].*#)([#1-9]{81}|[#1-6]{36})")
_SECTION = re.compile(r"\[([a-z][a-z\d ]*)\]")
_PROGRESS = re.compile(r"state|solution|pencil ?marks|candidates|notes|colou?rs")
_PUZZLE_NAME = re.compile(r"(puzzle|quiz|quizze|question|problem|board|sudoku|input)s?")
_SOLUTION_NAME = re.compile(r"(solution|answer|target|output)s?")


class _Table:
    """Which fields hold the puzzle and the solution, by a header or by the rows so far."""

    def __init__(self, puzzle: int | None = None, solution: int | None = None) -> None:
        self.puzzle, self.solution = puzzle, solution
        # A title can pass for a header, so one column name alone commits us to nothing.
        self.begun = self._named = puzzle is not None and solution is not None
        self._width = 0  # of the last row that had several fields

    def record(self, line: Line, with_solution: bool) -> Record | None:
        """The line's board. Each line under a header, or shaped like the last, must have one."""
        boards = [i for i, field in enumerate(line.fields) if _looks_like_board(field)]
        if not boards and (line.separated or len(line.fields) < 4):
            boards = _small_boards(line.fields)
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
    sizes, doubtful = set(), []
    for record in _records(lines, with_solutions):
        size = len(record.puzzle)
        sizes.add(size)
        if size in _DIVIDER_LENGTHS and not record.puzzle.strip(BLANK_MARKS):
            doubtful.append(record)
        if doubtful and len(sizes) > 1:
            side = _SIDE_OF[len(doubtful[0].puzzle)]
            problem = f"this may be a divider or an empty {side}×{side} board; remove it"
            raise LineError(doubtful[0].line, problem)
        if not doubtful or doubtful[-1] is not record:
            yield from (*doubtful, record)
            doubtful = []
    yield from doubtful


def _records(lines: Iterable[tuple[int, str]], with_solutions: bool) -> Iterator[Record]:
    grids, table = GridCollector(), _Table()
    shape_of_last = last_side = indexed_width = None
    has_puzzle = in_progress = False
    for number, text in lines:
        # Millions of lines may follow that are just like the last: those need no thought.
        plain = _PLAIN_LINE.fullmatch(text)
        if plain and plain.lastindex == shape_of_last:
            yield Record(number, plain[1], plain[2] if with_solutions else None)
            continue
        shape_of_last = None
        # In a saved game, the sections after `[Puzzle]` hold a player's progress.
        if section := _SECTION.fullmatch(text.strip().lower()):
            has_puzzle |= section[1] == "puzzle"
            in_progress = has_puzzle and bool(_PROGRESS.fullmatch(section[1]))
        if in_progress:
            continue

        line = split_line(number, text)
        if len(line.fields) == indexed_width and line.fields[0].isdigit():
            line = split_line(number, line.text.lstrip(string.digits + '" ')[1:])
        if _numbers_columns(line):
            indexed_width, record = None if line.fields[0] else len(line.fields), None
        elif header := _header(line):
            table, record = header, None
        elif text.lstrip().startswith("#") and not _HASHES_AS_BLANKS.fullmatch(text.strip()):
            continue
        elif not table.begun and (row := _grid_row(line, last_side)):
            last_side = last_side if row.maybe_spacer else len(row.cells)
            yield from grids.add(row)
            continue
        elif not any(line.fields) or _is_border(line):
            grids.gap(text)
            continue
        else:
            record = table.record(line, with_solutions) or _spread_board(line)
        interruption = "" if record else f", and line {number} is not one"
        yield from grids.finish(interruption)
        if record:
            last_side = _SIDE_OF[len(record.puzzle)]
            yield record
            if plain and table.puzzle in (None, 0):
                shape_of_last = plain.lastindex
    yield from grids.finish()


def _numbers_columns(line: Line) -> bool:
    """Whether this is pandas' header where it cannot be a row: above an index, or whole boards."""
    if not line.separated:
        return False
    has_index = not line.fields[0]
    names = line.fields[has_index:]
    fits = len(names) in (*SIDES, *_SIDE_OF) and (has_index or len(names) not in SIDES)
    return fits and all(name == str(i) for i, name in enumerate(names))


def _header(line: Line) -> _Table | None:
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


def _small_boards(fields: list[str]) -> list[int]:
    """Which fields are meant as 6×6 boards, or else as 4×4 ones, perhaps with a fault."""
    for side in (6, 4):
        whole = [bool(_in_field(field, [side])) for field in fields]
        faulty = [_resembles(field, side) for field in fields]
        # Alone, some 16 cells may be anything, such as a row of a 16×16 board.
        if any(whole) or (side == 6 and any(faulty)):
            return [i for i in range(len(fields)) if whole[i] or faulty[i]]
    return []


def _resembles(field: str, side: int) -> bool:
    """Whether it is a small board but for a few cells too many or too few, or one stray."""
    if abs(len(field) - side * side) > side - 3:
        return False
    alphabets = NUMBERS[1 : side + 1], string.ascii_uppercase[:side]
    return any(sum(x not in each + BLANK_MARKS for x in field.upper()) < 2 for each in alphabets)


def _grid_row(line: Line, last_side: int | None) -> Row | None:
    if len(line.fields) >= 81 or ((last_side or 4) > 4 and _NUMBERED_TITLE.fullmatch(line.text)):
        return None
    # A sheet's rows are all as long, so the size must not hang on how many cells end one empty.
    widest = max((side for side in SIDES if side <= len(line.fields)), default=0)
    in_columns = line.separated and sum(map(bool, line.fields)) > 1
    for side in [widest] if in_columns else [widest, *SIDES]:
        if side and (cells := cells_of(line, side, side)):
            only_dashes = not DECORATION.sub("", "".join(line.fields)).strip("-")
            # Twelve underscores or six tildes are as likely a rule as a row.
            is_rule = side in OBLONG_SIDES and len(line.fields) != side and _is_border(line)
            maybe_shifted = len(line.fields) > side and not line.fields[0]
            spacer = only_dashes or is_rule
            return Row(line.number, line.text, cells, spacer, maybe_shifted, line.separated)
    if in_columns and (cells := cells_in_boxes(line)):
        return Row(line.number, line.text, cells, not cells.strip("-"), False, False)
    return None


def _whole_board(line: Line) -> str | None:
    # Empty fields after a 9×9 board must not make it a 12×12 one.
    sides = (x for x in SIDES[:0:-1] if x not in OBLONG_SIDES or len(line.fields) <= x * x + 1)
    return next(filter(None, (cells_of(line, side * side, side) for side in sides)), None)


def _is_border(line: Line) -> bool:
    return bool(_BORDER.fullmatch(line.text.strip())) and cells_of(line, 81, 9) is None


def _spread_board(line: Line) -> Record | None:
    """A board whose cells are spread along the line, or None for a title."""
    if cells := _whole_board(line):
        return Record(line.number, cells)
    content = DECORATION.sub("", "".join(line.fields))
    tokens = line.fields if line.separated else DECORATION.sub(" ", line.text).split()
    words = [token for token in tokens if token and not read_cell(token)]
    if (len(tokens) >= 9 and not words) or (len(tokens) in SIDES and line.separated and not words):
        side = len(tokens) if len(tokens) in SIDES else _SIDE_OF.get(len(tokens), 0)
        beyond = [x for x in tokens if x and side in SIDES and not joined_cells([x], side)]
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
    side = _SIDE_OF.get(len(content), 0) if len(content) > 16 else len(content)
    if side in (4, 6) and (beyond := not_a_cell(side).findall(content.upper())):
        raise LineError(line.number, f"{beyond[0]!r} is not a digit of a {side}×{side} board")
    if side in SIDES and not line.separated:
        raise LineError(line.number, "these cells are spaced unevenly, so some may be missing")
    count = len(tokens) if line.separated and not words else len(content)
    raise LineError(line.number, f"{count} cells, but {_SIZES}")


def _is_title(line: Line, content: str) -> bool:
    """Whether a line that has more than cells is words, and not a board with a fault."""
    strays = _NOT_A_DIGIT.findall(content)
    mostly_cells = len(content) - len(strays) >= max(8, 0.8 * len(content))
    # A title may be as short as a 6×6 row: "v1.2.3", "== 12 ==".
    is_small = len(content) in (6, 36) and len(strays) > 1 and "=" not in strays
    has_size = len(content) in (9, 81) or is_small
    own_blank_mark = has_size and len(set(strays)) == 1 < len(set(content))
    long_number = any(sum(map(str.isdigit, field)) >= MIN_GIVENS[9] for field in line.fields)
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


def _in_field(field: str, sides: Iterable[int] = SIDES) -> str | None:
    readings = (run_of_cells(field.replace(",", " "), side * side, side) for side in sides)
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
    if stray := next((x for x in field if x != " " and not joined_cells([x], side)), None):
        kind = f"digit of a {side}×{side} board" if stray in string.digits else None
        problem = f"which is not a {kind or 'digit or a blank'}"
        raise LineError(number, f"the {role} holds {stray!r}, {problem}")
    count = len(field.split()) if " " in field else len(field)
    raise LineError(number, f"the {role} has {count} cells, but {_BOARD_SIZES}")
