"""Solve one graph from Python."""

import math
from pathlib import Path
from typing import Any

from ablrefl_jax.formats.graphs.graph import as_graph
from ablrefl_jax.graphs.anytime import solve_anytime, solve_once
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.tasks.answer import Answer
from ablrefl_jax.tasks.trained import load_trained


def maximum_clique(
    graph: Any, time_limit: float = 10.0, once: bool = False, run: str | Path | None = None
) -> Answer:
    """As `ablrefl solve clique`, for a networkx graph or a SciPy or NumPy adjacency matrix.

    The answer names the graph's own nodes, or the matrix's rows. Directions, edge weights and
    self-loops are ignored; nodes that differ in their `weight` are refused. `run` is a trained run
    folder, in place of the package's weights.
    """
    return _solve("clique", graph, time_limit, once, run)


def maximum_independent_set(
    graph: Any, time_limit: float = 10.0, once: bool = False, run: str | Path | None = None
) -> Answer:
    """As `maximum_clique`, for nodes of which no two are joined."""
    return _solve("independent-set", graph, time_limit, once, run)


def _solve(problem: str, graph: Any, seconds: float, once: bool, run: str | Path | None) -> Answer:
    if not 0 < seconds < math.inf:
        raise ValueError(f"time_limit must be a positive number of seconds, not {seconds}")
    graph, trained = as_graph(graph), load_trained(problem, run)
    if once:
        return next(solve_once(trained.config, trained.params, [graph], seconds))
    return solve_anytime(trained.config, trained.params, graph, Budget(None, seconds))
