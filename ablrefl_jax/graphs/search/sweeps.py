"""Many moves at once on edge lists, for the independent sets of large sparse graphs."""

import jax
import jax.numpy as jnp
import jraph
from jaxtyping import Int, PRNGKeyArray

from ablrefl_jax.arrays import Array
from ablrefl_jax.rules.types import Mask


def run_sweeps(
    graph: jraph.GraphsTuple,
    real: Mask,
    chosen: Mask,
    key: PRNGKeyArray,
    sweeps: Int[Array, ""] | int,
) -> Mask:
    """Add free nodes, and swap in nodes that have one chosen neighbour, wherever they do not meet.

    The set stays valid and never shrinks. It grows whenever two nodes push out the same one.
    """
    size, senders, receivers = len(real), graph.senders, graph.receivers
    nodes = jnp.arange(size, dtype=jnp.uint32)

    def sweep(number: Array, chosen: Mask) -> Mask:
        # A sum that is one node's weight names that node; any sum of several is at least 2 * size.
        weight = jnp.where(chosen, nodes + size, 0).astype(jnp.float32)
        load = jraph.segment_sum(weight[senders], receivers, size)
        luck = jax.random.uniform(jax.random.fold_in(key, number), (size,), jnp.float32)
        # Half of the swaps wait, or a node and its only rival would just alternate.
        moving = real & ~chosen & ((load == 0) | (load < 2 * size) & (luck > 0.5))
        rank = jnp.where(moving, luck + (load == 0), -1)
        enters = moving & (rank > jraph.segment_max(rank[senders], receivers, size))
        rivals = jnp.where(enters & (load > 0), load - size, size).astype(jnp.int32)
        return chosen.at[rivals].set(False, mode="drop") | enters

    return jax.lax.fori_loop(0, sweeps, sweep, chosen)
