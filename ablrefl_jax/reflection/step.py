"""One training step of Abductive Reflection, as a pure function."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.sharding import Mesh
from jaxtyping import Int, PRNGKeyArray, PyTree

from ablrefl_jax.arrays import Array
from ablrefl_jax.networks.proposal import Apply, Network, Params, Proposal
from ablrefl_jax.networks.recurrence import UntilValid, fresh_state
from ablrefl_jax.reflection.flags import with_givens
from ablrefl_jax.reflection.terms import (
    Forward,
    Scalar,
    Term,
    UnlabelledLoss,
    chain,
    from_labels,
    reinforce,
    weighted,
    within_budget,
    without_labels,
)
from ablrefl_jax.rules.types import Assignment, Instance
from ablrefl_jax.solvers.knowledge import KnowledgeBase
from ablrefl_jax.training.data import Batch
from ablrefl_jax.training.devices import over_examples
from ablrefl_jax.training.step import Metrics, TrainState, TrainStep, descend

_LATE_STAGES = 8
_LOG_PRICE_RANGE = (-7.0, 5.0)

Carried = tuple[Array, ...]
"""Each row's age in stages, then the rows' arrays. Flat, so that a checkpoint can describe it."""


def make_train_step(
    apply: Apply | Network,
    knowledge: KnowledgeBase,
    optimiser: optax.GradientTransformation,
    keep: float = 0.42,
    samples: int = 8,
    reflection_weight: float = 0.02,
    unlabelled_loss: UnlabelledLoss | None = None,
    priced: bool = False,
    in_turn: int = 0,
    mesh: Mesh | None = None,
    reading_loss: Callable[[Proposal, Assignment], Scalar] | None = None,
) -> TrainStep:
    """`make_reflection_step` on `labelled + unlabelled + reflection_weight * (consistency + size)`.

    With `priced`, the price alone holds the budget. `in_turn` and `mesh` are as in `over_examples`.
    The mean of each example's `reading_loss(proposal, labels)` is one more term.
    """
    flags = within_budget(keep, reinforce(samples), slack=1.0 if priced else 0.5)
    terms = [from_labels, weighted(reflection_weight, flags)]
    if unlabelled_loss is not None:
        terms.append(without_labels(unlabelled_loss))
    if reading_loss is not None:
        terms.append(lambda x: (x.each(reading_loss)(x.proposal, x.labels).mean(), {}))
    return make_reflection_step(apply, knowledge, optimiser, chain(*terms), in_turn, mesh)


def make_reflection_step(
    network: Apply | Network,
    knowledge: KnowledgeBase,
    optimiser: optax.GradientTransformation,
    loss: Term,
    chunk_size: int = 0,
    mesh: Mesh | None = None,
) -> TrainStep:
    """Build `step(state, batch, key) -> (state, metrics)`, for the caller to `jit` or `scan`.

    It runs the network once, and descends on `loss` of that pass. A network from `run_until_valid`
    runs one stage a step: an example keeps its row and its state until it is solved or its attempt
    ends, and the batch only fills the free rows. So the network learns what to do after hundreds
    of rounds, at the cost of a few a step. A CPU takes `chunk_size` examples at a time.
    """

    def step(state: TrainState, batch: Batch, key: PRNGKeyArray) -> tuple[TrainState, Metrics]:
        def of_params(params: Params) -> tuple[Scalar, Any]:
            now = state._replace(params=params)
            forward, measured, carried = run_forward(
                network, knowledge, now, batch, key, chunk_size, mesh
            )
            value, metrics = chain(loss, lambda _: (jnp.float32(0), measured))(forward)
            return value, (metrics, carried, forward.proposal.statistics)

        state, _, (metrics, carried, statistics) = descend(optimiser, state, of_params)
        if statistics is not None:
            means = jax.tree.map(lambda x: x.mean(0, jnp.float32), statistics)
            state = state._replace(params=state.params | {"statistics": means})
        log_price = jnp.clip(state.log_price + metrics.get("over_budget", 0), *_LOG_PRICE_RANGE)
        return state._replace(log_price=jnp.float32(log_price), carried=carried), metrics

    return step


def run_forward(
    network: Apply | Network,
    knowledge: KnowledgeBase,
    state: TrainState,
    batch: Batch,
    key: PRNGKeyArray,
    chunk_size: int = 0,
    mesh: Mesh | None = None,
) -> tuple[Forward, Metrics, Carried]:
    apply = network.train or network.apply if isinstance(network, Network) else network
    params, each = state.params, partial(over_examples, mesh=mesh)
    noise_keys, flag_keys = jax.random.split(key, (2, len(batch.labels)))
    ages, attempt = jnp.zeros(len(batch.labels), jnp.int32), 1
    if isinstance(apply, UntilValid):
        zeros = jax.vmap(partial(fresh_state, apply.advance, params))(batch.instances, noise_keys)
        (ages, (batch, memory)), attempt = _refill(state.carried, (batch, zeros)), apply.attempt
        one_stage = each(partial(_one_stage, apply), chunk_size, shared=(params,))
        proposal, memory = one_stage(batch.instances, noise_keys, memory)
    else:
        proposal = each(apply, chunk_size, shared=(params,))(batch.instances, noise_keys)

    instances = batch.instances
    broken = each(knowledge.breaks)(instances, with_givens(instances, proposal.intuition))
    # Only an attempt's last proposal reaches the host's solver, and late ones are most like it.
    late = ages >= min(attempt // 2, attempt - _LATE_STAGES)
    finished = ~broken | (ages + 1 == attempt)
    forward = Forward(
        params=params,
        instances=instances,
        labels=batch.labels,
        proposal=proposal,
        mask=instances.open & ((broken | (knowledge.value is not None)) & late)[:, None],
        finished=finished,
        keys=flag_keys,
        step=state.step,
        price=jnp.exp(state.log_price),
        knowledge=knowledge,
        mesh=mesh,
    )
    carried: Carried = ()
    if isinstance(apply, UntilValid):  # rows of age 0 make way for fresh ones
        carried = jnp.where(finished, 0, ages + 1), *jax.tree.leaves((batch, memory))
    return forward, {"network_valid": 1 - broken.mean(), "finished": finished.mean()}, carried


def _one_stage(
    network: UntilValid, params: Params, instance: Instance, key: PRNGKeyArray, memory: Any
) -> tuple[Proposal, Any]:
    memory = network.advance(params, instance, key, memory)
    return network.read(params, instance, memory), memory


def _refill(carried: Carried, fresh: PyTree) -> tuple[Int[Array, "batch"], PyTree]:
    """The ages and the rows of a step: those carried over, and `fresh` ones in the other places."""
    leaves, structure = jax.tree.flatten(fresh)
    if not carried:
        return jnp.zeros(len(leaves[0]), jnp.int32), fresh
    ages, *old = carried
    choose = jax.vmap(jnp.where)
    rows = [choose(ages > 0, *pair) for pair in zip(old, leaves, strict=True)]
    return ages, jax.tree.unflatten(structure, rows)
