"""Find a large clique or independent set: by the paper's one call, or for as long as is allowed."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from scipy import sparse

from ablrefl_jax.constants import BLANK, Status
from ablrefl_jax.formats.graphs.graph import Graph
from ablrefl_jax.graphs.algorithms import (
    NodeSet,
    clashing_nodes,
    conflict_counts,
    greedy,
    is_valid,
)
from ablrefl_jax.graphs.pacing import expected_seconds
from ablrefl_jax.graphs.padding import pad_graph
from ablrefl_jax.graphs.reflector import (
    Reflection,
    reflect_on,
    reflect_on_all,
    repair_once,
)
from ablrefl_jax.graphs.search.independent_sets import Bounded
from ablrefl_jax.graphs.search.largest_set import complete, largest_set
from ablrefl_jax.graphs.search.local import make_burst
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.rules.types import Instance
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.tasks.answer import Answer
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
    budget: Budget,
    first_pass: tuple[Instance, Reflection] | None = None,
) -> Answer:
    """Search until the best set is proved, or the budget runs out or is stopped.

    Greedy's set comes whatever the time. A pass of the network cannot be cut short, so it is left
    out where the time would not do for it. Compiling is not counted.
    """
    best = _Best(config.task, graph)
    intuition = flags = np.zeros(len(graph.names), bool)
    instance, began = None, budget.elapsed
    affordable = min(budget.seconds_left * 0.6, _IF_PROVED if best.proved else math.inf)
    may_run = first_pass is None and not budget.exhausted
    if may_run and expected_seconds(config, params, graph.adjacency, budget) < affordable:
        padded = pad_graph(graph)
        first_pass = padded, reflect_on(config, params, padded, budget)
    if first_pass is not None:
        instance, (intuition, flags, *_) = first_pass
        # An unflagged conflict is what a refuted call would release.
        clashing = clashing_nodes(config.task, graph.adjacency, intuition & ~flags)
        best.repair(intuition, flags | clashing, budget)
    reflecting = budget.elapsed - began
    if not best.proved and not budget.exhausted:  # most real graphs end here, within milliseconds
        best.solver_calls += 1
        best.take(
            largest_set(config.task, graph.adjacency, budget.part(*_QUICK_PROOF), best.chosen)
        )
    if not best.proved and not budget.exhausted:
        _improve(config, params, instance, best, budget, reflecting)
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

    def repair(self, chosen: NodeSet, flags: NodeSet, budget: Budget) -> None:
        start = chosen if is_valid(self.problem, self.adjacency, chosen) else None
        kept = np.where(flags, BLANK, chosen)
        self.offer(
            complete(self.problem, self.adjacency, kept, budget.part(*_REPAIR), start).chosen
        )
        self.solver_calls += 1


def _improve(
    config: TrainConfig,
    params: Params,
    instance: Instance | None,
    best: _Best,
    budget: Budget,
    one_reflection: float,
) -> None:
    """Alternate local search with new reflections, while another core tries for a proof."""
    burst = make_burst(best.problem, best.adjacency, budget)
    head_start, proving = budget.part(*_HEAD_START), budget.part(1)
    proof: Future[Bounded] | None = None
    attempt, reflecting = 0, one_reflection
    with ThreadPoolExecutor(1) as pool:
        try:
            while not best.proved and not budget.exhausted:
                best.offer(burst(best.chosen))
                began = budget.elapsed
                due = (
                    reflecting < _REFLECTING_SHARE * began and one_reflection < budget.seconds_left
                )
                if due and instance is not None:
                    attempt += 1
                    flags = reflect_on(config, params, instance, budget, best.chosen, attempt).flags
                    best.repair(best.chosen, flags, budget)
                    reflecting += budget.elapsed - began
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
