"""The three losses of Abductive Reflection (Hu et al. 2025, section 3.4)."""

from functools import partial

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Bool, Float, Int

from ablrefl_jax.arrays import Array
from ablrefl_jax.compiling import jitted
from ablrefl_jax.constants import BLANK
from ablrefl_jax.reflection.flags import blank_flagged, with_givens
from ablrefl_jax.reflection.rectification import is_solution
from ablrefl_jax.rules.types import Assignment, Instance
from ablrefl_jax.solvers.knowledge import KnowledgeBase, Score


def masked_mean(x: Array, mask: Bool[Array, "*shape"]) -> Float[Array, ""]:
    """The mean of `x` where `mask` holds, and 0 if it holds nowhere."""
    return jnp.where(mask, x, 0).sum() / jnp.maximum(mask.sum(), 1)


def labelled_loss(
    logits: Float[Array, "*batch variables values"], labels: Int[Array, "*batch variables"]
) -> Float[Array, ""]:
    """Mean cross-entropy over the labels that are not BLANK."""
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, jnp.maximum(labels, 0))
    return masked_mean(losses, labels != BLANK)


def consistency_gain(
    knowledge: KnowledgeBase,
    instance: Instance,
    intuition: Assignment,
    flags: Bool[Array, "samples variables"],
    label: Assignment | None = None,
) -> Float[Array, "samples"]:
    """The reward ΔCon: how much each draw of flags raises one intuition's score.

    A `label` changes no reward. If it is a solution, a draw that agrees with it needs no solver.
    """
    return jitted(_gain, knowledge)(instance, intuition, flags, label)


def _gain(
    knowledge: KnowledgeBase,
    instance: Instance,
    intuition: Assignment,
    flags: Bool[Array, "samples variables"],
    label: Assignment | None,
) -> Float[Array, "samples"]:
    intuition, score = with_givens(instance, intuition), knowledge.score
    kept = jnp.concatenate([intuition[None], blank_flagged(intuition, flags & instance.open)])
    if label is not None and isinstance(score, Score):
        label = with_givens(instance, label)
        solution = jnp.where(is_solution(knowledge, instance, label), label, BLANK)
        score = partial(score, solution=solution)
    scores = jax.vmap(score, (None, 0))(instance, kept)
    return scores[1:] - scores[0]


def consistency_loss(
    flag_logits: Float[Array, "*batch variables"],
    flags: Bool[Array, "*batch samples variables"],
    rewards: Float[Array, "*batch samples"],
    mask: Bool[Array, "*batch variables"],
    normalise: bool = True,
    baseline: Float[Array, "..."] | float | None = None,
) -> Float[Array, ""]:
    """REINFORCE for flags drawn within `mask` (equation 1), over the instances that have any.

    By default a draw's `baseline` is the mean reward of the instance's other draws. Without
    `normalise` the gradient is an unbiased estimate of that of minus the expected reward; with it,
    the advantages are divided by their root mean square. Unlike the paper's, the score function
    leaves out the intuition, which would otherwise be rewarded for making errors to flag.
    """
    if baseline is None:
        baseline = (rewards.sum(-1, keepdims=True) - rewards) / max(rewards.shape[-1] - 1, 1)
    advantage = jax.lax.stop_gradient(rewards - baseline)
    drawn = jnp.broadcast_to(mask.any(-1)[..., None], rewards.shape)
    if normalise:
        advantage /= jnp.sqrt(masked_mean(advantage**2, drawn)) + 1e-6
    signed_logits = jnp.where(flags, 1, -1) * flag_logits[..., None, :]
    log_probability = jnp.where(mask[..., None, :], jax.nn.log_sigmoid(signed_logits), 0).sum(-1)
    return -masked_mean(advantage * log_probability, drawn)


def size_loss(
    flag_logits: Float[Array, "*batch variables"],
    mask: Bool[Array, "*batch variables"],
    keep: float,
    price: Float[Array, ""] | float = 0.0,
) -> Float[Array, ""]:
    """The cost of keeping less than the share `keep` (the paper's C) of the positions in `mask`.

    With `price` at 0 and one instance this is equation 2, which is too weak to hold against the
    reward. `price` adds a cost for each flag: the Lagrange multiplier of the same limit. A batch
    shares one limit, so that a hard instance may use what easy ones leave.
    """
    share = masked_mean(jax.nn.sigmoid(flag_logits), mask)
    return jax.nn.relu(share - (1 - keep)) ** 2 + price * share


def saturation_loss(
    flag_logits: Float[Array, "*batch variables"], mask: Bool[Array, "*batch variables"]
) -> Float[Array, ""]:
    """A log barrier that keeps each flag's probability off 0 and 1.

    The other two losses have no gradient once the flags are certain, so without it a reflection
    that overshoots to flagging nothing, or everything, stays there.
    """
    barrier = jax.nn.softplus(flag_logits) + jax.nn.softplus(-flag_logits)
    return masked_mean(barrier, mask)
