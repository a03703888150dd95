"""From a graph on the host to an instance of one of a few sizes, so that little is compiled."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import jraph
import numpy as np
from jaxtyping import Float
from scipy import sparse

from ablrefl_jax.arrays import shapes_of, stacked
from ablrefl_jax.constants import BLANK
from ablrefl_jax.formats.graphs.graph import as_graph
from ablrefl_jax.graphs.algorithms import Matrix, core_estimates, triangles
from ablrefl_jax.rules.types import Instance

SMALLEST, LARGEST_DENSE = 32, 1024
_EDGES_PER_NODE = 16
LARGEST_BATCHED = 2**14


def pad_graph(graph: Any, dense: bool = True, size: int | None = None) -> Instance:
    """An instance for a networkx graph, a sparse matrix or a graph from `read_graphs`.

    Up to 1,024 nodes it holds an adjacency matrix, which is quickest; above that, or without
    `dense`, a `jraph.GraphsTuple`. Instances of one `size`, up to 16,384, stack for `vmap`.
    """
    adjacency = as_graph(graph).adjacency
    nodes, least = adjacency.shape[0], padded_size(adjacency, dense)
    size = least if size is None else size
    dense = dense and size <= LARGEST_DENSE
    if size < _room_needed(adjacency, dense):
        raise ValueError(f"this graph does not fit the size {size}; {least} would do")
    real = np.arange(size) < nodes
    parts: Any = (
        np.where(real, BLANK, 0).astype(np.int32),
        np.pad(node_features(adjacency), [(0, size - nodes), (0, 0)]).reshape(size, 2, -1),
        real,
        np.pad(adjacency.toarray(), (0, size - nodes)) if dense else edge_lists(adjacency, size),
    )
    return Instance(*parts)


def as_matrix(graph: Any, size: int) -> Matrix:
    """An instance's `graph`, with its padding."""
    if not isinstance(graph, jraph.GraphsTuple):
        return graph
    real = graph.senders != graph.receivers  # loops are padding
    ends = np.asarray(graph.senders)[real], np.asarray(graph.receivers)[real]
    return sparse.csr_array((np.ones(len(ends[0]), bool), ends), (size, size))


def adjacency_of(instance: Instance) -> sparse.csr_array:
    """The graph that `pad_graph` was given."""
    nodes = int(np.count_nonzero(np.asarray(instance.mask)))
    return sparse.csr_array(as_matrix(instance.graph, len(instance.givens))[:nodes, :nodes])


def by_size(instances: Sequence[Instance]) -> Iterator[tuple[list[int], Instance]]:
    """The batches of one padded size, each with its instances' places."""
    places = defaultdict(list)
    for place, instance in enumerate(instances):
        places[shapes_of(instance)].append(place)
    return ((each, stacked([instances[x] for x in each])) for each in places.values())


def padded_size(adjacency: sparse.csr_array, dense: bool = True) -> int:
    """A power of two; for small edge lists, whose sizes spread more widely, of four."""
    dense = dense and adjacency.shape[0] <= LARGEST_DENSE
    size, needed = SMALLEST if dense else 2 * SMALLEST, _room_needed(adjacency, dense)
    while size < needed:
        size *= 2 if dense or size >= LARGEST_BATCHED else 4
    return size


def _room_needed(adjacency: sparse.csr_array, dense: bool) -> int:
    # jraph needs one node to spare, for the padding edges.
    nodes = adjacency.shape[0]
    return nodes if dense else max(nodes + 1, -(-adjacency.nnz // _EDGES_PER_NODE))


def padded_edges(adjacency: sparse.csr_array, size: int) -> int:
    if size <= LARGEST_BATCHED:
        return _EDGES_PER_NODE * size
    return 1 << int(adjacency.nnz).bit_length()


def edge_lists(adjacency: sparse.csr_array, size: int) -> jraph.GraphsTuple:
    receivers, senders = adjacency.nonzero()
    counts = np.array([[adjacency.shape[0]], [adjacency.nnz]], np.int32)
    graph = jraph.GraphsTuple(None, None, np.int32(receivers), np.int32(senders), None, *counts)
    return jraph.pad_with_graphs(graph, size, padded_edges(adjacency, size))


def node_features(adjacency: sparse.csr_array) -> Float[np.ndarray, "nodes 8"]:
    """Degree, core, triangles and clustering, and how far each falls short of the highest."""
    degree, closed = np.diff(adjacency.indptr).astype(float), triangles(adjacency)
    clustering = 2 * closed / np.maximum(degree * (degree - 1), 1)
    counts = np.stack([degree, core_estimates(adjacency), np.sqrt(2 * closed)], -1)
    own = np.column_stack([np.log1p(counts) / 2, clustering])
    # A difference of one must show, even between counts in the hundreds.
    short = np.column_stack([counts, 4 * clustering])
    return np.hstack([own, np.log1p(short.max(0, initial=0) - short)], dtype=np.float32)
