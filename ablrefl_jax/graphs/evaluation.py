"""Measure a graph network beside the controls, against each graph's proved optimum."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from ablrefl_jax.arrays import stacked, take
from ablrefl_jax.constants import BLANK, Status, has_solution
from ablrefl_jax.evaluation.controls import Method, at_each_share, with_detector
from ablrefl_jax.evaluation.detectors import Predictions, by_confidence, by_reflection
from ablrefl_jax.evaluation.evaluator import Shares, evaluate
from ablrefl_jax.formats.graphs.graph import Graph
from ablrefl_jax.graphs.algorithms import NodeSet, greedy, is_valid
from ablrefl_jax.graphs.anytime import search, with_size
from ablrefl_jax.graphs.controls import cpsat_alone, local_search_alone
from ablrefl_jax.graphs.data import in_groups
from ablrefl_jax.graphs.labels import best_sets
from ablrefl_jax.graphs.padding import adjacency_of, by_size, pad_graph
from ablrefl_jax.progress import Progress, ignore
from ablrefl_jax.reflection.pipeline import Pipeline
from ablrefl_jax.reflection.solution import Solution
from ablrefl_jax.reflection.solver import ReflectiveSolver
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.training.data import Batch

Timed = tuple[Solution, float]


def evaluate_graphs(
    solver: ReflectiveSolver,
    graphs: Sequence[Graph],
    keeps: Sequence[float] = (),
    progress: Progress = ignore,
    searches: bool = True,
) -> dict[str, Any]:
    """The figures that docs/commands.md defines. Without `searches`, those of one pass alone."""
    labels, preparing = best_sets(solver.config.task, graphs), 0.0

    def batches() -> Iterator[Batch]:
        nonlocal preparing
        bounds = iter(label.bound for label in labels)
        for group in in_groups(graphs):
            started, own = time.perf_counter(), np.fromiter(bounds, int, len(group))
            instances = list(map(pad_graph, group))
            preparing += time.perf_counter() - started
            yield from (Batch(batch, own[places]) for places, batch in by_size(instances))  # type: ignore[arg-type]

    methods = partial(graph_methods, solver, keeps=keeps, searches=searches, progress=progress)
    report = evaluate(solver, batches(), methods, _against_bounds)
    for row in report["methods"].values():
        row["network_seconds"] += preparing * bool(row["network_seconds"])  # the nodes' features
        row["seconds"] = row["network_seconds"] + row.pop("solver_seconds")
        row["network_seconds"] = None if row.get("undivided") else row["network_seconds"]
    return report | {"unproved": sum(not label.proved for label in labels)}


def _against_bounds(
    predictions: Predictions, results: dict[str, Solution]
) -> tuple[dict[str, int], dict[str, Shares]]:
    bounds, nodes = predictions.labels, np.sum(predictions.instances.real)

    def shares(found: Solution) -> Shares:
        valid, sizes = has_solution(found.status), np.sum(found.solution == 1, -1)
        ratios = np.where(bounds, sizes / np.maximum(bounds, 1), 1)
        return {
            "ratio": (np.sum(valid * ratios), len(bounds)),
            "valid": (valid.sum(), len(bounds)),
            "largest": (np.sum(valid & (sizes == bounds)), len(bounds)),
            "flagged": (found.flagged.sum(), max(nodes, 1)),
            "solver_calls": (found.solver_calls.sum(), len(bounds)),
        }

    return {}, {name: shares(found) for name, found in results.items()}


def graph_methods(
    solver: ReflectiveSolver,
    pipeline: Pipeline,
    keeps: Sequence[float] = (),
    searches: bool = True,
    progress: Progress = ignore,
) -> dict[str, Method]:
    knowledge, problem, limit = pipeline.knowledge, solver.config.task, solver.options.time_limit
    taken: list[float] = []  # by the default on each graph: the local search gets as long

    def default(adjacency: sparse.csr_array) -> Timed:
        budget = Budget(None, limit)
        found = search(solver.config, solver.params, adjacency, budget)
        taken.append(min(budget.elapsed, limit or np.inf))
        progress(1)
        return found, budget.elapsed

    def by_greedy(adjacency: sparse.csr_array) -> Timed:
        return _control(lambda *graph: greedy(*graph[:2]), problem, adjacency, limit)

    def by_cp_sat(adjacency: sparse.csr_array) -> Timed:
        return _control(cpsat_alone, problem, adjacency, limit, solver_calls=1)

    def by_local_search(adjacency: sparse.csr_array) -> Timed:
        return _control(local_search_alone, problem, adjacency, taken.pop(0))

    searching = partial(Method, clock=_graph_by_graph)
    methods = {
        "once": with_detector("Reflection, one call", by_reflection, knowledge),
        "default": searching("Reflection, default", default, "within"),
        "confidence": with_detector("Confidence, one call", by_confidence(None, True), knowledge),
        "greedy": searching("Greedy", by_greedy, "none"),
        "solver": searching("CP-SAT alone", by_cp_sat, "none"),
        "local_search": searching("Local search alone", by_local_search, "none"),
    }
    chosen = {name: x for name, x in methods.items() if searches or x.network == "apart"}
    return chosen | at_each_share(knowledge, keeps, per_instance=True)


def _control(
    find: Callable[..., NodeSet | None],
    problem: str,
    adjacency: sparse.csr_array,
    seconds: float | None,
    solver_calls: int = 0,
) -> Timed:
    budget, none = Budget(None, seconds), np.zeros(adjacency.shape[0], bool)
    chosen = find(problem, adjacency, budget)
    valid = chosen is not None and is_valid(problem, adjacency, chosen)
    status = np.int32(Status.SOLVED if valid else Status.UNKNOWN)
    solution = np.where(valid, none if chosen is None else chosen, BLANK)
    return Solution(status, solution, none, np.int32(solver_calls), np.int32(0)), budget.elapsed


def _graph_by_graph(run: Callable[..., Timed], predictions: Predictions) -> Timed:
    """For a search, which keeps its own time so as to leave out compiling."""
    count, size = predictions.intuition.shape
    found = [run(adjacency_of(take(predictions.instances, row))) for row in range(count)]
    return stacked([with_size(x, size) for x, _ in found]), sum(seconds for _, seconds in found)
