"""What the samplers ask of MiniSAT, about the variables that are sampled over."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Int
from pysat.solvers import Minisat22

from ablrefl_jax.rules.types import Rules
from ablrefl_jax.solvers.budget import Budget, OutOfTime
from ablrefl_jax.solvers.cnf import assignment_of, encode
from ablrefl_jax.solvers.minisat import Row, search

_CONFLICTS_PER_TRY, _TRIES = 200, 100

Rows = Int[np.ndarray, "samples over"]


class Projection:
    """The solutions of `rules`, seen on the variables `over`. Any query may raise `OutOfTime`."""

    def __init__(self, rules: Rules, over: Int[np.ndarray, "over"]) -> None:
        cnf, self._rules, self._over = encode(rules), rules, over
        self._clauses = cnf.clauses
        self._booleans, self._firsts = cnf.num_booleans, over * rules.num_values + 1
        self.free = ~np.isin(over, np.asarray(rules.term_literal) // rules.num_values)

    def _solver(self) -> Any:
        return Minisat22(bootstrap_with=self._clauses)

    def is_satisfiable(self, budget: Budget) -> bool:
        with self._solver() as solver:
            return _holds(solver, [], budget)

    def enumerate(self, most: int, budget: Budget) -> Rows | None:
        """All of them, in order, with 0 for the free variables; None if more than `most`."""
        found: list[Row] = []
        with self._solver() as solver:
            while _holds(solver, [], budget):
                if len(found) == most:
                    return None
                found.append(self._solution(solver)[self._over].astype(np.int16) * ~self.free)
                solver.add_clause((-self._firsts - found[-1])[~self.free].tolist())
        return np.unique(np.reshape(found, (len(found), len(self._over))), axis=0)

    def completable(self, rows: Rows, budget: Budget) -> Iterator[Rows]:
        """Those of `rows` that are part of a solution, one at a time.

        A row that is hard to decide ends them: to pass over it would favour the easy ones.
        """
        with self._solver() as solver:
            for row in rows:
                if _holds(solver, (self._firsts + row).tolist(), budget):
                    yield row[None]

    def solutions_near(
        self, rows: Rows, generator: np.random.Generator, budget: Budget
    ) -> Iterator[Row]:
        """A whole solution for each row, if the rules have any.

        Values that clash are given up at random; and half of all, where that goes slowly.
        """
        with self._solver() as solver:
            for row in rows:
                kept = generator.permutation(self._firsts + row).tolist()
                for tries in itertools.count():
                    budget.check()
                    one_try = Budget(_CONFLICTS_PER_TRY, budget.seconds_left) if kept else budget
                    verdict = search(solver, kept, one_try)
                    if verdict:
                        break
                    core = [] if verdict is None else solver.get_core()
                    dropped = set(generator.permutation(core)[: len(core) // 4 + 1].tolist())
                    kept = [literal for literal in kept if literal not in dropped]
                    kept = kept[: len(kept) // 2] if verdict is None or tries > _TRIES else kept
                yield self._solution(solver)

    def determines_the_rest(self, budget: Budget) -> bool:
        """Padoa's test: no two solutions agree on these and differ on a constrained variable."""
        rules, shift = self._rules, self._booleans
        rest = np.setdiff1d(np.asarray(rules.term_literal) // rules.num_values, self._over)
        if not len(rest):
            return True
        shared, compared = (
            (x[:, None] * rules.num_values + np.arange(1, rules.num_values + 1)).ravel().tolist()
            for x in (self._over, rest)
        )
        with self._solver() as solver:
            solver.append_formula(
                [x + shift if x > 0 else x - shift for x in c] for c in self._clauses
            )
            solver.append_formula([-x, x + shift] for x in shared)
            for x in compared:  # Boolean x + 2 shift says that the two differ at x
                solver.append_formula([[-x - 2 * shift, x], [-x - 2 * shift, -x - shift]])
            solver.add_clause([x + 2 * shift for x in compared])
            return not _holds(solver, [], budget)

    def _solution(self, solver: Any) -> Row:
        return assignment_of(solver.get_model(), self._rules.domains.shape)


def _holds(solver: Any, assumptions: list[int], budget: Budget) -> bool:
    verdict = search(solver, assumptions, budget)
    if verdict is None:
        raise OutOfTime
    return verdict
