"""The neural Lovász extension (Karalias et al. 2022) of a function that scores sets of nodes.

The network embeds the nodes. Each leading eigenvector of their Gram matrix ranks them, and so
gives a chain of nested sets. The answer is the largest valid set in any chain.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

import ablrefl_jax as ar
from ablrefl_jax.graphs import is_clique
from ablrefl_jax.networks import Params
from baselines.common import Baseline, NodeReadout, from_one_example

Levels = Float[Array, "nodes"]  # from 0 to 1, and 0 on padding

_EIGENVECTORS, _ITERATIONS = 4, 5


def chain(problem: str, graph: ar.Instance, order: Int[Array, "nodes"]) -> tuple[Array, Array]:
    """For each set of the first nodes in `order`: its cost, and whether it is valid."""
    edges = jnp.cumsum(jnp.tril(graph.graph[order][:, order]).sum(-1))
    sizes = jnp.arange(1, len(order) + 1)
    pairs = sizes * (sizes - 1) // 2
    density = edges / jnp.maximum(pairs, 1)
    if is_clique(problem):
        return -edges * density**2, graph.real[order] & (edges == pairs)
    return -sizes / graph.real.sum() * (1 - density) ** 2, graph.real[order] & (edges == 0)


def extension(problem: str, graph: ar.Instance, levels: Levels) -> Float[Array, ""]:
    """The expected cost of the overlap of two sets, each cut from `levels` at a uniform height."""
    order = jnp.argsort(-levels)
    reaches = levels[order] ** 2
    return -jnp.diff(reaches, append=0) @ chain(problem, graph, order)[0]


def leading_eigenvectors(
    embedded: Float[Array, "nodes width"], key: PRNGKeyArray
) -> tuple[Float[Array, "count"], Float[Array, "count nodes"]]:
    """Of the Gram matrix, with their eigenvalues, by power iteration and deflation."""

    def next_pair(rest: Array, vector: Array) -> tuple[Array, tuple[Array, Array]]:
        for _ in range(_ITERATIONS):
            vector = rest @ (vector @ rest)
            vector *= jax.lax.rsqrt(vector @ vector + 1e-12)
        along = vector @ rest
        vector *= jnp.sign(vector[abs(vector).argmax()])
        return rest - jnp.outer(vector, vector @ rest), (along @ along, vector)

    starts = jax.random.uniform(key, (_EIGENVECTORS, len(embedded)))
    return jax.lax.scan(next_pair, embedded, starts)[1]


def neural_sfe(problem: str, width: int = 64, rounds: int = 16) -> Baseline:
    network = NodeReadout(width, width, rounds)

    def rankings(params: Params, graph: ar.Instance, key: PRNGKeyArray) -> tuple[Array, Array]:
        embedded = network.apply(params, graph, key) * graph.real[:, None]
        embedded *= jax.lax.rsqrt(jnp.sum(embedded**2))  # the eigenvalues then add up to 1
        values, vectors = leading_eigenvectors(embedded, key)
        return jax.nn.softmax(values), graph.real * jax.nn.sigmoid(
            vectors * graph.real.sum() ** 0.5
        )

    def loss(params: Params, example: ar.Batch, key: PRNGKeyArray) -> Array:
        shares, levels = rankings(params, example.instances, key)
        return shares @ jax.vmap(partial(extension, problem, example.instances))(levels)

    def predict(params: Params, graph: ar.Instance, key: PRNGKeyArray) -> Array:
        orders = jnp.argsort(-rankings(params, graph, key)[1])
        sizes = jax.vmap(partial(chain, problem, graph))(orders)[1].sum(-1)
        return (jnp.argsort(orders[sizes.argmax()]) < sizes.max()).astype(jnp.int32)

    one = Baseline(lambda key, graph: network.init(key, graph, key), loss, predict, 16, 1e-3)
    return from_one_example(one, chunk_size=8)
