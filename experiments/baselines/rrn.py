"""The Recurrent Relational Network (Palm, Paquet and Winther 2018), with a loss on every round."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

import ablrefl_jax as ar
from ablrefl_jax.networks import Params
from ablrefl_jax.rules import variable_adjacency
from baselines.common import Baseline, from_one_example

Logits = Float[Array, "rounds cells digits"]

_EMBEDDING, _WEIGHT_DECAY = 16, 1e-4


def _three_more_layers(x: Float[Array, "*rows width"]) -> Float[Array, "*rows width"]:
    """Each of the paper's perceptrons has four layers, of which the last is linear."""
    for _ in range(3):
        x = nn.Dense(x.shape[-1], kernel_init=nn.initializers.he_normal())(nn.relu(x))
    return x


class _Round(nn.Module):
    @nn.compact
    def __call__(
        self,
        memory: tuple[Float[Array, "cells width"], Float[Array, "cells width"]],
        inputs: Float[Array, "cells width"],
        peers: Int[Array, "cells peers"],
    ) -> tuple[tuple[Array, Array], Float[Array, "cells width"]]:
        state, width = memory[1], inputs.shape[-1]
        # A layer on a pair of states is the sum of a layer on each, which is run once a cell.
        pairs = nn.Dense(width)(state)[peers] + nn.Dense(width, use_bias=False)(state)[:, None]
        heard = _three_more_layers(pairs).sum(1) / peers.shape[1] ** 0.5
        mixed = _three_more_layers(nn.Dense(width)(jnp.concatenate([inputs, heard], -1)))
        return nn.OptimizedLSTMCell(width)(memory, mixed)


class RelationalNetwork(nn.Module):
    side: int
    width: int
    rounds: int

    @nn.compact
    def __call__(self, givens: Int[Array, "cells"], peers: Int[Array, "cells peers"]) -> Logits:
        codes = givens + 1, *jnp.divmod(jnp.arange(len(givens)), self.side)
        embedded = jnp.concatenate([nn.Embed(self.side + 1, _EMBEDDING)(x) for x in codes], -1)
        inputs = _three_more_layers(nn.Dense(self.width)(4 * embedded))
        every_round = nn.scan(
            nn.remat(_Round, prevent_cse=False),
            variable_broadcast="params",
            split_rngs={"params": False},
            in_axes=nn.broadcast,
            length=self.rounds,
        )
        _, states = every_round()((jnp.zeros_like(inputs), inputs), inputs, peers)
        return nn.Dense(self.side)(states)


def rrn(
    rules: ar.Rules,
    width: int = 96,
    rounds: int = 32,
    penalty: Callable[[ar.Instance, Logits], Float[Array, ""] | float] = lambda *_: 0.0,
) -> Baseline:
    network = RelationalNetwork(rules.num_values, width, rounds)
    peers = np.nonzero(np.asarray(variable_adjacency(rules)))[1].reshape(rules.num_variables, -1)

    def loss(params: Params, example: ar.Batch, _: PRNGKeyArray) -> Array:
        logits = network.apply(params, example.instances.givens, peers)
        each_round = jax.vmap(ar.labelled_loss, (0, None))(logits, example.labels)
        decay = _WEIGHT_DECAY / 2 * sum(jnp.sum(x**2) for x in jax.tree.leaves(params))
        return each_round.mean() + decay + penalty(example.instances, logits)

    def predict(params: Params, board: ar.Instance, _: PRNGKeyArray) -> Array:
        last = network.apply(params, board.givens, peers)[-1]
        return jnp.where(board.open, last.argmax(-1), board.givens)

    def init(key: PRNGKeyArray, board: ar.Instance) -> Params:
        return network.init(key, board.givens, peers)

    return from_one_example(Baseline(init, loss, predict, 16, 2e-4), chunk_size=1)
