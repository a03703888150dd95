"""How well a labelling suits the features, and the classifier. BLANK labels are left out."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Bool, Float, Int

from ablrefl_jax.arrays import Array
from ablrefl_jax.compiling import in_full_precision
from ablrefl_jax.constants import BLANK

THETA = 0.96


class ClassMoments(NamedTuple):
    """All that the similarity score needs of each class's sum of unit features."""

    members: Float[Array, "*batch symbols"]
    square: Float[Array, "*batch symbols"]  # its product with itself
    overlap: Float[Array, "*batch symbols"]  # and with the sum over all classes
    own: Float[Array, "*batch symbols"]  # its members' squares: the count, unless some are 0


def unit(features: Float[Array, "*batch width"]) -> Float[Array, "*batch width"]:
    return features * jax.lax.rsqrt(jnp.sum(features**2, -1, keepdims=True) + 1e-20)


@in_full_precision
def similarity_score(
    features: Float[Array, "items width"], labels: Int[Array, "items"], symbols: int
) -> Float[Array, ""]:
    """The mean of each item's cosine distance to other classes, less that to its own class.

    An item that is alone in its class, or has no other class beside it, counts 0.
    """
    members, features = jax.nn.one_hot(labels, symbols).T, unit(features)
    sums, own = members @ features, members @ jnp.sum(features**2, -1)
    moments = ClassMoments(members.sum(-1), jnp.sum(sums**2, -1), sums @ sums.sum(0), own)
    return similarity_of(moments)


def similarity_of(moments: ClassMoments) -> Float[Array, "*batch"]:
    count, square, overlap, own = moments
    total = count.sum(-1, keepdims=True)
    within = (square - own) / jnp.maximum(count - 1, 1)
    between = (overlap - square) / jnp.maximum(total - count, 1)
    defined = (count > 1) & (count < total)
    return jnp.where(defined, within - between, 0).sum(-1) / jnp.maximum(total[..., 0], 1)


def confidence_score(
    log_probabilities: Float[Array, "*#batch items symbols"], labels: Int[Array, "*#batch items"]
) -> Float[Array, "*batch"]:
    """The labelling's log-probability. The slides' product would underflow."""
    labels, log_probabilities = jnp.asarray(labels, jnp.int32), jnp.asarray(log_probabilities)
    chosen = jnp.vectorize(
        lambda table, row: table[jnp.arange(len(row)), row], signature="(i,s),(i)->(i)"
    )
    return jnp.where(labels == BLANK, 0, chosen(log_probabilities, labels)).sum(-1)


def mixed_score(
    similarity: Float[Array, "labellings"],
    confidence: Float[Array, "labellings"],
    valid: Bool[Array, "labellings"],
    theta: float = THETA,
) -> Float[Array, "labellings"]:
    """`theta` of the one and the rest of the other, each standardised over the `valid` rivals."""

    def standardised(scores: Array) -> Array:
        centred = jnp.where(valid, scores - jnp.mean(scores, where=valid), 0)
        return centred / (jnp.sqrt(jnp.mean(centred**2, where=valid)) + 1e-6)

    mix = theta * standardised(similarity) + (1 - theta) * standardised(confidence)
    return jnp.where(valid, mix, -jnp.inf)
