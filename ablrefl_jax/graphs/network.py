"""A graph body under the intuition and reflection heads for sets of nodes."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Float, PRNGKeyArray

from ablrefl_jax.arrays import Array
from ablrefl_jax.compiling import built_once
from ablrefl_jax.constants import BLANK
from ablrefl_jax.graphs.bodies import GatedGraphBody, NodeBody, Nodes
from ablrefl_jax.graphs.node_sets import chosen_nodes, conflict_sum
from ablrefl_jax.networks.proposal import RULED_OUT, Network, Params, Proposal, one_pass
from ablrefl_jax.rules.types import Assignment, Instance, Mask
from ablrefl_jax.training.config import TrainConfig

BODIES = {"compact": NodeBody, "paper": GatedGraphBody}


def node_noise(key: PRNGKeyArray, size: int) -> Float[Array, "size 2"]:
    """It breaks the ties between like nodes. A key for each makes it the same under padding."""
    draw = jax.vmap(lambda node: jax.random.uniform(jax.random.fold_in(key, node), (2,)))
    return 4 * draw(jnp.arange(size)) - 2


class SetReflectionHead(nn.Module):
    """Each node's flag logit, for a given set: the network's doubt, plus a learned correction.

    A flag helps only along with others (a node can enter once its rivals may leave), so the
    correction passes two rounds of messages between nodes that conflict.
    """

    problem: str
    width: int = 16

    @nn.compact
    def __call__(
        self, instance: Instance, state: Nodes, preference: Float[Array, "nodes"], chosen: Mask
    ) -> Float[Array, "nodes"]:
        # The reward must not bend the intuition in order to move a flag.
        state, preference = jax.lax.stop_gradient((state, preference))
        doubt = jnp.where(chosen, -preference, preference)
        doubt = jnp.sign(doubt) * jnp.log1p(abs(doubt))
        blockers = conflict_sum(self.problem, instance, chosen.astype(jnp.float32))
        clashing, addable = chosen & (blockers > 0), ~chosen & (blockers == 0)
        counts = jax.nn.one_hot(blockers.astype(jnp.int32), 3)
        evidence = jnp.stack([doubt, chosen, clashing, addable, jnp.log1p(blockers)], -1)
        h = nn.relu(nn.Dense(self.width)(jnp.concatenate([evidence, counts, state], -1)))
        for _ in range(2):
            said = nn.Dense(self.width // 2)(h)
            said = jnp.exp(6 * nn.tanh(said / 3))
            by_side = jnp.concatenate([said * chosen[:, None], said * ~chosen[:, None]], -1)
            heard = jnp.log1p(conflict_sum(self.problem, instance, by_side)) / 3
            h += nn.relu(nn.Dense(self.width)(jnp.concatenate([h, heard], -1)))
        correction = nn.Dense(1, kernel_init=nn.initializers.zeros)(h)[:, 0]
        return doubt + 6.0 * clashing + 3.0 * addable + correction


class ReflectiveGraphNetwork(nn.Module):
    """Maps one graph to a proposal. Its flags judge `incumbent`, or else its own intuition."""

    problem: str
    body: nn.Module

    @nn.compact
    def __call__(
        self, instance: Instance, key: PRNGKeyArray, incumbent: Assignment | None = None
    ) -> Proposal:
        size = len(instance.givens)
        features = jnp.reshape(jnp.asarray(instance.features), (size, -1))
        state = self.body(instance, jnp.concatenate([features, node_noise(key, size)], -1))
        preference = 3 * nn.Dense(1, name="intuition")(state)[:, 0] - 2
        givens = jnp.asarray(instance.givens)[:, None]
        logits = jnp.stack([jnp.zeros(size), preference], -1)
        logits = jnp.where((givens == BLANK) | (givens == jnp.arange(2)), logits, RULED_OUT)
        judged = logits.argmax(-1)
        if incumbent is not None:
            judged = jnp.where(incumbent == BLANK, judged, incumbent)
        head = SetReflectionHead(self.problem, name="reflection")
        flag_logits = head(instance, state, preference, chosen_nodes(instance, judged))
        return Proposal(logits, flag_logits, effort=one_pass(getattr(self.body, "rounds", 1)))


def make_graph_network(problem: str, body: nn.Module | None = None) -> Network:
    """The heads on `body` (by default a `NodeBody`), for instances from `pad_graph`.

    Given a set as a fourth argument, `apply` reflects on that set instead of on its intuition.
    """
    module = ReflectiveGraphNetwork(problem, NodeBody() if body is None else body)

    def init(key: PRNGKeyArray, instance: Instance) -> Params:
        return module.init(key, instance, key)["params"]

    def apply(
        params: Params, instance: Instance, key: PRNGKeyArray, incumbent: Assignment | None = None
    ) -> Any:
        return module.apply({"params": params}, instance, key, incumbent)

    return Network(jax.jit(init), jax.jit(apply))


def network_for(config: TrainConfig) -> Network:
    body = BODIES[config.body](config.width, config.rounds)
    return built_once(make_graph_network, config.task, body)
