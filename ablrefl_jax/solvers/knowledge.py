"""The knowledge base: all that the learning code knows of rules and solvers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Num

from ablrefl_jax.arrays import Array
from ablrefl_jax.constants import BLANK, has_solution
from ablrefl_jax.rules.consistency import BONUS, breaks_rules, consistency_score
from ablrefl_jax.rules.types import Assignment, Instance, Rules
from ablrefl_jax.solvers.abduction import Abduce, without_cores
from ablrefl_jax.solvers.callback import one_at_a_time
from ablrefl_jax.solvers.cnf import has_large_encoding
from ablrefl_jax.solvers.own_rules import solver_for_each
from ablrefl_jax.solvers.prolog import PrologSolver
from ablrefl_jax.solvers.sat import SatSolver
from ablrefl_jax.solvers.types import Abduction, Solver


class KnowledgeBase(NamedTuple):
    """JAX functions of one instance and one assignment, which may hold blanks.

    `breaks` says whether the assignment already violates a rule, and `score` is the paper's Con.
    `abduce(instance, kept, budget)` completes the givens while keeping the non-blank values of
    `kept`, within the share `budget` of an instance's budget. A budget of 0 skips the solver,
    which is how one example opts out under `vmap`. `value` is the objective to maximise, if any.
    """

    breaks: Callable[[Instance, Assignment], Bool[Array, ""]]
    score: Callable[[Instance, Assignment], Float[Array, ""]]
    abduce: Callable[[Instance, Assignment, Float[Array, ""] | float], Abduction]
    value: Callable[[Instance, Assignment], Num[Array, ""]] | None = None


def make_knowledge_base(
    rules: Rules,
    solver: Solver | None = None,
    bonus: str = "completable",
    make_solver: Callable[[Rules], Solver] | None = None,
    propagate: bool = True,
) -> KnowledgeBase:
    """The knowledge base of shared `rules`, or of a batch's stacked `instances.rules`.

    The solver is MiniSAT; or CP-SAT, under an objective or where large counts and weights would
    make the SAT encoding large. Give another as `solver`; or, where each instance has its own
    rules, as `make_solver`. It gets only the queries that propagation on the device leaves
    undecided; without `propagate`, it gets them all.

    The score's ten-point bonus goes to an assignment that the solver can complete or, with
    "no-duplicates", to one that breaks no rule yet. Under an objective it grows by ten for each
    largest coefficient that the completion gains, as the paper's does for each node of a set.
    """
    completes, has_objective = wants_completion(bonus), bool(np.asarray(rules.objective).any())
    make = make_solver or partial(solver_for, name="cp-sat" if has_objective else None)
    is_stacked = np.ndim(rules.domains) > 2
    if is_stacked and solver is not None:
        raise ValueError("one solver cannot serve each instance's own rules: give make_solver")
    shared = None if is_stacked else solver or make(rules)
    solve_shared, solve_each = _guarded(shared), solver_for_each(make)
    if make_solver is not None:
        solve_each = one_at_a_time(solve_each)

    def on_host(instances: Instance, kept: np.ndarray, budget: np.ndarray) -> Abduction:
        query = np.asarray(instances.givens), kept, budget
        if instances.rules is None:
            return solve_shared(*query)
        return solve_each(instances.rules, *query)

    abduce = Abduce(on_host, ("givens", "rules"), rules, propagate)
    score = Score(
        rules,
        without_cores(abduce) if completes else None,
        has_objective,
        # A label shows that there is a solution, but not that it is the best or the only one.
        trusts_labels=propagate
        and not has_objective
        and (shared is not None or make_solver is None)
        and not getattr(shared, "only_unique", False),
    )
    value = partial(_value, rules) if has_objective else None
    return KnowledgeBase(partial(_breaks, rules), score, abduce, value)


@dataclass(frozen=True)
class Score:
    """The paper's Con under `Rules`."""

    rules: Rules
    abduce: Callable[..., Abduction] | None  # None if the bonus needs no completion
    has_objective: bool
    trusts_labels: bool

    def __call__(
        self, instance: Instance, assignment: Assignment, solution: Assignment | None = None
    ) -> Float[Array, ""]:
        """A known `solution`, or blanks, spares the solver if the assignment is part of it."""
        own = instance.own_rules_or(self.rules)
        earns, completed = ~breaks_rules(own, assignment), assignment
        if self.abduce is not None:
            ask = earns & (assignment == BLANK).any()
            if solution is not None and self.trusts_labels:
                fits = (solution != BLANK) & ((assignment == BLANK) | (assignment == solution))
                ask &= ~fits.all()
            nothing = jnp.full(jnp.shape(assignment), BLANK)
            answer = self.abduce(instance._replace(givens=assignment), nothing, ask)
            earns = jnp.where(ask, has_solution(answer.status), earns)
            completed = jnp.where(ask, answer.solution, assignment)
        bonus_points = BONUS * earns
        if self.has_objective:
            worst = own.objective.min(-1, initial=0).sum()
            above_worst = _value(self.rules, instance, completed) - worst
            bonus_points *= 1 + above_worst / jnp.maximum(abs(own.objective).max(), 1)
        return consistency_score(own, assignment, bonus=0) + bonus_points


def _breaks(rules: Rules, instance: Instance, assignment: Assignment) -> Bool[Array, ""]:
    return breaks_rules(instance.own_rules_or(rules), assignment)


def rules_judged_by(breaks: Callable[..., Any]) -> Rules | None:
    """None unless `breaks` is from `make_knowledge_base`."""
    return breaks.args[0] if isinstance(breaks, partial) and breaks.func is _breaks else None


def _value(rules: Rules, instance: Instance, assignment: Assignment) -> Num[Array, ""]:
    own = instance.own_rules_or(rules)
    return jnp.sum(own.objective * (assignment[:, None] == jnp.arange(own.num_values)))


def _guarded(solver: Any) -> Solver:
    return solver if getattr(solver, "thread_safe", False) else one_at_a_time(solver)


def solver_for(rules: Rules, name: str | None = None, seconds: float | None = None) -> Solver:
    """By default the one that suits the rules. With `seconds`, its only limit is the clock."""
    limits: Any = () if seconds is None else (None, seconds)
    if name is None:
        name = "cp-sat" if np.any(rules.objective) or has_large_encoding(rules) else "minisat"
    if name == "cp-sat":
        from ablrefl_jax.solvers.cpsat import CpSatSolver  # OR-Tools is slow to import

        return CpSatSolver(rules, *limits)
    return (PrologSolver if name == "prolog" else SatSolver)(rules, *limits)


def propagates(knowledge: KnowledgeBase) -> bool:
    return isinstance(knowledge.abduce, Abduce) and knowledge.abduce.propagates


def wants_completion(bonus: str) -> bool:
    if bonus not in ("completable", "no-duplicates"):
        raise ValueError(f"bonus must be 'completable' or 'no-duplicates', not {bonus!r}")
    return bonus == "completable"
