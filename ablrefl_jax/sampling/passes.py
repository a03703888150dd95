"""The samplers' loops. Each can pause after a number of passes over the rules, and go on later.

Where a loop pauses has no effect on its result.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Bool, Int, PRNGKeyArray, UInt32

from ablrefl_jax.arrays import Array
from ablrefl_jax.rules.types import Rules
from ablrefl_jax.sampling.layouts import Layout

_ALL_PASSES = 2**31 - 1


class Progress(NamedTuple):
    number: Int[Array, ""]  # of the round or the sweep
    state: Array  # the samples, in their layout
    pending: Array  # a mask of the variables that it has yet to redraw
    passes: Int[Array, ""]  # left before a pause; above 0 only if the loop has ended


def init_resampling(layout: Layout) -> Progress:
    # The first round draws everything, so that a draw is compiled once.
    state = jnp.zeros_like(jax.eval_shape(layout.draw, jax.random.key(0)))
    everything = jnp.broadcast_to(layout.spread(jnp.ones(len(state), bool)), state.shape)
    return Progress(jnp.int32(0), state, everything, jnp.int32(_ALL_PASSES))


def resample(
    layout: Layout, key: PRNGKeyArray, max_rounds: int, now: Progress, exact: bool
) -> Progress:
    """NELSON's rounds; or with `exact`, those of partial rejection."""

    def one_round(now: Progress) -> Progress:
        state = layout.select(
            now.pending, layout.draw(jax.random.fold_in(key, now.number)), now.state
        )
        broken = layout.variables_of(layout.unsatisfied(state, None))
        return Progress(now.number + 1, state, broken, now.passes - 1)

    def closed_round(now: Progress) -> Progress:
        now, paused = _closure(layout, now)
        return jax.tree.map(lambda old, new: jnp.where(paused, old, new), now, one_round(now))

    return jax.lax.while_loop(
        lambda now: (now.number <= max_rounds) & now.pending.any() & (now.passes > 0),
        closed_round if exact else one_round,
        now,
    )


def _closure(layout: Layout, now: Progress) -> tuple[Progress, Bool[Array, ""]]:
    """Grow the pending set until its values satisfy every constraint that reaches outside it.

    Also says whether it paused while still growing.
    """

    def grow(so_far: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        inside, passes, _ = so_far
        at_risk = layout.constraints_of(inside) & layout.unsatisfied(now.state, inside)
        larger = inside | layout.variables_of(at_risk)
        return larger, passes - 1, (larger != inside).any()

    pending, passes, growing = jax.lax.while_loop(
        lambda so_far: (so_far[1] > 0) & so_far[2], grow, (now.pending, now.passes, now.number > 0)
    )
    return now._replace(pending=pending, passes=passes), growing


def init_sweeps(state: Array) -> Progress:
    return Progress(jnp.int32(0), state, jnp.ones(len(state), bool), jnp.int32(_ALL_PASSES))


def sweep(rules: Rules, layout: Layout, key: PRNGKeyArray, sweeps: int, now: Progress) -> Progress:
    """Offer each variable a new value, as if one at a time in a random order."""

    def one_sweep(now: Progress) -> Progress:
        draw_key, order_key = jax.random.split(jax.random.fold_in(key, now.number))
        proposed = layout.draw(draw_key)
        ranks = jax.random.bits(order_key, (rules.num_variables,), jnp.uint32)
        # A constraint that the unchanged values satisfy refuses nothing. Were its variables to take
        # turns all the same, a long clause would cost a pass for each.
        changing = layout.differ(now.state, proposed)
        at_risk = layout.unsatisfied(now.state, ~changing).any(-1)

        def move(now: Progress) -> Progress:
            chosen = _local_maxima(rules, at_risk, now.pending, ranks)
            tried = layout.select(layout.spread(chosen), proposed, now.state)
            refused = layout.variables_of(layout.unsatisfied(tried, None))
            state = layout.select(refused, now.state, tried)
            return Progress(now.number, state, now.pending & ~chosen, now.passes - 1)

        now = now._replace(pending=now.pending & changing.any(-1))
        now = jax.lax.while_loop(lambda now: now.pending.any() & (now.passes > 0), move, now)
        done = ~now.pending.any()
        return Progress(now.number + done, now.state, now.pending | done, now.passes - 1)

    return jax.lax.while_loop(lambda now: (now.number < sweeps) & (now.passes > 0), one_sweep, now)


def _local_maxima(
    rules: Rules,
    at_risk: Bool[Array, "constraints"],
    waiting: Bool[Array, "variables"],
    ranks: UInt32[Array, "variables"],
) -> Bool[Array, "variables"]:
    """The waiting variables that outrank all those with which they share a constraint at risk."""
    bits, variable = rules.num_variables.bit_length(), rules.term_literal // rules.num_values
    distinct = ranks << bits | jnp.arange(1, len(ranks) + 1, dtype=jnp.uint32)
    own = jnp.where(waiting, distinct, 0)
    highest = jax.ops.segment_max(own[variable], rules.term_constraint, rules.num_constraints)
    highest = jnp.where(at_risk, highest, 0)
    return waiting & (own.at[variable].max(highest[rules.term_constraint]) == own)
