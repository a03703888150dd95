"""The two classifiers: a reader of glyphs, and a linear layer on DINOv2's frozen features."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, PRNGKeyArray

from ablrefl_jax.ablsim.classifiers import LinearProbe
from ablrefl_jax.arrays import fingerprint, in_chunks
from ablrefl_jax.constants import BLANK
from ablrefl_jax.formats.cache import cache_folder
from ablrefl_jax.formats.writing import atomic_path
from ablrefl_jax.networks import dinov2
from ablrefl_jax.networks.images import SymbolReader
from ablrefl_jax.networks.proposal import Network, Params, Proposal
from ablrefl_jax.progress import Progress, ignore
from ablrefl_jax.rules.types import Instance
from ablrefl_jax.tasks.arithmetic.knowledge import PROBLEMS
from ablrefl_jax.training.config import TrainConfig

_IMAGES_A_CALL, _IMAGES_A_FILE = 8, 1000


def classifier_for(config: TrainConfig) -> nn.Module:
    """It maps inputs to their logits and features."""
    symbols = len(PROBLEMS[config.task].alphabet)
    if config.body == "dinov2":
        return LinearProbe(symbols)
    # Reading the images again in the backward pass is quicker than storing their patches.
    return nn.remat(SymbolReader, prevent_cse=False)(symbols)


def network_for(config: TrainConfig) -> Network:
    """The classifier on each symbol of a line. Its reading has no blank, and it flags nothing."""
    classifier = classifier_for(config)

    def init(key: PRNGKeyArray, instance: Instance) -> Params:
        # The default generator takes three seconds longer to compile.
        key = jax.random.wrap_key_data(jnp.tile(jax.random.key_data(key), 2), impl="rbg")
        return classifier.init(key, jnp.asarray(instance.inputs)[0])["params"]

    def apply(params: Params, instance: Instance, _: PRNGKeyArray) -> Proposal:
        reading = jax.nn.log_softmax(classifier.apply({"params": params}, instance.inputs)[0])
        return Proposal(reading, jnp.zeros(len(reading)), reading)

    return Network(init, apply)


def as_instance(inputs: np.ndarray, shown: Bool[np.ndarray, "lines positions"]) -> Instance:
    return Instance(np.where(shown, BLANK, 0), mask=shown, inputs=inputs)  # type: ignore[arg-type]


def cached_features(images: np.ndarray, progress: Progress) -> np.ndarray:
    """`frozen_features`, kept in parts so that an interrupted run loses little."""
    parts = []
    for start in range(0, len(images), _IMAGES_A_FILE):
        part = images[start : start + _IMAGES_A_FILE]
        path = cache_folder() / dinov2.FEATURES_NAME / f"{fingerprint(part)}.npy"
        if not path.exists():
            with atomic_path(path) as partial:
                np.save(partial, frozen_features(part, progress))
        parts.append(np.load(path, allow_pickle=False))
    return np.concatenate(parts)


def frozen_features(
    images: np.ndarray, progress: Progress = ignore
) -> Float[np.ndarray, "images width"]:
    """Of images in RGB or grey."""
    images = images if images.ndim == 4 else np.repeat(images[..., None], 3, -1)

    def extract(chunk: np.ndarray) -> Any:
        progress(len(chunk))
        return _extractor()(chunk)

    return in_chunks(extract, images, _IMAGES_A_CALL)


@functools.cache
def _extractor() -> Any:
    return functools.partial(jax.jit(dinov2.dinov2_features), jax.device_put(dinov2.load_dinov2()))
