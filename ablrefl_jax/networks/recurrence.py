"""Let a recurrent network go on until its intuition breaks no rule."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Bool, Float, Int, PRNGKeyArray

from ablrefl_jax.arrays import Array
from ablrefl_jax.compiling import jitted
from ablrefl_jax.constants import BLANK
from ablrefl_jax.errors import InputError
from ablrefl_jax.networks.proposal import (
    RULED_OUT,
    Advance,
    Apply,
    Effort,
    Network,
    Params,
    Proposal,
    Read,
)
from ablrefl_jax.rules.types import Assignment, Instance

# How bold decimation should be differs from one trained network to the next, so it is drawn.
_DECIMATION_CONFIDENCE = (0.65, 0.9)
_DECIMATION_NOISE = 0.05

Breaks = Callable[[Instance, Assignment], Bool[Array, ""]]


class Carry(NamedTuple):
    """What one stage hands to the next."""

    stage: Int[Array, ""]
    state: Any
    guesses: Int[Array, "2 variables"]  # decimation's last two, each with one value at most
    decimations: Int[Array, ""]
    attempted: Any  # the state at the end of the first attempt
    logits: Float[Array, "variables values"]
    valid: Bool[Array, ""]
    last_stage: Int[Array, ""]

    @property
    def finished(self) -> Bool[Array, ""]:
        return self.valid | (self.stage >= self.last_stage)


def run_until_valid(
    network: Network, breaks: Breaks, stages: int, attempt: int | None = None, restart: bool = False
) -> Network:
    """A network that calls `advance` up to `stages` times, and halts at its first valid intuition.

    That one gets no flags. Training spends up to `attempt` stages on an example, one a step. Past
    those, decimation moves a stuck network on: it holds a likely value as if it were given. With
    `restart`, each attempt starts afresh instead, which frees one that is sure and wrong. If no
    intuition is valid, the result is the first attempt's last proposal, since the reflection has
    learned to judge no other.
    """
    if network.advance is None or network.read is None:
        raise InputError("max-rounds needs a network with `advance` and `read`, to go on from")
    once = network.apply.once if isinstance(network.apply, UntilValid) else network.apply
    attempt = min(attempt or stages, stages)
    apply = UntilValid(once, network.advance, network.read, breaks, stages, attempt, restart)
    return network._replace(apply=apply)


@dataclass(frozen=True)
class UntilValid:
    """An `Apply` whose stages the training step and the batched driver may also run apart."""

    once: Apply  # the network's single pass
    advance: Advance
    read: Read
    breaks: Breaks
    stages: int
    attempt: int
    restart: bool

    def __call__(self, params: Params, instance: Instance, key: PRNGKeyArray) -> Proposal:
        return jitted(UntilValid._to_the_end, self)(params, instance, key)

    def _to_the_end(self, params: Params, instance: Instance, key: PRNGKeyArray) -> Proposal:
        end = self.run(params, instance, key, self.start(params, instance, key), self.stages)
        return self.proposal(params, instance, end)

    @property
    def _goes_on(self) -> bool:
        return self.stages > self.attempt

    def start(self, params: Params, instance: Instance, key: PRNGKeyArray) -> Carry:
        fresh = fresh_state(self.advance, params, instance, key)
        hopeless = self._goes_on and self.breaks(instance, jnp.int32(instance.givens))
        return Carry(
            stage=jnp.int32(0),
            state=fresh,
            guesses=jnp.full((2, len(instance.givens)), BLANK, jnp.int32),
            decimations=jnp.int32(0),
            attempted=fresh if self._goes_on else None,
            logits=jnp.zeros_like(jax.eval_shape(self.read, params, instance, fresh).logits),
            valid=jnp.bool(False),
            last_stage=jnp.where(hopeless, 1, self.stages).astype(jnp.int32),
        )

    def run(
        self,
        params: Params,
        instance: Instance,
        key: PRNGKeyArray,
        carry: Carry,
        until: Int[Array, ""] | int,
    ) -> Carry:
        """Go on until it is finished, or has had `until` stages in all."""
        givens = jnp.int32(instance.givens)
        restarts, decimates = self._goes_on and self.restart, self._goes_on and not self.restart

        def one_stage(now: Carry) -> Carry:
            held, state, stage_key = instance, now.state, jax.random.fold_in(key, now.stage)
            if restarts:
                afresh = partial(jnp.where, now.stage % self.attempt == 0)
                state = jax.tree.map(lambda x: afresh(jnp.zeros_like(x), x), state)
            if decimates:
                held = instance._replace(givens=jnp.maximum(givens, now.guesses.max(0)))
                now = now._replace(decimations=now.decimations + (now.guesses[1] != BLANK).any())
            state = self.advance(params, held, stage_key, state)
            proposal = self.read(params, held, state)  # its flags go unused, and are never computed
            valid = ~self.breaks(instance, jnp.where(instance.open, proposal.intuition, givens))
            now = now._replace(
                stage=now.stage + 1, state=state, logits=proposal.logits, valid=valid
            )
            if self._goes_on:
                in_attempt = partial(jnp.where, now.stage <= self.attempt)
                now = now._replace(attempted=jax.tree.map(in_attempt, state, now.attempted))
            if decimates:
                guess = jnp.where(
                    now.stage >= self.attempt, _guess(stage_key, held, proposal), BLANK
                )
                now = now._replace(guesses=jnp.stack([now.guesses[1], guess]))
            return now

        return jax.lax.while_loop(lambda x: ~x.finished & (x.stage < until), one_stage, carry)

    def proposal(self, params: Params, instance: Instance, carry: Carry) -> Proposal:
        def unflagged() -> Proposal:
            last = self.read(params, instance, carry.state)
            none = jnp.full_like(last.flag_logits, RULED_OUT)
            return last._replace(logits=carry.logits, flag_logits=none)

        judged = carry.attempted if self._goes_on else carry.state
        found = jax.lax.cond(carry.valid, unflagged, lambda: self.read(params, instance, judged))
        rounds = carry.stage * (1 if found.effort is None else found.effort.rounds)
        restarts = (carry.stage - 1) // self.attempt * self.restart
        return found._replace(effort=Effort(rounds, restarts, carry.decimations))


def fresh_state(advance: Advance, params: Params, instance: Instance, key: PRNGKeyArray) -> Any:
    """Zeros in the shape of the network's state."""
    return jax.tree.map(jnp.zeros_like, jax.eval_shape(advance, params, instance, key, None))


def _guess(key: PRNGKeyArray, instance: Instance, proposal: Proposal) -> Assignment:
    """The likeliest value at about the surest position below some confidence."""
    limit_key, rank_key = jax.random.split(jax.random.fold_in(key, 2**31))
    confidence, (low, high) = jax.nn.softmax(proposal.logits).max(-1), _DECIMATION_CONFIDENCE
    in_doubt = instance.open & (confidence < jax.random.uniform(limit_key, minval=low, maxval=high))
    rank = confidence + _DECIMATION_NOISE * jax.random.uniform(rank_key, confidence.shape)
    chosen = jnp.arange(len(rank)) == jnp.where(in_doubt, rank, -1).argmax()
    return jnp.where(chosen & in_doubt, proposal.intuition, BLANK)
