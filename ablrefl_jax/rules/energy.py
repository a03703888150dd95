"""A loss from the rules alone, which rewards settling on one solution among many."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Bool, Float

from ablrefl_jax.arrays import Array
from ablrefl_jax.rules.consistency import by_constraint
from ablrefl_jax.rules.types import Rules

_MARGIN = 1e-4  # keeps the logarithms of sure values finite


def rules_energy(rules: Rules, logits: Float[Array, "variables values"]) -> Float[Array, ""]:
    """−log of each constraint's chance to hold, summed and divided by the number of variables.

    Literals count as independent. The chance is exact where a constraint only allows at most one
    literal or needs at least one, as do all-different, exactly-one, clauses and forbidden pairs.
    For other bounds and weights it is estimated from the count's mean and variance. Either way,
    sure values cost nothing where they keep a constraint, and much where they break it.
    """
    # A negative weight is a positive one on the literal's negation, with the bounds shifted.
    weight, shift = rules.term_weight, by_constraint(rules, jnp.minimum(rules.term_weight, 0))
    chance = jax.nn.softmax(logits).ravel()[rules.term_literal]
    chance = jnp.where(weight < 0, 1 - chance, chance * (weight > 0))
    positive = dataclasses.replace(
        rules, term_weight=abs(weight), lower=rules.lower - shift, upper=rules.upper - shift
    )
    energy, is_exact = _by_none_or_one(positive, chance * (1 - _MARGIN))
    return jnp.where(is_exact, energy, _by_moments(positive, chance)).sum() / rules.num_variables


def _by_none_or_one(
    rules: Rules, chance: Float[Array, "terms"]
) -> tuple[Float[Array, "constraints"], Bool[Array, "constraints"]]:
    """The energies from the chances that no term holds and that one does; and where they apply."""
    weight, owners = rules.term_weight, (rules.term_constraint, rules.num_constraints)
    lightest = jax.ops.segment_min(jnp.where(weight == 0, 2**30, weight), *owners)
    needs_one, allows_one = rules.lower > 0, rules.upper // 2 < lightest

    none = jnp.exp(by_constraint(rules, jnp.log1p(-chance)))
    one = none * by_constraint(rules, chance / (1 - chance))
    holds = jnp.where(allows_one, none + one, 1) - needs_one * none

    heaviest, most = jax.ops.segment_max(weight, *owners), by_constraint(rules, weight)
    any_one_will_do = (rules.lower <= lightest) & (jnp.maximum(heaviest, 0) <= rules.upper)
    applies = any_one_will_do & (allows_one | (most <= rules.upper))
    return -jnp.log(holds + _MARGIN**2), applies


def _by_moments(rules: Rules, chance: Float[Array, "terms"]) -> Float[Array, "constraints"]:
    """Take each count to follow Student's t with two degrees of freedom.

    As the values grow sure, its tails shrink with the variance, like the true ones. A normal's
    would shrink exponentially, and one broken constraint would drown every other gradient.
    """
    weight, likely = rules.term_weight, chance > 0.5
    # The mean's whole part stays an integer: a float would lose a small excess over a large bound.
    whole = by_constraint(rules, weight * likely)
    rest = by_constraint(rules, weight * (chance - likely))
    variance = by_constraint(rules, weight.astype(chance.dtype) ** 2 * chance * (1 - chance))

    def within(room: Float[Array, "constraints"]) -> Float[Array, "constraints"]:
        # The distribution function at t is sigmoid(2 asinh(t / √2)).
        scaled = (room + 0.5) * jax.lax.rsqrt(2 * variance + _MARGIN**2)
        return -jax.nn.log_sigmoid(2 * jnp.arcsinh(scaled))

    too_many = (rules.upper < by_constraint(rules, weight)) * within(rules.upper - whole - rest)
    too_few = (rules.lower > 0) * within(whole - rules.lower + rest)
    return too_many + too_few
