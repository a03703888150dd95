"""Let a recurrent network go on until its intuition breaks no rule."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from ablrefl_jax.networks.proposal import Advance, Apply, Params, Proposal
from ablrefl_jax.rules.types import BLANK, Assignment, Instance

# How bold a hunch should be differs from one trained network to the next, so it is drawn.
_HUNCH_CONFIDENCE = (0.65, 0.9)
_HUNCH_NOISE = 0.05


class Recurrence(NamedTuple):
    """A network that can go on from its own state. One call of `advance` is a stage."""

    advance: Advance
    attempt: int  # the most stages that training spends on an example


class _Progress(NamedTuple):
    stage: Int[Array, ""]
    state: Any
    hunches: Int[Array, "2 variables"]  # the last two, each with one value at most
    answer: Proposal
    done: Bool[Array, ""]


def deliberate(
    recurrence: Recurrence,
    breaks: Callable[[Instance, Assignment], Bool[Array, ""]],
    stages: int,
    restart: bool = False,
) -> Apply:
    """A network that runs for up to `stages` stages, and halts at its first valid intuition.

    The first attempt runs as in training. After it, hunches move on a network that rests in its
    doubts. With `restart`, each attempt starts afresh instead, which frees one that is sure and
    wrong. If no intuition is valid, the result is the first attempt's last proposal, since the
    reflection has learned to judge no other.
    """
    advance, attempt = recurrence

    def apply(params: Params, instance: Instance, key: PRNGKeyArray) -> Proposal:
        givens = jnp.asarray(instance.givens, jnp.int32)
        shapes = jax.eval_shape(advance, params, instance, key, None)
        nothing, fresh = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), shapes)
        hopeless = breaks(instance, givens)

        def one_stage(now: _Progress) -> _Progress:
            noise_key, hunch_key = jax.random.split(jax.random.fold_in(key, now.stage))
            held = instance._replace(givens=jnp.maximum(givens, now.hunches.max(0)))
            proposal, state = advance(params, held, noise_key, now.state)
            valid = ~breaks(instance, jnp.where(instance.open, proposal.intuition, givens))
            better = valid | (now.stage < attempt)
            answer = jax.tree.map(partial(jnp.where, better), proposal, now.answer)

            stage, hunches = now.stage + 1, now.hunches
            if restart:
                state = jax.tree.map(partial(jnp.where, stage % attempt == 0), fresh, state)
            else:
                hunch = jnp.where(stage >= attempt, _hunch(hunch_key, held, proposal), BLANK)
                hunches = jnp.stack([hunches[1], hunch])
            return _Progress(stage, state, hunches, answer, valid | hopeless)

        none = jnp.full((2, len(givens)), BLANK, jnp.int32)
        start = _Progress(jnp.int32(0), fresh, none, nothing, jnp.bool(False))
        return jax.lax.while_loop(lambda x: (x.stage < stages) & ~x.done, one_stage, start).answer

    return apply


def _hunch(key: PRNGKeyArray, instance: Instance, proposal: Proposal) -> Assignment:
    """The likeliest value at about the surest position below some confidence."""
    limit_key, rank_key = jax.random.split(key)
    confidence, (low, high) = jax.nn.softmax(proposal.logits).max(-1), _HUNCH_CONFIDENCE
    in_doubt = instance.open & (confidence < jax.random.uniform(limit_key, minval=low, maxval=high))
    rank = confidence + _HUNCH_NOISE * jax.random.uniform(rank_key, confidence.shape)
    chosen = jnp.arange(len(rank)) == jnp.where(in_doubt, rank, -1).argmax()
    return jnp.where(chosen & in_doubt, proposal.intuition, BLANK)
