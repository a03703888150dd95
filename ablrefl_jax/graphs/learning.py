"""What teaches a graph's intuition when it has no label, and the training step."""

import math

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from ablrefl_jax.constants import BLANK
from ablrefl_jax.graphs.knowledge import make_graph_knowledge_base
from ablrefl_jax.graphs.node_sets import chosen_nodes, conflict_sum, is_clique, set_energy
from ablrefl_jax.graphs.reflector import network_for
from ablrefl_jax.networks.proposal import Proposal
from ablrefl_jax.reflection.losses import labelled_loss
from ablrefl_jax.rules.types import Instance
from ablrefl_jax.solvers.knowledge import KnowledgeBase
from ablrefl_jax.tasks.defaults import in_turn
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.devices import data_mesh
from ablrefl_jax.training.step import TrainStep, make_train_step

# Starting warm keeps the network from settling on the first valid sets that it finds. Ending above
# zero leaves it unsure where the choice is close, and those nodes are the ones worth flagging.
_FIRST_TEMPERATURE, _LAST_TEMPERATURE, _COOLING_SHARE = 0.5, 0.2, 0.9
_REWARD_WORK = 0.02
_STEPS_AN_ESCAPE = 8


def make_step(config: TrainConfig, optimiser: optax.GradientTransformation) -> TrainStep:
    knowledge = make_graph_knowledge_base(config.task, config.bonus, _REWARD_WORK)
    cooling = optax.linear_schedule(
        _FIRST_TEMPERATURE, _LAST_TEMPERATURE, math.ceil(_COOLING_SHARE * config.steps)
    )

    def unlabelled(instance: Instance, proposal: Proposal, step: Array) -> Array:
        # Each graph counts alike, whether its sets hold three nodes or three hundred.
        size = jnp.sum(jax.nn.softmax(proposal.logits)[:, 1], where=instance.real)
        scale = jax.lax.stop_gradient(jnp.maximum(size, 3))
        energy = set_energy(config.task, instance, proposal.logits, cooling(step)) / scale
        if not is_clique(config.task) or config.labels is None:
            return energy
        return energy + escape_loss(knowledge, instance, proposal, step % _STEPS_AN_ESCAPE == 0)

    return make_train_step(
        network_for(config).apply,
        knowledge,
        optimiser,
        config.keep,
        config.samples,
        config.reflection_weight,
        unlabelled,
        in_turn=in_turn(config),
        mesh=data_mesh(),
    )


def escape_loss(
    knowledge: KnowledgeBase, instance: Instance, proposal: Proposal, due: Array | bool
) -> Float[Array, ""]:
    """If the intuition is a maximal clique and the solver knows a larger, the loss against that.

    The energy has no gradient from one maximal clique to another. Under it alone, a network that
    is sure of its choice drifts towards picking any.
    """
    chosen = chosen_nodes(instance, proposal.intuition)
    unblocked = conflict_sum("clique", instance, chosen.astype(jnp.float32)) == 0
    is_stuck = jnp.all(unblocked == chosen, where=instance.real)
    found = knowledge.abduce(instance, jnp.full(len(chosen), BLANK), due & is_stuck).solution
    better = chosen_nodes(instance, found)
    differs = (better != chosen) & (better.sum() > chosen.sum())
    return labelled_loss(proposal.logits, jnp.where(differs, found, BLANK))
