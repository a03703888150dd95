"""Measure a graph network beside the controls, against each graph's proved optimum."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ablrefl_jax.formats.graph import Graph
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.solvers.budget import Meter
from ablrefl_jax.solvers.graph_algorithms import NodeSet, greedy, is_valid
from ablrefl_jax.solvers.types import has_solution
from ablrefl_jax.tasks.graphs.anytime import solve_anytime
from ablrefl_jax.tasks.graphs.controls import cpsat_alone, local_search_alone
from ablrefl_jax.tasks.graphs.labels import best_sets
from ablrefl_jax.tasks.graphs.padding import pad_graph
from ablrefl_jax.tasks.graphs.reflector import reflect_on, repair_once
from ablrefl_jax.training.config import TrainConfig

METHODS = {
    "network": "Network alone",
    "once": "Reflection, one call",
    "default": "Reflection, default",
    "confidence": "Confidence, one call",
    "greedy": "Greedy",
    "solver": "CP-SAT alone",
    "local_search": "Local search alone",
}


class Outcome(NamedTuple):
    size: int | None  # None unless the set is valid
    flags: int
    solver_calls: int
    seconds: float


def try_methods(
    config: TrainConfig, params: Params, graph: Graph, seconds: float
) -> Iterator[tuple[str, Outcome]]:
    """Each of `METHODS` on one graph. Local search gets the time that the default method took."""
    problem, adjacency = config.task, graph.adjacency

    def size_of(chosen: NodeSet | None) -> int | None:
        if chosen is None or not is_valid(problem, adjacency, chosen):
            return None
        return int(chosen.sum())

    clock = Meter(None, None)
    instance = pad_graph(graph)
    intuition, reflected, doubted = reflect_on(config, params, instance, clock)
    proposing = clock.elapsed
    yield "network", Outcome(size_of(intuition), 0, 0, proposing)

    repair_once(problem, instance, intuition & False, reflected & False, seconds)  # to compile
    for name, flags in (("once", reflected), ("confidence", doubted)):
        began = time.monotonic()
        result = repair_once(problem, instance, intuition, flags, seconds)
        size = size_of(np.asarray(result.solution) == 1) if has_solution(result.status) else None
        taken = proposing + time.monotonic() - began
        yield name, Outcome(size, int(flags.sum()), int(result.solver_calls), taken)

    meter = Meter(None, seconds)
    answer = solve_anytime(config, params, graph, meter)
    taken = min(meter.elapsed, seconds)
    yield (
        "default",
        Outcome(answer.objective, len(answer.flagged), answer.solver_calls, meter.elapsed),
    )

    controls = {
        "greedy": (lambda *_: greedy(problem, adjacency), seconds),
        "solver": (cpsat_alone, seconds),
        "local_search": (local_search_alone, taken),
    }
    for name, (control, limit) in controls.items():
        meter = Meter(None, limit)
        size = size_of(control(problem, adjacency, meter))
        yield name, Outcome(size, 0, int(name == "solver"), meter.elapsed)


def evaluate_graphs(
    config: TrainConfig,
    params: Params,
    graphs: Sequence[Graph],
    seconds: float,
    advance: Callable[[int], None] = lambda _: None,
) -> dict[str, Any]:
    """The figures of each of `METHODS`, as docs/commands.md defines them."""
    labels = best_sets(config.task, graphs)
    outcomes = defaultdict(list)
    for graph in graphs:
        for name, outcome in try_methods(config, params, graph, seconds):
            outcomes[name].append(outcome)
        advance(1)
    bounds = np.array([label.bound for label in labels])
    nodes = max(sum(len(graph.names) for graph in graphs), 1)

    def figures(each: list[Outcome]) -> dict[str, float]:
        valid = np.array([x.size is not None for x in each])
        sizes = np.array([x.size or 0 for x in each])
        return {
            "ratio": float(np.mean(valid * np.where(bounds, sizes / np.maximum(bounds, 1), 1))),
            "valid": float(valid.mean()),
            "largest": float(np.mean(valid & (sizes == bounds))),
            "flagged": sum(x.flags for x in each) / nodes,
            "solver_calls": float(np.mean([x.solver_calls for x in each])),
            "seconds": sum(x.seconds for x in each),
        }

    return {
        "instances": len(graphs),
        "unproved": sum(not label.proved for label in labels),
        "methods": {
            name: {"title": title, **figures(outcomes[name])} for name, title in METHODS.items()
        },
    }
