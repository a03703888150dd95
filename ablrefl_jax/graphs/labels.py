"""The best set of each graph, found by the exact solver once and then cached."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ablrefl_jax.arrays import fingerprint
from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.cache import cache_folder
from ablrefl_jax.formats.graphs.graph import Graph
from ablrefl_jax.formats.writing import atomic_path
from ablrefl_jax.graphs.algorithms import greedy, node_set
from ablrefl_jax.graphs.search.independent_sets import Bounded
from ablrefl_jax.graphs.search.largest_set import largest_set
from ablrefl_jax.hardware import usable_cores
from ablrefl_jax.progress import Progress, ignore
from ablrefl_jax.solvers.budget import Budget

WORK = 20.0
"""CP-SAT's deterministic time for a graph. A limit on the clock would make labels vary."""


def digest(graphs: Sequence[Graph]) -> str:
    return fingerprint(
        [[np.int32(x.adjacency.indptr), np.int32(x.adjacency.indices)] for x in graphs]
    )


def best_sets(problem: str, graphs: Sequence[Graph], progress: Progress = ignore) -> list[Bounded]:
    """Each graph's label. It is `proved` if its size reaches its bound."""
    if not graphs:
        return []
    path = cache_folder() / "labels" / f"{problem}-{digest(graphs)[:32]}.json"
    if not path.exists():

        def label(graph: Graph) -> dict[str, object]:
            start = greedy(problem, graph.adjacency)
            found = largest_set(problem, graph.adjacency, Budget(WORK, None), start)
            progress(1)
            nodes = np.flatnonzero(found.chosen).tolist()
            return {"nodes": nodes, "bound": found.bound, "proved": found.proved}

        with ThreadPoolExecutor(usable_cores()) as pool, atomic_path(path) as partial:
            partial.write_text(json.dumps(list(pool.map(label, graphs))), encoding="utf-8")
    try:
        return [
            Bounded(node_set(len(graph.names), saved["nodes"]), int(saved["bound"]))
            for graph, saved in zip(graphs, json.loads(path.read_bytes()), strict=True)
        ]
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise InputError(f"the cached labels are damaged; delete {path}") from error
