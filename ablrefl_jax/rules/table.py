"""A faster layout of the terms, for rules that are known before compiling and evenly spread."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from ablrefl_jax.compiling import built_once
from ablrefl_jax.rules.types import Rules

F = TypeVar("F")

_MAX_DEGREE = 32
_MAX_PADDING = 2.0


class Table(NamedTuple):
    """For each literal, the constraints that count it. Spare places weigh nothing."""

    constraints: Int[np.ndarray, "literals degree"]
    weights: Int[np.ndarray, "literals degree"]


def is_traced(rules: Rules) -> bool:
    return any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(rules))


def compiled_for_rules(*static: str) -> Callable[[F], F]:
    """Let `function(rules, ...)` compile once for known rules and the arguments named `static`."""

    def decorate(function: Any) -> Any:
        @functools.wraps(function)
        def call(rules: Rules, *arguments: Any, **options: Any) -> Any:
            if is_traced(rules):
                return function(rules, *arguments, **options)
            return built_once(_jit_for, function, rules, static)(*arguments, **options)

        return call

    return decorate


def _jit_for(function: Any, rules: Rules, static: tuple[str, ...]) -> Any:
    return jax.jit(functools.partial(function, rules), static_argnames=static)


def by_owner(owners: np.ndarray, items: Any, count: int, spare: int = 0) -> np.ndarray:
    """A row of items for each of `count` owners, filled up with `spare`."""
    order = np.argsort(owners, kind="stable")
    rows = owners[order]
    table = np.full((count, np.bincount(owners).max(initial=1)), spare, np.int32)
    table[rows, np.arange(len(rows)) - np.searchsorted(rows, rows)] = np.asarray(items)[order]
    return table


def literal_table(rules: Rules) -> Table | None:
    """None if the rules are traced, or if padding would outweigh the terms."""
    return None if is_traced(rules) else _tables(rules)[0]


def constraint_table(rules: Rules) -> tuple[Int[np.ndarray, "constraints width"], ...] | None:
    """Likewise for each constraint: its variables, and their weights; 0 outside the domains."""
    return None if is_traced(rules) else _tables(rules)[1]


@functools.lru_cache(maxsize=8)
def _tables(rules: Rules) -> tuple[Table | None, tuple[np.ndarray, ...] | None]:
    literals, constraints = np.asarray(rules.term_literal), np.asarray(rules.term_constraint)
    weights = np.asarray(rules.term_weight)
    possible = weights * np.asarray(rules.domains).ravel()[literals]
    by_literal = _if_even(literals, rules.domains.size, constraints, weights)
    variables = literals // rules.num_values
    by_constraint = _if_even(constraints, rules.num_constraints, variables, possible)
    return None if by_literal is None else Table(*by_literal), by_constraint


def _if_even(owners: np.ndarray, count: int, *items: np.ndarray) -> tuple[np.ndarray, ...] | None:
    degree = np.bincount(owners).max(initial=0)
    if not 0 < degree <= min(_MAX_DEGREE, _MAX_PADDING * len(owners) / max(count, 1)):
        return None
    return tuple(by_owner(owners, each, count) for each in items)


def rows_of(array: Any, indices: Any) -> Array:
    """`array[indices]` for indices from 0, without the code that guards against others."""
    rows = jnp.asarray(array).at[indices]
    return rows.get(mode="promise_in_bounds", wrap_negative_indices=False)


def add_rows(totals: Array, indices: Any, values: Array) -> Array:
    """The transpose of `rows_of`, added to `totals`."""
    return totals.at[indices].add(values, mode="promise_in_bounds", wrap_negative_indices=False)


def sum_into(values: Array, indices: Any, count: int) -> Array:
    zeros = jnp.zeros((count, *values.shape[np.ndim(indices) :]), values.dtype)
    return add_rows(zeros, indices, values)
