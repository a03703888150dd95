"""Erdős Goes Neural (Karalias and Loukas 2020): a probabilistic penalty, and derandomising."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

import ablrefl_jax as ar
from ablrefl_jax.graphs import conflict_sum, is_clique, neighbour_sum
from ablrefl_jax.networks import Params
from baselines.common import Baseline, NodeReadout, from_one_example

Chances = Float[Array, "nodes"]

PENALTIES = {"clique": 4.0, "independent-set": 1.5}


def expected_cost(problem: str, graph: ar.Instance, chances: Chances) -> Float[Array, ""]:
    """The penalty on a random set's conflicts, less a clique's edges or the other's nodes."""
    gain = chances @ neighbour_sum(graph, chances) / 2 if is_clique(problem) else chances.sum()
    return PENALTIES[problem] * chances @ conflict_sum(problem, graph, chances) / 2 - gain


def derandomise(problem: str, graph: ar.Instance, chances: Chances) -> Int[Array, "nodes"]:
    """Settle each node, likeliest first, on the side of the lower expected cost.

    One that conflicts with a settled member stays out, so the set is valid at any penalty.
    """

    def settle(so_far: tuple[Chances, Chances], node: Array) -> tuple[tuple, None]:
        chances, members = so_far
        slope = jax.grad(partial(expected_cost, problem, graph))(chances)[node]
        is_free = graph.real[node] & (conflict_sum(problem, graph, members)[node] == 0)
        joins = is_free & ((slope <= 0) | ~members.any())
        return tuple(x.at[node].set(joins * 1.0) for x in so_far), None

    (_, members), _ = jax.lax.scan(settle, (chances, 0 * chances), jnp.argsort(-chances))
    return members.astype(jnp.int32)


def erdos(problem: str, width: int = 64, rounds: int = 16) -> Baseline:
    network = NodeReadout(1, width, rounds)

    def chances(params: Params, graph: ar.Instance, key: PRNGKeyArray) -> Chances:
        # Stretched to run from 0 to 1 in each graph, so that choosing nothing is no way out.
        scores = jax.nn.sigmoid(network.apply(params, graph, key)[:, 0])
        scores -= jnp.min(scores, where=graph.real, initial=1)
        return graph.real * scores / (jnp.max(scores, where=graph.real, initial=0) + 1e-6)

    def loss(params: Params, example: ar.Batch, key: PRNGKeyArray) -> Array:
        return expected_cost(problem, example.instances, chances(params, example.instances, key))

    def predict(params: Params, graph: ar.Instance, key: PRNGKeyArray) -> Array:
        return derandomise(problem, graph, chances(params, graph, key))

    one = Baseline(lambda key, graph: network.init(key, graph, key), loss, predict, 16, 1e-3)
    return from_one_example(one, chunk_size=8)
