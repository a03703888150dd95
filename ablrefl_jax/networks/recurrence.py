"""Let a recurrent network go on until its intuition breaks no rule."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ablrefl_jax.compiling import jitted
from ablrefl_jax.constants import BLANK
from ablrefl_jax.networks.proposal import RULED_OUT, Advance, Apply, Params, Proposal, Read
from ablrefl_jax.rules.types import Assignment, Instance

# How bold a hunch should be differs from one trained network to the next, so it is drawn.
_HUNCH_CONFIDENCE = (0.65, 0.9)
_HUNCH_NOISE = 0.05


class Recurrence(NamedTuple):
    """A network that can go on from its own state. One call of `advance` is a stage."""

    advance: Advance
    read: Read
    attempt: int  # the most stages that training spends on an example


class Progress(NamedTuple):
    stage: Int[Array, ""]
    state: Any
    hunches: Int[Array, "2 variables"]  # the last two, each with one value at most
    attempted: Any  # the state at the end of the first attempt
    logits: Float[Array, "variables values"]
    valid: Bool[Array, ""]
    last_stage: Int[Array, ""]

    @property
    def finished(self) -> Bool[Array, ""]:
        return self.valid | (self.stage >= self.last_stage)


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
    return Deliberation(recurrence, breaks, stages, restart)


@dataclass(frozen=True)
class Deliberation:
    """What `deliberate` returns: an `Apply`, whose stages a batched driver may also run apart."""

    recurrence: Recurrence
    breaks: Callable[[Instance, Assignment], Bool[Array, ""]]
    stages: int
    restart: bool

    def __call__(self, params: Params, instance: Instance, key: PRNGKeyArray) -> Proposal:
        return jitted(Deliberation._to_the_end, self)(params, instance, key)

    def _to_the_end(self, params: Params, instance: Instance, key: PRNGKeyArray) -> Proposal:
        end = self.run(params, instance, key, self.start(params, instance, key), self.stages)
        return self.proposal(params, instance, end)

    @property
    def _goes_on(self) -> bool:
        return self.stages > self.recurrence.attempt

    def start(self, params: Params, instance: Instance, key: PRNGKeyArray) -> Progress:
        advance, read, _ = self.recurrence
        fresh = fresh_state(advance, params, instance, key)
        hopeless = self._goes_on and self.breaks(instance, jnp.int32(instance.givens))
        return Progress(
            stage=jnp.int32(0),
            state=fresh,
            hunches=jnp.full((2, len(instance.givens)), BLANK, jnp.int32),
            attempted=fresh if self._goes_on else None,
            logits=jnp.zeros_like(jax.eval_shape(read, params, instance, fresh).logits),
            valid=jnp.bool(False),
            last_stage=jnp.where(hopeless, 1, self.stages).astype(jnp.int32),
        )

    def run(
        self,
        params: Params,
        instance: Instance,
        key: PRNGKeyArray,
        progress: Progress,
        until: Int[Array, ""] | int,
    ) -> Progress:
        """Go on until it is finished, or has had `until` stages in all."""
        (advance, read, attempt), givens = self.recurrence, jnp.int32(instance.givens)

        def one_stage(now: Progress) -> Progress:
            held, stage_key = instance, jax.random.fold_in(key, now.stage)
            if self._goes_on and not self.restart:
                held = instance._replace(givens=jnp.maximum(givens, now.hunches.max(0)))
            state = advance(params, held, stage_key, now.state)
            proposal = read(params, held, state)  # its flags go unused, and are never computed
            valid = ~self.breaks(instance, jnp.where(instance.open, proposal.intuition, givens))
            stage, hunches, attempted = now.stage + 1, now.hunches, None
            if self._goes_on:
                attempted = jax.tree.map(partial(jnp.where, stage <= attempt), state, now.attempted)
            if self._goes_on and self.restart:
                fresh = jax.tree.map(jnp.zeros_like, state)
                state = jax.tree.map(partial(jnp.where, stage % attempt == 0), fresh, state)
            elif self._goes_on:
                hunch = jnp.where(stage >= attempt, _hunch(stage_key, held, proposal), BLANK)
                hunches = jnp.stack([hunches[1], hunch])
            return Progress(
                stage, state, hunches, attempted, proposal.logits, valid, now.last_stage
            )

        return jax.lax.while_loop(lambda x: ~x.finished & (x.stage < until), one_stage, progress)

    def proposal(self, params: Params, instance: Instance, progress: Progress) -> Proposal:
        judged = progress.attempted if self._goes_on else progress.state
        flags = jax.eval_shape(self.recurrence.read, params, instance, judged).flag_logits
        unflagged = jnp.full(flags.shape, RULED_OUT, flags.dtype)
        return jax.lax.cond(
            progress.valid,
            lambda: Proposal(progress.logits, unflagged),
            lambda: self.recurrence.read(params, instance, judged),
        )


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
