"""Find what clashes by CP-SAT, for rules whose SAT encoding would be large."""

import dataclasses
from collections.abc import Callable

import jax
import numpy as np
from jaxtyping import Int

from ablrefl_jax.constants import BLANK, Status
from ablrefl_jax.rules.types import Rules
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.solvers.cpsat import optimise, with_fixed
from ablrefl_jax.solvers.minisat import Row

Indices = Int[np.ndarray, "_some"]


def find_clash(rules: Rules, givens: Row, budget: Budget) -> tuple[Indices, Indices] | None:
    """Given positions and groups that clash, as few as the budget allows; None if none do."""
    rules = jax.tree.map(np.asarray, rules)

    def status(positions: Indices, groups: Indices) -> Status:
        fixed = np.full_like(givens, BLANK)
        fixed[positions] = givens[positions]
        # The models are small and many, so presolving them would take most of the time.
        part = with_fixed(_only(rules, groups), fixed)
        return optimise(part, budget, cp_model_presolve=False).status

    positions, groups = np.flatnonzero(givens != BLANK), np.arange(len(rules.group_names))
    if status(positions, groups) in (Status.SOLVED, Status.OPTIMAL):
        return None
    groups = _shrink(groups, lambda rest: status(positions, rest) == Status.INFEASIBLE, budget)
    positions = _shrink(positions, lambda rest: status(rest, groups) == Status.INFEASIBLE, budget)
    return positions, groups


def _shrink(items: Indices, clashes: Callable[[Indices], bool], budget: Budget) -> Indices:
    """Drop ever shorter runs of the items, wherever the rest still clash."""
    length = len(items)
    while length:
        for start in reversed(range(0, len(items), length)):
            if budget.exhausted:
                return items
            rest = np.delete(items, slice(start, start + length))
            items = rest if clashes(rest) else items
        length //= 2
    return items


def _only(rules: Rules, groups: Indices) -> Rules:
    """Without the objective, and the constraints of the other groups."""
    stays = np.isin(rules.group, groups)
    terms = stays[rules.term_constraint]
    return dataclasses.replace(
        rules,
        objective=0 * rules.objective,
        term_constraint=(stays.cumsum() - 1)[rules.term_constraint[terms]],
        term_literal=rules.term_literal[terms],
        term_weight=rules.term_weight[terms],
        lower=rules.lower[stays],
        upper=rules.upper[stays],
        group=rules.group[stays],
    )
