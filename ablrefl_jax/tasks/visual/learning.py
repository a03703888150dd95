"""The network of visual Sudoku, and its training: SimCLR first, if asked for, then reflection."""

from collections.abc import Callable
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import PRNGKeyArray

from ablrefl_jax.arrays import Array
from ablrefl_jax.networks.bodies import CandidateBody, CellBody
from ablrefl_jax.networks.images import SymbolReader, distort
from ablrefl_jax.networks.perception import with_perception
from ablrefl_jax.networks.proposal import RULED_OUT, Network, Params, Proposal
from ablrefl_jax.reflection.learner import from_reading, reflective_learner, summarise
from ablrefl_jax.reflection.perception import contrastive_loss
from ablrefl_jax.rules.types import Instance, Rules
from ablrefl_jax.solvers.knowledge import make_knowledge_base
from ablrefl_jax.solvers.sat import SatSolver
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.data import Batch
from ablrefl_jax.training.devices import data_mesh, over_examples
from ablrefl_jax.training.learner import Learner, Row
from ablrefl_jax.training.step import Metrics, TrainState, TrainStep, descend

# Reading the images again in the backward pass is quicker than storing their patches.
READER = nn.remat(SymbolReader, prevent_cse=False)(10)

_BODIES: dict[str, Any] = {"compact": partial(CandidateBody, packs=False), "paper": CellBody}
_PROJECTION = 48
_CONTRAST_STRENGTH = 1.6


def network_for(rules: Rules, config: TrainConfig) -> Network:
    network = with_perception(READER, rules, _BODIES[config.body](config.width, config.rounds))

    def apply(params: Params, instance: Instance, key: PRNGKeyArray) -> Proposal:
        return with_empty_cells(network.apply(params, instance, key), instance)

    def train(params: Params, instance: Instance, key: PRNGKeyArray) -> Proposal:
        images = distort(
            jax.random.fold_in(key, 1), jnp.asarray(instance.inputs), config.distortion
        )
        return network.apply(params, instance._replace(inputs=images), key)

    return Network(network.init, apply, train=train)


def with_empty_cells(proposal: Proposal, instance: Instance) -> Proposal:
    """No doubt of the reader's puts a digit where there is no ink."""
    has_ink = jnp.any(jnp.asarray(instance.inputs), (-2, -1))[:, None]
    blank = jnp.where(jnp.arange(READER.symbols) == 0, 0, RULED_OUT)
    return proposal._replace(reading=jnp.where(has_ink, jnp.asarray(proposal.reading), blank))


def visual_learner(rules: Rules, config: TrainConfig, batch_at: Callable[[int], Batch]) -> Learner:
    # Flags may erase givens, so what is kept must also pin the solution down.
    knowledge = make_knowledge_base(rules, SatSolver(rules, only_unique=True), config.bonus)
    network = network_for(rules, config)
    learner = reflective_learner(config, network, knowledge, batch_at, from_reading(rules))
    if not config.pretrain_steps:
        return learner

    def init(key: PRNGKeyArray) -> Params:
        start = jax.nn.initializers.lecun_normal()
        projection = start(jax.random.fold_in(key, 2), (READER.width, _PROJECTION), jnp.float32)
        return learner.init(key) | {"projection": projection}

    make_step = partial(_pretraining_first, config.pretrain_steps, learner)
    return learner._replace(init=init, make_step=make_step, summarise=_summarise)


def _pretraining_first(
    steps: int, learner: Learner, optimiser: optax.GradientTransformation
) -> TrainStep:
    reflect = jax.jit(learner.make_step(optimiser))

    def step(state: TrainState, batch: Batch, key: PRNGKeyArray) -> tuple[TrainState, Metrics]:
        nothing = jax.tree.map(jnp.zeros_like, jax.eval_shape(reflect, state, batch, key)[1])

        def pretrain() -> tuple[TrainState, Metrics]:
            following, loss, _ = descend(optimiser, state, partial(_contrast, batch.instances, key))
            return following, nothing | {"contrastive_loss": loss}

        def train() -> tuple[TrainState, Metrics]:
            following, metrics = reflect(state, batch, key)
            return following, metrics | {"contrastive_loss": jnp.float32(0)}

        return jax.lax.cond(state.step < steps, pretrain, train)

    return step


def _contrast(instances: Instance, key: PRNGKeyArray, params: Params) -> tuple[Array, None]:
    """Two views of half the images cost as much as a step on whole boards."""

    def project(params: Params, images: Array, key: PRNGKeyArray) -> Array:
        views = distort(key, jnp.stack([images[::2]] * 2, 1), _CONTRAST_STRENGTH)
        outputs: Any = READER.apply({"params": params["reader"]}, views)
        return jax.nn.relu(outputs[1]) @ params["projection"]

    keys = jax.random.split(key, len(instances.givens))
    projections = over_examples(project, 1, data_mesh(), (params,))(instances.inputs, keys)
    return contrastive_loss(projections.reshape(-1, 2, _PROJECTION)), None


def _summarise(row: Row) -> str:
    if row["contrastive_loss"] > row["labelled_loss"]:
        return f"contrastive loss {row['contrastive_loss']:.2f}"
    return summarise(row)
