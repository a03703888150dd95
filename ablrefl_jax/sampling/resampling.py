"""Samplers that redraw what breaks a rule, as pure functions of a whole batch.

The target is the product of the variables' own distributions, restricted to the solutions.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from ablrefl_jax.constants import BLANK, Status
from ablrefl_jax.rules.consistency import breaks_rules
from ablrefl_jax.rules.table import compiled_for_rules
from ablrefl_jax.rules.types import Rules
from ablrefl_jax.sampling.layouts import Layout, Logits, any_of, make_layout

MAX_ROUNDS, SWEEPS = 1_000, 10


class Drawn(NamedTuple):
    samples: Int[Array, "*batch samples variables"]  # BLANK unless SOLVED
    status: Int[Array, "*batch samples"]  # SOLVED, or UNKNOWN if the rounds ran out


Sampler = Callable[[Rules, Logits, PRNGKeyArray, int], Drawn]


@compiled_for_rules("count")
def nelson(
    rules: Rules, logits: Logits, key: PRNGKeyArray, count: int, max_rounds: int = MAX_ROUNDS
) -> Drawn:
    """Redraw the variables of the broken constraints, until none is broken.

    Its samples are valid, but **biased** unless the rules are extremal; see `is_extremal`.
    """
    layout = make_layout(rules, logits, count)
    return _checked(layout, _resample(layout, key, max_rounds, exact=False))


@compiled_for_rules("count")
def partial_rejection(
    rules: Rules, logits: Logits, key: PRNGKeyArray, count: int, max_rounds: int = MAX_ROUNDS
) -> Drawn:
    """The general sampler of Guo, Jerrum and Liu: exact on any rules, but slow to finish on large.

    It also redraws each neighbouring constraint that the variables to be redrawn do not satisfy.
    What finishes is exact whatever `max_rounds` is.
    """
    layout = make_layout(rules, logits, count)
    return _checked(layout, _resample(layout, key, max_rounds, exact=True))


@compiled_for_rules("count")
def corrected_nelson(
    rules: Rules,
    logits: Logits,
    key: PRNGKeyArray,
    count: int,
    max_rounds: int = MAX_ROUNDS,
    sweeps: int = SWEEPS,
) -> Drawn:
    """`nelson`, and then `gibbs`. Near the target where single changes connect the solutions."""
    layout, (first, second) = make_layout(rules, logits, count), jax.random.split(key)
    state = _resample(layout, first, max_rounds, exact=False)
    return _checked(layout, _sweep(rules, layout, second, state, sweeps))


@compiled_for_rules()
def gibbs(
    rules: Rules,
    logits: Logits,
    key: PRNGKeyArray,
    starts: Int[Array, "samples variables"],
    sweeps: int = SWEEPS,
) -> Drawn:
    """A Markov chain from each solution: every variable in turn is redrawn, if no rule breaks.

    A start that is no solution is UNKNOWN.
    """
    layout = make_layout(rules, logits, len(starts))
    samples, status = _checked(layout, _sweep(rules, layout, key, layout.pack(starts), sweeps))
    unsound = jax.vmap(partial(breaks_rules, rules))(starts) | (starts == BLANK).any(-1)
    status = jnp.where(unsound, jnp.int32(Status.UNKNOWN), status)
    return Drawn(jnp.where(unsound[:, None], BLANK, samples), status)


def _resample(layout: Layout, key: PRNGKeyArray, max_rounds: int, exact: bool) -> Array:
    def one_round(now: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        number, state, redrawn = now
        state = layout.select(redrawn, layout.draw(jax.random.fold_in(key, number)), state)
        redrawn = layout.variables_of(layout.unsatisfied(state, None))
        return number + 1, state, _closure(layout, state, redrawn) if exact else redrawn

    # The first round draws everything, so that a draw is compiled once.
    state = jnp.zeros_like(jax.eval_shape(layout.draw, key))
    everything = jnp.broadcast_to(layout.spread(jnp.ones(len(state), bool)), state.shape)
    return jax.lax.while_loop(
        lambda now: (now[0] <= max_rounds) & now[2].any(),
        one_round,
        (jnp.int32(0), state, everything),
    )[1]


def _closure(layout: Layout, state: Array, redrawn: Array) -> Array:
    """Grow the set until its values satisfy every constraint that reaches outside it."""

    def grow(now: tuple[Array, Array]) -> tuple[Array, Array]:
        inside, _ = now
        at_risk = layout.constraints_of(inside) & layout.unsatisfied(state, inside)
        larger = inside | layout.variables_of(at_risk)
        return larger, (larger != inside).any()

    return jax.lax.while_loop(lambda now: now[1], grow, (redrawn, jnp.bool(True)))[0]


def _sweep(rules: Rules, layout: Layout, key: PRNGKeyArray, state: Array, sweeps: int) -> Array:
    def one_sweep(number: Array, state: Array) -> Array:
        draw_key, order_key = jax.random.split(jax.random.fold_in(key, number))
        proposed = layout.draw(draw_key)
        ranks = jax.random.bits(order_key, (rules.num_variables,), jnp.uint32)

        def move(now: tuple[Array, Array]) -> tuple[Array, Array]:
            state, waiting = now
            chosen = _apart(rules, waiting, ranks)
            tried = layout.select(layout.spread(chosen), proposed, state)
            refused = layout.variables_of(layout.unsatisfied(tried, None))
            return layout.select(refused, state, tried), waiting & ~chosen

        everyone = jnp.ones(rules.num_variables, bool)
        return jax.lax.while_loop(lambda now: now[1].any(), move, (state, everyone))[0]

    return jax.lax.fori_loop(0, sweeps, one_sweep, state)


def _apart(
    rules: Rules, waiting: Bool[Array, "variables"], ranks: Array
) -> Bool[Array, "variables"]:
    """The waiting variables that outrank their waiting neighbours, so no two share a constraint."""
    bits, variable = rules.num_variables.bit_length(), rules.term_literal // rules.num_values
    distinct = ranks << bits | jnp.arange(1, len(ranks) + 1, dtype=jnp.uint32)
    own = jnp.where(waiting, distinct, 0)
    highest = jax.ops.segment_max(own[variable], rules.term_constraint, rules.num_constraints)
    return waiting & (own.at[variable].max(highest[rules.term_constraint]) == own)


def _checked(layout: Layout, state: Array) -> Drawn:
    failed = layout.unpack(any_of(layout.unsatisfied(state, None))[None])
    status = jnp.where(failed[:, 0], jnp.int32(Status.UNKNOWN), jnp.int32(Status.SOLVED))
    return Drawn(jnp.where(failed, BLANK, layout.unpack(state)), status)
