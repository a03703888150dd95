"""DIMACS CNF, with literal weights and a sampling set."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.lines import LineError, display_name, open_bytes, reading, text_lines
from ablrefl_jax.rules.builders import bounded_count
from ablrefl_jax.rules.packing import make_rules
from ablrefl_jax.rules.types import Rules

MOST_VARIABLES, MOST_LITERALS = 100_000, 1_000_000
_LONGEST_LINE = 10**7
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")


class Formula(NamedTuple):
    """Variable v of the file is variable v − 1 here, with the value 1 for true."""

    rules: Rules
    logits: Float[np.ndarray, "variables 2"]
    over: Int[np.ndarray, "over"]  # the sampling set, in order; all variables if it names none


def read_cnf(path: str | Path) -> Formula:
    """Raises `InputError`, naming the line, for anything that docs/formats.md does not list."""
    parser = _Parser()
    with reading(path), open_bytes(path) as stream:
        for number, line in text_lines(stream, _LONGEST_LINE):
            if line.strip() == "%":  # SATLIB's ending
                break
            parser.read(number, line.split())
        if parser.header is None:
            raise InputError(f"{display_name(path)} has no line like 'p cnf 20 91'")
        return parser.finish(*parser.header)


@dataclass
class _Parser:
    header: tuple[int, int, int] | None = None  # its line, the variables and the clauses
    clauses: list[tuple[int, list[int]]] = field(default_factory=list)
    unended: list[int] = field(default_factory=list)
    weights: dict[int, tuple[int, Decimal]] = field(default_factory=dict)  # by literal, with a line
    shown: dict[int, int] = field(default_factory=dict)
    literals: int = 0
    last: int = 0

    def read(self, line: int, words: list[str]) -> None:
        match [word.lower() for word in words]:
            case ["c", "ind", *rest] | ["c", "p", "show", *rest]:
                variables = [x for x in _integers(line, rest) if x]
                if min(variables, default=1) < 0:
                    raise LineError(line, "a sampling set lists variables, without signs")
                self.shown |= dict.fromkeys(variables, line)
            case ["w", *rest] | ["c", "p", "weight", *rest]:
                self._weigh(line, rest)
            case ["p", *rest]:
                self._begin(line, rest)
            case [first, *_] if first[0] == "x":
                raise LineError(line, "XOR clauses are not read; write them as plain clauses")
            case [first, *_] if first[0] not in "c#":
                self._extend(line, _integers(line, words))

    def _begin(self, line: int, words: list[str]) -> None:
        if len(words) != 3 or words[0] != "cnf" or min(sizes := _integers(line, words[1:])) < 0:
            raise LineError(line, "the header must be like 'p cnf 20 91'")
        if not 0 < sizes[0] <= MOST_VARIABLES:
            raise LineError(line, f"a formula may have from 1 to {MOST_VARIABLES:,} variables")
        if self.header and list(self.header[1:]) != sizes:
            raise LineError(line, f"this header differs from the one on line {self.header[0]}")
        self.header = line, sizes[0], sizes[1]

    def _extend(self, line: int, literals: list[int]) -> None:
        if self.header is None:
            raise LineError(line, "a clause comes before any header like 'p cnf 20 91'")
        self.literals, self.last = self.literals + len(literals), line
        if self.literals > MOST_LITERALS:
            raise LineError(line, f"past the limit of {MOST_LITERALS:,} literals and clause ends")
        for literal in literals:
            _check(line, literal, self.header[1])
            if literal:
                self.unended.append(literal)
            else:
                self.clauses.append((line, self.unended))
                self.unended = []

    def _weigh(self, line: int, words: list[str]) -> None:
        if len(words) < 2 or words[2:] not in ([], ["0"]) or _integers(line, words[:1]) == [0]:
            raise LineError(line, "a weight must be like 'w -3 0.25'")
        try:
            top, _, bottom = words[1].partition("/")
            weight = Decimal(top) / Decimal(bottom or 1)  # a float would round some to 0 or 1
        except ArithmeticError:
            weight = Decimal(-1)
        if not weight.is_finite() or weight < 0:
            raise LineError(line, f"the weight {words[1][:20]!r} is not a number of at least 0")
        self.weights[int(words[0])] = line, weight

    def finish(self, header: int, variables: int, promised: int) -> Formula:
        if self.unended:
            raise LineError(self.last, "the last clause does not end in 0; is the file cut short?")
        if len(self.clauses) != promised:
            problem = (
                f"the header promises {promised:,} clauses, but there are {len(self.clauses):,}"
            )
            raise LineError(header, problem)
        logits = np.zeros((variables, 2))
        for variable, line in self.shown.items():
            _check(line, variable, variables)
        for literal, (line, weight) in self.weights.items():
            _check(line, literal, variables)
            other = self.weights.get(-literal, (line, 1 - weight))[1]
            if other < 0:
                raise LineError(line, f"a weight above 1 needs one for {-literal} too")
            if weight == other == 0:
                raise LineError(line, f"both {literal} and {-literal} have the weight 0")
            pair = (other, weight) if literal > 0 else (weight, other)
            logits[abs(literal) - 1] = [float(x.ln()) for x in pair]
        groups = [
            bounded_count(
                f"line {line}", dict.fromkeys((abs(x) - 1, int(x > 0)) for x in clause), 1
            )
            for line, clause in self.clauses
        ]
        over = np.array(sorted(self.shown) or range(1, variables + 1)) - 1
        return Formula(make_rules(variables, 2, groups), logits, over)


def _integers(line: int, words: list[str]) -> list[int]:
    for word in words:
        if not _INTEGER.fullmatch(word):
            raise LineError(line, f"{word[:20]!r} is not a whole number")
    return list(map(int, words))


def _check(line: int, literal: int, variables: int) -> None:
    if abs(literal) > variables:
        raise LineError(line, f"{literal} is beyond the header's {variables:,} variables")
