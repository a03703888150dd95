"""Repair an intuition with the solver, and vouch for the result."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Bool, Float, Int

from ablrefl_jax.arrays import Array
from ablrefl_jax.compiling import jitted
from ablrefl_jax.constants import BLANK, Status, has_solution
from ablrefl_jax.reflection.flags import blank_flagged, with_givens
from ablrefl_jax.reflection.solution import Solution
from ablrefl_jax.rules.types import Assignment, Instance, Mask
from ablrefl_jax.solvers.abduction import without_cores
from ablrefl_jax.solvers.errors import with_own_errors
from ablrefl_jax.solvers.knowledge import KnowledgeBase
from ablrefl_jax.solvers.types import Abduction

MAX_CALLS = 8


class Search(NamedTuple):
    """Where a rectification stands."""

    result: Solution
    kept: Assignment  # BLANK on the givens too
    budget: Float[Array, ""]  # what is left; 0 once there is nothing more to try


def is_solution(
    knowledge: KnowledgeBase, instance: Instance, assignment: Assignment
) -> Bool[Array, ""]:
    """Whether an assignment is complete, agrees with the givens and breaks no rule."""
    complete = (assignment != BLANK) & (assignment == with_givens(instance, assignment))
    # The check is quicker without blanks.
    return complete.all() & ~knowledge.breaks(
        instance, jnp.where(assignment == BLANK, 0, assignment)
    )


@with_own_errors
def rectify(
    knowledge: KnowledgeBase,
    instance: Instance,
    intuition: Assignment,
    flags: Mask,
    once: bool = False,
) -> Solution:
    """Keep the unflagged part of one intuition and let the solver fill the rest.

    An intuition that is already a solution needs no call, unless there is an objective that its
    flags may improve; the better of the two then stands. If the kept values cannot be completed,
    those in the solver's core are released and it is asked again; call `MAX_CALLS` keeps nothing
    but the givens. `once` stops after the first call, as the paper does.

    Nothing is taken on trust: a solution is checked against the rules, and INFEASIBLE and OPTIMAL
    come only from the givens alone.
    """
    return jitted(_rectify, knowledge, bool(once))(instance, intuition, flags)


def _rectify(
    knowledge: KnowledgeBase, once: bool, instance: Instance, intuition: Assignment, flags: Mask
) -> Solution:
    def call_solver(search: Search) -> Search:
        answer = abduce_for(knowledge, once)(instance, search.kept, call_budget(search, once))
        return take_answer(knowledge, instance, search, answer, once)

    search = begin_search(knowledge, instance, intuition, flags)
    if once:
        return call_solver(search).result
    return jax.lax.while_loop(lambda search: search.budget > 0, call_solver, search).result


def begin_search(
    knowledge: KnowledgeBase, instance: Instance, intuition: Assignment, flags: Mask
) -> Search:
    intuition = with_givens(instance, intuition).astype(jnp.int32)
    solved = is_solution(knowledge, instance, intuition)
    hopeless = jax.lax.cond(
        solved, lambda: jnp.bool(False), lambda: knowledge.breaks(instance, instance.givens)
    )
    improvable = (flags & instance.open).any() & (knowledge.value is not None)
    needs_solver = (~solved | improvable) & ~hopeless
    kept = blank_flagged(intuition, flags | ~instance.open)
    start = Solution(
        status=_status(solved, hopeless),
        solution=jnp.where(solved, intuition, BLANK),
        flagged=instance.open & (kept == BLANK) & needs_solver,
        solver_calls=jnp.int32(0),
        propagations=jnp.int32(0),
    )
    return Search(start, kept, needs_solver.astype(jnp.float32))


def abduce_for(knowledge: KnowledgeBase, once: bool) -> Callable[..., Abduction]:
    """A core only serves the next call."""
    return without_cores(knowledge.abduce) if once else knowledge.abduce


def call_budget(search: Search, once: bool) -> Float[Any, "*batch"]:
    """Guesses get half of what is left, so that the givens alone always get their turn."""
    shares_it = (search.kept != BLANK).any(-1) & (not once)
    return search.budget / (1 + shares_it)


def take_answer(
    knowledge: KnowledgeBase, instance: Instance, search: Search, answer: Abduction, once: bool
) -> Search:
    solved = has_solution(answer.status) & is_solution(knowledge, instance, answer.solution)
    refuted, whole = answer.status == Status.INFEASIBLE, (search.kept == BLANK).all()
    before = search.result
    found = before._replace(
        status=jnp.where(whole | ~solved, answer.status, jnp.int32(Status.SOLVED)),
        solution=jnp.where(solved, answer.solution, BLANK),
    )
    no_worse = ~has_solution(before.status)
    if knowledge.value is not None:
        values = [knowledge.value(instance, x.solution) for x in (found, before)]
        no_worse |= solved & (values[0] >= values[1])
    accept = no_worse & (solved | refuted & whole)
    result = jax.tree.map(lambda new, old: jnp.where(accept, new, old), found, before)
    result = result._replace(
        solver_calls=before.solver_calls + 1, propagations=before.propagations + answer.propagated
    )
    core = answer.core & (search.kept != BLANK)
    release_all = ~refuted | ~core.any() | (result.solver_calls >= MAX_CALLS - 1)
    following = Search(
        result,
        kept=blank_flagged(search.kept, core | release_all),
        budget=jnp.where(solved | once | whole, 0, search.budget - answer.spent),
    )
    # Under vmap this runs for finished instances too; their budget of 0 skipped the solver.
    return jax.tree.map(lambda new, old: jnp.where(search.budget > 0, new, old), following, search)


def _status(solved: Bool[Array, ""], infeasible: Bool[Array, ""]) -> Int[Array, ""]:
    outcomes = [jnp.int32(Status.SOLVED), jnp.int32(Status.INFEASIBLE)]
    return jnp.select([solved, infeasible], outcomes, jnp.int32(Status.UNKNOWN))
