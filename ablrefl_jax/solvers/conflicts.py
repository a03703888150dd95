"""Say why an instance is infeasible, in terms of its givens and named rules."""

import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int
from numpy.typing import ArrayLike
from pysat.solvers import Minisat22

from ablrefl_jax.constants import BLANK, Status
from ablrefl_jax.rules.types import Rules
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.solvers.cnf import booleans_of, encode, has_large_encoding
from ablrefl_jax.solvers.minisat import search
from ablrefl_jax.solvers.sat import SatSolver
from ablrefl_jax.solvers.types import Solver

_MAX_PAIRS = 1_000
_NO_CONFLICT = "the givens have a solution, so there is no conflict to explain"


class Conflict(NamedTuple):
    """Given positions and rules that cannot hold together."""

    positions: list[int]
    rules: list[str]


def make_explainer(
    rules: Rules,
) -> Callable[[Int[np.ndarray, "variables"], float | None], Conflict]:
    """Build `explain(givens, seconds)`, which names what clashes in infeasible givens, on the host.

    Each rule that the givens break on its own is named, with the givens that break it. If there
    is none, the answer is a set from which nothing can be left out, or as near to that as
    `seconds` allow. Rules with a large SAT encoding always get the second kind of answer.
    """
    if has_large_encoding(rules):
        return functools.partial(_by_cp_sat, rules)
    encoded = functools.cache(lambda: encode(rules))

    def explain(givens: Int[np.ndarray, "variables"], seconds: float | None = None) -> Conflict:
        cnf, budget = encoded(), Budget(None, seconds)
        facts = booleans_of(np.asarray(givens), rules.num_values)
        switches = [cnf.num_booleans + 1 + group for group in range(len(cnf.groups))]
        with Minisat22(bootstrap_with=cnf.structure) as solver:
            for switch, clauses in zip(switches, cnf.groups, strict=True):
                solver.append_formula((*clause, -switch) for clause in clauses)
            if search(solver, switches + facts, budget):
                raise ValueError(_NO_CONFLICT)
            clash = set()
            for switch in switches:
                if search(solver, [switch, *facts], budget) is False:
                    clash.update(_shrink(solver, [switch, *facts], budget))
            # Shrinking finds a minimal set but seldom the smallest, so try the pairs first.
            pairs = itertools.islice(itertools.combinations(switches, 2), _MAX_PAIRS)
            half = budget.part(0.5)
            clashing = (x for x in pairs if search(solver, [*x, *facts], half) is False)
            found = sorted(clash or _shrink(solver, [*next(clashing, switches), *facts], budget))
        return Conflict(
            positions=[(x - 1) // rules.num_values for x in found if x <= cnf.num_booleans],
            rules=[rules.group_names[x - switches[0]] for x in found if x > cnf.num_booleans],
        )

    return explain


def explain(rules: Rules, assignment: ArrayLike, seconds: float | None = 10.0) -> str | None:
    """Why a full or partial assignment is part of no solution, in the rules' own names.

    None if it is part of one. Raises `TimeoutError` if `seconds` are too few to tell.
    """
    values = np.asarray(assignment)[: rules.num_variables]
    if (
        values.shape != (rules.num_variables,)
        or not np.isin(values, range(BLANK, rules.num_values)).all()
    ):
        raise ValueError(f"expected one assignment to {rules.num_variables} variables")
    nothing, whole_budget = np.full_like(values, BLANK)[None], np.ones(1)
    (status,) = _feasibility_solver(rules, seconds)(values[None], nothing, whole_budget).status
    if status == Status.UNKNOWN:
        raise TimeoutError(f"{seconds} seconds were too few to tell whether there is a solution")
    if status == Status.SOLVED:
        return None
    positions, names = make_explainer(rules)(values, seconds)
    facts = ", ".join(f"{rules.variables[i]} = {rules.values[values[i]]}" for i in positions)
    clashing = ", ".join(map(repr, dict.fromkeys(names))) or "the domains"
    return f"{facts} cannot hold under {clashing}" if facts else f"nothing satisfies {clashing}"


def _feasibility_solver(rules: Rules, seconds: float | None) -> Solver:
    """A solver that stops at the first solution."""
    if not has_large_encoding(rules):
        return SatSolver(rules, None, seconds)
    from ablrefl_jax.solvers.cpsat import CpSatSolver  # OR-Tools is slow to import

    return CpSatSolver(dataclasses.replace(rules, objective=0 * rules.objective), None, seconds)


def _by_cp_sat(
    rules: Rules, givens: Int[np.ndarray, "variables"], seconds: float | None = None
) -> Conflict:
    from ablrefl_jax.solvers.cpsat_conflicts import find_clash

    clash = find_clash(rules, np.asarray(givens), Budget(None, seconds))
    if clash is None:
        raise ValueError(_NO_CONFLICT)
    positions, groups = clash
    return Conflict(positions.tolist(), [rules.group_names[group] for group in groups])


def _shrink(solver: Any, assumptions: list[int], budget: Budget) -> list[int]:
    """Drop each of the unsatisfiable `assumptions` without which the rest still clash."""
    needed = assumptions
    for candidate in assumptions:
        rest = [x for x in needed if x != candidate]
        if candidate in needed and search(solver, rest, budget) is False:
            core = set(solver.get_core() or [])
            needed = [x for x in rest if x in core]
    return needed
