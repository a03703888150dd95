"""Maximum independent sets: remove the nodes that need no search, and give CP-SAT the rest."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ablrefl_jax.graphs.algorithms import Matrix, NodeSet, node_set
from ablrefl_jax.graphs.node_sets import conflict_rules
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.solvers.cpsat import optimise

MAX_EDGES_REDUCED, MAX_EDGES_SEARCHED = 2_000_000, 150_000
_WORK_OF_A_COMPARISON = 1e-9  # in CP-SAT's deterministic time, which is roughly seconds
_ALWAYS_BOUNDED = 5_000  # nodes; up to here a bound takes too little time to skip

Closed = dict[int, set[int]]
"""Each node's neighbours, and the node itself."""


class Bounded(NamedTuple):
    chosen: NodeSet  # always valid
    bound: int  # proved: no valid set is larger

    @property
    def proved(self) -> bool:
        return bool(self.chosen.sum() == self.bound)


def largest_independent_set(
    adjacency: Matrix, budget: Budget, start: NodeSet, to_beat: int = -1
) -> Bounded:
    """Improve on the valid set `start`. It may stop once it shows that none exceeds `to_beat`."""
    size = len(start)
    if size > 2000 and adjacency.sum() > 2 * MAX_EDGES_REDUCED:
        return Bounded(start, size)
    closed = _closed_neighbourhoods(adjacency, budget)
    if len(closed) < size:
        return Bounded(start, size)
    best = set(np.flatnonzero(start).tolist())
    _remove_dominated(closed, best, budget)
    if budget.exhausted and size > _ALWAYS_BOUNDED:
        return Bounded(node_set(size, list(best)), len(closed))
    parts = sorted(_components(closed), key=len)
    covers = [_clique_cover(closed, part) for part in parts]
    bound = sum(map(len, covers))
    for part, cover in zip(parts, covers, strict=True):
        for node in part:
            if best.isdisjoint(closed[node]):
                best.add(node)
        edges = sum(len(closed[node]) - 1 for node in part) // 2
        has_gap = len(best.intersection(part)) < len(cover) and bound > to_beat
        if has_gap and edges <= MAX_EDGES_SEARCHED and not budget.exhausted:
            bound -= len(cover) - _search(closed, part, cover, best, budget)
    return Bounded(node_set(size, list(best)), bound)


def _closed_neighbourhoods(adjacency: Matrix, budget: Budget) -> Closed:
    """Incomplete if a large graph outlasts the budget."""
    if isinstance(adjacency, np.ndarray):
        rows = (row.nonzero()[0] for row in adjacency)
    else:
        rows = (adjacency.indices[a:b] for a, b in itertools.pairwise(adjacency.indptr.tolist()))
    closed = {}
    for node, row in enumerate(rows):
        if node % 64 == 63 and budget.exhausted:
            break
        closed[node] = {node, *row.tolist()}
    return closed


def _remove_dominated(closed: Closed, best: set[int], budget: Budget) -> None:
    """Drop each node that excludes all that some neighbour does: that one can take its place."""
    pending = set(closed)
    while pending:
        nodes, pending = (
            sorted((x for x in pending if x in closed), key=lambda x: len(closed[x])),
            set(),
        )
        for node in nodes:
            if budget.exhausted:
                return
            own = closed.get(node, set())
            budget.charge(len(own) ** 2 * _WORK_OF_A_COMPARISON)
            for worse in [x for x in own if x != node and own <= closed[x]]:
                if worse in best:
                    best ^= {worse, node}
                for other in closed.pop(worse) - {worse}:
                    closed[other].remove(worse)
                    pending.add(other)


def _components(closed: Closed) -> Iterator[list[int]]:
    """The connected parts, each in order of rising degree."""
    seen: set[int] = set()
    for first in closed:
        if first in seen:
            continue
        seen.add(first)
        part = [first]
        for node in part:
            found = closed[node] - seen
            seen |= found
            part += found
        yield sorted(part, key=lambda x: (len(closed[x]), x))


def _clique_cover(closed: Closed, part: list[int]) -> list[list[int]]:
    """A partition into cliques. An independent set has at most one node of each."""
    cover, left = [], set(part)
    for node in part:
        if node in left:
            clique, candidates = [node], (closed[node] & left) - {node}
            while candidates:
                clique.append(min(candidates))
                candidates &= closed[clique[-1]]
                candidates.remove(clique[-1])
            left.difference_update(clique)
            cover.append(clique)
    return cover


def _search(
    closed: Closed, part: list[int], cover: list[list[int]], best: set[int], budget: Budget
) -> int:
    """Improve `best` within a component, and give a bound for that component."""
    index = {node: i for i, node in enumerate(part)}
    clique_of = {node: i for i, clique in enumerate(cover) for node in clique}
    exclusive = [[index[node] for node in clique] for clique in cover]
    exclusive += [
        [index[u], index[v]] for u in part for v in closed[u] if clique_of[u] < clique_of[v]
    ]
    start = np.array([node in best for node in part], int)
    rules = conflict_rules(len(part), exclusive)
    found = optimise(rules, budget, start, **_parameters(len(part)))
    if found.solution is None or found.bound is None:
        return len(cover)
    best.difference_update(part)
    best.update(np.compress(found.solution, part).tolist())
    return min(found.bound, len(cover))


def _parameters(nodes: int) -> dict[str, object]:
    # Cores prove these bounds much sooner than branching; presolve only pays on larger parts.
    return {"optimize_with_core": True, "linearization_level": 0, "cp_model_presolve": nodes > 50}
