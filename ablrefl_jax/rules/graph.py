"""The graphs that networks read from `Rules`."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import jraph
from jaxtyping import Bool, Float, Int

from ablrefl_jax.arrays import Array
from ablrefl_jax.rules.consistency import counts
from ablrefl_jax.rules.types import Assignment, Rules

# A polynomial fit to (log2(1 + f) − f) / (f (1 − f)) for f from 0 to 1, highest power first.
_LOG_BEND: Any = (-0.0442437, 0.1470188, -0.2665363, 0.4418359)


@jax.custom_jvp
def signed_log(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Compress counts of any size and sign to a range that suits a network."""
    # ±log(1 + |x|) to within 0.0001, from the float's bits: on a CPU it beats `log`.
    bits = jax.lax.bitcast_convert_type((1 + abs(x)).astype(jnp.float32), jnp.int32)
    exponent, fraction = (bits >> 23) - 127, (bits & 2**23 - 1) / 2**23
    bend = functools.reduce(lambda total, factor: total * fraction + factor, _LOG_BEND)
    return jnp.copysign(math.log(2) * (exponent + fraction * (1 + (1 - fraction) * bend)), x)


signed_log.defjvps(lambda tangent, _, x: tangent / (1 + abs(x)))  # abs alone has no slope at 0


def _largest_weights(rules: Rules) -> Int[Array, "constraints"]:
    return jnp.ones_like(rules.lower).at[rules.term_constraint].max(abs(rules.term_weight))


def scaled_weights(rules: Rules) -> Float[Array, "terms"]:
    """Each term's weight over the largest in its constraint."""
    return rules.term_weight / _largest_weights(rules)[rules.term_constraint]


def literal_graph(rules: Rules, givens: Assignment) -> jraph.GraphsTuple:
    """The bipartite graph with an edge from each literal to each constraint that counts it.

    The literals come first, then the constraints. Node features are (objective, lower, upper),
    zero where they do not apply; edges carry the weights. The bounds are what the givens leave.
    Each constraint is divided by its largest weight and the objective by its own, so that units
    do not matter.
    """
    num_literals, num_constraints = rules.domains.size, rules.num_constraints
    scale = _largest_weights(rules)
    objective = rules.objective.reshape(-1, 1) / jnp.maximum(abs(rules.objective).max(), 1)
    used = counts(rules, givens)
    bounds = signed_log(jnp.stack([rules.lower - used, rules.upper - used], -1) / scale[:, None])
    return jraph.GraphsTuple(
        nodes=jax.scipy.linalg.block_diag(objective, bounds),
        edges=scaled_weights(rules)[:, None],
        senders=rules.term_literal,
        receivers=rules.term_constraint + num_literals,
        globals=None,
        n_node=jnp.array([num_literals + num_constraints]),
        n_edge=jnp.array([rules.term_literal.size]),
    )


def variable_adjacency(rules: Rules) -> Bool[Array, "variables variables"]:
    """Which variables share a constraint. Dense, so for problems of modest size."""
    incidence = jnp.zeros((rules.num_constraints, rules.num_variables))
    incidence = incidence.at[rules.term_constraint, rules.term_literal // rules.num_values].set(1)
    return (incidence.T @ incidence > 0) & ~jnp.eye(rules.num_variables, dtype=bool)


def literal_conflicts(rules: Rules) -> Bool[Array, "literals literals"]:
    """Which literals of different variables are, together, too much for some constraint.

    It finds the pairs in which each term takes over half of the room. Dense.
    """
    weights, constraints = rules.term_weight, rules.term_constraint
    least = jnp.zeros_like(rules.upper).at[constraints].add(jnp.minimum(weights, 0))
    weighty = (weights > 0) & (weights > (rules.upper - least)[constraints] // 2)
    incidence = jnp.zeros((rules.num_constraints, rules.domains.size))
    incidence = incidence.at[constraints, rules.term_literal].add(weighty)
    variables = jnp.arange(rules.domains.size) // rules.num_values
    return (incidence.T @ incidence > 0) & (variables[:, None] != variables)
