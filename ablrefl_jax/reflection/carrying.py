"""Keep unsolved examples in the batch, with the network's state, from one step to the next.

The network then learns what to do after hundreds of rounds, at the cost of a few a step.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PyTree

Carried = tuple[Array, ...]
"""Each row's age in stages, then the rows' arrays. Flat, so that a checkpoint can describe it."""


def carry(ages: Int[Array, "batch"], rows: PyTree) -> Carried:
    """Rows of age 0 make way for fresh ones."""
    return ages, *jax.tree.leaves(rows)


def refill(carried: Carried, fresh: PyTree) -> tuple[Int[Array, "batch"], PyTree]:
    """The ages and the rows of a step: those carried over, and `fresh` ones in the other places."""
    leaves, structure = jax.tree.flatten(fresh)
    if not carried:
        return jnp.zeros(len(leaves[0]), jnp.int32), fresh
    ages, *old = carried
    choose = jax.vmap(jnp.where)
    rows = [choose(ages > 0, *pair) for pair in zip(old, leaves, strict=True)]
    return ages, jax.tree.unflatten(structure, rows)
