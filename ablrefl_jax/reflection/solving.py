"""The batched driver: propose, flag and repair any number of instances.

Its programs are kept for each network and knowledge base, and take the parameters as arguments,
so that new weights compile nothing.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Bool

from ablrefl_jax.compiling import built_once
from ablrefl_jax.driver.batching import holds_the_weights
from ablrefl_jax.driver.parallel import in_parallel
from ablrefl_jax.driver.proposing import Summarise, propose_all
from ablrefl_jax.networks.proposal import Apply, Params, Proposal
from ablrefl_jax.reflection.flags import reflect
from ablrefl_jax.reflection.rectification import Rectified, Search, begin_search
from ablrefl_jax.reflection.repairs import Repairer
from ablrefl_jax.rules.types import Assignment, Instance, Mask
from ablrefl_jax.solvers.knowledge import KnowledgeBase

Flag = Callable[[Instance, Proposal], Mask]


def make_proposer(apply: Apply, params: Params) -> Callable[[Instance], Proposal]:
    """The network on a batch."""
    return in_parallel(partial(propose_all, apply, _safe_to_keep(_whole_proposal, params), params))


def make_rectifier(knowledge: KnowledgeBase, once: bool) -> Callable[..., Rectified]:
    """`rectify` on a batch: `(instances, intuitions, flags) -> Rectified`."""
    repairer = built_once(Repairer, knowledge, once)
    return in_parallel(lambda *batch: repairer.finish(batch[0], repairer.begin(*batch)))


def make_batch_solver(
    apply: Apply,
    params: Params,
    knowledge: KnowledgeBase,
    once: bool = False,
    flag: Flag = lambda _, proposal: reflect(proposal),
    halt_early: bool = True,
) -> Callable[[Instance], tuple[np.ndarray, Rectified]]:
    """Propose, `flag` and `rectify` on a batch: `instances -> (intuitions, Rectified)`.

    A network from `deliberate` halts early on an instance that propagation can already repair.
    With `once`, or without `halt_early`, it goes on until it is valid or out of rounds.
    """
    repairer = built_once(Repairer, knowledge, once)
    begin = _safe_to_keep(built_once(_beginning, knowledge, flag), params)

    def shortcut(instances: Instance, summary: Any) -> tuple[Bool[np.ndarray, "batch"], Any]:
        return repairer.propagate(instances, summary[1]).budget <= 0, summary

    halts = shortcut if halt_early and not once and repairer.propagates else None

    @in_parallel
    def solve(instances: Instance) -> tuple[np.ndarray, Rectified]:
        intuitions, searches = propose_all(apply, begin, params, instances, halts)
        return intuitions, repairer.finish(instances, searches)

    return solve


def _safe_to_keep(summarise: Summarise, params: Params) -> Summarise:
    """A new function gets a new program, as weights that are compiled into one need."""
    return summarise if holds_the_weights(params) else partial(summarise)


def _whole_proposal(_: Instance, proposal: Proposal) -> Proposal:
    return proposal


def _beginning(knowledge: KnowledgeBase, flag: Flag) -> Summarise:
    def begin(instance: Instance, proposal: Proposal) -> tuple[Assignment, Search]:
        intuition = proposal.intuition
        return intuition, begin_search(knowledge, instance, intuition, flag(instance, proposal))

    return begin
