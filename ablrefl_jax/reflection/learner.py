"""The one way to train a reflective network, for `fit` and for the tasks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from ablrefl_jax.arrays import take
from ablrefl_jax.networks.proposal import Network, Proposal
from ablrefl_jax.reflection.perception import reading_loss
from ablrefl_jax.reflection.step import make_reflection_step
from ablrefl_jax.reflection.targets import solver_labelled_loss
from ablrefl_jax.reflection.terms import (
    Forward,
    Scalar,
    Term,
    chain,
    from_labels,
    reinforce,
    weighted,
    within_budget,
    without_labels,
)
from ablrefl_jax.rules.energy import rules_energy
from ablrefl_jax.rules.types import Instance, Rules
from ablrefl_jax.solvers.knowledge import KnowledgeBase
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.data import Batch, is_labelled
from ablrefl_jax.training.devices import data_mesh
from ablrefl_jax.training.learner import Learner, Row
from ablrefl_jax.training.step import Metrics

_SHARE_WITHOUT_SOLVER = 0.3
_ENERGY_WEIGHT = 4.0  # at 1, the scatter of the solver's targets undoes what colouring has learned


def reflective_learner(
    config: TrainConfig,
    network: Network,
    knowledge: KnowledgeBase,
    batch_at: Callable[[int], Batch],
    *more: Term,
    estimator: Term | None = None,
    chunk_size: int = 1,
) -> Learner:
    """It learns from the labels, from the flags' reward, and from any `more` terms."""
    flags = within_budget(config.keep, estimator or reinforce(config.samples))
    loss = chain(from_labels, weighted(config.reflection_weight, flags), *more)
    options: Any = {"loss": loss, "chunk_size": chunk_size, "mesh": data_mesh()}
    return Learner(
        lambda key: network.init(key, take(batch_at(1).instances, 0)),
        partial(make_reflection_step, network, knowledge, **options),
        batch_at,
        summarise=summarise,
    )


def from_solver(config: TrainConfig, rules: Rules | None, examples: Batch) -> Term:
    """Teach the examples that have no label, unless `config.labels` hid it on purpose."""
    if config.labels or is_labelled(examples).all():
        return chain()

    def term(forward: Forward) -> tuple[Scalar, Metrics]:
        return without_labels(partial(_unlabelled_loss, config, rules, forward.knowledge))(forward)

    return term


def _unlabelled_loss(
    config: TrainConfig,
    rules: Rules | None,
    knowledge: KnowledgeBase,
    instance: Instance,
    proposal: Proposal,
    step: Array,
) -> Scalar:
    by_solver = partial(solver_labelled_loss, knowledge, instance, proposal)
    if rules is None or knowledge.value is not None:
        return by_solver()
    # Until the network breaks the rules' symmetry, the nearest solution is a random one.
    begun = step >= _SHARE_WITHOUT_SOLVER * config.steps
    energy = rules_energy(instance.own_rules_or(rules), proposal.logits)
    return _ENERGY_WEIGHT * energy + jax.lax.cond(begun, by_solver, lambda: jnp.zeros_like(energy))


def from_reading(rules: Rules | None) -> Term:
    """`reading_loss`, if the network's proposals have a reading."""

    def of_one(instance: Instance, proposal: Proposal, labels: Array) -> Scalar:
        return reading_loss(rules and instance.own_rules_or(rules), proposal, labels)

    def term(forward: Forward) -> tuple[Scalar, Metrics]:
        if forward.proposal.reading is None:
            return jnp.float32(0), {}
        loss = forward.each(of_one)(forward.instances, forward.proposal, forward.labels).mean()
        return loss, {"reading_loss": loss}

    return term


def of_finished(row: Row) -> Row:
    """With the shares valid and flagged as those of the examples whose attempt has ended."""
    shares = row.keys() & {"network_valid", "flagged"}
    return row | {name: row[name] / (row.get("finished") or 1) for name in shares}


def summarise(row: Row) -> str:
    return "valid alone {network_valid:.0%}, flagged {flagged:.1%}".format_map(of_finished(row))
