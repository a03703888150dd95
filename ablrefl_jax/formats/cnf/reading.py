"""DIMACS CNF, with literal weights and a sampling set."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.cnf.weights import Weights
from ablrefl_jax.formats.lines import LineError, display_name, open_bytes, reading, text_lines
from ablrefl_jax.rules.builders import bounded_count
from ablrefl_jax.rules.packing import make_rules
from ablrefl_jax.rules.types import Rules

MAX_VARIABLES, MAX_LITERALS = 100_000, 1_000_000
_MAX_LINE_LENGTH = 10**7
_MAXSAT = "this header is MaxSAT's, whose weights on clauses are not read"
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_NUMBER_LIKE = re.compile(r"[-+.(\[]*[0-9]")
_TAGGED_COMMENT = re.compile(r"c ?((?:p )?(?:ind|show|weights?|w))\b ?[:=]?(.*)")


class Formula(NamedTuple):
    """Variable v of the file is variable v − 1 here, with the value 1 for true."""

    rules: Rules
    logits: Float[np.ndarray, "variables 2"]
    over: Int[np.ndarray, "over"]  # the sampling set, in order; all variables if it names none


def read_cnf(path: str | Path) -> Formula:
    """Raises `InputError`, naming the line, for anything that docs/formats.md does not list."""
    parser = _Parser()
    with reading(path), open_bytes(path) as stream:
        for number, line in text_lines(stream, _MAX_LINE_LENGTH):
            parser.read(number, line.lower().split())
        if parser.header is None:
            raise InputError(f"{display_name(path)} has no line like 'p cnf 20 91'")
        return parser.finish(parser.header)


class _Header(NamedTuple):
    line: int
    kind: str
    variables: int
    clauses: int
    shown: int | None = None  # the counting competition adds the sampling set's size


@dataclass
class _Parser:
    header: _Header | None = None
    clauses: list[tuple[int, list[int]]] = field(default_factory=list)
    unended: list[int] = field(default_factory=list)
    weights: Weights = field(default_factory=Weights)
    shown: dict[int, int] = field(default_factory=dict)
    literals: int = 0
    last: int = 0
    ended: bool = False

    def read(self, line: int, words: list[str]) -> None:
        match words:
            case [first, *_] if first[0] == "c":
                self._comment(line, words)
            case ["w", *rest]:
                self._weigh(line, rest, cachet=True)
            case ["vp", *rest]:
                self._show(line, rest)
            case _ if self.ended:
                pass
            case ["%"]:  # SATLIB's ending, after which people append weights
                self.ended = True
            case ["p", *rest]:
                self._begin(line, rest)
            case [first, *_] if first[0] == "x":
                raise LineError(line, "XOR clauses are not read; write them as plain clauses")
            case [first, *_] if first[0] != "#":
                self._extend(line, _integers(line, words))

    def _comment(self, line: int, words: list[str]) -> None:
        if not (tagged := _TAGGED_COMMENT.fullmatch(" ".join(words))):
            return
        tag, rest = tagged[1], tagged[2].split()
        if not tag.startswith("p ") and _is_prose(rest):
            return
        if tag in ("ind", "p ind", "p show"):
            self._show(line, rest)
        elif tag == "p weight":
            self._weigh(line, rest, cachet=False)
        elif tag == "weights":
            self.weights.add_list(line, rest)
        else:
            meant = "c p show 1 2 0" if tag == "show" else "w -3 0.25"
            advice = f"write it like {meant!r} if it counts, or begin it with # if not"
            raise LineError(line, f"'c {tag}' may or may not be a comment; {advice}")

    def _begin(self, line: int, words: list[str]) -> None:
        known = words and words[0] in ("cnf", "pcnf", "wcnf") and len(words) in (3, 4)
        if not known or min(sizes := _integers(line, words[1:])) < 0:
            raise LineError(line, "the header must be like 'p cnf 20 91'")
        if words[0] == "wcnf" and len(sizes) == 3:
            raise LineError(line, _MAXSAT)
        if not 0 < sizes[0] <= MAX_VARIABLES:
            raise LineError(line, f"a formula may have from 1 to {MAX_VARIABLES:,} variables")
        header = _Header(line, words[0], *sizes)
        if self.header and self.header[1:] != header[1:]:
            raise LineError(line, f"this header differs from the one on line {self.header.line}")
        self.header = header

    def _show(self, line: int, words: list[str]) -> None:
        variables = [x for x in _integers(line, words) if x]
        if min(variables, default=1) < 0:
            raise LineError(line, "a sampling set lists variables, without signs")
        self.shown |= dict.fromkeys(variables, line)

    def _extend(self, line: int, literals: list[int]) -> None:
        if self.header is None:
            raise LineError(line, "a clause comes before any header like 'p cnf 20 91'")
        self.literals, self.last = self.literals + len(literals), line
        if self.literals > MAX_LITERALS:
            raise LineError(line, f"past the limit of {MAX_LITERALS:,} literals and clause ends")
        for literal in literals:
            _check(line, literal, self.header.variables)
            if literal:
                self.unended.append(literal)
            else:
                self.clauses.append((line, self.unended))
                self.unended = []

    def _weigh(self, line: int, words: list[str], cachet: bool) -> None:
        if len(words) < 2 or words[2:] not in ([], ["0"]) or _integers(line, words[:1]) == [0]:
            raise LineError(line, "a weight must be like 'w -3 0.25'")
        self.weights.add(line, int(words[0]), words[1], cachet)

    def _check_against(self, header: _Header) -> None:
        if self.unended:
            raise LineError(self.last, "the last clause does not end in 0; is the file cut short?")
        for promised, found, what in (
            (header.clauses, len(self.clauses), "clauses"),
            (header.shown, len(self.shown), "variables in the sampling set"),
        ):
            if promised not in (None, found):
                problem = f"the header promises {promised:,} {what}, but there are {found:,}"
                raise LineError(header.line, problem)
        self.weights.check_list(header.variables)
        for variable, line in self.shown.items():
            _check(line, variable, header.variables)
        for literal, (line, _) in self.weights.given.items():
            _check(line, literal, header.variables)

    def finish(self, header: _Header) -> Formula:
        if header.kind == "wcnf" and not self.weights.given:
            raise LineError(header.line, _MAXSAT)
        self._check_against(header)
        variables = header.variables
        fixed = {abs(clause[0]) for _, clause in self.clauses if len(set(clause)) == 1}
        logits = self.weights.logits(variables, fixed, complements=header.kind != "wcnf")
        groups = [
            bounded_count(
                f"line {line}", dict.fromkeys((abs(x) - 1, int(x > 0)) for x in clause), 1
            )
            for line, clause in self.clauses
        ]
        over = np.array(sorted(self.shown) or range(1, variables + 1)) - 1
        return Formula(make_rules(variables, 2, groups), logits, over)


def _is_prose(words: list[str]) -> bool:
    """Numbers with a slip among them are still data, to be refused rather than passed over."""
    numbers = [bool(_NUMBER_LIKE.match(word)) for word in words]
    return not any(numbers[:1]) and 2 * sum(numbers) <= len(words)


def _integers(line: int, words: list[str]) -> list[int]:
    for word in words:
        if not _INTEGER.fullmatch(word):
            raise LineError(line, f"{word[:20]!r} is not a whole number")
    return list(map(int, words))


def _check(line: int, literal: int, variables: int) -> None:
    if abs(literal) > variables:
        raise LineError(line, f"{literal} is beyond the header's {variables:,} variables")
