"""Let a recurrent network go on until its intuition breaks no rule."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ablrefl_jax.networks.proposal import RULED_OUT, Advance, Apply, Params, Proposal, Read
from ablrefl_jax.rules.types import BLANK, Assignment, Instance

# How bold a hunch should be differs from one trained network to the next, so it is drawn.
_HUNCH_CONFIDENCE = (0.65, 0.9)
_HUNCH_NOISE = 0.05


class Recurrence(NamedTuple):
    """A network that can go on from its own state. One call of `advance` is a stage."""

    advance: Advance
    read: Read
    attempt: int  # the most stages that training spends on an example


class _Progress(NamedTuple):
    stage: Int[Array, ""]
    state: Any
    hunches: Int[Array, "2 variables"]  # the last two, each with one value at most
    attempted: Any  # the state at the end of the first attempt
    logits: Float[Array, "variables values"]
    valid: Bool[Array, ""]


def deliberate(
    recurrence: Recurrence,
    breaks: Callable[[Instance, Assignment], Bool[Array, ""]],
    stages: int,
    restart: bool = False,
) -> Apply:
    """A network that runs for up to `stages` stages, and halts at its first valid intuition.

    That one gets no flags. The first attempt runs as in training. After it, hunches move on a
    network that rests in its doubts. With `restart`, each attempt starts afresh instead, which
    frees one that is sure and wrong. If no intuition is valid, the result is the first attempt's
    last proposal, since the reflection has learned to judge no other.
    """
    advance, read, attempt = recurrence
    goes_on = stages > attempt

    def apply(params: Params, instance: Instance, key: PRNGKeyArray) -> Proposal:
        givens = jnp.asarray(instance.givens, jnp.int32)
        fresh = fresh_state(advance, params, instance, key)
        hopeless = goes_on and breaks(instance, givens)

        def one_stage(now: _Progress) -> _Progress:
            held, stage_key = instance, jax.random.fold_in(key, now.stage)
            if goes_on and not restart:
                held = instance._replace(givens=jnp.maximum(givens, now.hunches.max(0)))
            state = advance(params, held, stage_key, now.state)
            proposal = read(params, held, state)  # its flags go unused, and are never computed
            valid = ~breaks(instance, jnp.where(instance.open, proposal.intuition, givens))
            stage, hunches, attempted = now.stage + 1, now.hunches, None
            if goes_on:
                attempted = jax.tree.map(partial(jnp.where, stage <= attempt), state, now.attempted)
            if goes_on and restart:
                state = jax.tree.map(partial(jnp.where, stage % attempt == 0), fresh, state)
            elif goes_on:
                hunch = jnp.where(stage >= attempt, _hunch(stage_key, held, proposal), BLANK)
                hunches = jnp.stack([hunches[1], hunch])
            return _Progress(stage, state, hunches, attempted, proposal.logits, valid)

        logits = jnp.zeros_like(jax.eval_shape(read, params, instance, fresh).logits)
        none = jnp.full((2, len(givens)), BLANK, jnp.int32)
        end = jax.lax.while_loop(
            lambda now: (now.stage < jnp.where(hopeless, 1, stages)) & ~now.valid,
            one_stage,
            _Progress(
                jnp.int32(0), fresh, none, fresh if goes_on else None, logits, jnp.bool(False)
            ),
        )
        return jax.lax.cond(
            end.valid,
            lambda: Proposal(end.logits, jnp.full(len(givens), RULED_OUT, jnp.float32)),
            lambda: read(params, instance, end.attempted if goes_on else end.state),
        )

    return apply


def fresh_state(advance: Advance, params: Params, instance: Instance, key: PRNGKeyArray) -> Any:
    """Zeros in the shape of the network's state."""
    return jax.tree.map(jnp.zeros_like, jax.eval_shape(advance, params, instance, key, None))


def _hunch(key: PRNGKeyArray, instance: Instance, proposal: Proposal) -> Assignment:
    """The likeliest value at about the surest position below some confidence."""
    limit_key, rank_key = jax.random.split(jax.random.fold_in(key, 2**31))
    confidence, (low, high) = jax.nn.softmax(proposal.logits).max(-1), _HUNCH_CONFIDENCE
    in_doubt = instance.open & (confidence < jax.random.uniform(limit_key, minval=low, maxval=high))
    rank = confidence + _HUNCH_NOISE * jax.random.uniform(rank_key, confidence.shape)
    chosen = jnp.arange(len(rank)) == jnp.where(in_doubt, rank, -1).argmax()
    return jnp.where(chosen & in_doubt, proposal.intuition, BLANK)
