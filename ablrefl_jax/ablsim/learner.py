"""From examples and a configuration to a `Learner` from results."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import optax
from jaxtyping import Int, PRNGKeyArray

from ablrefl_jax.ablsim.candidates import Abducer
from ablrefl_jax.ablsim.step import Classify, WeakBatch, make_weak_step
from ablrefl_jax.ablsim.targets import targets_by
from ablrefl_jax.constants import BLANK
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.data import step_generator
from ablrefl_jax.training.devices import data_mesh
from ablrefl_jax.training.learner import Learner, Row
from ablrefl_jax.training.step import TrainStep

_MOST_CANDIDATES = 64
_EASY_SHARE = 1 / 3
_ANCHOR_SHARE = 0.25


def learner_from_results(
    config: TrainConfig,
    init: Callable[[PRNGKeyArray], Params],
    classify: Classify,
    abducer: Abducer,
    inputs_of: Callable[[Int[np.ndarray, "rows"]], Any],
    lengths: Int[np.ndarray, "examples"],
    results: Sequence[Hashable],
    labels: Int[np.ndarray, "examples positions"],
    chunk_size: int = 0,
) -> Learner:
    """The first third of the steps keep to examples with few candidates.

    An untrained classifier cannot tell which of many are worth weighing. Examples with labels
    fill up to a quarter of each batch.
    """
    places = {result: place for place, result in enumerate(dict.fromkeys(results))}
    numbered = np.array([places[result] for result in results], np.int32)
    counts = abducer.counts(results, lengths.tolist())
    if not counts.any():
        raise ValueError(f"no symbols have any of these results, such as {results[0]!r}")
    few = max(_MOST_CANDIDATES, np.quantile(counts[counts > 0], 0.1))
    easy = np.flatnonzero((counts > 0) & (counts <= few))
    anchors, every = np.flatnonzero(labels[:, 0] != BLANK), np.arange(len(lengths))
    anchored = min(len(anchors), int(np.ceil(_ANCHOR_SHARE * config.batch_size)))

    def batch_at(step: int) -> WeakBatch:
        generator = step_generator(config.seed, step)
        pool = easy if step <= _EASY_SHARE * config.steps else every
        wanted = config.batch_size - anchored
        drawn = generator.choice(pool, wanted, replace=len(pool) < wanted)
        rows = np.concatenate([generator.choice(anchors, anchored, replace=False), drawn])
        return WeakBatch(inputs_of(rows), lengths[rows], numbered[rows], labels[rows])

    def make_step(optimiser: optax.GradientTransformation) -> TrainStep:
        most = int(counts.max())
        most = most if config.method == "likelihood" else min(most, _MOST_CANDIDATES)
        targets = targets_by(config.method, config.beam, config.theta)
        return make_weak_step(
            classify, abducer, list(places), optimiser, targets, most, chunk_size, data_mesh()
        )

    note = partial(_describe_unused, config.steps * config.batch_size)
    return Learner(init, make_step, batch_at, summarise=_summarise, closing_note=note)


def _summarise(row: Row) -> str:
    return f"read with the right result {row['consistent']:.1%}"


def _describe_unused(drawn: int, rows: list[Row]) -> str:
    none, past, cut = unused_examples(rows).values()
    return (
        f"Of {drawn:,} examples drawn, {none:,} had no candidate and {past:,} none within the "
        f"budget. For {cut:,}, only the likeliest or nearest candidates were weighed."
    )


def unused_examples(rows: list[Row]) -> dict[str, int]:
    """Totals over a run, from rows of metrics that each hold the mean since the row before."""
    steps = np.diff([0, *(row["step"] for row in rows)])
    names = "no_candidate", "past_budget", "cut"
    return {name: round(float(steps @ [row[name] for row in rows])) for name in names}
