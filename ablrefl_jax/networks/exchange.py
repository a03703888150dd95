"""Weighted sums between literals and the constraints that count them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ablrefl_jax.rules.graph import scaled_weights
from ablrefl_jax.rules.types import Rules

Sum = Callable[[Float[Array, "senders width"]], Float[Array, "receivers width"]]

_MAX_TABLE_COLUMNS = 32
_MAX_PADDING = 2.0


class Exchange(NamedTuple):
    """A sparse matrix and its transpose, as functions."""

    to_constraints: Sum
    to_literals: Sum


def make_exchange(rules: Rules) -> Exchange:
    """Each variable counts as one more constraint, after the others: one of its literals holds.

    Rules that are known before compiling, and evenly spread, are summed by gathers. Those fuse
    with what follows, which makes a round almost twice as fast as scattering.
    """
    known = not any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(rules))
    xp: Any = np if known else jnp
    num_literals, num_constraints = rules.domains.size, rules.num_constraints + rules.num_variables
    every = xp.arange(num_literals)
    literals = xp.concatenate([rules.term_literal, every])
    own_constraint = rules.num_constraints + every // rules.num_values
    constraints = xp.concatenate([rules.term_constraint, own_constraint])
    with jax.ensure_compile_time_eval():
        scaled = scaled_weights(rules)
    weights = xp.concatenate([scaled, xp.ones(num_literals, xp.float32)])
    up = literals, constraints, weights, num_constraints
    down = constraints, literals, weights, num_literals
    if not (known and _is_even(constraints, num_constraints) and _is_even(literals, num_literals)):
        return Exchange(_scattering(*up), _scattering(*down))
    forward, backward = _gathering(*up), _gathering(*down)
    return Exchange(_with_transpose(forward, backward), _with_transpose(backward, forward))


def _is_even(receivers: Any, count: int) -> bool:
    columns = np.bincount(np.asarray(receivers)).max()
    return bool(columns <= _MAX_TABLE_COLUMNS and columns * count <= _MAX_PADDING * len(receivers))


def _scattering(senders: Array, receivers: Array, weights: Array, count: int) -> Sum:
    def total(values: Array) -> Array:
        messages = values.at[senders].get(mode="promise_in_bounds") * weights[:, None]
        return jax.ops.segment_sum(messages, receivers, count, mode="promise_in_bounds")

    return total


def _gathering(senders: Any, receivers: Any, weights: Any, count: int) -> Sum:
    order = np.argsort(np.asarray(receivers), kind="stable")
    senders, receivers, weights = (np.asarray(x)[order] for x in (senders, receivers, weights))
    place = np.arange(len(order)) - np.searchsorted(receivers, receivers)
    sources = np.zeros((place.max() + 1, count), np.int32)
    factors = np.zeros((*sources.shape, 1), np.float32)
    sources[place, receivers], factors[place, receivers, 0] = senders, weights

    def total(values: Array) -> Array:
        parts = (values.at[rows].get(mode="promise_in_bounds") for rows in sources)
        scaled = (x if (f == 1).all() else x * f for x, f in zip(parts, factors, strict=True))
        return sum(scaled, jnp.float32(0))

    return total


def _with_transpose(function: Sum, transpose: Sum) -> Sum:
    """The gradient of a gather would otherwise be a scatter."""
    linear = jax.custom_vjp(function)
    linear.defvjp(lambda x: (function(x), None), lambda _, cotangent: (transpose(cotangent),))
    return linear
