"""One training step of Abductive Reflection, as a pure function."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.sharding import Mesh
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ablrefl_jax.constants import BLANK
from ablrefl_jax.networks.proposal import Apply, Params, Proposal
from ablrefl_jax.networks.recurrence import Recurrence, fresh_state
from ablrefl_jax.reflection.carrying import Carried, carry, refill
from ablrefl_jax.reflection.flags import fill_budget, reflect, sample_flags, with_givens
from ablrefl_jax.reflection.losses import (
    consistency_gain,
    consistency_loss,
    labelled_loss,
    masked_mean,
    saturation_loss,
    size_loss,
)
from ablrefl_jax.rules.types import Assignment, Instance
from ablrefl_jax.solvers.knowledge import KnowledgeBase
from ablrefl_jax.training.devices import over_examples

_BARRIER_WEIGHT = 0.03
_PRICE_RATE = 1.0
_LATE_STAGES = 8
_LOG_PRICE_RANGE = (-7.0, 5.0)


class Batch(NamedTuple):
    instances: Instance
    labels: Int[Array, "batch variables"]  # all BLANK for an unlabelled example


class TrainState(NamedTuple):
    params: Params
    optimiser_state: optax.OptState
    log_price: Float[Array, ""]  # of a flag, in the size loss
    step: Int[Array, ""]
    carried: Carried = ()  # under a `Recurrence`, the examples still being worked on


Metrics = dict[str, Float[Array, ""]]
TrainStep = Callable[[TrainState, Any, PRNGKeyArray], tuple[TrainState, Metrics]]
"""`(state, batch, key)`, where a batch is any pytree of arrays."""

UnlabelledLoss = Callable[[Instance, Proposal, Int[Array, ""]], Float[Array, ""]]
"""What teaches the intuition on one example that has no label: `(instance, proposal, step)`."""


def init_train_state(params: Params, optimiser: optax.GradientTransformation) -> TrainState:
    return TrainState(params, optimiser.init(params), jnp.float32(0), jnp.int32(0))


def descend(
    optimiser: optax.GradientTransformation, state: TrainState, gradients: Params
) -> TrainState:
    updates, optimiser_state = optimiser.update(gradients, state.optimiser_state, state.params)
    params = optax.apply_updates(state.params, updates)
    return state._replace(params=params, optimiser_state=optimiser_state, step=state.step + 1)


def minimising(
    loss: Callable[[Params, Any, PRNGKeyArray], tuple[Float[Array, ""], Metrics]],
    optimiser: optax.GradientTransformation,
) -> TrainStep:
    """The step for any `loss(params, batch, key) -> (value, metrics)`. Its value is a metric."""

    def step(state: TrainState, batch: Any, key: PRNGKeyArray) -> tuple[TrainState, Metrics]:
        (value, metrics), slopes = jax.value_and_grad(loss, has_aux=True)(state.params, batch, key)
        return descend(optimiser, state, slopes), {"loss": value, **metrics}

    return step


def make_train_step(
    apply: Apply | Recurrence,
    knowledge: KnowledgeBase,
    optimiser: optax.GradientTransformation,
    keep: float = 0.42,
    samples: int = 8,
    reflection_weight: float = 0.02,
    unlabelled_loss: UnlabelledLoss | None = None,
    priced: bool = False,
    in_turn: int = 0,
    mesh: Mesh | None = None,
    reading_loss: Callable[[Proposal, Assignment], Float[Array, ""]] | None = None,
) -> TrainStep:
    """Build `step(state, batch, key) -> (state, metrics)`, for the caller to `jit` or `scan`.

    It minimises `labelled + unlabelled + reflection_weight * (consistency + size)`, drawing
    `samples` sets of flags for each intuition that can be improved. The draws leave the share
    `keep` of those intuitions' open positions, over the batch or, under an objective, in each.

    With `priced` the draws are not held to that. The price of a flag rises while they overspend,
    and falls otherwise, so a batch may use what others leave; but on some rules the price swings.

    Given a `Recurrence`, an example keeps its row and its state until it is solved or its attempt
    ends, and the batch only fills the free rows. `in_turn` and `mesh` are as in `over_examples`.
    Each example's `reading_loss(proposal, labels)` joins the labelled loss.
    """
    has_objective = knowledge.value is not None

    each = partial(over_examples, mesh=mesh)
    recurrent = isinstance(apply, Recurrence)
    advance, read, attempt = apply if isinstance(apply, Recurrence) else _without_state(apply)

    def forward(params: Params, instance: Instance, key: PRNGKeyArray, memory: Any) -> Any:
        memory = advance(params, instance, key, memory)
        return read(params, instance, memory), memory if recurrent else None

    def loss(params: Params, state: TrainState, batch: Batch, key: PRNGKeyArray) -> Any:
        price = jnp.exp(state.log_price)
        noise_keys, flag_keys = jax.random.split(key, (2, len(batch.labels)))
        ages, memory = jnp.zeros(len(batch.labels), jnp.int32), None
        if recurrent:
            zeros = jax.vmap(partial(fresh_state, advance, params))(batch.instances, noise_keys)
            ages, (batch, memory) = refill(state.carried, (batch, zeros))
        instances = batch.instances

        proposal, memory = each(forward, in_turn, shared=(params,))(instances, noise_keys, memory)

        intuition, flag_logits = proposal.intuition, proposal.flag_logits
        broken = each(knowledge.breaks)(instances, with_givens(instances, intuition))
        # Only an attempt's last proposal reaches the host's solver, and late ones are most like it.
        late = ages >= min(attempt // 2, attempt - _LATE_STAGES)
        mask = instances.open & ((broken | has_objective) & late)[:, None]
        if has_objective:  # `top_flags` picks the flags, so their level does not matter
            flag_logits = jax.vmap(partial(fill_budget, keep=keep))(flag_logits, mask)
            size = jnp.float32(0)
        elif priced:
            barrier = _BARRIER_WEIGHT * saturation_loss(flag_logits, mask)
            size = size_loss(flag_logits, mask, keep, price) + barrier
        else:  # `reflect` cuts at 0, so the network must learn to need no shift
            flag_logits = fill_budget(flag_logits.ravel(), mask.ravel(), keep).reshape(mask.shape)
            size = optax.huber_loss(masked_mean(proposal.flag_logits - flag_logits, mask))
        flags = jax.vmap(partial(sample_flags, samples=samples))(flag_keys, flag_logits, mask)
        gain = each(partial(consistency_gain, knowledge))
        rewards = gain(instances, intuition, flags, batch.labels)
        flagged = flags.mean(1) if has_objective else reflect(proposal) & mask
        labelled = labelled_loss(proposal.logits, jnp.where(instances.open, batch.labels, BLANK))
        if reading_loss is not None:
            labelled += each(reading_loss)(proposal, batch.labels).mean()
        consistency = consistency_loss(flag_logits, flags, rewards, mask)
        unlabelled = jnp.float32(0)
        if unlabelled_loss is not None:
            losses = each(lambda at, one, its: unlabelled_loss(one, its, at), shared=(state.step,))
            unlabelled = masked_mean(losses(instances, proposal), (batch.labels == BLANK).all(-1))
        finished = ~broken | (ages + 1 == attempt)
        metrics = {
            "labelled_loss": labelled,
            "unlabelled_loss": unlabelled,
            "consistency_loss": consistency,
            "size_loss": size,
            "reward": masked_mean(rewards.mean(-1), mask.any(-1)),
            "network_valid": 1 - broken.mean(),
            "flagged": masked_mean(flagged * finished[:, None], instances.real),
            "finished": finished.mean(),  # the two shares above are best read against this
            # Pooled over the batch and relative to its size, so that it averages to 0 over steps
            # exactly when the limit holds over all their positions.
            "over_budget": masked_mean((flagged - (1 - keep)) * mask, instances.real),
            "price": price,
        }
        carried = carry(jnp.where(finished, 0, ages + 1), (batch, memory)) if recurrent else ()
        total = labelled + unlabelled + reflection_weight * (consistency + size)
        return total, (metrics, carried)

    def step(state: TrainState, batch: Batch, key: PRNGKeyArray) -> tuple[TrainState, Metrics]:
        gradients, (metrics, carried) = jax.grad(loss, has_aux=True)(
            state.params, state, batch, key
        )
        log_price = state.log_price + priced * _PRICE_RATE * metrics["over_budget"]
        log_price = jnp.clip(log_price, *_LOG_PRICE_RANGE).astype(state.log_price.dtype)
        following = descend(optimiser, state, gradients)
        return following._replace(log_price=log_price, carried=carried), metrics

    return step


def _without_state(apply: Apply) -> Recurrence:
    """The proposal itself stands in for a state."""
    return Recurrence(lambda *arguments: apply(*arguments[:-1]), lambda _, __, state: state, 1)
