"""The search for a large clique or independent set, for as long as is allowed."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy import sparse

from ablrefl_jax.constants import BLANK, Status, has_solution
from ablrefl_jax.graphs.algorithms import (
    Matrix,
    NodeSet,
    clashing_nodes,
    conflict_counts,
    greedy,
    is_valid,
)
from ablrefl_jax.graphs.padding import adjacency_of, pad_graph
from ablrefl_jax.graphs.passes import expected_seconds, reflect_on
from ablrefl_jax.graphs.search.independent_sets import Bounded
from ablrefl_jax.graphs.search.largest_set import complete, largest_set
from ablrefl_jax.graphs.search.local import make_burst
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.reflection.repairs import Repair, no_repair
from ablrefl_jax.reflection.solution import Solution
from ablrefl_jax.rules.types import Instance
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.solvers.callback import one_at_a_time
from ablrefl_jax.solvers.cancelling import Cancellation
from ablrefl_jax.training.config import TrainConfig

# Shares of the time that is left, and the most seconds.
_REPAIR, _QUICK_PROOF, _HEAD_START = (0.1, 0.25), (0.1, 0.25), (0.05, 5.0)
_REFLECTING_SHARE = 0.1
_IF_PROVED = 0.1  # seconds, for an intuition that can only be shown


def improve(config: TrainConfig, params: Params, seconds: float | None) -> Repair:
    """`search` as a repair."""

    @one_at_a_time  # a search has all the cores
    def revise(instance: Instance, proposed: Solution) -> Solution:
        if np.any(np.not_equal(instance.givens, BLANK) & instance.real):
            raise ValueError("the search takes no givens; `rectify` and `once=True` do")
        budget = Budget(None, seconds, Cancellation())
        found = search(config, params, adjacency_of(instance), budget, (instance, proposed))
        return with_size(found, len(instance.givens))

    return no_repair.then(revise)


def with_bound(problem: str, instance: Instance, found: Solution) -> Solution:
    """For `Repair.then`, after one solver call."""
    size = np.sum(found.solution == 1)
    proved = found.status == Status.OPTIMAL
    bound = size if proved else _plain_bound(problem, adjacency_of(instance))
    is_best = has_solution(found.status) and size == bound
    status = Status.OPTIMAL if is_best else found.status
    return found._replace(status=np.int32(status), bound=np.int32(bound))


def search(
    config: TrainConfig,
    params: Params,
    adjacency: sparse.csr_array,
    budget: Budget,
    first_pass: tuple[Instance, Solution] | None = None,
) -> Solution:
    """Search until the best set is proved, or the budget runs out or is stopped.

    Greedy's set comes whatever the time. A pass of the network cannot be cut short, so without
    `first_pass` it is left out where the time would not do for it. Compiling is not counted.
    """
    best, began = _Best(config.task, adjacency), budget.elapsed
    instance: Any = None
    intuition = flags = np.zeros(adjacency.shape[0], bool)
    affordable = min(budget.seconds_left * 0.6, _IF_PROVED if best.proved else math.inf)
    if first_pass is not None:
        instance, proposed = first_pass[0], with_size(first_pass[1], len(flags))
        intuition, flags = np.equal(proposed.intuition, 1), proposed.flagged  # type: ignore[arg-type]
    elif not budget.exhausted and expected_seconds(config, params, adjacency, budget) < affordable:
        instance = pad_graph(adjacency)
        intuition, flags = reflect_on(config, params, instance, budget)
    if instance is not None:
        # An unflagged conflict is what a refuted call would release.
        clashing = clashing_nodes(config.task, adjacency, intuition & ~flags)
        best.passes += 1
        best.repair(intuition, flags | clashing, budget)
    reflecting = budget.elapsed - began
    if not best.proved and not budget.exhausted:  # most real graphs end here, within milliseconds
        best.solver_calls += 1
        best.take(largest_set(config.task, adjacency, budget.part(*_QUICK_PROOF), best.chosen))
    if not best.proved and not budget.exhausted:
        _keep_improving(config, params, instance, best, budget, reflecting)
    return Solution(
        status=np.int32(Status.OPTIMAL if best.proved else Status.SOLVED),
        solution=np.int32(best.chosen),
        flagged=flags,
        solver_calls=np.int32(best.solver_calls),
        propagations=np.int32(0),
        intuition=np.int32(intuition),
        rounds=np.int32(best.passes * config.rounds),
        bound=np.int32(best.bound),
    )


def with_size(found: Solution, size: int) -> Solution:
    """One graph's result, padded or cut to `size` nodes."""
    arrays = {name: x for name, x in found._asdict().items() if np.ndim(x)}
    return found._replace(**{k: np.pad(x, (0, size))[:size] for k, x in arrays.items()})


class _Best:
    """The largest valid set and the lowest bound so far."""

    def __init__(self, problem: str, adjacency: sparse.csr_array) -> None:
        self.problem, self.adjacency = problem, adjacency
        self.chosen, self.bound = greedy(problem, adjacency), _plain_bound(problem, adjacency)
        self.solver_calls = self.passes = 0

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


def _keep_improving(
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
    reflecting = one_reflection
    with ThreadPoolExecutor(1) as pool:
        try:
            while not best.proved and not budget.exhausted:
                best.offer(burst(best.chosen))
                began = budget.elapsed
                due = (
                    reflecting < _REFLECTING_SHARE * began and one_reflection < budget.seconds_left
                )
                if due and instance is not None:
                    _, flags = reflect_on(
                        config, params, instance, budget, best.chosen, best.passes
                    )
                    best.passes += 1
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


def _plain_bound(problem: str, adjacency: Matrix) -> int:
    """No set is larger than one of its members and all that do not conflict with it."""
    everything = np.ones(adjacency.shape[0], bool)
    conflicts = conflict_counts(problem, adjacency, everything)
    return int(np.max(len(everything) - conflicts, initial=0))
