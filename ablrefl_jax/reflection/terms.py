"""The terms of the training loss. They chain, as Optax's transformations do."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Bool, Float, Int, PRNGKeyArray

from ablrefl_jax.arrays import Array
from ablrefl_jax.constants import BLANK
from ablrefl_jax.networks.proposal import Params, Proposal
from ablrefl_jax.reflection.flags import fill_budget, reflect, sample_flags
from ablrefl_jax.reflection.losses import (
    consistency_gain,
    consistency_loss,
    labelled_loss,
    masked_mean,
    saturation_loss,
    size_loss,
)
from ablrefl_jax.rules.types import Instance
from ablrefl_jax.solvers.knowledge import KnowledgeBase
from ablrefl_jax.training.devices import over_examples
from ablrefl_jax.training.step import Metrics

_BARRIER_WEIGHT = 0.03

Scalar = Float[Array, ""]


class Forward(NamedTuple):
    """The network's pass over a batch: all that a term may read."""

    params: Params
    instances: Instance
    labels: Int[Array, "batch variables"]  # all BLANK for an unlabelled example
    proposal: Proposal
    mask: Bool[Array, "batch variables"]  # where flags may fall
    finished: Bool[Array, "batch"]  # false for an example that stays for the next step
    keys: PRNGKeyArray  # one for each example
    step: Int[Array, ""]
    price: Scalar  # of a flag; it rises while the metric `over_budget` is above 0
    knowledge: KnowledgeBase
    mesh: Mesh | None

    def each(self, function: Callable[..., Any], *shared: Any) -> Callable[..., Any]:
        """`vmap`, over the devices. Pass `params` or `step` as `shared`, not in a closure."""
        return over_examples(function, mesh=self.mesh, shared=shared)


Term = Callable[[Forward], tuple[Scalar, Metrics]]
"""A part of the loss, with its metrics. One that only measures returns a loss of 0."""

UnlabelledLoss = Callable[[Instance, Proposal, Int[Array, ""]], Scalar]
"""What teaches the intuition on one example that has no label: `(instance, proposal, step)`."""


def chain(*terms: Term) -> Term:
    """The sum of their losses, with all their metrics."""

    def chained(forward: Forward) -> tuple[Scalar, Metrics]:
        total, metrics = jnp.float32(0), Metrics()
        for term in terms:
            found = term(forward)
            if not isinstance(found, tuple) or jnp.ndim(found[0]):
                raise TypeError("a term returns one number and a dictionary: (loss, metrics)")
            for name in found[1].keys() & metrics.keys():
                raise ValueError(f"two terms have a metric named {name!r}")
            total, metrics = total + found[0], metrics | found[1]
        return total, metrics

    return chained


def weighted(weight: float, term: Term) -> Term:
    def scaled(forward: Forward) -> tuple[Scalar, Metrics]:
        loss, metrics = term(forward)
        return weight * loss, metrics

    return scaled


def from_labels(forward: Forward) -> tuple[Scalar, Metrics]:
    """`labelled_loss`, on the open positions."""
    labels = jnp.where(forward.instances.open, forward.labels, BLANK)
    loss = labelled_loss(forward.proposal.logits, labels)
    return loss, {"labelled_loss": loss}


def without_labels(loss_of_one: UnlabelledLoss) -> Term:
    """The mean of `loss_of_one(instance, proposal, step)` over the examples without a label."""

    def term(forward: Forward) -> tuple[Scalar, Metrics]:
        each = forward.each(lambda step, *example: loss_of_one(*example, step), forward.step)  # type: ignore[call-arg]
        unlabelled = (forward.labels == BLANK).all(-1)
        loss = masked_mean(each(forward.instances, forward.proposal), unlabelled)
        return loss, {"unlabelled_loss": loss}

    return term


def reinforce(
    samples: int = 8,
    baseline: Callable[[Forward, Float[Array, "batch samples"]], Any] | None = None,
    normalise: bool = True,
) -> Term:
    """The score-function estimator, on `samples` draws of each example's flags.

    `baseline(forward, rewards)` broadcasts to the rewards; see `consistency_loss` for the default.
    """

    def term(forward: Forward) -> tuple[Scalar, Metrics]:
        proposal, mask = forward.proposal, forward.mask
        draw = jax.vmap(partial(sample_flags, samples=samples))
        flags = draw(forward.keys, proposal.flag_logits, mask)
        gain = forward.each(partial(consistency_gain, forward.knowledge))
        rewards = gain(forward.instances, proposal.intuition, flags, forward.labels)
        own = None if baseline is None else baseline(forward, rewards)
        loss = consistency_loss(proposal.flag_logits, flags, rewards, mask, normalise, own)
        reward = masked_mean(rewards.mean(-1), mask.any(-1))
        return loss, {"consistency_loss": loss, "reward": reward}

    return term


def relaxation(
    reward: Callable[[Forward, Float[Array, "batch variables"]], Float[Array, "batch"]],
    temperature: float = 0.5,
) -> Term:
    """The pathwise estimator, by the binary Concrete distribution (Maddison et al. 2017).

    The solver has no gradient, so `reward(forward, flags)` stands in for it, on flags from 0 to 1.
    """

    def term(forward: Forward) -> tuple[Scalar, Metrics]:
        logits, mask = forward.proposal.flag_logits, forward.mask
        noise = jax.vmap(partial(jax.random.logistic, shape=logits.shape[1:]))(forward.keys)
        flags = jax.nn.sigmoid((logits + noise) / temperature) * mask
        mean = masked_mean(reward(forward, flags), mask.any(-1))
        return -mean, {"consistency_loss": -mean, "reward": mean}

    return term


def within_budget(keep: float, estimator: Term, slack: float = 0.5) -> Term:
    """`estimator`, under the limit that the share `keep` of the flaggable positions stays.

    A price on each flag holds the limit over many batches, so that one may use what others leave.
    Alone it can swing between all flags and none. So a batch may stray only the share `slack` of
    the way to either end: past that its logits are shifted back, at a loss. Under an objective the
    flags are picked by rank, and each example's logits are shifted to the limit exactly.
    """

    def term(forward: Forward) -> tuple[Scalar, Metrics]:
        proposal, mask, real = forward.proposal, forward.mask, forward.instances.real
        if forward.knowledge.value is not None:
            logits = jax.vmap(partial(fill_budget, keep=keep))(proposal.flag_logits, mask)
            flagged, size = jax.nn.sigmoid(logits) * mask, jnp.float32(0)
        else:
            logits = _held_near(forward, keep, slack)
            flagged = reflect(proposal) & mask
            size = size_loss(logits, mask, keep, forward.price)
            size += optax.huber_loss(masked_mean(proposal.flag_logits - logits, mask))
            size += _BARRIER_WEIGHT * saturation_loss(logits, mask)
        loss, metrics = estimator(forward._replace(proposal=proposal._replace(flag_logits=logits)))
        return loss + size, metrics | {
            "size_loss": size,
            "flagged": masked_mean(flagged * forward.finished[:, None], real),
            # Pooled over the batch and relative to its size, so that it averages to 0 over steps
            # exactly when the limit holds over all their positions.
            "over_budget": masked_mean((flagged - (1 - keep)) * mask, real),
            "price": forward.price,
        }

    return term


def _held_near(forward: Forward, keep: float, slack: float) -> Float[Array, "batch variables"]:
    logits, mask = forward.proposal.flag_logits, forward.mask
    if forward.mesh is not None:  # the devices would otherwise meet in each step of the search
        everywhere = NamedSharding(forward.mesh, PartitionSpec())
        logits, mask = jax.lax.with_sharding_constraint((logits, mask), everywhere)
    kept = jax.lax.stop_gradient(1 - masked_mean(jax.nn.sigmoid(logits), mask))
    allowed = jnp.clip(kept, keep * (1 - slack), keep + slack * (1 - keep))
    return jax.lax.cond(
        allowed == kept,
        lambda: logits,
        lambda: fill_budget(logits.ravel(), mask.ravel(), allowed).reshape(mask.shape),
    )
