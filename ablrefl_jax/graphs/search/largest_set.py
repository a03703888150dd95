"""The largest clique or independent set that a budget allows, with a proved bound."""

import numpy as np
from jaxtyping import Int
from scipy import sparse

from ablrefl_jax.constants import BLANK
from ablrefl_jax.graphs.algorithms import (
    Matrix,
    NodeSet,
    conflict_counts,
    conflict_matrix,
    degeneracy_order,
    node_set,
    oriented,
    subgraph,
    triangles_by_corner,
)
from ablrefl_jax.graphs.node_sets import is_clique
from ablrefl_jax.graphs.search.independent_sets import Bounded, largest_independent_set
from ablrefl_jax.solvers.budget import Budget

_ALWAYS_COMPLEMENTED = 512
_MAX_NEIGHBOURHOOD = 2048
_MAX_TRIANGLE_WORK = 2 * 10**8


def largest_set(
    problem: str, adjacency: Matrix, budget: Budget, start: NodeSet | None = None
) -> Bounded:
    """Improve on the valid set `start`, until it is proved largest or the budget is spent."""
    size = adjacency.shape[0]
    start = np.zeros(size, bool) if start is None else start
    if not is_clique(problem):
        return largest_independent_set(adjacency, budget, start)
    if size > _ALWAYS_COMPLEMENTED and adjacency.sum() < size * size / 2:
        return _clique_by_neighbourhoods(sparse.csr_array(adjacency), budget, start)
    return _small_clique(adjacency, budget, start, int(start.sum()))


def complete(
    problem: str,
    adjacency: Matrix,
    kept: Int[np.ndarray, "nodes"],
    budget: Budget,
    start: NodeSet | None = None,
) -> Bounded:
    """Choose among the BLANK nodes; the others stay in or out, and those in must not conflict.

    `start` is a valid set that agrees with `kept`. The bound holds for such sets only.
    """
    chosen = kept == 1
    free = np.flatnonzero((kept == BLANK) & (conflict_counts(problem, adjacency, chosen) == 0))
    if len(free) <= 1:
        added = Bounded(np.ones(len(free), bool), len(free))
    else:
        hint = None if start is None else start[free]
        added = largest_set(problem, subgraph(adjacency, free), budget, hint)
    bound = int(chosen.sum()) + added.bound
    chosen[free] = added.chosen
    return Bounded(chosen, bound)


def _small_clique(adjacency: Matrix, budget: Budget, start: NodeSet, to_beat: int) -> Bounded:
    """A clique is an independent set of the complement."""
    conflicts, core = conflict_matrix("clique", adjacency), np.arange(len(start))
    # A member of a larger clique has at least `to_beat` neighbours that could be members too.
    friends = len(core) - 1 - conflicts.sum(0)
    while (weak := friends[core] < to_beat).any():
        friends -= (~conflicts[core[weak]]).sum(0)
        core = core[~weak]
    found = largest_independent_set(subgraph(conflicts, core), budget, start[core], to_beat)
    larger = found.chosen.sum() > start.sum()
    chosen = node_set(len(start), core[found.chosen]) if larger else start
    return Bounded(chosen, max(found.bound, to_beat))


def _clique_by_neighbourhoods(
    adjacency: sparse.csr_array, budget: Budget, start: NodeSet
) -> Bounded:
    """Every clique lies among the later neighbours of its first node, and those are few."""
    order = degeneracy_order(adjacency)
    later = oriented(adjacency, order)
    degree = np.diff(later.indptr).astype(np.int64)
    bounds = degree + 1
    if degree @ degree <= _MAX_TRIANGLE_WORK and not budget.exhausted:
        # A clique of k has (k - 1)(k - 2) / 2 triangles at its first node.
        by_triangles = (3 + np.sqrt(1 + 8 * triangles_by_corner(later)[0])) // 2
        bounds = np.minimum(bounds, by_triangles.astype(np.int64))
    best, size = start, int(start.sum())
    for node in order[bounds[order] > size][::-1]:
        if budget.exhausted:
            break
        if bounds[node] > size and degree[node] <= _MAX_NEIGHBOURHOOD:
            around = later.indices[later.indptr[node] : later.indptr[node + 1]]
            nothing = np.zeros(len(around), bool)
            found = _small_clique(_among(later, around), budget, nothing, size - 1)
            bounds[node] = min(bounds[node], found.bound + 1)
            if found.chosen.sum() >= size:
                best = node_set(len(start), np.append(around[found.chosen], node))
                size = int(best.sum())
    return Bounded(best, max(size, int(bounds.max())))


def _among(later: sparse.csr_array, nodes: Int[np.ndarray, "chosen"]) -> Matrix:
    """The dense graph among sorted nodes. Unlike SciPy's slices, it takes no time for the rest."""
    rows = later[nodes]
    tails = np.repeat(np.arange(len(nodes)), np.diff(rows.indptr))
    inside = np.isin(rows.indices, nodes, kind="sort")
    joined = np.zeros((len(nodes), len(nodes)), bool)
    joined[tails[inside], np.searchsorted(nodes, rows.indices[inside])] = True
    return joined | joined.T
