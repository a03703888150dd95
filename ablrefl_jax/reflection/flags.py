"""From a proposal to the positions that go to the solver."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Bool, Float, Int, PRNGKeyArray

from ablrefl_jax.arrays import Array
from ablrefl_jax.constants import BLANK
from ablrefl_jax.networks.proposal import Proposal
from ablrefl_jax.rules.types import Assignment, Instance, Mask
from ablrefl_jax.solvers.knowledge import KnowledgeBase


def with_givens(
    instance: Instance, assignment: Int[Array, "*batch variables"]
) -> Int[Array, "*batch variables"]:
    """`assignment` with the givens written over it."""
    return jnp.where(instance.givens == BLANK, assignment, instance.givens)


def flaggable(knowledge: KnowledgeBase, instance: Instance, intuition: Assignment) -> Mask:
    """The open positions; or none, if the intuition breaks no rule and there is no objective."""
    if knowledge.value is not None:
        return instance.open
    return instance.open & knowledge.breaks(instance, with_givens(instance, intuition))


def reflect(proposal: Proposal) -> Bool[Array, "*batch variables"]:
    """The paper's reflection vector: each flag at its likelier value."""
    return proposal.flag_logits > 0


def flags_allowed(keep: Float[Array, ""] | float, positions: Any) -> Any:
    """To be rounded down. The nudge keeps that from costing a flag where the count is whole."""
    return (1 - keep) * positions + 1e-4


def top_flags(
    scores: Float[Array, "variables"], mask: Mask, keep: Float[Array, ""] | float
) -> Mask:
    """The highest scores within `mask`: as many as leave the share `keep` of it unflagged."""
    order = jnp.argsort(jnp.where(mask, -scores, jnp.inf))
    wanted = jnp.arange(1, len(mask) + 1) <= flags_allowed(keep, mask.sum())
    return jnp.zeros_like(mask).at[order].set(wanted) & mask


@jax.jit
def fill_budget(
    flag_logits: Float[Array, "variables"], mask: Mask, keep: Float[Array, ""] | float
) -> Float[Array, "variables"]:
    """Shift the logits together until their draws leave, on average, the share `keep` of `mask`.

    This is the soft form of `top_flags`: only the logits' differences matter, or get a gradient.
    """
    fixed = jax.lax.stop_gradient(flag_logits)

    def halve(_: int, interval: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = interval
        middle = (low + high) / 2
        over = jnp.sum(jax.nn.sigmoid(fixed - middle), where=mask) > (1 - keep) * mask.sum()
        return jnp.where(over, middle, low), jnp.where(over, high, middle)

    reach = jnp.max(abs(fixed), where=mask, initial=0) + 16
    shift, _ = jax.lax.fori_loop(0, 24, halve, (-reach, reach))
    # The shift's own derivative, by the implicit function theorem.
    slopes = jax.nn.sigmoid(fixed - shift) * jax.nn.sigmoid(shift - fixed) * mask
    return flag_logits - shift - jnp.sum(slopes * (flag_logits - fixed)) / (slopes.sum() + 1e-9)


def sample_flags(
    key: PRNGKeyArray, flag_logits: Float[Array, "variables"], mask: Mask, samples: int
) -> Bool[Array, "samples variables"]:
    """Independent draws of the flags within `mask`."""
    shape = (samples, *flag_logits.shape)
    return jax.random.bernoulli(key, jax.nn.sigmoid(flag_logits), shape) & mask


def blank_flagged(
    intuition: Int[Array, "*#batch variables"], flags: Bool[Array, "*#batch variables"]
) -> Int[Array, "*batch variables"]:
    """The part of the intuition that is kept."""
    return jnp.where(flags, BLANK, intuition)
