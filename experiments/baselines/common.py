"""The form that every compared method takes, so that one loop trains them all."""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

import ablrefl_jax as ar
from ablrefl_jax.graphs.bodies import GatedGraphBody
from ablrefl_jax.graphs.network import node_noise
from ablrefl_jax.networks.proposal import Params


class Baseline(NamedTuple):
    """Functions of a batch, with the batch size and Adam's constant rate that go with them."""

    init: Callable[[PRNGKeyArray, ar.Instance], Params]
    loss: Callable[[Params, ar.Batch, PRNGKeyArray], Float[Array, ""]]
    predict: Callable[[Params, ar.Instance, PRNGKeyArray], Int[Array, "batch variables"]]
    batch_size: int
    learning_rate: float


def from_one_example(one: Baseline, in_turn: int) -> Baseline:
    """The method whose functions, written for a single example, are those of `one`."""

    def mapped(function: Callable[..., Array]) -> Callable[..., Array]:
        def on_batch(params: Params, batch: ar.Batch | ar.Instance, key: PRNGKeyArray) -> Array:
            keys = jax.random.split(key, len(jax.tree.leaves(batch)[0]))
            return ar.over_examples(function, in_turn, ar.data_mesh(), (params,))(batch, keys)

        return on_batch

    return one._replace(
        init=lambda key, instances: one.init(key, jax.tree.map(lambda x: x[0], instances)),
        loss=lambda *arguments: mapped(one.loss)(*arguments).mean(),
        predict=mapped(one.predict),
    )


class NodeReadout(nn.Module):
    """A linear layer on the paper's graph body, with the inputs that ABL-Refl's network gets."""

    outputs: int
    width: int
    rounds: int

    @nn.compact
    def __call__(self, instance: ar.Instance, key: PRNGKeyArray) -> Float[Array, "nodes outputs"]:
        size = len(instance.givens)
        inputs = jnp.concatenate([instance.features.reshape(size, -1), node_noise(key, size)], -1)
        return nn.Dense(self.outputs)(GatedGraphBody(self.width, self.rounds)(instance, inputs))
