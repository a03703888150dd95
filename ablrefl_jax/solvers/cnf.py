"""Translate `Rules` into clauses.

The literal `y[i] == v` is Boolean variable `i * num_values + v + 1`; counters come after those.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Int

from ablrefl_jax.constants import BLANK

if TYPE_CHECKING:  # the solver's processes do without JAX
    from ablrefl_jax.rules.types import Rules

Clause = tuple[int, ...]

MAX_PAIRWISE = 32
MAX_COUNTER_STATES = 1_000_000


class Cnf(NamedTuple):
    num_booleans: int
    structure: list[Clause]  # each variable takes exactly one value of its domain
    groups: list[list[Clause]]

    @property
    def clauses(self) -> list[Clause]:
        return list(itertools.chain(self.structure, *self.groups))


def encode(rules: "Rules") -> Cnf:
    """Clauses whose models, read on the literals, are exactly the solutions of `rules`."""
    fresh = itertools.count(rules.domains.size + 1)
    domains = np.asarray(rules.domains)
    booleans: Any = np.arange(1, domains.size + 1).reshape(domains.shape)
    structure: list[Clause] = [(-boolean,) for boolean in booleans[~domains].tolist()]
    for row in booleans.tolist():
        structure += _between([(boolean, 1) for boolean in row], 1, 1, fresh)

    terms = defaultdict(list)
    for constraint, literal, weight in zip(
        rules.term_constraint.tolist(),
        rules.term_literal.tolist(),
        rules.term_weight.tolist(),
        strict=True,
    ):
        terms[constraint].append((literal + 1, weight))
    groups: list[list[Clause]] = [[] for _ in rules.group_names]
    for constraint, (lower, upper, group) in enumerate(
        zip(rules.lower.tolist(), rules.upper.tolist(), rules.group.tolist(), strict=True)
    ):
        groups[group] += _between(terms[constraint], lower, upper, fresh)
    return Cnf(next(fresh) - 1, structure, groups)


def booleans_of(assignment: Int[np.ndarray, "variables"], num_values: int) -> list[int]:
    """The Boolean variables that an assignment's non-blank values make true."""
    (positions,) = np.nonzero(assignment != BLANK)
    return (positions * num_values + assignment[positions] + 1).tolist()


def assignment_of(model: list[int], shape: tuple[int, ...]) -> Int[np.ndarray, "variables"]:
    """The values in a solver's model of rules whose domains have that shape."""
    return np.fromiter(model, int, shape[0] * shape[1]).reshape(shape).argmax(-1)


def _between(
    terms: list[tuple[int, int]], lower: int, upper: int, fresh: Iterator[int]
) -> list[Clause]:
    negated = [(literal, -weight) for literal, weight in terms]
    return _at_most(terms, upper, fresh) + _at_most(negated, -lower, fresh)


def _at_most(terms: list[tuple[int, int]], bound: int, fresh: Iterator[int]) -> list[Clause]:
    # -w * x equals w * (not x) - w, which leaves only positive weights.
    bound -= sum(weight for _, weight in terms if weight < 0)
    terms = [(literal if weight > 0 else -literal, abs(weight)) for literal, weight in terms]
    if bound < 0:
        return [()]
    clauses: list[Clause] = [(-literal,) for literal, weight in terms if weight > bound]
    terms = [(literal, weight) for literal, weight in terms if weight <= bound]
    weights = sorted(weight for _, weight in terms)
    negations = [-literal for literal, _ in terms]
    if sum(weights) <= bound:
        return clauses
    if sum(weights[1:]) <= bound:
        return [*clauses, tuple(negations)]
    if sum(weights[:2]) > bound and len(terms) <= MAX_PAIRWISE:
        return [*clauses, *itertools.combinations(negations, 2)]
    return clauses + _counter(terms, bound, fresh)


def _counter(terms: list[tuple[int, int]], bound: int, fresh: Iterator[int]) -> list[Clause]:
    """A sequential counter: a Boolean for each partial sum that could still pass the bound."""
    start = next(fresh)
    reached = {0: start}
    clauses: list[Clause] = [(start,)]
    remaining = sum(weight for _, weight in terms)
    for literal, weight in terms:
        remaining -= weight
        following: dict[int, int] = defaultdict(lambda: next(fresh))
        for total, state in reached.items():
            if total + remaining > bound:
                clauses.append((-state, following[total]))
            if total + weight > bound:
                clauses.append((-state, -literal))
            else:
                clauses.append((-state, -literal, following[total + weight]))
        reached = following
        if max(reached.values(), default=start) - start > MAX_COUNTER_STATES:
            raise ValueError(
                f"a constraint of {len(terms)} literals has over {MAX_COUNTER_STATES:,} partial "
                "sums, too many for a SAT encoding: use smaller weights or split it"
            )
    return clauses
