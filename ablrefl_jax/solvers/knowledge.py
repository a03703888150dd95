"""The knowledge base: all that the learning code knows of rules and solvers."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Num

from ablrefl_jax.rules.consistency import BONUS, breaks_rules, consistency_score
from ablrefl_jax.rules.types import BLANK, Assignment, Instance, Rules
from ablrefl_jax.solvers.callback import on_host
from ablrefl_jax.solvers.own_rules import solver_for_each
from ablrefl_jax.solvers.sat import SatSolver
from ablrefl_jax.solvers.types import Abduction, Solver, has_solution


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
) -> KnowledgeBase:
    """The knowledge base of shared `rules`, or of a batch's stacked `instances.rules`.

    The solver is MiniSAT, or CP-SAT under an objective. Give another as `solver`; or, where each
    instance has its own rules, as `make_solver`.

    The score's ten-point bonus goes to an assignment that the solver can complete or, with
    "no-duplicates", to one that breaks no rule yet. Under an objective it grows by ten for each
    largest coefficient that the completion gains, as the paper's does for each node of a set.
    """
    completes, has_objective = wants_completion(bonus), bool(np.asarray(rules.objective).any())
    make_solver = make_solver or (_cp_sat if has_objective else SatSolver)
    is_stacked = np.ndim(rules.domains) > 2
    if is_stacked and solver is not None:
        raise ValueError("one solver cannot serve each instance's own rules: give make_solver")
    shared = None if is_stacked else solver or make_solver(rules)
    solve_each = solver_for_each(make_solver)

    def rules_of(instance: Instance) -> Rules:
        if is_stacked and instance.rules is None:
            raise ValueError("these instances need their own rules; see stack_instances")
        return instance.own_rules_or(rules)

    def value(instance: Instance, assignment: Assignment) -> Num[Array, ""]:
        own = rules_of(instance)
        return jnp.sum(own.objective * (assignment[:, None] == jnp.arange(own.num_values)))

    def breaks(instance: Instance, assignment: Assignment) -> Bool[Array, ""]:
        return breaks_rules(rules_of(instance), assignment)

    def abduce(instance: Instance, kept: Assignment, budget: Array | float = 1.0) -> Abduction:
        shape = (rules_of(instance).num_variables,)
        if jnp.shape(instance.givens) != shape or jnp.shape(kept) != shape:
            raise ValueError(
                f"abduce takes one instance of shape {shape}, not {jnp.shape(instance.givens)} "
                f"with kept values of shape {jnp.shape(kept)}; use jax.vmap for a batch"
            )
        arrays, structure = jax.tree.flatten(instance.rules)
        solve: Any = partial(solve_each, structure) if arrays else shared
        query = jnp.int32(instance.givens), jnp.int32(kept), jnp.float32(budget)
        return on_host(solve, abduction_shapes(*shape))(*query, *arrays)

    def score(instance: Instance, assignment: Assignment) -> Float[Array, ""]:
        own = rules_of(instance)
        earns, completed = ~breaks_rules(own, assignment), assignment
        if completes:
            ask = earns & (assignment == BLANK).any()
            # Passed as givens, the values cost no search for a core.
            nothing = jnp.full(jnp.shape(assignment), BLANK)
            answer = abduce(instance._replace(givens=assignment), nothing, ask)
            earns = jnp.where(ask, has_solution(answer.status), earns)
            completed = jnp.where(ask, answer.solution, assignment)
        bonus_points = BONUS * earns
        if has_objective:
            above_worst = value(instance, completed) - own.objective.min(-1, initial=0).sum()
            bonus_points *= 1 + above_worst / jnp.maximum(abs(own.objective).max(), 1)
        return consistency_score(own, assignment, bonus=0) + bonus_points

    return KnowledgeBase(breaks, score, abduce, value if has_objective else None)


def _cp_sat(rules: Rules) -> Solver:
    from ablrefl_jax.solvers.cpsat import CpSatSolver  # OR-Tools is slow to import

    return CpSatSolver(rules)


def wants_completion(bonus: str) -> bool:
    if bonus not in ("completable", "no-duplicates"):
        raise ValueError(f"bonus must be 'completable' or 'no-duplicates', not {bonus!r}")
    return bonus == "completable"


def abduction_shapes(num_variables: int) -> Abduction:
    """What a solver's callback returns for one instance."""
    return Abduction(
        status=jax.ShapeDtypeStruct((), jnp.int32),
        solution=jax.ShapeDtypeStruct((num_variables,), jnp.int32),
        core=jax.ShapeDtypeStruct((num_variables,), jnp.bool),
        spent=jax.ShapeDtypeStruct((), jnp.float32),
    )
