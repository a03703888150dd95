"""Bodies that read an instance's own graph: `(instance, inputs) -> a state for each node`."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import jraph
from jaxtyping import Float

from ablrefl_jax.arrays import Array
from ablrefl_jax.graphs.node_sets import neighbour_sum, non_neighbour_sum
from ablrefl_jax.networks.bodies import repeat_round
from ablrefl_jax.rules.types import Instance

Nodes = Float[Array, "nodes width"]

_LARGEST_EXPONENT = 8.0


class NodeBody(nn.Module):
    """A narrow recurrent state that hears a node's neighbours, and separately all other nodes.

    Messages are pooled as `log1p(sum(exp(x)))`, which counts where `x` is small and takes a
    maximum where it is large. The maximum lets a node see that a rival outranks it.
    """

    width: int = 24
    rounds: int = 12

    @nn.compact
    def __call__(self, instance: Instance, inputs: Float[Array, "nodes features"]) -> Nodes:
        embedded = nn.Dense(self.width, name="embed")(inputs)
        half = (self.width + 1) // 2

        def one_round(_: nn.Module, h: Nodes) -> Nodes:
            said = nn.Dense(2 * half, name="message")(h)
            said = _LARGEST_EXPONENT * nn.tanh(said / 4)
            near = jnp.log(1 + neighbour_sum(instance, jnp.exp(said[:, :half])))
            far = jnp.log(1 + non_neighbour_sum(instance, jnp.exp(said[:, half:])))
            heard = jnp.concatenate([near, far], -1) / 4
            mixed = nn.Dense(2 * self.width, name="mix")(jnp.concatenate([h, heard], -1))
            contrast = nn.relu(said / 4 - heard)
            update = nn.Dense(self.width, name="update")(
                jnp.concatenate([nn.relu(mixed), contrast], -1)
            )
            return nn.RMSNorm(name="norm")(h + embedded + update)

        return repeat_round(self, one_round, embedded, self.rounds)


class GatedGraphBody(nn.Module):
    """The paper's body (Hu et al. 2025, 4.3): one GAT layer, then gated graph convolutions.

    As in Li et al. 2015, the rounds share weights.
    """

    width: int = 64
    rounds: int = 16

    @nn.compact
    def __call__(self, instance: Instance, inputs: Float[Array, "nodes features"]) -> Nodes:
        query = nn.Dense(self.width, name="query")(inputs)
        sent, received = (nn.Dense(1, name=name)(query) for name in ("sender", "receiver"))
        attended = nn.leaky_relu(_attend(instance.graph, query, sent[:, 0], received[:, 0]))
        # Nodes with the same neighbours would otherwise be equal from here on.
        state = nn.tanh(attended + nn.Dense(self.width, name="skip")(inputs))
        scale = jnp.maximum(neighbour_sum(instance, jnp.ones((len(inputs), 1))), 1) ** -0.5

        def one_round(_: nn.Module, h: Nodes) -> Nodes:
            heard = neighbour_sum(instance, nn.Dense(self.width, name="message")(h) * scale) * scale
            return nn.GRUCell(self.width, name="gate")(h, heard)[0]

        return repeat_round(self, one_round, state, self.rounds)


def _attend(
    graph: Any, values: Nodes, sent: Float[Array, "nodes"], received: Float[Array, "nodes"]
) -> Nodes:
    """Each node's mean of its own and its neighbours' values, weighted as by Veličković et al."""
    count = len(values)
    if not isinstance(graph, jraph.GraphsTuple):
        scores = nn.leaky_relu(sent + received[:, None], 0.2)
        return nn.softmax(scores, where=graph | jnp.eye(count, dtype=bool)) @ values
    senders, receivers = (
        jnp.append(x, jnp.arange(count)) for x in (graph.senders, graph.receivers)
    )
    scores = nn.leaky_relu(sent[senders] + received[receivers], 0.2)
    shares = jraph.segment_softmax(scores, receivers, count)
    return jraph.segment_sum(shares[:, None] * values[senders], receivers, count)
