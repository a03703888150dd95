"""A graph on the host, with its owner's names for the nodes."""

import math
import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.lines import LineError

MAX_NODES, MAX_EDGES = 2_000_000, 10_000_000
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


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
        check_unweighted(_node_weights(graph))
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


def as_numbers(names: list[str]) -> Sequence[Hashable]:
    """The names as integers, if all are."""
    return list(map(int, names)) if all(map(_INTEGER.fullmatch, names)) else names


def check_unweighted(weights: set[str], line: int | None = None) -> None:
    """Refuse the weights of a graph's nodes, unless they leave the largest set the best."""
    try:
        values = set(map(float, weights))
    except ValueError:
        values = {math.nan}
    if len(values) > 1 or not all(0 < x < math.inf for x in values):
        problem = (
            f"weighted nodes are not supported (found {', '.join(sorted(weights)[:3])[:40]}); "
            "remove the weights to find the set with the most nodes"
        )
        raise InputError(problem) if line is None else LineError(line, problem)


def _node_weights(graph: nx.Graph) -> set[str]:
    """A node without a weight has GraphML's default, or else 1."""

    def weight(attributes: dict[Any, Any], default: Any) -> Any:
        return next((x for key, x in attributes.items() if str(key).lower() == "weight"), default)

    default = weight(graph.graph.get("node_default", {}), 1)
    return {str(weight(x, default) if x else default) for _, x in graph.nodes(data=True)}


def miscounted(line: int, found: int, promised: int, what: str) -> LineError:
    cause = "Is it cut short?" if found < promised else "Correct the header."
    return LineError(line, f"the file has {found:,} {what}, but promises {promised:,}. {cause}")


def check_size(nodes: int, edges: int, line: int | None = None) -> None:
    """Refuse a graph past the limits, before any memory goes to it."""
    for count, limit, what in ((nodes, MAX_NODES, "nodes"), (edges, MAX_EDGES, "edges")):
        if count > limit:
            problem = f"{count:,} {what} are more than the limit of {limit:,}"
            raise InputError(problem) if line is None else LineError(line, problem)
