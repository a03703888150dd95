"""A trained graph network with its solver, on a list of graphs or on one."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ablrefl_jax.arrays import take
from ablrefl_jax.compiling import built_once
from ablrefl_jax.constants import BLANK, has_solution
from ablrefl_jax.driver.parallel import in_parallel
from ablrefl_jax.driver.proposing import Summarise, propose_all
from ablrefl_jax.graphs.algorithms import NodeSet
from ablrefl_jax.graphs.bodies import GatedGraphBody, NodeBody
from ablrefl_jax.graphs.knowledge import make_graph_knowledge_base
from ablrefl_jax.graphs.network import make_graph_network
from ablrefl_jax.graphs.search.local import compiled
from ablrefl_jax.networks.model import Network
from ablrefl_jax.networks.proposal import Apply, Params, Proposal, doubt
from ablrefl_jax.reflection.flags import top_flags
from ablrefl_jax.reflection.rectification import Rectified
from ablrefl_jax.reflection.solving import make_rectifier
from ablrefl_jax.rules.types import Instance
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.solvers.knowledge import KnowledgeBase
from ablrefl_jax.training.config import TrainConfig

BODIES = {"compact": NodeBody, "paper": GatedGraphBody}


class Reflection(NamedTuple):
    intuition: NodeSet
    flags: NodeSet
    flag_logits: Float[np.ndarray, "nodes"]
    doubts: Float[np.ndarray, "nodes"]


def network_for(config: TrainConfig) -> Network:
    return make_graph_network(config.task, BODIES[config.body](config.width, config.rounds))


def reflect_on_all(
    config: TrainConfig, params: Params, instances: Sequence[Instance]
) -> list[Reflection]:
    """One pass of the network on each graph."""
    apply, summarise = built_once(_first_attempt, config)
    found = _by_size(in_parallel(partial(propose_all, apply, summarise, params)), instances)
    return [_unpadded(*pair) for pair in zip(instances, found, strict=True)]


def _first_attempt(config: TrainConfig) -> tuple[Apply, Summarise]:
    def apply(params: Params, instance: Instance, key: PRNGKeyArray) -> Proposal:
        return network_for(config).apply(params, instance, jax.random.split(key)[0])

    return apply, partial(_summary, config.keep, 0)


def reflect_on(
    config: TrainConfig,
    params: Params,
    instance: Instance,
    budget: Budget,
    incumbent: NodeSet | None = None,
    attempt: int = 0,
) -> Reflection:
    """One pass on one graph, flagging the network's own intuition or else `incumbent`.

    Each later `attempt` has other noise and draws its flags at random, so as to try new repairs.
    """
    judged = np.full(len(instance.givens), BLANK, np.int32)
    if incumbent is not None:
        judged[: len(incumbent)] = incumbent
    arguments = params, instance, judged, attempt
    return _unpadded(instance, compiled(_reflect, budget, config, *arguments)(*arguments))


@partial(jax.jit, static_argnums=0)
def _reflect(
    config: TrainConfig, params: Params, instance: Instance, judged: Array, attempt: Array
) -> tuple[Array, ...]:
    network_key, flag_key = jax.random.split(jax.random.key(attempt))
    apply: Any = network_for(config).apply
    chance = jnp.where(attempt > 0, jax.random.logistic(flag_key, judged.shape), 0)
    return _summary(config.keep, chance, instance, apply(params, instance, network_key, judged))


def _summary(
    keep: float, chance: Array | float, instance: Instance, proposal: Proposal
) -> tuple[Array, ...]:
    flags = top_flags(proposal.flag_logits + chance, instance.open, keep)
    return proposal.intuition == 1, flags, proposal.flag_logits, doubt(proposal.logits)


def _unpadded(instance: Instance, summary: Sequence[Any]) -> Reflection:
    return Reflection(*(np.asarray(each)[: int(instance.real.sum())] for each in summary))


def repair_once(
    problem: str,
    instances: Sequence[Instance],
    intuitions: Sequence[NodeSet],
    flags: Sequence[NodeSet],
    seconds: float,
) -> list[tuple[NodeSet | None, Rectified]]:
    """The paper's one solver call on each graph: the set, if there is one, and the whole result."""

    def padded(sets: Sequence[NodeSet]) -> list[NodeSet]:
        pairs = zip(sets, instances, strict=True)
        return [np.pad(nodes, (0, len(each.givens) - len(nodes))) for nodes, each in pairs]

    rectify = make_rectifier(built_once(_knowledge, problem, seconds), once=True)
    results = _by_size(rectify, instances, padded(intuitions), padded(flags))
    return [
        (result.solution[: len(nodes)] == 1 if has_solution(result.status) else None, result)
        for result, nodes in zip(results, flags, strict=True)
    ]


def _knowledge(problem: str, seconds: float) -> KnowledgeBase:
    return make_graph_knowledge_base(problem, work=None, seconds=seconds)


def _by_size(function: Callable[..., Any], *columns: Sequence[Any]) -> list[Any]:
    """A function of batches on each row of `columns`. Those of one padded size go together."""
    rows = list(zip(*columns, strict=True))
    groups = defaultdict(list)
    results: dict[int, Any] = {}
    for number, row in enumerate(rows):
        groups[tuple(np.shape(x) for x in jax.tree.leaves(row))].append(number)
    for numbers in groups.values():
        batch = jax.tree.map(lambda *each: np.stack(each), *(rows[x] for x in numbers))
        found = function(*batch)
        results |= {number: take(found, place) for place, number in enumerate(numbers)}
    return [results[number] for number in range(len(rows))]
