"""Weighted sums between literals and the constraints that count them.

Each variable counts as one more constraint, after the others: one of its literals holds.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int

from ablrefl_jax.arrays import Array
from ablrefl_jax.compiling import largest_in_batch
from ablrefl_jax.constants import BLANK
from ablrefl_jax.rules.consistency import open_constraints
from ablrefl_jax.rules.graph import scaled_weights
from ablrefl_jax.rules.table import Table, add_rows, literal_table, rows_of, sum_into
from ablrefl_jax.rules.types import Assignment, Rules

Sum = Callable[[Float[Array, "senders width"]], Float[Array, "receivers width"]]
Pick = Callable[[Float[Array, "all width"]], Float[Array, "slots width"]]

# The shares of all literals and constraints that a packing has room for. Each is compiled.
_ROOM = ((0.13, 0.5), (0.19, 0.61), (0.25, 0.69), (0.48, 0.84))
_LEAST_TO_PACK = 500


class Exchange(NamedTuple):
    """A sparse matrix and its transpose, on the slots that the two picks fill."""

    to_constraints: Sum
    to_literals: Sum
    pick_literals: Pick
    pick_constraints: Pick
    packed: bool = False  # then a gradient runs the whole update again, and stores none of it


def update_candidates(
    rules: Rules,
    givens: Assignment,
    live: Bool[Array, "literals"],
    state: Float[Array, "literals width"],
    update: Callable[[Exchange], Float[Array, "slots width"]],
    packs: bool = True,
) -> Float[Array, "literals width"]:
    """`state`, with the rows of the `live` literals from `update`, in which only those send.

    Givens settle most literals. Where the rules have a table, the rest are packed into the
    smallest of a few sizes that holds them, which makes a Sudoku round three times as fast.
    """
    table = literal_table(rules)
    if table is None or len(live) < _LEAST_TO_PACK:
        return jnp.where(live[:, None], update(_over_all(rules, live)), state)
    needed = jnp.concatenate([open_constraints(rules, givens), givens == BLANK])
    literal_slots, constraint_slots = (jnp.cumsum(x, dtype=jnp.int32) - 1 for x in (live, needed))
    literals, constraints = _members(live, literal_slots), _members(needed, constraint_slots)
    links, weights = _with_variables(rules, table)

    def packed(room: int, constraint_room: int, state: Array) -> Array:
        own, used = literals[:room], jnp.arange(room) <= literal_slots[-1]
        # Spare slots talk to one spare constraint, the last.
        slots = jnp.maximum(rows_of(constraint_slots, rows_of(links, own).T), 0)
        slots = jnp.where(used, slots, constraint_room)
        factors = [1 if (x == 1).all() else rows_of(x, own)[:, None] for x in weights.T]
        columns = list(zip(slots, factors, strict=True))

        # Column by column, nothing is copied and the gathers fuse with their sum.
        def to_constraints(x: Array) -> Array:
            totals = jnp.zeros((constraint_room + 1, x.shape[-1]), x.dtype)
            for column, factor in columns:
                totals = add_rows(totals, column, x * factor)
            return totals

        def to_literals(x: Array) -> Array:
            return sum((rows_of(x, column) * factor for column, factor in columns), jnp.float32(0))

        pick_literals = partial(rows_of, indices=own)
        pick_constraints = partial(rows_of, indices=constraints[: constraint_room + 1])
        result = update(
            Exchange(to_constraints, to_literals, pick_literals, pick_constraints, True)
        )
        return state.at[jnp.where(used, own, len(live) + jnp.arange(room))].set(
            result, mode="drop", unique_indices=True, wrap_negative_indices=False
        )

    sizes = np.ceil(np.array([*_ROOM, (1, 1)]) * (len(live), len(needed))).astype(int)
    if not packs:
        return packed(len(live), len(needed), state)
    too_small = (literal_slots[-1] >= sizes[:-1, 0]) | (constraint_slots[-1] >= sizes[:-1, 1])
    # A gradient would otherwise store what every branch needs, in zeros for those not taken.
    branches = [
        jax.checkpoint(partial(packed, *size), prevent_cse=False) for size in sizes.tolist()
    ]
    return jax.lax.switch(largest_in_batch(too_small.sum()), branches, state)


def _over_all(rules: Rules, live: Bool[Array, "literals"]) -> Exchange:
    every, count = jnp.arange(len(live)), rules.num_constraints + rules.num_variables
    literals = jnp.concatenate([rules.term_literal, every])
    own_constraint = rules.num_constraints + every // rules.num_values
    constraints = jnp.concatenate([rules.term_constraint, own_constraint])
    weights = jnp.concatenate([scaled_weights(rules), jnp.ones(len(live), jnp.float32)])[:, None]
    return Exchange(
        lambda x: sum_into(rows_of(x * live[:, None], literals) * weights, constraints, count),
        lambda x: sum_into(rows_of(x, constraints) * weights, literals, len(live)),
        lambda x: x,
        lambda x: x,
    )


def _with_variables(rules: Rules, table: Table) -> tuple[np.ndarray, np.ndarray]:
    """The table with a column for each literal's variable, and weights as `scaled_weights`."""
    largest = np.ones(rules.num_constraints, np.float32)
    np.maximum.at(largest, table.constraints, abs(table.weights))
    own = rules.num_constraints + np.arange(rules.domains.size, dtype=np.int32) // rules.num_values
    weights = np.column_stack([table.weights / largest[table.constraints], np.ones(len(own))])
    return np.column_stack([table.constraints, own]), weights.astype(np.float32)


def _members(mask: Bool[Array, "items"], slots: Int[Array, "items"]) -> Int[Array, "items+1"]:
    """The positions where `mask` holds, and then zeros."""
    return sum_into(jnp.arange(len(mask)) * mask, jnp.maximum(slots, 0), len(mask) + 1)
