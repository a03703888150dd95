"""What a network is to the rest of the library, and what it returns."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Float, Int, PRNGKeyArray

from ablrefl_jax.arrays import Array
from ablrefl_jax.rules.types import Instance

RULED_OUT = -1e4
"""The logit of an impossible value. Finite, so that no loss or gradient becomes NaN."""

_MOST_WRITTEN_OUT = 32

Params = Any  # a pytree of arrays


class Effort(NamedTuple):
    """What a network did on its own, before any solver."""

    rounds: Int[Array, "*batch"]  # of message passing
    restarts: Int[Array, "*batch"]
    decimations: Int[Array, "*batch"]  # how often a variable was held at a guess


def one_pass(rounds: int) -> Effort:
    return Effort(jnp.int32(rounds), jnp.int32(0), jnp.int32(0))


class Proposal(NamedTuple):
    """A network's answer and its doubts about it."""

    logits: Float[Array, "*batch variables values"]
    flag_logits: Float[Array, "*batch variables"]  # above 0: probably wrong
    # Where the givens are perceived: each one's log-probabilities, a blank's first.
    reading: Float[Array, "*batch variables symbols"] | None = None
    effort: Effort | None = None
    extra: Any = None  # the outputs of any further heads
    statistics: Any = None  # in training: new values for `params["statistics"]`

    @property
    def intuition(self) -> Int[Array, "*batch variables"]:
        """The likeliest value of each variable."""
        return jnp.argmax(self.logits, -1).astype(jnp.int32)


Apply = Callable[[Params, Instance, PRNGKeyArray], Proposal]
"""A network for one instance: `(params, instance, key) -> Proposal`."""

Advance = Callable[[Params, Instance, PRNGKeyArray, Any], Any]
"""A recurrent network's body: `(params, instance, key, state) -> state`.

A state of None, or of zeros, is a fresh start.
"""

Read = Callable[[Params, Instance, Any], Proposal]
"""Its heads: `(params, instance, state) -> Proposal`."""


class Network(NamedTuple):
    """A network as pure functions of one instance. A recurrent one has its two halves too."""

    init: Callable[[PRNGKeyArray, Instance], Params]
    apply: Apply
    advance: Advance | None = None
    read: Read | None = None
    train: Apply | None = None  # `apply` as training runs it, if that differs: with dropout, say


def doubt(logits: Float[Array, "*batch values"]) -> Float[Array, "*batch"]:
    """The log-odds against the likeliest value: 1 − confidence, without its rounding to 0."""
    return doubt_and_rivals(logits)[0]


def doubt_and_rivals(
    logits: Float[Array, "*batch values"],
) -> tuple[Float[Array, "*batch"], Float[Array, "*batch values"]]:
    """The `doubt`, and how it is shared among the other values."""
    best = jnp.argmax(logits, -1, keepdims=True) == jnp.arange(logits.shape[-1])
    others = jnp.where(best, RULED_OUT, logits)
    second = over_values(jnp.maximum, others)
    odds = jnp.exp(others - second[..., None])
    total = over_values(jnp.add, odds)
    return jnp.log(total) + second - over_values(jnp.maximum, logits), odds / total[..., None]


def over_values(operation: Any, x: Float[Array, "*batch values"]) -> Float[Array, "*batch"]:
    """Add up the last axis, or take its maximum. A short one is written out, for a CPU's sake."""
    if x.shape[-1] > _MOST_WRITTEN_OUT:
        return x.sum(-1) if operation is jnp.add else x.max(-1)
    return functools.reduce(operation, jnp.unstack(x, axis=-1))
