"""Chains of single moves on a dense matrix of conflicts, for small or dense graphs.

A step adds a free node if there is one, and else swaps in a node that has one chosen rival. Tabu
chains (Wu, Hao and Glover 2012) then wander on for long. Penalty chains (Pullan and Hoos 2006)
restart often and shun the nodes that they keep choosing, which finds sets hidden from greed.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Bool, Int, PRNGKeyArray, UInt32

from ablrefl_jax.arrays import Array

_INDEX_BITS = 12
MAX_NODES = 2**_INDEX_BITS
_COUNT_BITS = _INDEX_BITS + 1
_MAX_PENALTY = 255
_NEVER = 2**30

# Each chain's tabu tenure, its steps without growth before a restart, and its restarts between
# each decay of the penalties; a delay of 1 leaves none.
_STRATEGIES = (
    (7, _NEVER, 1),
    (2, _NEVER, 1),
    (1, 4000, 1),
    (4, 4000, 1),
    (7, 100, 1),
    (20, 20, 2),
    (20, 20, 3),
    (20, 20, 15),
)


class Chains(NamedTuple):
    # Low bits: how many chosen nodes conflict with a node, counting itself. High bits: the sum of
    # their indices, which names the rival wherever there is just one.
    load: UInt32[Array, "chains nodes"]
    banned_until: Int[Array, "chains nodes"]
    penalty: Int[Array, "chains nodes"]
    size: Int[Array, "chains"]
    peak: Int[Array, "chains"]  # since the last restart
    stalled: Int[Array, "chains"]
    restarts: Int[Array, "chains"]
    best: Bool[Array, "chains nodes"]
    best_size: Int[Array, "chains"]
    step: Int[Array, "chains"]


def _node_numbers(real: Bool[Array, "nodes"]) -> Int[Array, "nodes"]:
    return jnp.arange(len(real), dtype=jnp.int32)


def _weight(node: Array) -> Array:
    return 1 + (node.astype(jnp.uint32) << _COUNT_BITS)


def start_chains(
    closed: Bool[Array, "nodes nodes"], real: Bool[Array, "nodes"], chosen: Bool[Array, "nodes"]
) -> Chains:
    """Every chain at the valid set `chosen`. `closed` holds the conflicts and the diagonal."""
    nodes, size, zero = _node_numbers(real), chosen.sum(dtype=jnp.int32), jnp.int32(0)
    load = jnp.sum(closed * (chosen * _weight(nodes)), -1, dtype=jnp.uint32)
    load = jnp.where(real, load, 2)  # padding can then neither be added nor swapped in
    zeros = jnp.zeros_like(nodes)
    one = Chains(load, zeros, zeros, size, size, zero, zero, chosen, size, zero)
    return jax.tree.map(lambda x: jnp.broadcast_to(x, (len(_STRATEGIES), *x.shape)), one)


def run_chains(
    closed: Bool[Array, "nodes nodes"],
    real: Bool[Array, "nodes"],
    chains: Chains,
    key: PRNGKeyArray,
    steps: Int[Array, ""] | int,
) -> Chains:
    """Move each chain `steps` times. `best` is always a valid set."""
    nodes = _node_numbers(real)
    # The hash needs exactly 32 bits, and `jax_enable_x64` would make it 64.
    node_salts = jax.random.bits(jax.random.fold_in(key, 0), nodes.shape, jnp.uint32) | 1
    seeds = jax.random.bits(jax.random.fold_in(key, 1), chains.size.shape, jnp.uint32)

    def move(chain: Chains, strategy: Array, seed: Array) -> Chains:
        tenure, patience, delay = strategy
        salt = _scramble(seed + chain.step.astype(jnp.uint32))
        chosen, count = chain.load == _weight(nodes), chain.load % 2**_COUNT_BITS
        allowed = (chain.banned_until <= chain.step) & (count <= 1)
        # A rare drop ahead of any swap takes a chain off a plateau.
        drop = jnp.where(salt % 256 == 0, 3, 1)
        kind = jnp.where(chosen, drop, jnp.where(allowed, jnp.where(count == 0, 4, 2), 0))
        luck = ((node_salts * salt) >> 24).astype(jnp.int32)
        # One maximum settles the kind of move, then the least penalty, then chance.
        rank = ((kind << 8 | _MAX_PENALTY - chain.penalty) << 8 | luck) << _INDEX_BITS | nodes
        top = rank.max()
        kind, node = top >> _INDEX_BITS + 16, top % MAX_NODES
        rival = (chain.load[node] >> _COUNT_BITS).astype(jnp.int32) % MAX_NODES
        enters, leaves = (kind == 2) | (kind == 4), (kind > 0) & (kind < 4)
        restart = (kind != 4) & (chain.stalled > patience) | (kind == 1) & (delay > 1)

        entering = closed[node] * (_weight(node) * (enters | restart & (kind > 0)))
        moved = chain.load - closed[rival] * (_weight(rival) * leaves)
        load = jnp.where(restart & real, 0, moved) + entering
        size = jnp.where(restart, kind > 0, chain.size + enters - leaves)
        until = chain.step + 1 + tenure + (salt >> 8).astype(jnp.int32) % (tenure + 2)
        decay = chain.restarts % delay == 0
        penalised = jnp.clip(chain.penalty + chosen - decay, 0, _MAX_PENALTY)
        return Chains(
            load=load,
            banned_until=jnp.where(
                restart, 0, jnp.where(leaves & (nodes == rival), until, chain.banned_until)
            ),
            penalty=jnp.where(restart, penalised, chain.penalty),
            size=size,
            peak=jnp.where(restart, size, jnp.maximum(chain.peak, size)),
            stalled=jnp.where(restart | (size > chain.peak), 0, chain.stalled + 1),
            restarts=chain.restarts + restart,
            best=jnp.where(size > chain.best_size, load == _weight(nodes), chain.best),
            best_size=jnp.maximum(size, chain.best_size),
            step=chain.step + 1,
        )

    strategies = jnp.array(_STRATEGIES, jnp.int32)
    chains = jax.lax.fori_loop(0, steps, lambda _, x: jax.vmap(move)(x, strategies, seeds), chains)
    # The clock starts again in each call, so that it never overflows.
    banned_until = jnp.maximum(chains.banned_until - chains.step[:, None], 0)
    return chains._replace(banned_until=banned_until, step=jnp.zeros_like(chains.step))


def _scramble(x: UInt32[Array, ""]) -> UInt32[Array, ""]:
    """A cheap hash: `jax.random` would cost more than the move."""
    for factor in (0x7FEB352D, 0x846CA68B):
        x = (x ^ x >> 16) * jnp.uint32(factor)
    return x ^ x >> 16
