"""Draw each step's examples for learning from results."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from ablrefl_jax.rules.types import BLANK
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.weak_step import WeakBatch

_GROWING_SHARE = 0.4
_ANCHOR_SHARE = 0.25


def weak_sampler(
    config: TrainConfig,
    inputs_of: Callable[[Int[np.ndarray, "rows"]], Any],
    lengths: Int[np.ndarray, "examples"],
    results: Sequence[Hashable],
    labels: Int[np.ndarray, "examples positions"],
) -> tuple[Callable[[int], WeakBatch], list[Hashable]]:
    """The batch of each step, and the list of results that it refers to.

    Longer examples join in turn, as their many candidates say little to an untrained classifier.
    Those with labels fill up to a quarter of each batch.
    """
    places = {result: place for place, result in enumerate(dict.fromkeys(results))}
    numbered = np.array([places[result] for result in results], np.int32)
    anchors, sizes = np.flatnonzero(labels[:, 0] != BLANK), np.unique(lengths)
    pools = [np.flatnonzero(lengths <= size) for size in sizes]
    anchored = min(len(anchors), int(np.ceil(_ANCHOR_SHARE * config.batch_size)))

    def batch_at(step: int) -> WeakBatch:
        generator = np.random.default_rng([config.seed, 1, step])
        stage = int((len(pools) - 1) * min(step / (_GROWING_SHARE * config.steps), 1))
        pool, wanted = pools[stage], config.batch_size - anchored
        drawn = generator.choice(pool, wanted, replace=len(pool) < wanted)
        rows = np.concatenate([generator.choice(anchors, anchored, replace=False), drawn])
        return WeakBatch(inputs_of(rows), lengths[rows], numbered[rows], labels[rows])

    return batch_at, list(places)
