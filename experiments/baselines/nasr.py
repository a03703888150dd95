"""NASR's detector, as Hu et al. 2025 describe it: a Transformer trained apart, on made-up errors.

It sees the network's output probabilities, and neither the images nor the network's state.
"""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

import ablrefl_jax as ar
from ablrefl_jax.driver.batching import in_batches
from ablrefl_jax.evaluation.detectors import Predictions, Scores
from ablrefl_jax.formats.sudoku.reading import sudoku_units
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.data import batch_sampler
from ablrefl_jax.training.loop import make_optimiser, train_to_the_end
from ablrefl_jax.training.step import minimising

_UNITS = np.stack([np.isin(np.arange(81), cells) for cells in sudoku_units(3).values()])
# Whether two cells share a row, a column or a box, or are the same.
_RELATIONS = np.stack([*(x.T @ x for x in _UNITS.reshape(3, 9, 81)), np.eye(81)], -1)


class MaskPredictor(nn.Module):
    width: int = 64
    layers: int = 3
    heads: int = 4

    @nn.compact
    def __call__(self, probabilities: Float[Array, "81 9"]) -> Float[Array, "81"]:
        doubt = jnp.log(1.0001 - probabilities.max(-1, keepdims=True)) / 4
        x = nn.Dense(self.width)(jnp.concatenate([probabilities, doubt], -1))
        # Positions and agreement enter as attention biases, so that a short training suffices.
        agreement = (probabilities @ probabilities.T)[..., None]
        pairs = jnp.concatenate([_RELATIONS, _RELATIONS * agreement], -1)
        for _ in range(self.layers):
            bias = 4 * nn.Dense(self.heads)(pairs).transpose(2, 0, 1)
            mixed = nn.Dense(3 * self.width)(nn.LayerNorm()(x)).reshape(81, 3, self.heads, -1)
            attended = nn.dot_product_attention(*mixed.swapaxes(0, 1), bias=bias)
            x += nn.Dense(self.width)(attended.reshape(81, -1))
            x += nn.Dense(self.width)(nn.relu(nn.Dense(2 * self.width)(nn.LayerNorm()(x))))
        return nn.Dense(1)(nn.LayerNorm()(x))[:, 0]


def corrupt(key: PRNGKeyArray, solution: Int[Array, "81"]) -> Float[Array, "81 9"]:
    """Probabilities that are unsure, and so often wrong, on a random share of the cells."""
    share, where, margin, noise = jax.random.split(key, 4)
    unsure = jax.random.uniform(where, (81, 1)) < jax.random.uniform(share, minval=0.05, maxval=0.5)
    margins = jnp.where(unsure, 5, 16) + 3 * jax.random.normal(margin, (81, 1))
    return jax.nn.softmax(
        margins * jax.nn.one_hot(solution, 9) + 2 * jax.random.gumbel(noise, (81, 9))
    )


def train_nasr(
    solutions: Int[np.ndarray, "boards 81"], steps: int
) -> Callable[[Predictions], Scores]:
    """The score of a trained predictor, for `by_score`."""
    config = TrainConfig(task="nasr", steps=steps, batch_size=16, learning_rate=0.005)
    model, optimiser = MaskPredictor(), make_optimiser(config)

    def loss(params: dict, key: PRNGKeyArray, solution: Array) -> Array:
        probabilities = corrupt(key, solution)
        wrong = probabilities.argmax(-1) != solution
        return optax.sigmoid_binary_cross_entropy(model.apply(params, probabilities), wrong).mean()

    def mean_loss(params: dict, batch: ar.Batch, key: PRNGKeyArray) -> tuple[Array, dict]:
        losses = ar.over_examples(loss, 0, ar.data_mesh(), (params,))
        return losses(jax.random.split(key, len(batch.labels)), batch.labels).mean(), {}

    first = jax.jit(model.init)(jax.random.key(0), jnp.ones((81, 9)))
    batch_at = batch_sampler(ar.Batch(ar.Instance(solutions), solutions), config.batch_size, 0)
    step, state = minimising(mean_loss, optimiser), ar.init_train_state(first, optimiser)
    params = train_to_the_end(config, step, state, batch_at)
    predict = in_batches(lambda _, logits: model.apply(params, jax.nn.softmax(logits)))

    def score(predictions: Predictions) -> Scores:
        scores, rows = np.zeros_like(predictions.doubts), predictions.flaggable.any(-1)
        if rows.any():
            instances = ar.Instance(predictions.instances.givens[rows])
            scores[rows] = predict(instances, predictions.proposal.logits[rows])
        return scores

    return score
