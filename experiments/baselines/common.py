"""The form that every compared method takes, so that one loop trains them all."""

from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

import ablrefl_jax as ar
from ablrefl_jax.graphs import GatedGraphBody, node_noise
from ablrefl_jax.networks import Params


class Baseline(NamedTuple):
    """Functions of a batch, with the batch size and Adam's constant rate that go with them."""

    init: Callable[[PRNGKeyArray, ar.Instance], Params]
    loss: Callable[[Params, ar.Batch, PRNGKeyArray], Float[Array, ""]]
    predict: Callable[[Params, ar.Instance, PRNGKeyArray], Int[Array, "batch variables"]]
    batch_size: int
    learning_rate: float


def on_batch(function: Callable[..., Any], chunk_size: int) -> Callable[..., Any]:
    """`function(params, example, key)` on each example of a batch, with a key for each."""

    def mapped(params: Params, batch: ar.Batch | ar.Instance, key: PRNGKeyArray) -> Any:
        keys = jax.random.split(key, len(jax.tree.leaves(batch)[0]))
        return ar.over_examples(function, chunk_size, ar.data_mesh(), (params,))(batch, keys)

    return mapped


def batch_mean(loss: Callable[..., Any], chunk_size: int) -> Callable[..., Any]:
    """The mean of one example's `loss`, and of any metrics with it."""
    return lambda *arguments: jax.tree.map(jnp.mean, on_batch(loss, chunk_size)(*arguments))


def from_one_example(one: Baseline, chunk_size: int) -> Baseline:
    """The method whose functions, written for a single example, are those of `one`."""
    return one._replace(
        init=lambda key, instances: one.init(key, jax.tree.map(lambda x: x[0], instances)),
        loss=batch_mean(one.loss, chunk_size),
        predict=on_batch(one.predict, chunk_size),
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
