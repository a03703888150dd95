"""A graph on the host, with its owner's names for the nodes."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.lines import LineError

MAX_NODES, MAX_EDGES = 2_000_000, 10_000_000


class Graph(NamedTuple):
    """A simple undirected graph."""

    adjacency: sparse.csr_array  # Boolean and symmetric, with an empty diagonal
    names: Sequence[Hashable]


def make_graph(names: Sequence[Hashable], ends: ArrayLike) -> Graph:
    """Join each pair in `ends`, which index `names`. Direction, loops and repeats are dropped."""
    pairs = np.asarray(ends, np.int32).reshape(-1, 2)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    entries = np.ones(len(pairs), bool), (pairs[:, 0], pairs[:, 1])
    one_way = sparse.csr_array(entries, shape=(len(names), len(names)))
    return Graph(sparse.csr_array(one_way + one_way.T), names)


def as_graph(graph: Any) -> Graph:
    """From a networkx graph, or a square SciPy or NumPy matrix whose non-zeros are the edges."""
    if isinstance(graph, Graph):
        return graph
    if isinstance(graph, nx.Graph):
        check_size(len(graph), graph.number_of_edges())
        index = {name: i for i, name in enumerate(graph)}
        ends = np.fromiter((index[end] for edge in graph.edges() for end in edge), np.int32)
        return make_graph(list(index), ends)
    if not sparse.issparse(graph) and not isinstance(graph, np.ndarray):
        raise TypeError(f"expected a networkx graph or a matrix, not {type(graph).__name__}")
    if graph.ndim != 2 or graph.shape[0] != graph.shape[1]:
        raise InputError(f"an adjacency matrix must be square, not of shape {graph.shape}")
    check_size(graph.shape[0], 0)
    rows, columns = graph.nonzero()
    check_size(0, len(rows) // 2)
    return make_graph(range(graph.shape[0]), np.stack([rows, columns], -1))


def check_size(nodes: int, edges: int, line: int | None = None) -> None:
    """Refuse a graph past the limits, before any memory goes to it."""
    for count, limit, what in ((nodes, MAX_NODES, "nodes"), (edges, MAX_EDGES, "edges")):
        if count > limit:
            problem = f"{count:,} {what} are more than the limit of {limit:,}"
            raise InputError(problem) if line is None else LineError(line, problem)
