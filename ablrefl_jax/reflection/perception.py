"""Losses that reach an encoder sooner than those of the answer."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Float

from ablrefl_jax.arrays import Array
from ablrefl_jax.constants import BLANK
from ablrefl_jax.networks.perception import evidence, pencil_marks
from ablrefl_jax.networks.proposal import Proposal
from ablrefl_jax.reflection.losses import labelled_loss, masked_mean
from ablrefl_jax.rules.types import Assignment, Rules


def reading_loss(rules: Rules | None, proposal: Proposal, labels: Assignment) -> Float[Array, ""]:
    """The labelled loss of the answer that a reading gives before any round of the body.

    The body soon learns to cover for the reader, which would then stop learning. By the pencil
    marks a label also teaches the images around it, whose own labels may be hidden. Where one is,
    that first answer teaches the last, which nothing else would hold to the image.
    """
    reading: Any = proposal.reading
    own = evidence(reading)
    marked = own if rules is None else own + pencil_marks(rules, reading)
    targets = jax.nn.softmax(jax.lax.stop_gradient(marked))
    following = masked_mean(optax.softmax_cross_entropy(proposal.logits, targets), labels == BLANK)
    return labelled_loss(own, labels) + labelled_loss(marked, labels) + following


def contrastive_loss(
    projections: Float[Array, "images 2 width"], temperature: float = 0.2
) -> Float[Array, ""]:
    """SimCLR's loss (Chen et al. 2020): each view must pick its image's other view from all."""
    views = projections.reshape(-1, projections.shape[-1]).astype(jnp.float32)
    views *= jax.lax.rsqrt(jnp.sum(views**2, -1, keepdims=True) + 1e-12)
    numbers = jnp.arange(len(views))
    logits = jnp.where(numbers[:, None] == numbers, -1e4, views @ views.T / temperature)
    return optax.softmax_cross_entropy_with_integer_labels(logits, numbers ^ 1).mean()
