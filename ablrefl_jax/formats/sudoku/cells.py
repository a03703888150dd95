"""Cut a line of a Sudoku file into fields, and read those as cells in the symbols of some size.

While it is parsed, a board is a string with one character a cell: digits and blank marks stand for
themselves, letters are capitals, and the numbers from 10 to 25 are `a` to `p`.
"""

import csv
import functools
import math
import re
import string
import unicodedata
from typing import NamedTuple

from ablrefl_jax.formats.sudoku.boxes import BOX_OF, SIDES

EMPTY = "~"  # a sheet's empty cell
BLANK_MARKS = f"0._*?X{EMPTY}-"
NUMBERS = string.digits + string.ascii_lowercase
BARS = re.compile(r"[|\u2502\u2503\u2551]")
DECORATION = re.compile(r"""[\s|!+:'\u2500-\u257f]""")

_DIGITS_THEN_LETTERS = string.digits + string.ascii_uppercase
_NUMBER = re.compile(r"(\d\d?)([.,]0+)?([eE]\+?0+)?")
_SCIENTIFIC = re.compile(r"(?<![\w.])\d\.\d+[eE]\+0[01](?![\w.])")  # as from `np.savetxt`
_SYMBOL = re.compile(r"[A-Ya-y]|([._*?~-])\1?")
_MISSING = ("nan", "NaN", "NA")  # as NumPy, MATLAB and R write an empty cell


def read_cell(token: str) -> str | None:
    """The cell that a token stands for, if any."""
    if number := _NUMBER.fullmatch(token):
        return NUMBERS[int(number[1])] if int(number[1]) <= SIDES[-1] else None
    if token in _MISSING:
        return "."
    return token[0].upper() if _SYMBOL.fullmatch(token) else None


def as_written(cell: str) -> str:
    return str(NUMBERS.index(cell)) if cell.islower() else cell


@functools.cache
def not_a_cell(side: int) -> re.Pattern[str]:
    """Finds a character that no board of this size holds."""
    symbols = NUMBERS[1 : side + 1] + string.ascii_uppercase[:side]
    return re.compile(f"[^{symbols}{BLANK_MARKS}]")


def alphabet_of(board: str) -> str:
    """The symbols in order: 1 to 16, 1 to G, 0 to F, 0 to 15 or A to P, or their like."""
    if len(board) == 81 and not board.isupper():  # the common case, for files of millions
        return NUMBERS[1:10]
    side, used = math.isqrt(len(board)), set(board)
    has_letters = not used.isdisjoint(string.ascii_uppercase.replace("X", ""))
    if has_letters and used.isdisjoint(NUMBERS[1:]):
        return string.ascii_uppercase[:side]
    order = _DIGITS_THEN_LETTERS if has_letters and side > 9 else NUMBERS
    # Zeros that stand beside other blanks, or are few enough to be one symbol, may be values.
    zeros_are_spare = not used.isdisjoint(BLANK_MARKS[1:]) or board.count("0") <= side
    from_zero = side > 9 and "0" in used and order[side] not in used and zeros_are_spare
    return order[:side] if from_zero else order[1 : side + 1]


class Line(NamedTuple):
    number: int
    text: str
    fields: list[str]
    separated: bool  # by a comma, semicolon, tab or bar, so that a field can be empty


def split_line(number: int, text: str) -> Line:
    """Cut a line at its commonest separator outside quotes, or else at spaces."""
    text = re.sub(r"\s+#\s.*|[\[\]\ufeff]", "", unicodedata.normalize("NFKC", text))
    text = _SCIENTIFIC.sub(lambda match: f"{float(match[0]):g}", text)
    if cells := _between_bars(text.strip()):
        return Line(number, text, cells, True)
    unquoted = re.sub(r'"[^"]*"', "", text)
    separator = max("\t;,", key=unquoted.count)
    if separator not in unquoted:
        return Line(number, text, [field.strip('"') for field in text.split()], False)
    fields = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    # A leading apostrophe is how spreadsheets are told that digits are text.
    return Line(number, text, [field.strip().lstrip("'") for field in fields], True)


def _between_bars(text: str) -> list[str] | None:
    """The fields of a line that has a bar on either side of each cell, and perhaps a label."""
    parts = [part.strip() for part in BARS.split(text)]
    is_open = read_cell(parts[0]) and read_cell(parts[-1])
    if is_open or (text.startswith("|| ") and text.endswith(" ||")):
        return None
    one_cell_each = len(parts) - 2 in SIDES and all(len(part) < 3 for part in parts)
    return parts[1:-1] if one_cell_each or len(parts) - 2 == 9 else None


def cells_of(line: Line, count: int, side: int) -> str | None:
    """The line as `count` cells of a board of `side` rows and nothing else, or None."""
    filled = [field for field in line.fields if field]
    fits = line.separated and len(line.fields) >= count and not any(line.fields[count:])
    if fits and (cells := joined_cells([field or EMPTY for field in line.fields[:count]], side)):
        return cells
    if line.separated and len(filled) > 1:
        return None
    return run_of_cells(" ".join(filled), count, side)


def cells_in_boxes(line: Line) -> str | None:
    """A row whose separators stand between its boxes, and not between its cells."""
    boxes = [field.split() if " " in field else list(field) for field in line.fields if field]
    side = sum(map(len, boxes))
    if side not in SIDES or len(line.fields) >= side or len(boxes) not in BOX_OF[side]:
        return None
    even = len(set(map(len, boxes))) == 1
    return joined_cells([cell for box in boxes for cell in box], side) if even else None


def joined_cells(tokens: list[str], side: int) -> str | None:
    cells = "".join(read_cell(token) or "#" for token in tokens)
    return None if not_a_cell(side).search(cells) else cells


def run_of_cells(text: str, count: int, side: int) -> str | None:
    """`text` as `count` cells: one a word, or one a character."""
    words = DECORATION.sub(" ", text).split()
    if len(words) == count:
        return joined_cells(words, side)
    # Uneven words are a title, or numbers of which one is missing.
    even = count in (9, 81) or len({len(word) for word in words}) == 1
    return (
        joined_cells(list("".join(words)), side) if even and sum(map(len, words)) == count else None
    )
