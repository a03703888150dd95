"""A pass of the network within a search: on one graph, for any set, and only if time allows."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse

from ablrefl_jax.arrays import Array
from ablrefl_jax.constants import BLANK
from ablrefl_jax.graphs.algorithms import NodeSet
from ablrefl_jax.graphs.network import network_for
from ablrefl_jax.graphs.padding import LARGEST_DENSE, pad_graph, padded_edges, padded_size
from ablrefl_jax.graphs.search.local import compiled
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.reflection.flags import top_flags
from ablrefl_jax.rules.types import Instance
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.training.config import TrainConfig

_PROBE_NODES, _PROBE_EDGES = 4000, 30_000

_seconds_an_entry: dict[TrainConfig, float] = {}


def reflect_on(
    config: TrainConfig,
    params: Params,
    instance: Instance,
    budget: Budget,
    incumbent: NodeSet | None = None,
    attempt: int = 0,
) -> tuple[NodeSet, NodeSet]:
    """The intuition, and the flags on that or else on `incumbent`.

    Each later `attempt` has other noise and draws its flags at random, so as to try new repairs.
    """
    judged = np.full(len(instance.givens), BLANK, np.int32)
    if incumbent is not None:
        judged[: len(incumbent)] = incumbent
    arguments = params, instance, judged, attempt
    intuition, flags = jax.device_get(compiled(_reflect, budget, config, *arguments)(*arguments))
    return intuition[instance.mask], flags[instance.mask]


@partial(jax.jit, static_argnums=0)
def _reflect(
    config: TrainConfig, params: Params, instance: Instance, judged: Array, attempt: Array
) -> tuple[Array, Array]:
    apply: Any = network_for(config).apply
    key = jax.random.key(attempt)
    proposal = apply(params, instance, key, judged)
    noise = jax.random.logistic(jax.random.fold_in(key, 2**31), judged.shape)
    ranks = proposal.flag_logits + jnp.where(attempt > 0, noise, 0)
    return proposal.intuition == 1, top_flags(ranks, instance.open, config.keep)


def expected_seconds(
    config: TrainConfig, params: Params, adjacency: sparse.csr_array, budget: Budget
) -> float:
    """A pass of the network with its features, in proportion to one on a probe on this device.

    A graph with an adjacency matrix is quicker than the probe, and counts as free.
    """
    if padded_size(adjacency) <= LARGEST_DENSE:
        return 0.0
    if config not in _seconds_an_entry:
        ends = np.random.default_rng(0).integers(_PROBE_NODES, size=(2, _PROBE_EDGES))
        probe = sparse.csr_array((np.ones(_PROBE_EDGES, bool), ends), (_PROBE_NODES,) * 2)
        probe, clock = probe + probe.T, Budget(None, None)
        with budget.paused():
            reflect_on(config, params, pad_graph(probe), clock)
        _seconds_an_entry[config] = clock.elapsed / _entries(config, probe)
    return _seconds_an_entry[config] * _entries(config, adjacency)


def _entries(config: TrainConfig, adjacency: sparse.csr_array) -> float:
    """A node's dense layers cost about as much as a third of the network's width in edges."""
    size = padded_size(adjacency)
    return padded_edges(adjacency, size) + config.width * size / 3
