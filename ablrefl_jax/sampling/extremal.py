"""Whether NELSON is exact on some rules."""

import functools
import itertools
from collections import defaultdict

import numpy as np

from ablrefl_jax.rules.types import Rules

_MOST_PAIRS = 2_000_000


def is_extremal(rules: Rules) -> bool:
    """Whether it is shown that no two constraints that share a variable can be broken together.

    The proof is a shared variable whose value cannot suit both breaches. For clauses that misses
    nothing, up to two million pairs of them.
    """
    domains, lower, upper = map(np.asarray, (rules.domains, rules.lower, rules.upper))
    gains: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
    sharing = defaultdict(set)
    terms = rules.term_constraint.tolist(), rules.term_literal.tolist(), rules.term_weight.tolist()
    for constraint, literal, weight in zip(*terms, strict=True):
        variable, value = divmod(literal, rules.num_values)
        gains[constraint].setdefault(variable, np.zeros(rules.num_values, int))[value] += weight
        sharing[variable].add(constraint)

    @functools.cache
    def breaking_values(constraint: int) -> dict[int, set[int]]:
        """For each of its variables, the values under which it can still be broken."""
        table, allowed = (
            np.stack(list(gains[constraint].values())),
            domains[list(gains[constraint])],
        )
        least = table.min(-1, where=allowed, initial=2**31, keepdims=True)
        most = table.max(-1, where=allowed, initial=-(2**31), keepdims=True)
        below, above = table + least.sum() - least, table + most.sum() - most
        possible = allowed & ((below < lower[constraint]) | (above > upper[constraint]))
        values = (set(np.flatnonzero(row).tolist()) for row in possible)
        return dict(zip(gains[constraint], values, strict=True))

    pairs = (x for group in sharing.values() for x in itertools.combinations(group, 2))
    for number, pair in enumerate(pairs):
        one, other = map(breaking_values, pair)
        if number > _MOST_PAIRS or all(one[x] & other[x] for x in one.keys() & other.keys()):
            return False
    return True
