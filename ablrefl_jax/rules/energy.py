"""A loss from the rules alone, which rewards settling on one solution among many."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ablrefl_jax.rules.types import Rules

_MARGIN = 1e-4  # keeps the logarithms of sure values finite


def rules_energy(rules: Rules, logits: Float[Array, "variables values"]) -> Float[Array, ""]:
    """−log of each constraint's chance to hold, summed and divided by the number of variables.

    Literals count as independent. Of a constraint it sees only whether it allows at most one
    literal and whether it needs at least one, which is all there is to all-different, exactly-one,
    clauses and forbidden pairs.
    """
    constraint, weight, count = rules.term_constraint, rules.term_weight, rules.num_constraints

    def total(x: Array) -> Array:
        return jax.ops.segment_sum(x, constraint, count)

    # A negative weight is a positive one on the literal's negation, with the bounds shifted.
    chance = jax.nn.softmax(logits).ravel()[rules.term_literal]
    chance = jnp.where(weight < 0, 1 - chance, chance * (weight > 0)) * (1 - _MARGIN)
    shift = total(jnp.minimum(weight, 0))
    lightest = jax.ops.segment_min(jnp.where(weight == 0, 2**30, abs(weight)), constraint, count)
    needs_one, allows_one = rules.lower > shift, (rules.upper - shift) // 2 < lightest

    none = jnp.exp(total(jnp.log1p(-chance)))
    one = none * total(chance / (1 - chance))
    holds = jnp.where(allows_one, none + one, 1) - needs_one * none
    return -jnp.log(holds + _MARGIN**2).sum() / rules.num_variables
