"""The one path from instances to answers: propose, flag and repair.

Programs are kept for each network, knowledge base and repair, and take the parameters as
arguments, so that new weights compile nothing.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from ablrefl_jax.arrays import take
from ablrefl_jax.compiling import built_once
from ablrefl_jax.driver.batching import in_batches
from ablrefl_jax.driver.parallel import in_parallel
from ablrefl_jax.driver.proposing import Summarise, propose_all
from ablrefl_jax.networks.proposal import Apply, Network, Params, Proposal
from ablrefl_jax.reflection.flags import reflect, top_flags
from ablrefl_jax.reflection.repairs import Repair, one_call, release_cores
from ablrefl_jax.reflection.solution import Solution
from ablrefl_jax.rules.types import Instance, Mask
from ablrefl_jax.solvers.knowledge import KnowledgeBase, propagates

Flag = Callable[[Instance, Proposal], Mask]


def by_sign(_: Instance, proposal: Proposal) -> Mask:
    return reflect(proposal)


def by_rank(keep: float) -> Flag:
    """The highest-ranked flags that leave the share `keep`: the choice under an objective."""
    return built_once(partial, _highest_ranked, keep)


def _highest_ranked(keep: float, instance: Instance, proposal: Proposal) -> Mask:
    return top_flags(proposal.flag_logits, instance.open, keep)


def solve(
    network: Network,
    params: Params,
    knowledge: KnowledgeBase,
    instances: Instance,
    repair: Repair = release_cores,
    flag: Flag = by_sign,
) -> Solution:
    """Solve one instance or a batch of any size, on all cores and devices. The result is on NumPy.

    Limits on time or work are those of the knowledge base's solver, or of the repair.
    """
    begin = built_once(_beginning, knowledge, repair.init, flag)
    shortcut = None
    if repair.shortcut is not None and propagates(knowledge):
        shortcut = partial(_take_shortcut, partial(repair.shortcut, knowledge))

    def on_part(part: Instance) -> Solution:
        intuition, effort, states = propose_all(network.apply, begin, params, part, shortcut)
        found = repair.finish(knowledge, _without_inputs(part), states)
        own = {"intuition": intuition, **({} if effort is None else effort._asdict())}
        return found._replace(**{x: own[x] for x in own if getattr(found, x) is None})

    return _on_batch(in_parallel(on_part), instances)


def propose(network: Network, params: Params, instances: Instance) -> Proposal:
    """The network alone, on one instance or a batch of any size."""
    run = partial(propose_all, network.apply, _whole_proposal, params)
    return _on_batch(in_parallel(run), instances)


def repair_batch(
    knowledge: KnowledgeBase,
    repair: Repair,
    instances: Instance,
    proposals: Proposal | None = None,
    flags: PyTree = None,
) -> Solution:
    """The second half of `solve`, for flags from elsewhere. `solver_alone` needs no proposals."""
    begin = built_once(in_batches, built_once(partial, repair.init, knowledge))
    finish = in_parallel(lambda *part: repair.finish(knowledge, part[0], begin(*part)))
    return finish(_without_inputs(instances), proposals, flags)


def make_batch_solver(
    apply: Apply,
    params: Params,
    knowledge: KnowledgeBase,
    once: bool = False,
    flag: Flag = by_sign,
    halt_early: bool = True,
) -> Callable[[Instance], tuple[Any, Solution]]:
    """`solve` as a function `instances -> (intuitions, Solution)`.

    A network from `run_until_valid` halts early on an instance that propagation can already
    repair. With `once`, or without `halt_early`, it goes on until it is valid or out of rounds.
    """
    network, repair = Network(None, apply), default_repair(once, halt_early)  # type: ignore[arg-type]

    def solve_batch(instances: Instance) -> tuple[Any, Solution]:
        found = solve(network, params, knowledge, instances, repair, flag)
        return found.intuition, found

    return solve_batch


def default_repair(once: bool, halt_early: bool = True) -> Repair:
    if once:
        return one_call
    return release_cores if halt_early else release_cores._replace(shortcut=None)


def _beginning(knowledge: KnowledgeBase, init: Callable[..., PyTree], flag: Flag) -> Summarise:
    def begin(instance: Instance, proposal: Proposal) -> PyTree:
        state = init(knowledge, _without_inputs(instance), proposal, flag(instance, proposal))
        return proposal.intuition, proposal.effort, state

    return begin


def _take_shortcut(shortcut: Callable[..., Any], instances: Instance, summary: PyTree) -> Any:
    return shortcut(_without_inputs(instances), summary[-1]), summary


def _whole_proposal(_: Instance, proposal: Proposal) -> Proposal:
    return proposal


def _without_inputs(instances: Instance) -> Instance:
    """They are large, and for the network alone."""
    return instances._replace(inputs=None)


def _on_batch(function: Callable[[Instance], PyTree], instances: Instance) -> PyTree:
    instances = on_numpy(instances)
    if instances.givens.ndim == 2:
        return function(instances)
    return take(function(take(instances, None)), 0)


def on_numpy(instances: Instance) -> Instance:
    """One instance or a batch, whose givens may have been lists."""
    if not isinstance(instances, Instance):
        raise TypeError(f"expected an Instance, such as Instance(givens), not {type(instances)}")
    givens: Any = np.asarray(instances.givens)
    if givens.ndim not in (1, 2) or (givens.dtype.kind == "f" and np.any(givens % 1)):
        raise ValueError("givens are whole numbers: a row for one instance, or rows for a batch")
    return jax.tree.map(np.asarray, instances._replace(givens=givens))
