"""The knowledge base: all that the learning code knows of rules and solvers."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Num

from ablrefl_jax.rules.consistency import BONUS, breaks_rules, consistency_score
from ablrefl_jax.rules.types import BLANK, Assignment, Instance, Rules
from ablrefl_jax.solvers.callback import on_host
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
    rules: Rules, solver: Solver | None = None, bonus: str = "completable"
) -> KnowledgeBase:
    """The knowledge base of `rules`. The default solver is MiniSAT, or CP-SAT under an objective.

    The score's ten-point bonus goes to an assignment that the solver can complete or, with
    "no-duplicates", to one that breaks no rule yet. Under an objective it grows by ten for each
    largest coefficient that the completion gains, as the paper's does for each node of a set.
    """
    completes, shape = wants_completion(bonus), (rules.num_variables,)
    gains = np.asarray(rules.objective)
    if solver is None and gains.any():
        from ablrefl_jax.solvers.cpsat import CpSatSolver  # OR-Tools is slow to import

        solver = CpSatSolver(rules)
    solve = on_host(SatSolver(rules) if solver is None else solver, abduction_shapes(*shape))

    def value(instance: Instance, assignment: Assignment) -> Num[Array, ""]:
        return jnp.sum(rules.objective * (assignment[:, None] == jnp.arange(rules.num_values)))

    def breaks(instance: Instance, assignment: Assignment) -> Bool[Array, ""]:
        return breaks_rules(rules, assignment)

    def abduce(instance: Instance, kept: Assignment, budget: Array | float = 1.0) -> Abduction:
        if jnp.shape(instance.givens) != shape or jnp.shape(kept) != shape:
            raise ValueError(
                f"abduce takes one instance of shape {shape}, not {jnp.shape(instance.givens)} "
                f"with kept values of shape {jnp.shape(kept)}; use jax.vmap for a batch"
            )
        return solve(jnp.int32(instance.givens), jnp.int32(kept), jnp.float32(budget))

    def score(instance: Instance, assignment: Assignment) -> Float[Array, ""]:
        earns, completed = ~breaks_rules(rules, assignment), assignment
        if completes:
            ask = earns & (assignment == BLANK).any()
            # Passed as givens, the values cost no search for a core.
            answer = abduce(Instance(assignment), jnp.full(shape, BLANK), ask)
            earns = jnp.where(ask, has_solution(answer.status), earns)
            completed = jnp.where(ask, answer.solution, assignment)
        above_worst = value(instance, completed) - gains.min(-1, initial=0).sum()
        worth = 1 + above_worst / max(abs(gains).max(), 1)
        return consistency_score(rules, assignment, bonus=0) + BONUS * earns * worth

    return KnowledgeBase(breaks, score, abduce, value if gains.any() else None)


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
