"""Measure a graph network beside the controls, against each graph's proved optimum."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ablrefl_jax.evaluation.detectors import highest
from ablrefl_jax.evaluation.timing import timed
from ablrefl_jax.formats.graphs.graph import Graph
from ablrefl_jax.graphs.algorithms import NodeSet, greedy, is_valid
from ablrefl_jax.graphs.anytime import solve_anytime
from ablrefl_jax.graphs.controls import cpsat_alone, local_search_alone
from ablrefl_jax.graphs.labels import best_sets
from ablrefl_jax.graphs.pacing import in_groups
from ablrefl_jax.graphs.padding import pad_graph
from ablrefl_jax.graphs.reflector import Reflection, reflect_on_all, repair_once
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.solvers.budget import Budget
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
_RANKINGS = ("Reflection", "Confidence")


class Outcome(NamedTuple):
    size: int | None  # None unless the set is valid
    flags: int
    solver_calls: int
    seconds: float
    network_seconds: float | None = 0.0  # of those; None where it alternates with the search


Outcomes = Iterator[tuple[str, Outcome]]
"""Each method's name with its outcome on a graph. A method's graphs come in order."""


def try_methods(
    config: TrainConfig,
    params: Params,
    graphs: Sequence[Graph],
    seconds: float,
    keeps: Sequence[float] = (),
) -> Outcomes:
    """Each of `METHODS`, and both rankings at each C in `keeps`."""
    yield from try_one_call(config, params, graphs, seconds, keeps)
    for graph in graphs:
        yield from _try_searches(config, params, graph, seconds)


def _try_searches(config: TrainConfig, params: Params, graph: Graph, seconds: float) -> Outcomes:
    budget = Budget(None, seconds)
    answer = solve_anytime(config, params, graph, budget)
    taken, calls = budget.elapsed, answer.solver_calls
    yield "default", Outcome(answer.objective, len(answer.flagged), calls, taken, None)

    controls = {
        "greedy": (lambda problem, adjacency, _: greedy(problem, adjacency), seconds),
        "solver": (cpsat_alone, seconds),
        "local_search": (local_search_alone, min(taken, seconds)),
    }
    for name, (control, limit) in controls.items():
        budget = Budget(None, limit)
        size = valid_size(config.task, graph, control(config.task, graph.adjacency, budget))
        yield name, Outcome(size, 0, int(name == "solver"), budget.elapsed)


def try_one_call(
    config: TrainConfig,
    params: Params,
    graphs: Sequence[Graph],
    seconds: float,
    keeps: Sequence[float] = (),
) -> Outcomes:
    """The methods that take one pass of the network, and no search. The graphs share its time."""
    problem = config.task
    instances, padding = timed(lambda: list(map(pad_graph, graphs)))
    reflections, passing = timed(reflect_on_all, config, params, instances)
    intuitions, proposing = [x.intuition for x in reflections], (padding + passing) / len(graphs)
    for graph, intuition in zip(graphs, intuitions, strict=True):
        yield "network", Outcome(valid_size(problem, graph, intuition), 0, 0, proposing, proposing)

    choices = [_flag_choices(reflection, keeps) for reflection in reflections]
    for name in choices[0]:
        flags = [each[name] for each in choices]
        repairs, repairing = timed(repair_once, problem, instances, intuitions, flags, seconds)
        taken = proposing + repairing / len(graphs)
        for graph, own, (chosen, result) in zip(graphs, flags, repairs, strict=True):
            size, calls = valid_size(problem, graph, chosen), int(result.solver_calls)
            yield name, Outcome(size, int(own.sum()), calls, taken, proposing)


def _flag_choices(reflection: Reflection, keeps: Sequence[float]) -> dict[str, NodeSet]:
    _, reflected, *scores = reflection
    every = np.ones_like(reflected)
    choices = {"once": reflected, "confidence": highest(reflection.doubts, every, reflected.sum())}
    for (title, score), keep in product(zip(_RANKINGS, scores, strict=True), keeps):
        choices[f"{title} at {keep}"] = highest(score, every, (1 - keep) * len(every) + 1e-4)
    return choices


def valid_size(problem: str, graph: Graph, chosen: NodeSet | None) -> int | None:
    if chosen is None or not is_valid(problem, graph.adjacency, chosen):
        return None
    return int(chosen.sum())


def evaluate_graphs(
    config: TrainConfig,
    params: Params,
    graphs: Sequence[Graph],
    seconds: float,
    keeps: Sequence[float] = (),
    advance: Callable[[int], None] = lambda _: None,
    attempt: Callable[..., Outcomes] = try_methods,
) -> dict[str, Any]:
    """The figures of each method that `attempt` tries, as docs/commands.md defines them."""
    labels = best_sets(config.task, graphs)
    outcomes = defaultdict(list)
    for group in in_groups(graphs):
        for name, outcome in attempt(config, params, group, seconds, keeps):
            outcomes[name].append(outcome)
            if name == "default":
                advance(1)
    bounds = np.array([label.bound for label in labels])
    nodes = max(sum(len(graph.names) for graph in graphs), 1)

    def figures(each: list[Outcome]) -> dict[str, float | None]:
        valid = np.array([x.size is not None for x in each])
        sizes = np.array([x.size or 0 for x in each])
        in_network = [x.network_seconds for x in each if x.network_seconds is not None]
        return {
            "ratio": float(np.mean(valid * np.where(bounds, sizes / np.maximum(bounds, 1), 1))),
            "valid": float(valid.mean()),
            "largest": float(np.mean(valid & (sizes == bounds))),
            "flagged": sum(x.flags for x in each) / nodes,
            "solver_calls": float(np.mean([x.solver_calls for x in each])),
            "network_seconds": sum(in_network) if in_network else None,
            "seconds": sum(x.seconds for x in each),
        }

    heads: dict[str, Any] = {name: {"title": title} for name, title in METHODS.items()}
    for title, keep in product(_RANKINGS, keeps):
        heads[f"{title} at {keep}"] = {"title": title, "keep": keep}
    return {
        "instances": len(graphs),
        "unproved": sum(not label.proved for label in labels),
        "methods": {x: head | figures(outcomes[x]) for x, head in heads.items() if x in outcomes},
    }
