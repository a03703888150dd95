"""From a proposal to the positions that go to the solver."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ablrefl_jax.networks.proposal import Proposal
from ablrefl_jax.rules.types import BLANK, Assignment, Instance, Mask
from ablrefl_jax.solvers.knowledge import KnowledgeBase


def with_givens(instance: Instance, assignment: Assignment) -> Assignment:
    """`assignment` with the givens written over it."""
    return jnp.where(instance.givens == BLANK, assignment, instance.givens)


def flaggable(knowledge: KnowledgeBase, instance: Instance, intuition: Assignment) -> Mask:
    """The open positions if the intuition breaks a rule; none if it needs no repair."""
    return instance.open & knowledge.breaks(instance, with_givens(instance, intuition))


def reflect(proposal: Proposal) -> Bool[Array, "*batch variables"]:
    """The paper's reflection vector: each flag at its likelier value."""
    return proposal.flag_logits > 0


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
