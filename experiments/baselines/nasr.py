"""NASR's detector, as Hu et al. 2025 describe it: a Transformer trained apart, on made-up errors.

It sees the network's output probabilities, and neither the images nor the network's state.
"""

from collections.abc import Callable
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

import ablrefl_jax as ar
from ablrefl_jax.evaluation import Predictions
from ablrefl_jax.networks import Params
from ablrefl_jax.training import batch_sampler
from baselines.common import batch_mean

Scores = Float[np.ndarray, "boards 81"]

_ROWS, _COLUMNS = np.indices((9, 9)).reshape(2, 81)
_UNITS = np.stack([_ROWS, _COLUMNS, _ROWS // 3 * 3 + _COLUMNS // 3, np.arange(81)], -1)
# Whether two cells share a row, a column or a box, or are the same.
_RELATIONS = np.float32(_UNITS[:, None] == _UNITS)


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
    config, model = ar.TrainConfig(steps=steps, batch_size=16, learning_rate=0.005), MaskPredictor()

    def init(key: PRNGKeyArray, *_: ar.Instance) -> Params:
        return model.init(key, jnp.ones((81, 9)))

    def loss(params: Params, example: ar.Batch, key: PRNGKeyArray) -> tuple[Array, dict]:
        probabilities = corrupt(key, example.labels)
        wrong, scores = (
            probabilities.argmax(-1) != example.labels,
            model.apply(params, probabilities),
        )
        return optax.sigmoid_binary_cross_entropy(scores, wrong).mean(), {}

    def apply(params: Params, board: ar.Instance, _: PRNGKeyArray) -> ar.Proposal:
        return ar.Proposal(board.inputs, model.apply(params, jax.nn.softmax(board.inputs)))

    batch_at = batch_sampler(ar.Batch(ar.Instance(solutions), solutions), config.batch_size, 0)
    learner = ar.Learner(init, partial(ar.make_step, batch_mean(loss, 0)), batch_at)
    predict = partial(ar.propose, ar.Network(init, apply), ar.train(learner, config).params)

    def score(predictions: Predictions) -> Scores:
        scores, rows = np.zeros_like(predictions.doubts), predictions.flaggable.any(-1)
        if rows.any():
            givens, logits = predictions.instances.givens[rows], predictions.proposal.logits[rows]
            scores[rows] = predict(ar.Instance(givens, inputs=logits)).flag_logits
        return scores

    return score
