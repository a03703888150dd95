"""Drive the local search that suits a graph, a short burst at a time."""

import itertools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from scipy import sparse

from ablrefl_jax.graphs.algorithms import (
    NodeSet,
    conflict_matrix,
    degeneracy_order,
    node_set,
    subgraph,
)
from ablrefl_jax.graphs.node_sets import is_clique
from ablrefl_jax.graphs.padding import LARGEST_DENSE, edge_lists, padded_size
from ablrefl_jax.graphs.search.chains import MAX_NODES, run_chains, start_chains
from ablrefl_jax.graphs.search.sweeps import run_sweeps
from ablrefl_jax.solvers.budget import Budget

Burst = Callable[[NodeSet], NodeSet]
"""Given the best set so far, search on for some hundredths of a second and give the best found."""

_NODES_A_BURST, _EDGES_A_BURST = 2**20, 2**22
_DENSE_DEGREE = 64

_start_chains, _run_chains = jax.jit(start_chains), jax.jit(run_chains)
_run_sweeps = jax.jit(run_sweeps)


def compiled(function: Any, budget: Budget, *arguments: Any) -> Any:
    """A jitted function, ready for arguments of these shapes at no cost to the budget."""
    with budget.paused():
        return function.lower(*arguments).compile()


def make_burst(problem: str, adjacency: sparse.csr_array, budget: Budget) -> Burst:
    size = adjacency.shape[0]
    is_dense = size <= MAX_NODES and adjacency.nnz >= _DENSE_DEGREE * size
    if size <= LARGEST_DENSE or is_dense or is_clique(problem):
        return _chain_burst(problem, adjacency, budget)
    return _sweep_burst(adjacency, budget)


def _keys() -> Any:
    """Raw keys, made on the host so that no burst waits for a program of its own."""
    return (np.array([0, number], np.uint32) for number in itertools.count())


def _chain_burst(problem: str, adjacency: sparse.csr_array, budget: Budget) -> Burst:
    nodes = np.arange(adjacency.shape[0])
    if len(nodes) > MAX_NODES:  # the large cliques of a large graph tend to lie in its core
        nodes = degeneracy_order(adjacency)[-MAX_NODES:]
    spare = -len(nodes) % 128
    closed = conflict_matrix(problem, subgraph(adjacency, nodes)) | np.eye(len(nodes), dtype=bool)
    real = np.arange(len(nodes) + spare) < len(nodes)
    graph, keys = jax.device_put((np.pad(closed, (0, spare)), real)), _keys()
    steps = _NODES_A_BURST // len(real)
    start = compiled(_start_chains, budget, *graph, real)
    run = compiled(_run_chains, budget, *graph, start(*graph, ~real & real), next(keys), steps)
    chains = None

    def burst(best: NodeSet) -> NodeSet:
        nonlocal chains
        if chains is None:
            chains = start(*graph, np.pad(best[nodes], (0, spare)))
        chains = run(*graph, chains, next(keys), steps)
        found = np.asarray(chains.best)[np.asarray(chains.best_size).argmax(), : len(nodes)]
        return node_set(len(best), nodes[found])

    return burst


def _sweep_burst(adjacency: sparse.csr_array, budget: Budget) -> Burst:
    nodes, size = adjacency.shape[0], padded_size(adjacency, dense=False)
    real = np.arange(size) < nodes
    graph, keys = jax.device_put((edge_lists(adjacency, size), real)), _keys()
    sweeps = max(_EDGES_A_BURST // len(graph[0].senders), 1)
    run = compiled(_run_sweeps, budget, *graph, real, next(keys), sweeps)

    def burst(best: NodeSet) -> NodeSet:
        return np.asarray(run(*graph, np.pad(best, (0, size - nodes)), next(keys), sweeps))[:nodes]

    return burst
