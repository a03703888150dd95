"""Choose the training examples and draw each step's batch, from the seed alone."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from ablrefl_jax.arrays import Array, joined, take
from ablrefl_jax.constants import BLANK
from ablrefl_jax.errors import InputError
from ablrefl_jax.progress import Progress, ignore
from ablrefl_jax.rules.types import Instance


class Batch(NamedTuple):
    instances: Instance
    labels: Int[Array, "batch variables"]  # all BLANK for an unlabelled example


def step_generator(seed: int, step: int) -> np.random.Generator:
    """What draws a step's batch. It depends on no earlier step, so a run can resume anywhere."""
    return np.random.default_rng([seed, 1, step])


def _order_generator(seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, 0])


def shuffled(examples: Batch, seed: int) -> Batch:
    """In the order that `sample_stream` would give them."""
    return take(examples, np.argsort(_order_generator(seed).random(len(examples.labels))))


def sample_stream(
    batches: Iterable[Batch], size: int, seed: int, progress: Progress = ignore
) -> Batch:
    """A uniform sample in random order, of up to `size` examples with labels and as many without.

    Memory follows `size`, not the stream.
    """
    generator = _order_generator(seed)
    held: list[tuple[np.ndarray, Batch]] = []

    def best() -> tuple[np.ndarray, Batch]:
        ranks, examples = joined(held)
        order = np.argsort(ranks)
        labelled = is_labelled(examples)[order]
        rows = order[np.where(labelled, labelled.cumsum(), (~labelled).cumsum()) <= size]
        return ranks[rows], take(examples, rows)

    for batch in batches:
        held.append((generator.random(len(batch.labels)), batch))
        progress(len(batch.labels))
        if sum(len(ranks) for ranks, _ in held) > 3 * size:
            held[:] = [best()]
    return best()[1]


def draw_images(
    shown: Int[np.ndarray, "images"],
    wanted: Int[np.ndarray, "*shape"],
    generator: np.random.Generator,
) -> Int[np.ndarray, "*shape"]:
    """For each wanted symbol, an image that shows it. None is used again before all are used."""
    chosen = np.zeros(wanted.shape, np.int32)
    for symbol in np.unique(wanted[wanted != BLANK]):
        pool, places = np.flatnonzero(shown == symbol), wanted == symbol
        chosen[places] = generator.permutation(np.resize(generator.permutation(pool), places.sum()))
    return chosen


def is_labelled(examples: Batch) -> np.ndarray:
    return (np.asarray(examples.labels) != BLANK).any(-1)


def limit_labels(examples: Batch, count: int | None) -> Batch:
    """Blank all labels but the first `count`."""
    labelled = is_labelled(examples)
    if count != 0 and not labelled.any():
        raise InputError("the data has no solutions; --labels 0 learns from the solver instead")
    if count is None:
        return examples
    if count > labelled.sum():
        raise InputError(f"{count:,} labels were asked for, but the data has {labelled.sum():,}")
    hidden = (labelled.cumsum() > count)[:, None]
    labels: Any = np.where(hidden, BLANK, examples.labels)
    return examples._replace(labels=labels)


def batch_sampler(examples: Batch, batch_size: int, seed: int) -> Callable[[int], Batch]:
    """The batch of each step.

    Labelled examples fill their share of a batch, but at least half: scarce labels would
    otherwise leave most batches with nothing to teach the intuition.
    """
    labelled = is_labelled(examples)
    from_unlabelled = min(int(np.ceil(batch_size * np.mean(~labelled))), batch_size // 2)
    from_unlabelled = from_unlabelled if labelled.any() else batch_size
    pools = [
        (np.flatnonzero(labelled), batch_size - from_unlabelled),
        (np.flatnonzero(~labelled), from_unlabelled),
    ]

    def batch_at(step: int) -> Batch:
        generator = step_generator(seed, step)
        return take(examples, np.concatenate([generator.choice(*pool) for pool in pools]))

    return batch_at
