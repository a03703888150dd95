"""Which rules an assignment breaks. Written for one assignment, which may hold blanks."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from ablrefl_jax.rules.types import BLANK, Assignment, Rules

BONUS = 10.0
"""The paper's points for an assignment with no inconsistency at all."""


def _reach(rules: Rules, assignment: Assignment) -> Int[Array, "2 constraints"]:
    """Each constraint's least and greatest count, however its undecided literals fall."""
    assignment = jnp.asarray(assignment)[:, None]
    true = (assignment == jnp.arange(rules.num_values)).ravel()[rules.term_literal]
    undecided = ((assignment == BLANK) & rules.domains).ravel()[rules.term_literal]
    weight = rules.term_weight
    extremes = jnp.stack([true | undecided & (weight < 0), true | undecided & (weight > 0)], -1)
    return jax.ops.segment_sum(
        extremes * weight[:, None],
        rules.term_constraint,
        rules.num_constraints,
        indices_are_sorted=True,
    ).T


def violated_constraints(rules: Rules, assignment: Assignment) -> Bool[Array, "constraints"]:
    """The constraints whose bounds are out of reach."""
    least, most = _reach(rules, assignment)
    return (least > rules.upper) | (most < rules.lower)


def candidates(rules: Rules, assignment: Assignment) -> Bool[Array, "variables values"]:
    """The values of blank variables that no single constraint excludes: Sudoku's pencil marks."""
    least, most = _reach(rules, assignment)
    room_above, room_below = rules.upper - least, most - rules.lower
    weight, constraint = rules.term_weight, rules.term_constraint
    excluded = abs(weight) > jnp.where(weight > 0, room_above[constraint], room_below[constraint])
    excluded &= weight != 0
    counts = jax.ops.segment_sum(excluded.astype(jnp.int32), rules.term_literal, rules.domains.size)
    blank = jnp.asarray(assignment)[:, None] == BLANK
    return blank & rules.domains & (counts == 0).reshape(rules.domains.shape)


def violated_groups(rules: Rules, assignment: Assignment) -> Bool[Array, "groups"]:
    """The named rules with a violated constraint, in the order of `rules.group_names`."""
    violated = violated_constraints(rules, assignment).astype(jnp.int32)
    return jax.ops.segment_sum(violated, rules.group, len(rules.group_names)) > 0


def breaks_rules(rules: Rules, assignment: Assignment) -> Bool[Array, ""]:
    """Whether a constraint is violated, or a value lies outside its variable's domain."""
    assignment = jnp.asarray(assignment)
    allowed = ((assignment[:, None] == jnp.arange(rules.num_values)) & rules.domains).any(-1)
    return violated_constraints(rules, assignment).any() | ~(allowed | (assignment == BLANK)).all()


def consistency_score(
    rules: Rules, assignment: Assignment, bonus: float = BONUS
) -> Float[Array, ""]:
    """A point for each unbroken group, plus `bonus` if nothing is broken (Hu et al. 2025, 4.1)."""
    points = jnp.sum(~violated_groups(rules, assignment), dtype=jnp.float32)
    return points + bonus * ~breaks_rules(rules, assignment)


def literals_in_violation(rules: Rules, assignment: Assignment) -> Float[Array, "variables values"]:
    """For each literal, true or not, how many violated constraints count it."""
    violated = violated_constraints(rules, assignment).astype(jnp.float32)
    counts = jax.ops.segment_sum(
        violated[rules.term_constraint], rules.term_literal, rules.domains.size
    )
    return counts.reshape(rules.domains.shape)
