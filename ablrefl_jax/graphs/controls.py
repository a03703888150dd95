"""What each part of the method does alone."""

import numpy as np
from scipy import sparse

from ablrefl_jax.graphs.algorithms import NodeSet, conflict_matrix
from ablrefl_jax.graphs.node_sets import conflict_rules, is_clique
from ablrefl_jax.graphs.search.local import make_burst
from ablrefl_jax.hardware import usable_cores
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.solvers.cpsat import optimise

MAX_CONFLICTS = 1_000_000


def cpsat_alone(problem: str, adjacency: sparse.csr_array, budget: Budget) -> NodeSet | None:
    """The textbook model, with CP-SAT's own settings on all cores.

    None if it finds nothing in time, or if the model would pass `MAX_CONFLICTS` constraints.
    """
    size, edges = adjacency.shape[0], adjacency.nnz // 2
    if (size * (size - 1) // 2 - edges if is_clique(problem) else edges) > MAX_CONFLICTS:
        return None
    conflicts = conflict_matrix(problem, adjacency) if is_clique(problem) else adjacency
    pairs = np.transpose(sparse.triu(sparse.csr_array(conflicts)).nonzero()).tolist()
    found = optimise(conflict_rules(size, pairs), budget, num_workers=usable_cores())
    return None if found.solution is None else found.solution == 1


def local_search_alone(problem: str, adjacency: sparse.csr_array, budget: Budget) -> NodeSet:
    """From the empty set until the budget is spent, and for at least one burst."""
    best = np.zeros(adjacency.shape[0], bool)
    if len(best):
        burst = make_burst(problem, adjacency, budget)
        best = burst(best)
        while not budget.exhausted:
            best = burst(best)
    return best
