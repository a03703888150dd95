"""Solver-labelled targets: learning without labels from the repairs of one's own proposals."""

import jax
import jax.numpy as jnp
from jaxtyping import Bool, Float

from ablrefl_jax.arrays import Array
from ablrefl_jax.compiling import jitted
from ablrefl_jax.constants import BLANK, has_solution
from ablrefl_jax.networks.proposal import Proposal, doubt
from ablrefl_jax.reflection.flags import blank_flagged, top_flags, with_givens
from ablrefl_jax.reflection.losses import labelled_loss
from ablrefl_jax.reflection.rectification import is_solution
from ablrefl_jax.rules.types import Assignment, Instance
from ablrefl_jax.solvers.abduction import without_cores
from ablrefl_jax.solvers.errors import with_own_errors
from ablrefl_jax.solvers.knowledge import KnowledgeBase

# The most confident share of the open positions that each call may keep.
_KEPT_SHARES = (1.0, 0.85, 0.7, 0.5, 0.3, 0.15, 0.0)
_KEPT_SHARES_UNDER_OBJECTIVE = (0.3, 0.0)
_MOST_CHECKED = 4096  # variables: checking each value in turn takes quadratic time


@with_own_errors
def nearest_solution(
    knowledge: KnowledgeBase, instance: Instance, proposal: Proposal
) -> Assignment:
    """A solution that keeps the values of which the network is surest; BLANK if none is found.

    Where there are many solutions, an arbitrary one would teach the network only their average.
    """
    return jitted(_nearest, knowledge)(instance, jax.lax.stop_gradient(proposal))


def _nearest(knowledge: KnowledgeBase, instance: Instance, proposal: Proposal) -> Assignment:
    doubts, abduce = doubt(proposal.logits), without_cores(knowledge.abduce)
    schedule = _KEPT_SHARES if knowledge.value is None else _KEPT_SHARES_UNDER_OBJECTIVE
    shares = jnp.array(schedule)

    def keep_if_consistent(kept: Assignment, position: Array) -> tuple[Assignment, None]:
        trial = kept.at[position].set(proposal.intuition[position])
        return jnp.where(
            instance.open[position] & ~knowledge.breaks(instance, trial), trial, kept
        ), None

    def searching(state: tuple[Array, Assignment]) -> Bool[Array, ""]:
        call, solution = state
        return (call < len(shares)) & (solution == BLANK).any()

    def ask(state: tuple[Array, Assignment]) -> tuple[Array, Assignment]:
        kept = blank_flagged(consistent, top_flags(doubts, instance.open, shares[state[0]]))
        # Under vmap this runs for finished instances too; a budget of 0 skips the solver.
        answer = abduce(instance, kept, searching(state) / len(shares))
        sound = has_solution(answer.status) & is_solution(knowledge, instance, answer.solution)
        return state[0] + 1, jnp.where(sound, answer.solution, BLANK)

    givens = jnp.asarray(instance.givens, jnp.int32)
    consistent = with_givens(instance, proposal.intuition)
    if len(givens) <= _MOST_CHECKED:
        consistent, _ = jax.lax.scan(keep_if_consistent, givens, jnp.argsort(doubts))
    return jax.lax.while_loop(searching, ask, (jnp.int32(0), jnp.full_like(givens, BLANK)))[1]


def solver_labelled_loss(
    knowledge: KnowledgeBase, instance: Instance, proposal: Proposal
) -> Float[Array, ""]:
    """Cross-entropy against `nearest_solution`, on the open positions."""
    target = nearest_solution(knowledge, instance, proposal)
    return labelled_loss(proposal.logits, jnp.where(instance.open, target, BLANK))
