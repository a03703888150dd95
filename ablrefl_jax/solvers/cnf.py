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
from ablrefl_jax.errors import InputError

if TYPE_CHECKING:  # the solver's processes do without JAX
    from ablrefl_jax.rules.types import Rules

Clause = tuple[int, ...]
Terms = list[tuple[int, int]]  # signed Boolean variables, with their weights

MAX_PAIRWISE = 32
MAX_PARTIAL_SUMS = 2_000_000  # about a gigabyte
_MANY_PARTIAL_SUMS = 100_000


class Cnf(NamedTuple):
    num_booleans: int
    structure: list[Clause]  # each variable takes exactly one value of its domain
    groups: list[list[Clause]]

    @property
    def clauses(self) -> list[Clause]:
        return list(itertools.chain(self.structure, *self.groups))


def encode(rules: "Rules") -> Cnf:
    """Clauses whose models, read on the literals, are exactly the solutions of `rules`.

    Raises `InputError`, before building any, if they would need too many partial sums.
    """
    if partial_sums(rules, MAX_PARTIAL_SUMS) > MAX_PARTIAL_SUMS:
        raise InputError(
            f"the rules' counts have over {MAX_PARTIAL_SUMS:,} partial sums, too many for a SAT "
            "encoding: use smaller bounds and weights, or solve them with CpSatSolver"
        )
    fresh = itertools.count(rules.domains.size + 1)
    domains = np.asarray(rules.domains)
    booleans: Any = np.arange(1, domains.size + 1).reshape(domains.shape)
    structure: list[Clause] = [(-boolean,) for boolean in booleans[~domains].tolist()]
    for row in booleans.tolist():
        structure += _between([(boolean, 1) for boolean in row], 1, 1, fresh)

    groups: list[list[Clause]] = [[] for _ in rules.group_names]
    for literals, weights, lower, upper, group in constraints_of(rules):
        terms = [(literal + 1, weight) for literal, weight in zip(literals, weights, strict=True)]
        groups[group] += _between(terms, lower, upper, fresh)
    return Cnf(next(fresh) - 1, structure, groups)


def constraints_of(rules: "Rules") -> Iterator[tuple[list[int], list[int], int, int, int]]:
    """Each one's literals, their weights, its lower and upper bounds, and its group."""
    literals, weights = rules.term_literal.tolist(), rules.term_weight.tolist()
    spans = itertools.starmap(slice, itertools.pairwise(_term_offsets(rules).tolist()))
    described = spans, rules.lower.tolist(), rules.upper.tolist(), rules.group.tolist()
    for span, lower, upper, group in zip(*described, strict=True):
        yield literals[span], weights[span], lower, upper, group


def _term_offsets(rules: "Rules") -> Int[np.ndarray, "{rules.num_constraints}+1"]:
    return np.searchsorted(np.asarray(rules.term_constraint), np.arange(rules.num_constraints + 1))


def has_large_encoding(rules: "Rules") -> bool:
    """Whether CP-SAT, which takes the counts as they are, suits the rules better than MiniSAT."""
    return partial_sums(rules, _MANY_PARTIAL_SUMS) > _MANY_PARTIAL_SUMS


def partial_sums(rules: "Rules", most: int) -> int:
    """How many Booleans the counters take; it stops counting once past `most`.

    Those with two at most for each term are left out: they grow no faster than the rules.
    """
    count = 0
    for terms, bound in _wide_bounds(rules):
        _, counted, bound = _simplified(terms, bound)
        reached, remaining = {0}, sum(weight for _, weight in counted)
        for _, weight in counted:
            remaining -= weight
            added = {total + weight for total in reached if total + weight <= bound}
            reached = added.union(total for total in reached if total + remaining > bound)
            count += len(reached)
            if count > most:
                return count
    return count


def _wide_bounds(rules: "Rules") -> Iterator[tuple[Terms, int]]:
    """Each upper bound on a sum whose counter could hold over two partial sums at a time."""
    owners, booleans = np.asarray(rules.term_constraint), np.asarray(rules.term_literal) + 1
    edges = _term_offsets(rules)
    for sign, limits in ((1, rules.upper), (-1, rules.lower)):
        weights, bounds = (sign * np.asarray(x, np.int64) for x in (rules.term_weight, limits))
        least, most = (
            np.bincount(owners, extreme(weights, 0), rules.num_constraints)
            for extreme in (np.minimum, np.maximum)
        )
        for i in np.flatnonzero((bounds - least > 1) & (most - bounds > 2)):
            own = (x[edges[i] : edges[i + 1]].tolist() for x in (booleans, weights))
            yield list(zip(*own, strict=True)), int(bounds[i])


def booleans_of(assignment: Int[np.ndarray, "variables"], num_values: int) -> list[int]:
    """The Boolean variables that an assignment's non-blank values make true."""
    (positions,) = np.nonzero(assignment != BLANK)
    return (positions * num_values + assignment[positions] + 1).tolist()


def assignment_of(model: list[int], shape: tuple[int, ...]) -> Int[np.ndarray, "variables"]:
    """The values in a solver's model of rules whose domains have that shape."""
    return np.fromiter(model, int, shape[0] * shape[1]).reshape(shape).argmax(-1)


def _between(terms: Terms, lower: int, upper: int, fresh: Iterator[int]) -> list[Clause]:
    negated = [(literal, -weight) for literal, weight in terms]
    return _at_most(terms, upper, fresh) + _at_most(negated, -lower, fresh)


def _at_most(terms: Terms, bound: int, fresh: Iterator[int]) -> list[Clause]:
    clauses, counted, bound = _simplified(terms, bound)
    return clauses + _counter(counted, bound, fresh) if counted else clauses


def _simplified(terms: Terms, bound: int) -> tuple[list[Clause], Terms, int]:
    """The clauses that need no counter, and the positive terms and bound that are left for one."""
    # -w * x equals w * (not x) - w, which leaves only positive weights.
    bound -= sum(weight for _, weight in terms if weight < 0)
    terms = [(literal if weight > 0 else -literal, abs(weight)) for literal, weight in terms]
    if bound < 0:
        return [()], [], 0
    clauses: list[Clause] = [(-literal,) for literal, weight in terms if weight > bound]
    terms = [(literal, weight) for literal, weight in terms if weight <= bound]
    weights = sorted(weight for _, weight in terms)
    negations = [-literal for literal, _ in terms]
    if sum(weights) <= bound:
        return clauses, [], 0
    if sum(weights[1:]) <= bound:
        return [*clauses, tuple(negations)], [], 0
    if sum(weights[:2]) > bound and len(terms) <= MAX_PAIRWISE:
        return [*clauses, *itertools.combinations(negations, 2)], [], 0
    return clauses, terms, bound


def _counter(terms: Terms, bound: int, fresh: Iterator[int]) -> list[Clause]:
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
    return clauses
