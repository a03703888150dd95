"""What teaches a graph's intuition when it has no label."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Float

from ablrefl_jax.arrays import Array
from ablrefl_jax.constants import BLANK
from ablrefl_jax.graphs.knowledge import make_graph_knowledge_base
from ablrefl_jax.graphs.network import network_for
from ablrefl_jax.graphs.node_sets import chosen_nodes, conflict_sum, is_clique, set_energy
from ablrefl_jax.networks.proposal import Proposal
from ablrefl_jax.reflection.learner import reflective_learner
from ablrefl_jax.reflection.losses import labelled_loss
from ablrefl_jax.reflection.terms import without_labels
from ablrefl_jax.rules.types import Instance
from ablrefl_jax.solvers.knowledge import KnowledgeBase
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.data import Batch
from ablrefl_jax.training.learner import Learner

# Starting warm keeps the network from settling on the first valid sets that it finds. Ending above
# zero leaves it unsure where the choice is close, and those nodes are the ones worth flagging.
_FIRST_TEMPERATURE, _LAST_TEMPERATURE, _COOLING_SHARE = 0.5, 0.2, 0.9
_REWARD_WORK = 0.02
_STEPS_AN_ESCAPE = 8


def graph_learner(config: TrainConfig, batch_at: Callable[[int], Batch]) -> Learner:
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

    network, term = network_for(config), without_labels(unlabelled)
    return reflective_learner(config, network, knowledge, batch_at, term, chunk_size=8)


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
