"""Which rules an assignment breaks. Written for one assignment, which may hold blanks."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Bool, Float, Int, Num

from ablrefl_jax.arrays import Array
from ablrefl_jax.compiling import largest_in_batch
from ablrefl_jax.constants import BLANK
from ablrefl_jax.rules.table import (
    compiled_for_rules,
    constraint_table,
    literal_table,
    rows_of,
    sum_into,
)
from ablrefl_jax.rules.types import Assignment, Rules

BONUS = 10.0
"""The paper's points for an assignment with no inconsistency at all."""


def counts(rules: Rules, assignment: Assignment) -> Int[Array, "constraints"]:
    """Each constraint's weighted count of its true literals."""
    assignment, table = jnp.asarray(assignment, jnp.int32), literal_table(rules)
    if table is None:
        true = (assignment[:, None] == jnp.arange(rules.num_values)).ravel()
        return by_constraint(rules, rows_of(true, rules.term_literal) * rules.term_weight)
    value = jnp.clip(assignment, 0, rules.num_values - 1)
    literals = jnp.arange(rules.num_variables) * rules.num_values + value
    weights = rows_of(table.weights, literals) * (value == assignment)[:, None]
    return sum_into(weights, rows_of(table.constraints, literals), rules.num_constraints)


def by_constraint(rules: Rules, terms: Num[Array, "terms *k"]) -> Num[Array, "constraints *k"]:
    return sum_into(terms, rules.term_constraint, rules.num_constraints)


@compiled_for_rules()
def _count_bounds(rules: Rules, assignment: Assignment) -> tuple[Int[Array, "constraints"], ...]:
    """Each constraint's least and greatest count, however its undecided literals fall."""
    blank, known = jnp.asarray(assignment) == BLANK, counts(rules, assignment)

    def undecided(extreme: Callable[[Any, int], Array]) -> Array:
        if (table := constraint_table(rules)) is not None:
            columns = zip(*(x.T for x in table), strict=True)
            return jnp.asarray(
                sum(rows_of(blank, x) * extreme(weights, 0) for x, weights in columns)
            )
        is_open = rows_of((blank[:, None] & rules.domains).ravel(), rules.term_literal)
        return by_constraint(rules, is_open * extreme(rules.term_weight, 0))

    # Most checks are of complete assignments.
    has_blanks = largest_in_batch(blank.any())
    most = jax.lax.cond(has_blanks, lambda: known + undecided(jnp.maximum), lambda: known)
    return known if _only_adds(rules) else known + undecided(jnp.minimum), most


def _only_adds(rules: Rules) -> bool:
    """Whether it is known that no weight is negative."""
    table = literal_table(rules)
    return table is not None and bool(table.weights.min() >= 0)


def open_constraints(rules: Rules, assignment: Assignment) -> Bool[Array, "constraints"]:
    """At least those that count a candidate."""
    if _only_adds(rules):
        return counts(rules, assignment) < rules.upper
    return jnp.ones(rules.num_constraints, bool)


def violated_constraints(rules: Rules, assignment: Assignment) -> Bool[Array, "constraints"]:
    """The constraints whose bounds are out of reach."""
    least, most = _count_bounds(rules, assignment)
    return (least > rules.upper) | (most < rules.lower)


def candidates(rules: Rules, assignment: Assignment) -> Bool[Array, "variables values"]:
    """The values of blank variables that no single constraint excludes: Sudoku's pencil marks."""
    table = literal_table(rules)
    if table is not None and _only_adds(rules):
        room = rows_of(rules.upper - counts(rules, assignment), table.constraints)
        fits: Any = (table.weights <= jnp.maximum(room, 0)).all(-1)
    else:
        least, most = _count_bounds(rules, assignment)
        weight, constraint = rules.term_weight, rules.term_constraint
        above, below = (rows_of(x, constraint) for x in (rules.upper - least, most - rules.lower))
        excluded = abs(weight) > jnp.maximum(jnp.where(weight > 0, above, below), 0)
        fits = sum_into(excluded.astype(jnp.int32), rules.term_literal, rules.domains.size) == 0
    blank = jnp.asarray(assignment)[:, None] == BLANK
    return blank & rules.domains & fits.reshape(rules.domains.shape)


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
    if (table := literal_table(rules)) is not None:
        columns = zip(table.constraints.T, table.weights.T != 0, strict=True)
        total = sum(rows_of(violated, column) * counted for column, counted in columns)
        return jnp.reshape(total, rules.domains.shape)
    terms = rows_of(violated, rules.term_constraint)
    return sum_into(terms, rules.term_literal, rules.domains.size).reshape(rules.domains.shape)
