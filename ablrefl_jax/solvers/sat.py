"""Abduction by MiniSAT, on all cores."""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np
from jaxtyping import Float, Int

from ablrefl_jax.hardware import usable_cores
from ablrefl_jax.rules.types import Rules
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.solvers.cnf import encode
from ablrefl_jax.solvers.minisat import Completions, MiniSat, Row, Settings, make_formula
from ablrefl_jax.solvers.pool import SolverPool
from ablrefl_jax.solvers.rows import RowAnswer, answer_rows, check_limits
from ablrefl_jax.solvers.sat_pool import answer_in_processes
from ablrefl_jax.solvers.types import Abduction

R = TypeVar("R")

# Easy queries hold the GIL, so threads only help with hard ones, and processes with many.
_HEAD_START = 0.05
_ROWS_FOR_PROCESSES = 48


class SatSolver:
    """A `Solver` for `rules`, which spreads a batch over all cores. It ignores the objective.

    `conflicts` and `seconds` are the budget of one instance. Without `seconds`, an answer depends
    only on the query. With it, an answer can depend on the clock, and the choice among several
    solutions on earlier queries, which halves the time for long batches of hard ones. With
    `only_unique`, a query with several solutions is UNKNOWN.
    """

    thread_safe = True

    def __init__(
        self,
        rules: Rules,
        conflicts: int | None = 1_000_000,
        seconds: float | None = None,
        only_unique: bool = False,
    ) -> None:
        check_limits(conflicts, seconds)
        self.only_unique = only_unique
        limits = conflicts or math.inf, seconds or math.inf
        self._settings = Settings(*limits, only_unique, reproducible=seconds is None)
        cnf, shape = encode(rules), (rules.num_variables, rules.num_values)
        self._formula = make_formula(shape, cnf.num_booleans, cnf.clauses)
        self._pool = SolverPool(MiniSat.close)

    def __call__(
        self,
        givens: Int[np.ndarray, "batch variables"],
        kept: Int[np.ndarray, "batch variables"],
        budget: Float[np.ndarray, "batch"],
    ) -> Abduction:
        settings = self._settings
        if np.count_nonzero(budget) >= _ROWS_FOR_PROCESSES and usable_cores() > 1:
            return answer_in_processes(self._formula, settings, givens, kept, budget)

        def answer(row: int, part: Budget) -> RowAnswer:
            return self._ask(lambda solver: solver.answer(givens[row], kept[row], part, settings))

        limits = settings.conflicts, settings.seconds
        return answer_rows(answer, budget, givens.shape[1], limits, _HEAD_START)

    def complete(self, givens: Row, kept: Row, budget: Budget, most: int = 1) -> Completions:
        """One query, for up to `most` solutions. SOLVED with fewer means that there are no more."""
        return self._ask(lambda solver: solver.complete(givens, kept, budget, most))

    def _ask(self, query: Callable[[MiniSat], R]) -> R:
        solver = self._pool.borrow(partial(MiniSat, self._formula))
        found = query(solver)
        self._pool.put(solver)
        return found
