"""Samplers that redraw what breaks a rule, as pure functions of a whole batch.

The target is the product of the variables' own distributions, restricted to the solutions.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Int, PRNGKeyArray

from ablrefl_jax.arrays import Array
from ablrefl_jax.constants import BLANK, Status
from ablrefl_jax.rules.consistency import breaks_rules
from ablrefl_jax.rules.table import compiled_for_rules
from ablrefl_jax.rules.types import Rules
from ablrefl_jax.sampling.layouts import Layout, Logits, any_of, make_layout
from ablrefl_jax.sampling.passes import init_resampling, init_sweeps, resample, sweep

MAX_ROUNDS, SWEEPS = 1_000, 10


class Drawn(NamedTuple):
    samples: Int[Array, "*samples variables"]  # BLANK unless SOLVED
    status: Int[Array, "*samples"]  # SOLVED, or UNKNOWN if the rounds ran out


Sampler = Callable[[Rules, Logits, PRNGKeyArray, int], Drawn]


@compiled_for_rules("count")
def nelson(
    rules: Rules, logits: Logits, key: PRNGKeyArray, count: int, max_rounds: int = MAX_ROUNDS
) -> Drawn:
    """Redraw the variables of the broken constraints, until none is broken.

    Its samples are valid, but **biased** unless the rules are extremal; see `is_extremal`.
    """
    layout = make_layout(rules, logits, count)
    return checked(layout, _resample(layout, key, max_rounds, exact=False))


@compiled_for_rules("count")
def partial_rejection(
    rules: Rules, logits: Logits, key: PRNGKeyArray, count: int, max_rounds: int = MAX_ROUNDS
) -> Drawn:
    """The general sampler of Guo, Jerrum and Liu: exact on any rules, but slow to finish on large.

    It also redraws each neighbouring constraint that the variables to be redrawn do not satisfy.
    What finishes is exact whatever `max_rounds` is.
    """
    layout = make_layout(rules, logits, count)
    return checked(layout, _resample(layout, key, max_rounds, exact=True))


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
    return checked(layout, _sweep(rules, layout, second, state, sweeps))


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
    samples, status = checked(layout, _sweep(rules, layout, key, layout.pack(starts), sweeps))
    unsound = jax.vmap(partial(breaks_rules, rules))(starts) | (starts == BLANK).any(-1)
    status = jnp.where(unsound, jnp.int32(Status.UNKNOWN), status)
    return Drawn(jnp.where(unsound[:, None], BLANK, samples), status)


def _resample(layout: Layout, key: PRNGKeyArray, max_rounds: int, exact: bool) -> Array:
    return resample(layout, key, max_rounds, init_resampling(layout), exact).state


def _sweep(rules: Rules, layout: Layout, key: PRNGKeyArray, state: Array, sweeps: int) -> Array:
    return sweep(rules, layout, key, sweeps, init_sweeps(state)).state


def checked(layout: Layout, state: Array) -> Drawn:
    failed = layout.unpack(any_of(layout.unsatisfied(state, None))[None])
    status = jnp.where(failed[:, 0], jnp.int32(Status.UNKNOWN), jnp.int32(Status.SOLVED))
    return Drawn(jnp.where(failed, BLANK, layout.unpack(state)), status)
