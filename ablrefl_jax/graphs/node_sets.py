"""Cliques and independent sets. A node's value is 1 if it is chosen.

Two nodes *conflict* if they cannot both be chosen. A clique has a conflict for each missing edge,
so these functions read `Instance.graph`, and only small graphs are ever spelled out as `Rules`.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jaxtyping import Bool, Float

from ablrefl_jax.arrays import Array
from ablrefl_jax.constants import BLANK
from ablrefl_jax.rules.consistency import BONUS
from ablrefl_jax.rules.types import Assignment, Instance, Mask, Rules

PROBLEMS = ("clique", "independent-set")
CONFLICT_COST = 1.4  # above 1, so that the energy is lowest on a valid set


def is_clique(problem: str) -> bool:
    if problem not in PROBLEMS:
        raise ValueError(f"problem must be 'clique' or 'independent-set', not {problem!r}")
    return problem == "clique"


def conflict_rules(num_nodes: int, exclusive: Sequence[Sequence[int]]) -> Rules:
    """Choose most nodes, and at most one of each list. On NumPy, so that a callback can use it."""
    nodes = np.fromiter((node for each in exclusive for node in each), np.int32)
    count = len(exclusive)
    arrays: dict[str, Any] = {
        "domains": np.ones((num_nodes, 2), bool),
        "objective": np.tile(np.arange(2, dtype=np.int32), (num_nodes, 1)),
        "term_constraint": np.repeat(np.arange(count), [len(each) for each in exclusive]),
        "term_literal": 2 * nodes + 1,
        "term_weight": np.ones_like(nodes),
        "lower": np.zeros(count, np.int32),
        "upper": np.ones(count, np.int32),
        "group": np.zeros(count, np.int32),
    }
    return Rules(**arrays, group_names=("conflicts",), group_kinds=("count",))


def _without_padding(instance: Instance, x: Array) -> Array:
    return jnp.where(instance.real.reshape(-1, *[1] * (x.ndim - 1)), x, 0)


def neighbour_sum(instance: Instance, x: Float[Array, "nodes *k"]) -> Float[Array, "nodes *k"]:
    """For each node, the sum of `x` over its neighbours."""
    graph, x = instance.graph, _without_padding(instance, x)
    if isinstance(graph, jraph.GraphsTuple):
        return jraph.segment_sum(x[graph.senders], graph.receivers, len(x))
    return jnp.asarray(graph, x.dtype) @ x


def non_neighbour_sum(instance: Instance, x: Float[Array, "nodes *k"]) -> Float[Array, "nodes *k"]:
    """For each node, the sum of a non-negative `x` over the others that are not its neighbours."""
    graph, x = instance.graph, _without_padding(instance, x)
    if isinstance(graph, jraph.GraphsTuple):
        return jax.nn.relu(x.sum(0) - x - neighbour_sum(instance, x))
    return (~jnp.asarray(graph) & ~jnp.eye(len(x), dtype=bool)).astype(x.dtype) @ x


def conflict_sum(
    problem: str, instance: Instance, x: Float[Array, "nodes *k"]
) -> Float[Array, "nodes *k"]:
    """For each node, the sum of a non-negative `x` over the nodes that conflict with it."""
    return (non_neighbour_sum if is_clique(problem) else neighbour_sum)(instance, x)


def chosen_nodes(instance: Instance, assignment: Assignment) -> Mask:
    return jnp.equal(assignment, 1) & instance.real


def breaks_set(problem: str, instance: Instance, assignment: Assignment) -> Bool[Array, ""]:
    """Whether two chosen nodes conflict, or a value is neither 0, 1 nor BLANK."""
    chosen = chosen_nodes(instance, assignment)
    clashing = chosen & (conflict_sum(problem, instance, chosen.astype(jnp.float32)) > 0)
    return clashing.any() | jnp.any((assignment < BLANK) | (assignment > 1))


def set_score(problem: str, instance: Instance, assignment: Assignment) -> Float[Array, ""]:
    """The paper's Con (Hu et al. 2025, 4.3 and E).

    A point for each pair of chosen nodes that do not conflict, and ten for each if none do.
    """
    chosen = chosen_nodes(instance, assignment).astype(jnp.float32)
    size, conflicts = chosen.sum(), jnp.sum(chosen * conflict_sum(problem, instance, chosen)) / 2
    return size * (size - 1) / 2 - conflicts + BONUS * size * (conflicts == 0)


def set_energy(
    problem: str,
    instance: Instance,
    logits: Float[Array, "nodes 2"],
    temperature: Float[Array, ""] | float = 0.0,
) -> Float[Array, ""]:
    """A loss from the rules alone: the expected conflicts, less the expected size and the entropy.

    The expectation is over nodes that are drawn independently by their `logits`.
    """
    log_shares = jax.nn.log_softmax(logits)
    chosen = _without_padding(instance, jnp.exp(log_shares[:, 1]))
    entropy = -_without_padding(instance, jnp.exp(log_shares) * log_shares).sum()
    conflicts = jnp.sum(chosen * conflict_sum(problem, instance, chosen)) / 2
    return CONFLICT_COST * conflicts - chosen.sum() - temperature * entropy
