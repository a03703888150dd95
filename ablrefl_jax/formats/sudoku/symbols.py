"""The symbols in which Sudoku boards of each size are written.

While it is parsed, a board is a string with one character a cell: digits and blank marks stand for
themselves, letters are capitals, and the numbers from 10 to 25 are `a` to `p`.
"""

import functools
import math
import re
import string

from ablrefl_jax.formats.sudoku.boxes import SIDES

EMPTY = "~"  # a sheet's empty cell
BLANK_MARKS = f"0._*?X{EMPTY}-"
NUMBERS = string.digits + string.ascii_lowercase

_DIGITS_THEN_LETTERS = string.digits + string.ascii_uppercase
_NUMBER = re.compile(r"(\d\d?)([.,]0+)?([eE]\+?0+)?")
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
