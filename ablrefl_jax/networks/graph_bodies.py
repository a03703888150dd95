"""Bodies that read an instance's own graph: `(instance, inputs) -> a state for each node`."""

import flax.linen as nn
import jax.numpy as jnp
import jraph
from jaxtyping import Array, Float

from ablrefl_jax.networks.bodies import repeat_round
from ablrefl_jax.rules.node_sets import neighbour_sum, stranger_sum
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
            near = jnp.log1p(neighbour_sum(instance, jnp.exp(said[:, :half])))
            far = jnp.log1p(stranger_sum(instance, jnp.exp(said[:, half:])))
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

    It needs the graph as a `jraph.GraphsTuple`. As in Li et al. 2015, the rounds share weights.
    """

    width: int = 64
    rounds: int = 16

    @nn.compact
    def __call__(self, instance: Instance, inputs: Float[Array, "nodes features"]) -> Nodes:
        graph, own = instance.graph, jnp.arange(len(inputs))
        if not isinstance(graph, jraph.GraphsTuple):
            raise ValueError("the paper's body needs edge lists: use pad_graph(..., dense=False)")

        def attention(sent: Nodes, received: Nodes, _: None) -> Float[Array, "edges 1"]:
            scores = nn.Dense(1, name="sender")(sent) + nn.Dense(1, name="receiver")(received)
            return nn.leaky_relu(scores, 0.2)

        with_loops = graph._replace(
            nodes=inputs,
            senders=jnp.concatenate([graph.senders, own]),
            receivers=jnp.concatenate([graph.receivers, own]),
        )
        attended = jraph.GAT(nn.Dense(self.width, name="query"), attention)(with_loops).nodes
        # Nodes with the same neighbours would otherwise be equal from here on.
        state = nn.tanh(attended + nn.Dense(self.width, name="skip")(inputs))

        def one_round(_: nn.Module, h: Nodes) -> Nodes:
            convolve = jraph.GraphConvolution(nn.Dense(self.width, name="message"))
            return nn.GRUCell(self.width, name="gate")(h, convolve(graph._replace(nodes=h)).nodes)[
                0
            ]

        return repeat_round(self, one_round, state, self.rounds)
