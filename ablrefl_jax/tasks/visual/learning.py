"""The network of visual Sudoku, and its step: SimCLR first, if asked for, and then reflection."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray

from ablrefl_jax.networks.bodies import CandidateBody, CellBody
from ablrefl_jax.networks.images import SymbolReader, distort
from ablrefl_jax.networks.model import Network
from ablrefl_jax.networks.perception import as_instance, make_visual_network
from ablrefl_jax.networks.proposal import Params, Proposal
from ablrefl_jax.reflection.perception import contrastive_loss, reading_loss
from ablrefl_jax.rules.types import Instance, Rules
from ablrefl_jax.solvers.knowledge import make_knowledge_base
from ablrefl_jax.solvers.sat import SatSolver
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.devices import data_mesh, over_examples
from ablrefl_jax.training.step import (
    Batch,
    Metrics,
    TrainState,
    TrainStep,
    descend,
    make_train_step,
)

_BODIES: dict[str, Any] = {"compact": partial(CandidateBody, packs=False), "paper": CellBody}
_READER = SymbolReader(10)
_PROJECTION = 48
_CONTRAST_STRENGTH = 1.6


def network_for(rules: Rules, config: TrainConfig) -> Network:
    return make_visual_network(rules, _BODIES[config.body](config.width, config.rounds))


def init_params(rules: Rules, config: TrainConfig, key: PRNGKeyArray) -> Params:
    params = network_for(rules, config).init(key, as_instance(jnp.zeros((81, 28, 28))))
    if config.pretrain_steps:
        shape = _READER.width, _PROJECTION
        params["projection"] = jax.nn.initializers.lecun_normal()(jax.random.fold_in(key, 1), shape)
    return params


def make_step(
    rules: Rules, config: TrainConfig, optimiser: optax.GradientTransformation
) -> TrainStep:
    network = network_for(rules, config)

    def on_distorted(params: Params, instance: Instance, key: PRNGKeyArray) -> Proposal:
        images = distort(
            jax.random.fold_in(key, 1), jnp.asarray(instance.features), config.distortion
        )
        return network.apply(params, instance._replace(features=images), key)

    # Flags may erase givens, so what is kept must also pin the solution down.
    knowledge = make_knowledge_base(rules, SatSolver(rules, only_unique=True), config.bonus)
    reflect = make_train_step(
        on_distorted,
        knowledge,
        optimiser,
        config.keep,
        config.samples,
        config.reflection_weight,
        in_turn=1,
        mesh=data_mesh(),
        reading_loss=partial(reading_loss, rules),
    )
    if not config.pretrain_steps:
        return reflect
    reflect = jax.jit(reflect)

    def step(state: TrainState, batch: Batch, key: PRNGKeyArray) -> tuple[TrainState, Metrics]:
        nothing = jax.tree.map(jnp.zeros_like, jax.eval_shape(reflect, state, batch, key)[1])

        def pretrain() -> tuple[TrainState, Metrics]:
            loss, gradients = jax.value_and_grad(_contrast)(state.params, batch.instances, key)
            return descend(optimiser, state, gradients), nothing | {"contrastive_loss": loss}

        def train() -> tuple[TrainState, Metrics]:
            following, metrics = reflect(state, batch, key)
            return following, metrics | {"contrastive_loss": jnp.float32(0)}

        return jax.lax.cond(state.step < config.pretrain_steps, pretrain, train)

    return step


def _contrast(params: Params, instances: Instance, key: PRNGKeyArray) -> Array:
    """Two views of half the images cost as much as a step on whole boards."""

    def project(params: Params, images: Array, key: PRNGKeyArray) -> Array:
        views = distort(key, jnp.stack([images[::2]] * 2, 1), _CONTRAST_STRENGTH)
        outputs: Any = _READER.apply({"params": params["reader"]}, views)
        return jax.nn.relu(outputs[1]) @ params["projection"]

    keys = jax.random.split(key, len(instances.givens))
    projections = over_examples(project, 1, data_mesh(), (params,))(instances.features, keys)
    return contrastive_loss(projections.reshape(-1, 2, _PROJECTION))
