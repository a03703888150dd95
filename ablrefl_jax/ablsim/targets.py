"""What a classifier is taught, by each of the three methods."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Float, Int

from ablrefl_jax.ablsim.annealing import anneal
from ablrefl_jax.ablsim.beam import beam_search
from ablrefl_jax.ablsim.scores import THETA, confidence_score, mixed_score, similarity_score
from ablrefl_jax.arrays import Array
from ablrefl_jax.constants import BLANK

Features = Float[Array, "examples positions width"]
Distributions = Float[Array, "examples positions symbols"]
Listed = Int[Array, "examples candidates positions"]
Targets = Callable[[Features, Distributions, Listed], Distributions]
"""`(features, log_probabilities, candidates)` to each image's target; zeros where it has none."""


def similar_labels(
    features: Features,
    log_probabilities: Distributions,
    candidates: Listed,
    beam: int = 32,
    theta: float = THETA,
) -> Distributions:
    """ABLSim: the labels of `beam_search`, or those of `anneal` if their mixed score is higher.

    The features are centred, since what all images share only blurs their angles.
    """
    symbols, used = log_probabilities.shape[-1], (candidates != BLANK).any(1)[..., None]
    features = features - jnp.sum(features * used, (0, 1)) / jnp.maximum(used.sum(), 1)
    rivals = jnp.stack(
        [
            beam_search(features, log_probabilities, candidates, beam, theta),
            anneal(features, candidates, symbols),
        ]
    )
    images = features.reshape(-1, features.shape[-1])
    similarity = jax.vmap(lambda x: similarity_score(images, x.ravel(), symbols))(rivals)
    confidence = confidence_score(log_probabilities, rivals).sum(-1)
    best = mixed_score(similarity, confidence, jnp.ones(2, bool), theta).argmax()
    return jax.nn.one_hot(rivals[best], symbols)


def confident_labels(
    features: Features, log_probabilities: Distributions, candidates: Listed
) -> Distributions:
    """Classic ABL: each example's likeliest candidate."""
    best = _scores(log_probabilities, candidates).argmax(-1)
    labels = jnp.asarray(candidates)[jnp.arange(len(best)), best]
    return jax.nn.one_hot(labels, log_probabilities.shape[-1])


def posterior_labels(
    features: Features, log_probabilities: Distributions, candidates: Listed
) -> Distributions:
    """Each symbol's posterior. Cross-entropy with it has the gradient of `result_loss`."""
    return -jax.grad(lambda x: result_loss(x, candidates).sum())(log_probabilities)


def result_loss(log_probabilities: Distributions, candidates: Listed) -> Float[Array, "examples"]:
    """Minus the log-likelihood of each result: of all its candidates. 0 if it has none."""
    found = (candidates[..., 0] != BLANK).any(-1)
    return jnp.where(found, -jax.nn.logsumexp(_scores(log_probabilities, candidates), -1), 0)


def targets_by(method: str, beam: int = 32, theta: float = THETA) -> Targets:
    methods: dict[str, Targets] = {
        "similarity": partial(similar_labels, beam=beam, theta=theta),
        "confidence": confident_labels,
        "likelihood": posterior_labels,
    }
    return methods[method]


def _scores(log_probabilities: Distributions, candidates: Listed) -> Float[Array, "examples most"]:
    scores = confidence_score(log_probabilities[:, None], candidates)
    return jnp.where(candidates[..., 0] != BLANK, scores, -1e30)
