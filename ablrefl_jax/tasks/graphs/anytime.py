"""Find a large clique or independent set: by the paper's one call, or for as long as is allowed."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from scipy import sparse

from ablrefl_jax.constants import BLANK, Status
from ablrefl_jax.formats.graph import Graph
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.rules.types import Instance
from ablrefl_jax.solvers.budget import Meter
from ablrefl_jax.solvers.graph_algorithms import (
    NodeSet,
    clashing_nodes,
    conflict_counts,
    greedy,
    is_valid,
)
from ablrefl_jax.solvers.independent_sets import Bounded
from ablrefl_jax.solvers.largest_set import complete, largest_set
from ablrefl_jax.tasks.answer import Answer
from ablrefl_jax.tasks.graphs.local_search import make_burst
from ablrefl_jax.tasks.graphs.pacing import expected_seconds
from ablrefl_jax.tasks.graphs.padding import pad_graph
from ablrefl_jax.tasks.graphs.reflector import (
    Reflection,
    reflect_on,
    reflect_on_all,
    repair_once,
)
from ablrefl_jax.training.config import TrainConfig

# Shares of the time that is left, and the most seconds.
_REPAIR, _QUICK_PROOF, _HEAD_START = (0.1, 0.25), (0.1, 0.25), (0.05, 5.0)
_REFLECTING_SHARE = 0.1
_IF_PROVED = 0.1  # seconds, for an intuition that can only be shown


def solve_once(
    config: TrainConfig, params: Params, graphs: Sequence[Graph], seconds: float
) -> Iterator[Answer]:
    """One pass of the network and at most one solver call. It fails if a conflict is unflagged."""
    instances = list(map(pad_graph, graphs))
    intuitions, flags, *_ = zip(*reflect_on_all(config, params, instances), strict=True)
    repairs = repair_once(config.task, instances, intuitions, flags, seconds)
    for graph, (chosen, result), *proposed in zip(graphs, repairs, intuitions, flags, strict=True):
        proved = result.status == Status.OPTIMAL
        bound = int(np.sum(result.solution == 1)) if proved else _plain_bound(config.task, graph)
        yield _answer(graph, chosen, bound, proposed[0], proposed[1], int(result.solver_calls))


def first_passes(
    config: TrainConfig, params: Params, graphs: Sequence[Graph]
) -> Sequence[tuple[Instance, Reflection] | None]:
    """For `solve_anytime`, on small graphs together. One graph alone is left to that."""
    if len(graphs) == 1:
        return [None]
    instances = list(map(pad_graph, graphs))
    return list(zip(instances, reflect_on_all(config, params, instances), strict=True))


def solve_anytime(
    config: TrainConfig,
    params: Params,
    graph: Graph,
    meter: Meter,
    first_pass: tuple[Instance, Reflection] | None = None,
) -> Answer:
    """Search until the best set is proved, or the meter runs out or is stopped.

    Greedy's set comes whatever the time. A pass of the network cannot be cut short, so it is left
    out where the time would not do for it. Compiling is not counted.
    """
    best = _Best(config.task, graph)
    intuition = flags = np.zeros(len(graph.names), bool)
    instance, began = None, meter.elapsed
    affordable = min(meter.seconds_left * 0.6, _IF_PROVED if best.proved else math.inf)
    may_run = first_pass is None and not meter.exhausted
    if may_run and expected_seconds(config, params, graph.adjacency, meter) < affordable:
        padded = pad_graph(graph)
        first_pass = padded, reflect_on(config, params, padded, meter)
    if first_pass is not None:
        instance, (intuition, flags, *_) = first_pass
        # An unflagged conflict is what a refuted call would release.
        clashing = clashing_nodes(config.task, graph.adjacency, intuition & ~flags)
        best.repair(intuition, flags | clashing, meter)
    reflecting = meter.elapsed - began
    if not best.proved and not meter.exhausted:  # most real graphs end here, within milliseconds
        best.solver_calls += 1
        best.take(largest_set(config.task, graph.adjacency, meter.part(*_QUICK_PROOF), best.chosen))
    if not best.proved and not meter.exhausted:
        _improve(config, params, instance, best, meter, reflecting)
    return _answer(graph, best.chosen, best.bound, intuition, flags, best.solver_calls)


class _Best:
    """The largest valid set and the lowest bound so far."""

    def __init__(self, problem: str, graph: Graph) -> None:
        self.problem = problem
        self.adjacency: sparse.csr_array = graph.adjacency
        self.chosen, self.bound = greedy(problem, graph.adjacency), _plain_bound(problem, graph)
        self.solver_calls = 0

    @property
    def proved(self) -> bool:
        return bool(self.chosen.sum() >= self.bound)

    def offer(self, chosen: NodeSet) -> None:
        # An equal set is taken too: a search moves on across plateaus.
        if chosen.sum() >= self.chosen.sum() and is_valid(self.problem, self.adjacency, chosen):
            self.chosen = chosen

    def take(self, whole_graph: Bounded) -> None:
        if whole_graph.chosen.sum() > self.chosen.sum():
            self.offer(whole_graph.chosen)
        self.bound = min(self.bound, whole_graph.bound)

    def repair(self, chosen: NodeSet, flags: NodeSet, meter: Meter) -> None:
        start = chosen if is_valid(self.problem, self.adjacency, chosen) else None
        kept = np.where(flags, BLANK, chosen)
        self.offer(complete(self.problem, self.adjacency, kept, meter.part(*_REPAIR), start).chosen)
        self.solver_calls += 1


def _improve(
    config: TrainConfig,
    params: Params,
    instance: Instance | None,
    best: _Best,
    meter: Meter,
    one_reflection: float,
) -> None:
    """Alternate local search with new reflections, while another core tries for a proof."""
    burst = make_burst(best.problem, best.adjacency, meter)
    head_start, proving = meter.part(*_HEAD_START), meter.part(1)
    proof: Future[Bounded] | None = None
    attempt, reflecting = 0, one_reflection
    with ThreadPoolExecutor(1) as pool:
        try:
            while not best.proved and not meter.exhausted:
                best.offer(burst(best.chosen))
                began = meter.elapsed
                due = reflecting < _REFLECTING_SHARE * began and one_reflection < meter.seconds_left
                if due and instance is not None:
                    attempt += 1
                    flags = reflect_on(config, params, instance, meter, best.chosen, attempt).flags
                    best.repair(best.chosen, flags, meter)
                    reflecting += meter.elapsed - began
                if proof is None and head_start.exhausted:  # a good set makes a proof shorter
                    best.solver_calls += 1
                    proof = pool.submit(
                        largest_set, best.problem, best.adjacency, proving, best.chosen
                    )
                if proof is not None and proof.done():
                    best.take(proof.result())
        finally:
            proving.abandon()
    if proof is not None:
        best.take(proof.result())


def _plain_bound(problem: str, graph: Graph) -> int:
    """No set is larger than one of its members and all that do not conflict with it."""
    everything = np.ones(len(graph.names), bool)
    conflicts = conflict_counts(problem, graph.adjacency, everything)
    return int(np.max(len(everything) - conflicts, initial=0))


def _answer(
    graph: Graph, chosen: NodeSet | None, bound: int, intuition: NodeSet, flags: NodeSet, calls: int
) -> Answer:
    def names(nodes: NodeSet) -> list[object]:
        return [graph.names[i] for i in np.flatnonzero(nodes).tolist()]

    size = None if chosen is None else int(chosen.sum())
    return Answer(
        status="unknown" if size is None else "optimal" if size == bound else "solved",
        solution=None if chosen is None else names(chosen),
        intuition=names(intuition),
        flagged=names(flags),
        solver_calls=calls,
        objective=size,
        bound=bound,
        graph=graph,
    )
