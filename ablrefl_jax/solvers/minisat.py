"""MiniSAT's answers to queries about one formula. Free of JAX, so that a process starts quickly.

A solver that is kept between queries is several times as fast as a new one, but it learns clauses,
so its models and cores depend on what it was asked before. Where that must not show, it may only
give the answers that any solver would: that the givens have no solution, or just this one.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int, Int8
from pysat.solvers import Minisat22

from ablrefl_jax.constants import BLANK, Status
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.solvers.cnf import Clause, assignment_of, booleans_of
from ablrefl_jax.solvers.rows import RowAnswer

# 1 true, -1 false, 0 open; indexed by signed literal, so negative ones count from the end.
Truth = Int8[np.ndarray, "literals"]
Row = Int[np.ndarray, "variables"]
Completions = tuple[Status, list[Row], list[int]]  # and the positions in the core

_QUICK_CONFLICTS = 2_000
_QUERIES_BEFORE_KEEPING = 32  # loading all the clauses costs about as much as a few queries
_QUERIES_PER_KEPT_SOLVER = 256  # what it has learned by then slows it by as much
# With less of a budget, a kept solver could finish a query that a new one would not.
_AMPLE_CONFLICTS = 100 * _QUICK_CONFLICTS


class Formula(NamedTuple):
    """Clauses over the literals of some rules, as flat arrays that another process can be sent."""

    sizes: Int[np.ndarray, "3"]  # the rules' variables and values, and the Boolean variables
    lengths: Int[np.ndarray, "clauses"]  # rising
    literals: Int[np.ndarray, "literals"]


class Settings(NamedTuple):
    """Those of `SatSolver`, with infinity for no limit."""

    conflicts: float
    seconds: float
    only_unique: bool
    reproducible: bool  # no earlier query may affect an answer


def make_formula(shape: tuple[int, int], booleans: int, clauses: Sequence[Clause]) -> Formula:
    distinct = sorted(dict.fromkeys(clauses), key=len)
    literals = np.fromiter(itertools.chain.from_iterable(distinct), int)
    return Formula(np.array([*shape, booleans]), np.fromiter(map(len, distinct), int), literals)


class MiniSat:
    """For one thread at a time. Call `close`, or the solvers may print a traceback at exit."""

    def __init__(self, formula: Formula) -> None:
        variables, values, self._num_booleans = formula.sizes.tolist()
        self._shape = variables, values
        lengths, counts = np.unique(formula.lengths, return_counts=True)
        parts = np.split(formula.literals, np.cumsum(lengths * counts))
        by_length = dict(zip(lengths.tolist(), parts, strict=False))
        self._has_empty_clause = 0 in by_length
        # `propagate` does not report what unit clauses imply, so they are assumed instead.
        self._units = by_length[1].tolist() if 1 in by_length else []
        self._tables = [x.reshape(-1, n).T.copy() for n, x in by_length.items() if n > 1]
        self._propagator = self._load()  # it never searches, so it learns nothing
        self._kept: Any = None
        self._queries = self._uses = 0

    def close(self) -> None:
        self._propagator.delete()
        self._drop_kept()

    def answer(self, givens: Row, kept: Row, budget: Budget, settings: Settings) -> RowAnswer:
        """One query of a `Solver`."""
        kept = np.where(givens == BLANK, kept, BLANK)
        status, solution, core = self._answer(givens, kept, budget, settings)
        has_core = status == Status.INFEASIBLE and (kept != BLANK).any()
        ran_out = status == Status.UNKNOWN and not budget.work_left
        if settings.reproducible and not (has_core or ran_out):
            budget.refund()  # the work on any other answer depends on whether a kept solver gave it
        return status, solution, core

    def _answer(self, givens: Row, kept: Row, budget: Budget, settings: Settings) -> RowAnswer:
        self._queries += 1
        keeps = self._queries > _QUERIES_BEFORE_KEEPING and budget.work_left >= _AMPLE_CONFLICTS
        if keeps and self._in_range(np.concatenate([givens, kept])):
            quick = self._ask_kept(givens, kept, budget, settings)
            if quick is not None:
                return quick
        status, solutions, core = self.complete(givens, kept, budget, 1 + settings.only_unique)
        if status == Status.SOLVED and len(solutions) == 1:
            return status, solutions[0], core
        return Status.UNKNOWN if solutions else status, BLANK, core

    def _ask_kept(
        self, givens: Row, kept: Row, budget: Budget, settings: Settings
    ) -> RowAnswer | None:
        """None if a new solver must answer. Its few conflicts are not charged."""
        if budget.exhausted or self._has_empty_clause:
            return None
        if self._kept is None or self._uses == _QUERIES_PER_KEPT_SOLVER:
            self._drop_kept()
            with budget.paused():
                self._kept = self._load()
            self._kept.append_formula([unit] for unit in self._units)
        self._uses += 1
        facts, guesses = (booleans_of(x, self._shape[1]) for x in (givens, kept))
        verdict = self._try_kept(facts + guesses)
        if verdict is None or (not verdict and guesses and settings.reproducible):
            return None
        if not verdict:
            core = set(self._kept.get_core() or []).intersection(guesses)
            return Status.INFEASIBLE, BLANK, self._positions(core)
        solution = assignment_of(self._kept.get_model(), self._shape)
        if not (settings.only_unique or settings.reproducible):
            return Status.SOLVED, solution, []

        switch = self._num_booleans + self._uses
        self._kept.add_clause([-switch, *(-x for x in booleans_of(solution, self._shape[1]))])
        another = self._try_kept([*facts, *guesses, switch])
        if another is None:
            return None
        self._kept.add_clause([-switch])
        if another:
            return (Status.UNKNOWN, BLANK, []) if settings.only_unique else None
        return Status.SOLVED, solution, []

    def _try_kept(self, assumptions: list[int]) -> bool | None:
        verdict = _solve(self._kept, assumptions, _QUICK_CONFLICTS)
        if verdict is None:  # on hard queries, what it has learned of others only slows it down
            self._drop_kept()
            self._queries = 0
        return verdict

    def _drop_kept(self) -> None:
        if self._kept is not None:
            self._kept.delete()
        self._kept, self._uses = None, 0

    def complete(self, givens: Row, kept: Row, budget: Budget, most: int = 1) -> Completions:
        """Up to `most` solutions, from a new solver that holds just the clauses left open.

        SOLVED with fewer means that there are no more.
        """
        kept, num_values = np.where(givens == BLANK, kept, BLANK), self._shape[1]
        if not self._in_range(givens):
            return Status.INFEASIBLE, [], []
        if not self._in_range(kept):
            return Status.INFEASIBLE, [], np.flatnonzero(kept != BLANK).tolist()
        facts, guesses = booleans_of(givens, num_values), booleans_of(kept, num_values)

        truth = self._propagate(facts + guesses)
        if truth is not None and (values := self._values(truth)).all():
            return Status.SOLVED, [values.argmax(-1)], []
        if guesses:
            truth = self._propagate(facts)
        if truth is None:
            return Status.INFEASIBLE, [], []

        core, solutions = [guess for guess in guesses if truth[guess] < 0], []
        if not core:
            with Minisat22(bootstrap_with=self._open_clauses(truth)) as solver:
                while verdict := search(solver, [g for g in guesses if not truth[g]], budget):
                    model, whole = np.array(solver.get_model(), int), truth.copy()
                    whole[model[truth[model] == 0]] = 1
                    solutions.append(self._values(whole).argmax(-1))
                    if len(solutions) == most:
                        break
                    chosen = booleans_of(solutions[-1], num_values)
                    solver.add_clause([-boolean for boolean in chosen if not truth[boolean]])
                if verdict is None or solutions:
                    return Status.UNKNOWN if verdict is None else Status.SOLVED, solutions, []
                core = solver.get_core() or []
        return Status.INFEASIBLE, [], self._positions(core)

    def _in_range(self, values: Row) -> bool:
        return bool(values.min() >= BLANK and values.max() < self._shape[1])

    def _positions(self, booleans: Any) -> list[int]:
        return [(boolean - 1) // self._shape[1] for boolean in booleans]

    def _load(self) -> Any:
        """A solver with all but the unit clauses."""
        clauses = itertools.chain.from_iterable(zip(*x.tolist(), strict=True) for x in self._tables)
        return Minisat22(bootstrap_with=clauses)

    def _propagate(self, literals: list[int]) -> Truth | None:
        """All that unit propagation derives from `literals`, or None on a conflict."""
        consistent, implied = self._propagator.propagate(self._units + literals)
        if self._has_empty_clause or not consistent:
            return None
        implied = np.fromiter(implied, int, len(implied))
        truth = np.zeros(2 * self._num_booleans + 1, np.int8)
        truth[implied], truth[-implied] = 1, -1
        return truth

    def _values(self, truth: Truth) -> Int8[np.ndarray, "variables values"]:
        return truth[1 : self._shape[0] * self._shape[1] + 1].reshape(self._shape)

    def _open_clauses(self, truth: Truth) -> Iterator[list[int]]:
        """The clauses that `truth` leaves unsatisfied, without their false literals."""
        is_open = (truth == 0).tolist()
        for table in self._tables:
            clauses = table[:, truth[table].max(0) < 1].T.tolist()
            if len(table) == 2:  # after propagation both literals are open
                yield from clauses
            else:
                yield from ([x for x in clause if is_open[x]] for clause in clauses)


def search(solver: Any, assumptions: list[int], budget: Budget) -> bool | None:
    """MiniSAT's verdict under `assumptions`; None once the budget, counting conflicts, runs out.

    Each call of MiniSAT resets its restarts and its limit on learnt clauses, so a search in slices
    may never end. After a quick try, which needs no thread, there is one call.
    """
    if budget.exhausted:
        return None
    verdict = _charged(solver, assumptions, min(budget.work_left, _QUICK_CONFLICTS), budget)
    if verdict is not None or budget.exhausted:
        return verdict
    try:
        with ThreadPoolExecutor(1) as pool:
            call = pool.submit(_charged, solver, assumptions, budget.work_left, budget)
            try:
                while not budget.exhausted and not wait([call], 0.01).done:
                    pass
            finally:  # on Ctrl-C too
                solver.interrupt()
        return call.result()
    finally:
        solver.clear_interrupt()


def _charged(solver: Any, assumptions: list[int], conflicts: float, budget: Budget) -> bool | None:
    before = solver.accum_stats()["conflicts"]
    verdict = _solve(solver, assumptions, conflicts)
    budget.charge(solver.accum_stats()["conflicts"] - before)
    return verdict


def _solve(solver: Any, assumptions: list[int], conflicts: float) -> bool | None:
    solver.conf_budget(math.ceil(conflicts) if conflicts < 2**31 else -1)
    # Only this form of the call releases the GIL and leaves SIGINT alone.
    verdict: bool | None = solver.solve_limited(assumptions, expect_interrupt=True)
    return verdict
