"""How many graphs go through the network together, and how long it takes on a large one."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy import sparse

from ablrefl_jax.formats.graphs.graph import Graph
from ablrefl_jax.graphs.padding import LARGEST_DENSE, pad_graph, padded_edges, padded_size
from ablrefl_jax.graphs.reflector import reflect_on
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.training.config import TrainConfig

_MOST_GRAPHS, _MOST_ENTRIES = 512, 2**24
_PROBE_NODES, _PROBE_EDGES = 4000, 30_000

_seconds_an_entry: dict[TrainConfig, float] = {}


def in_groups(graphs: Iterable[Graph]) -> Iterator[list[Graph]]:
    """Consecutive graphs that have an adjacency matrix, as many as fit; any other alone."""
    group: list[Graph] = []
    entries = 0
    for graph in graphs:
        size = padded_size(graph.adjacency)
        own = size**2 if size <= LARGEST_DENSE else _MOST_ENTRIES
        if group and (entries + own > _MOST_ENTRIES or len(group) == _MOST_GRAPHS):
            yield group
            group, entries = [], 0
        group.append(graph)
        entries += own
    if group:
        yield group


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
