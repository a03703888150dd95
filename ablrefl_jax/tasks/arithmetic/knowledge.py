"""The three problems. A digit's symbol is its value, and the signs follow."""

import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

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


def _random_sum(digits: Sequence[int], generator: np.random.Generator) -> str:
    return "{}+{}".format(*generator.integers(10, size=2))


def _random_formula(digits: Sequence[int], generator: np.random.Generator) -> str:
    numbers = generator.choice([1, 2, 3, 4], p=[0.1, 0.1, 0.2, 0.6])  # as in HWF
    while True:
        terms = generator.integers([len(digits), 4], size=(numbers, 2)).tolist()
        text = "".join(f"{digits[digit]}{'+-*/'[sign]}" for digit, sign in terms)[:-1]
        if "/0" not in text:
            return text


def _random_equation(digits: Sequence[int], generator: np.random.Generator) -> str:
    # Half have terms of one digit, which few equations can explain.
    a, b = generator.integers(np.where(generator.random(2) < 0.3, 50, 10))
    return f"{a}+{b}={a + b}"


def is_sound(result: Hashable) -> bool:
    return result is not None and result is not False


class Problem(NamedTuple):
    alphabet: str
    result_of: ResultOf
    forms: Callable[[Sequence[int], int], list[Form]]  # given the digits in use, and a length
    lengths: range
    generate: Callable[[Sequence[int], np.random.Generator], str]
    example: str
    generated: tuple[int, int] = (20_000, 2_000)  # to train on, and to test
    unwritten: str = ""  # the sign between the symbols, of which there is no image
    fault: str = "has no value"
    prefers_forms: bool = False  # over a likelier reading: a slash and a slanting 1 look alike


PROBLEMS = {
    "addition": Problem(
        DIGITS, sum, _addition_forms, range(2, 3), _random_sum, "3+4", (30_000, 5_000), "+"
    ),
    "formula": Problem(
        DIGITS + "+-*/",
        formula_value,
        _formula_forms,
        range(1, 32),
        _random_formula,
        "3+4*5, in single digits",
        prefers_forms=True,
    ),
    "equation": Problem(
        DIGITS + "+=",
        equation_holds,
        _equation_forms,
        range(5, 32),
        _random_equation,
        "7+15=22",
        fault="is no true equation",
    ),
}
