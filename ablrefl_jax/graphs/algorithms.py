"""Classic algorithms on adjacency matrices, in memory linear in the edges."""

import itertools
from typing import Any, TypeAlias

import numpy as np
from jaxtyping import Bool, Int
from scipy import sparse

from ablrefl_jax.graphs.node_sets import is_clique

Matrix: TypeAlias = sparse.csr_array | Bool[np.ndarray, "nodes nodes"]
NodeSet = Bool[np.ndarray, "nodes"]

_ENTRIES_AT_ONCE = 2**22


def dense(adjacency: Matrix) -> Bool[np.ndarray, "nodes nodes"]:
    return adjacency if isinstance(adjacency, np.ndarray) else adjacency.toarray()


def conflict_matrix(problem: str, adjacency: Matrix) -> Bool[np.ndarray, "nodes nodes"]:
    """Which pairs cannot both be chosen. Dense, so for small graphs."""
    joined = dense(adjacency)
    return ~joined & ~np.eye(len(joined), dtype=bool) if is_clique(problem) else joined


def subgraph(
    adjacency: Matrix, nodes: Int[np.ndarray, "chosen"]
) -> sparse.csr_array | Bool[np.ndarray, "chosen chosen"]:
    return adjacency[nodes][:, nodes]


def node_set(size: int, members: list[Any] | Int[np.ndarray, "chosen"]) -> NodeSet:
    chosen = np.zeros(size, bool)
    chosen[members] = True
    return chosen


def conflict_counts(problem: str, adjacency: Matrix, chosen: NodeSet) -> Int[np.ndarray, "nodes"]:
    """For each node, how many chosen nodes conflict with it."""
    if isinstance(adjacency, np.ndarray):
        joined = adjacency[chosen].sum(0)
    else:
        joined = adjacency @ chosen.astype(np.int32)
    return chosen.sum() - chosen - joined if is_clique(problem) else joined


def clashing_nodes(problem: str, adjacency: Matrix, chosen: NodeSet) -> NodeSet:
    """The chosen nodes that conflict with another."""
    return chosen & (conflict_counts(problem, adjacency, chosen) > 0)


def is_valid(problem: str, adjacency: Matrix, chosen: NodeSet) -> bool:
    return not clashing_nodes(problem, adjacency, chosen).any()


def greedy(problem: str, adjacency: sparse.csr_array) -> NodeSet:
    """Keep taking the node with fewest conflicts among those that can still be taken."""
    return (_greedy_clique if is_clique(problem) else _greedy_independent_set)(adjacency)


def _greedy_clique(adjacency: sparse.csr_array) -> NodeSet:
    starts, size = adjacency.indptr, adjacency.shape[0]
    degree, candidates, members = np.diff(starts), np.arange(size), []
    while len(candidates):
        node = candidates[degree[candidates].argmax()]
        members.append(node)
        stays = np.isin(candidates, adjacency.indices[starts[node] : starts[node + 1]])
        np.subtract.at(degree, adjacency[candidates[~stays]].indices, 1)
        candidates = candidates[stays]
    return node_set(size, members)


def _greedy_independent_set(adjacency: sparse.csr_array) -> NodeSet:
    starts, neighbours = adjacency.indptr.tolist(), memoryview(adjacency.indices)
    degree = np.diff(starts).tolist()  # -1 once a node is gone
    buckets: list[list[int]] = [[] for _ in range(max(degree, default=-1) + 1)]
    for node in reversed(range(len(degree))):
        buckets[degree[node]].append(node)
    members, least = [], 0
    while least < len(buckets):
        if not buckets[least]:
            least += 1
        elif degree[node := buckets[least].pop()] == least:
            members.append(node)
            gone = [x for x in neighbours[starts[node] : starts[node + 1]] if degree[x] >= 0]
            for each in (node, *gone):
                degree[each] = -1
            for each in gone:
                for other in neighbours[starts[each] : starts[each + 1]]:
                    if (left := degree[other] - 1) >= 0:
                        degree[other] = left
                        buckets[left].append(other)
                        least = left if left < least else least
    return node_set(len(degree), members)


def core_estimates(adjacency: sparse.csr_array, rounds: int = 8) -> Int[np.ndarray, "nodes"]:
    """Upper bounds on the core numbers, which they reach after enough rounds (Lü et al. 2016).

    In a round each node takes the highest h such that h of its neighbours hold at least h.
    """
    starts, degree = adjacency.indptr, np.diff(adjacency.indptr)
    owner = np.repeat(np.arange(len(degree), dtype=np.int32), degree)
    first, end, most = starts[:-1][owner], starts[1:][owner], degree[owner]
    level, estimate = np.arange(len(owner), dtype=np.int32) - first + 1, degree
    for _ in range(rounds):
        # A counting sort of every node's neighbours at once, in the slots of its own row.
        slots = first + np.minimum(estimate[adjacency.indices], most) - 1
        below = np.append(0, np.bincount(slots, minlength=len(owner)).cumsum())
        estimate = np.bincount(owner[below[end] - below[:-1] >= level], minlength=len(degree))
    return estimate


def degeneracy_order(adjacency: sparse.csr_array) -> Int[np.ndarray, "nodes"]:
    """Nodes from the outskirts to the core, so that each has few neighbours after it.

    A tenth of those left is peeled at a time, which stays within 2.3 times the degeneracy.
    """
    degree, left = np.diff(adjacency.indptr), np.arange(adjacency.shape[0])
    layers = [left[:0]]
    while len(left):
        left = left[np.argsort(degree[left], kind="stable")]
        layer, left = np.split(left, [len(left) // 10 + 1])
        np.subtract.at(degree, adjacency[layer].indices, 1)
        layers.append(layer)
    return np.concatenate(layers)


def oriented(adjacency: sparse.csr_array, order: Int[np.ndarray, "nodes"]) -> sparse.csr_array:
    """Each edge once, from the end that comes first in `order`."""
    rank, (tails, heads) = np.argsort(order).astype(np.int32), adjacency.nonzero()
    forward = rank[tails] < rank[heads]
    entries = np.ones(forward.sum(), bool), (tails[forward], heads[forward])
    return sparse.csr_array(entries, shape=adjacency.shape)


def triangles_by_corner(later: sparse.csr_array) -> Int[np.ndarray, "3 nodes"]:
    """How many triangles of an `oriented` graph have each node first, second and third."""
    size, (tails, heads) = later.shape[0], later.nonzero()
    degree = np.diff(later.indptr)
    entries = np.cumsum(degree[tails] + degree[heads], dtype=np.int64)
    cuts = [0, *np.flatnonzero(np.diff(entries // _ENTRIES_AT_ONCE)) + 1, len(tails)]
    counts = np.zeros((3, size), np.int64)
    for start, end in itertools.pairwise(cuts):
        first, second = tails[start:end], heads[start:end]
        common = later[first].multiply(later[second])
        np.add.at(counts[0], first, np.diff(common.indptr))
        np.add.at(counts[1], second, np.diff(common.indptr))
        np.add.at(counts[2], common.indices, 1)
    return counts


def triangles(adjacency: sparse.csr_array) -> Int[np.ndarray, "nodes"]:
    """How many triangles each node is in."""
    size = adjacency.shape[0]
    if size <= 512 or (size <= 8192 and size * size <= 32 * adjacency.nnz):
        joined = adjacency.toarray().astype(np.float32)
        return ((joined @ joined) * joined).sum(-1, dtype=np.int64) // 2
    by_degree = np.argsort(np.diff(adjacency.indptr))
    return triangles_by_corner(oriented(adjacency, by_degree)).sum(0)
