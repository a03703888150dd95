"""The three knowledge bases. A digit's symbol is its value, and the signs follow."""

import itertools
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

from ablrefl_jax.ablsim.candidates import Form, ResultOf, Symbols

DIGITS = "0123456789"
PLUS, MINUS, TIMES, OVER = range(10, 14)  # in formulas
EQUALS = 11  # in equations


def formula_value(symbols: Symbols) -> Fraction | None:
    """Exactly, with × and ÷ before + and −. None unless numbers and signs alternate."""
    # The finished terms and the current one are fractions of plain integers, for speed.
    top, bottom, term_top, term_bottom, pending = 0, 1, 1, 1, TIMES
    number = None
    for symbol in (*symbols, PLUS):
        if symbol < PLUS:
            number = 10 * (number or 0) + symbol
            continue
        if number is None:
            return None
        if pending == OVER:
            term_bottom *= number
        else:
            term_top *= number
        number, pending = None, symbol
        if symbol in (PLUS, MINUS):
            top, bottom = top * term_bottom + term_top * bottom, bottom * term_bottom
            term_top, term_bottom = 1 if symbol == PLUS else -1, 1
    return Fraction(top, bottom)


def equation_holds(symbols: Symbols) -> bool | None:
    """Whether a + b = c, in decimal. None for any other form, or a leading zero."""
    signs: list[int] = []
    numbers, length = [0], 0
    for symbol in symbols:
        if symbol < PLUS and not (length and numbers[-1] == 0):
            numbers[-1], length = 10 * numbers[-1] + symbol, length + 1
        elif symbol >= PLUS and length:
            numbers, signs, length = [*numbers, 0], [*signs, symbol], 0
        else:
            return None
    if signs != [PLUS, EQUALS] or not length:
        return None
    return numbers[0] + numbers[1] == numbers[2]


def _addition_forms(digits: Sequence[int], length: int) -> list[Form]:
    return [[digits] * length]


def _formula_forms(digits: Sequence[int], length: int) -> list[Form]:
    """As in HWF, every number is one digit."""
    return [[range(PLUS, OVER + 1) if i % 2 else digits for i in range(length)]] * (length % 2)


def _equation_forms(digits: Sequence[int], length: int) -> list[Form]:
    return [
        [*[digits] * a, [PLUS], *[digits] * b, [EQUALS], *[digits] * (length - 2 - a - b)]
        for a, b in itertools.product(range(1, math.ceil(length / 2)), repeat=2)
        if length - 2 - a - b - max(a, b) in (0, 1)
    ]


class Problem(NamedTuple):
    alphabet: str
    result_of: ResultOf
    forms: Callable[[Sequence[int], int], list[Form]]  # given the digits in use, and a length
    lengths: range


PROBLEMS = {
    "addition": Problem(DIGITS, sum, _addition_forms, range(2, 3)),
    "formula": Problem(DIGITS + "+-*/", formula_value, _formula_forms, range(1, 32)),
    "equation": Problem(DIGITS + "+=", equation_holds, _equation_forms, range(5, 32)),
}
