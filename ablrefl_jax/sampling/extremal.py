"""Whether NELSON is exact on some rules."""

import functools
from collections import defaultdict

import numpy as np

from ablrefl_jax.rules.types import Rules
from ablrefl_jax.solvers.budget import Budget


def is_extremal(rules: Rules, budget: Budget | None = None) -> bool:
    """Whether it is shown that no two constraints that share a variable can be broken together.

    The proof is a shared variable whose value cannot suit both breaches. For clauses that misses
    nothing, unless `budget` runs out first.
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

    for constraint, variables in gains.items():
        if budget and budget.exhausted:
            return False
        one = breaking_values(constraint)
        for later in {x for variable in variables for x in sharing[variable] if x > constraint}:
            fewer, more = sorted((one, breaking_values(later)), key=len)
            if all(fewer[x] & more[x] for x in fewer if x in more) or (budget and budget.exhausted):
                return False
    return True
