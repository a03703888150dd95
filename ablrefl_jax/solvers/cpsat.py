"""Optimise `Rules` with CP-SAT."""

import dataclasses
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int
from ortools.sat.python import cp_model

from ablrefl_jax.constants import BLANK, Status
from ablrefl_jax.rules.types import Rules
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.solvers.cnf import constraints_of
from ablrefl_jax.solvers.minisat import Row
from ablrefl_jax.solvers.rows import RowAnswer, answer_rows, check_limits
from ablrefl_jax.solvers.types import Abduction


class Optimum(NamedTuple):
    status: Status
    solution: Row | None = None
    bound: int | None = None  # proved: no solution has a higher objective


class CpSatSolver:
    """A `Solver` for `rules`, which maximises their objective and spreads a batch over all cores.

    `work`, in CP-SAT's deterministic time, and `seconds` are the budget of one instance. With
    `seconds` set, an answer can depend on the clock. Its core is all that was kept.
    """

    thread_safe = True

    def __init__(
        self, rules: Rules, work: float | None = 10.0, seconds: float | None = None
    ) -> None:
        check_limits(work, seconds)
        self._rules, self._limits = jax.tree.map(np.asarray, rules), (work, seconds)

    def __call__(
        self,
        givens: Int[np.ndarray, "batch variables"],
        kept: Int[np.ndarray, "batch variables"],
        budget: Float[np.ndarray, "batch"],
    ) -> Abduction:
        rules = self._rules

        def answer(row: int, part: Budget) -> RowAnswer:
            fixed = np.where(givens[row] == BLANK, kept[row], givens[row])
            found = optimise(with_fixed(rules, fixed), part)
            if found.solution is not None:
                return found.status if rules.objective.any() else Status.SOLVED, found.solution, []
            guessed = (givens[row] == BLANK) & (kept[row] != BLANK)
            return found.status, BLANK, guessed & (found.status == Status.INFEASIBLE)

        return answer_rows(answer, budget, rules.num_variables, self._limits)


def with_fixed(rules: Rules, fixed: Row) -> Rules:
    """The rules with a domain of one value wherever `fixed` is not blank."""
    allowed = (fixed[:, None] == BLANK) | (fixed[:, None] == np.arange(rules.num_values))
    return dataclasses.replace(rules, domains=rules.domains & allowed)


def optimise(rules: Rules, budget: Budget, start: Row | None = None, **parameters: Any) -> Optimum:
    """The best solution found within the budget, whose work is CP-SAT's deterministic time.

    `start` is a solution to improve on. `parameters` are CP-SAT's own; its one worker by default
    makes the search reproducible.
    """
    model = cp_model.CpModel()
    literals = _literals(model, rules)
    for i, (terms, weights, lower, upper, _) in enumerate(constraints_of(rules)):
        if i % 1024 == 0 and budget.exhausted:  # a large model takes seconds to state
            return Optimum(Status.UNKNOWN)
        _add_constraint(model, [literals[x] for x in terms], weights, lower, upper)
    gains = np.ravel(rules.objective)
    paying = np.flatnonzero(gains)
    objective = cp_model.LinearExpr.weighted_sum([literals[i] for i in paying], gains[paying])
    model.maximize(objective)
    if start is not None:
        holds = (start[:, None] == np.arange(rules.num_values)).ravel().tolist()
        for literal, value in zip(literals, holds, strict=True):
            if literal.index >= 0:
                model.add_hint(literal, value)
        model.add(objective >= int(gains @ holds))

    solver = cp_model.CpSolver()
    # CP-SAT's own handler would remove Python's, or abort the process from another thread.
    fixed = {"catch_sigint_signal": False, "max_time_in_seconds": budget.seconds_left}
    fixed["max_deterministic_time"] = budget.work_left
    for name, value in {"num_workers": 1, **parameters, **fixed}.items():
        setattr(solver.parameters, name, value)
    with _stopping(solver, budget):
        verdict = solver.solve(model)
    budget.charge(solver.deterministic_time)
    if verdict == cp_model.INFEASIBLE:
        return Optimum(Status.INFEASIBLE)
    if verdict not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return Optimum(Status.UNKNOWN)
    values = np.reshape([solver.boolean_value(x) for x in literals], rules.domains.shape)
    status = Status.OPTIMAL if verdict == cp_model.OPTIMAL else Status.SOLVED
    return Optimum(status, values.argmax(-1), math.floor(solver.best_objective_bound + 1e-6))


def _literals(model: cp_model.CpModel, rules: Rules) -> list[Any]:
    literals: list[Any] = []
    for _ in range(rules.num_variables):
        if rules.num_values == 2:
            true = model.new_bool_var("")
            literals += [~true, true]
        else:
            literals += [model.new_bool_var("") for _ in range(rules.num_values)]
            model.add_exactly_one(literals[-rules.num_values :])
    model.add_bool_and([~literals[i] for i in np.flatnonzero(~np.asarray(rules.domains))])
    return literals


def _add_constraint(
    model: cp_model.CpModel, terms: list[Any], weights: list[int], lower: int, upper: int
) -> None:
    # CP-SAT would accept an empty sum under bounds that cross.
    if lower > upper or not (weights or lower <= 0 <= upper):
        model.add_bool_or([])
    elif (lower, upper) == (0, 1) and set(weights) == {1}:
        model.add_at_most_one(terms)
    else:
        model.add_linear_constraint(cp_model.LinearExpr.weighted_sum(terms, weights), lower, upper)


@contextmanager
def _stopping(solver: cp_model.CpSolver, budget: Budget) -> Iterator[None]:
    """End the solver's search soon after the budget is stopped."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            if budget.stopped:
                solver.stop_search()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()
