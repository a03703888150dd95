"""Error detectors: interchangeable ways to flag one network's intuitions for one solver."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Real

from ablrefl_jax.arrays import take
from ablrefl_jax.driver.batching import in_batches
from ablrefl_jax.evaluation.zeroth_order import search_flags
from ablrefl_jax.networks.proposal import Proposal
from ablrefl_jax.reflection.flags import flags_allowed
from ablrefl_jax.rules.consistency import literals_in_violation
from ablrefl_jax.rules.types import Assignment, Instance, Rules
from ablrefl_jax.solvers.knowledge import KnowledgeBase

Flags = Bool[np.ndarray, "batch variables"]
Scores = Float[np.ndarray, "batch variables"]


class Predictions(NamedTuple):
    """What a detector may look at, for a batch, in NumPy arrays."""

    instances: Instance
    proposal: Proposal
    intuition: Int[np.ndarray, "batch variables"]
    doubts: Scores  # the log-odds against the intuition
    flaggable: Flags  # the open positions of the intuitions that can be improved
    flags: Flags  # the reflection's, among those
    valid: Bool[np.ndarray, "batch"]  # whether the intuition is a solution
    labels: Any  # for scoring alone


class Detection(NamedTuple):
    flags: Flags
    solver_calls: Int[np.ndarray, "batch"] | int = 0  # those spent on finding the flags


Detector = Callable[[Predictions], Detection]


def by_reflection(predictions: Predictions) -> Detection:
    return Detection(predictions.flags)


def by_score(
    score: Callable[[Predictions], Any], keep: float | None = None, per_instance: bool = False
) -> Detector:
    """The highest scores of the batch, or of each instance.

    They leave the share `keep` (the paper's C) of the positions of the instances in doubt.
    Without `keep`, they are as many as the reflection flags.
    """

    def detect(predictions: Predictions) -> Detection:
        scores, mask = score(predictions), predictions.flaggable
        if keep is None:
            counts = predictions.flags.sum(-1)
        else:
            counts = mask.any(-1) * flags_allowed(keep, np.sum(predictions.instances.real, -1))
        if per_instance:
            return Detection(np.stack(list(map(highest, scores, mask, counts))))
        return Detection(highest(scores, mask, counts.sum()))

    return detect


def by_confidence(keep: float | None = None, per_instance: bool = False) -> Detector:
    """The least confident positions, counted as in `by_score`."""
    return by_score(lambda predictions: predictions.doubts, keep, per_instance)


def by_broken_rules(rules: Rules) -> Detector:
    """The positions whose value a violated constraint counts."""

    @in_batches
    def in_violation(instance: Instance, intuition: Assignment) -> Array:
        counts = literals_in_violation(instance.own_rules_or(rules), intuition)
        return counts[np.arange(len(intuition)), intuition] > 0

    return lambda found: Detection(
        in_violation(found.instances._replace(inputs=None), found.intuition) & found.flaggable
    )


def by_search(
    rules: Rules, knowledge: KnowledgeBase, keep: float = 0.8, queries: int = 1000
) -> Detector:
    """The original ABL's zeroth-order search, with `queries` tries for each instance."""
    one = partial(search_flags, rules, knowledge, jax.random.key(0), keep, queries)
    search = in_batches(one, costly=False)

    def detect(predictions: Predictions) -> Detection:
        flags, calls = (
            np.zeros_like(predictions.flaggable),
            np.zeros(len(predictions.intuition), int),
        )
        if len(rows := np.flatnonzero(predictions.flaggable.any(-1))):
            arguments = predictions.instances, predictions.intuition, predictions.flaggable
            flags[rows], calls[rows] = search(*take(arguments, rows))
        return Detection(flags, calls)

    return detect


def highest(
    scores: Real[np.ndarray, "*shape"], mask: Bool[np.ndarray, "*shape"], count: float
) -> Bool[np.ndarray, "*shape"]:
    """The `count` positions within `mask` that score highest, over the whole array."""
    order = np.argsort(np.where(mask, -scores, np.inf), axis=None, kind="stable")
    flags = np.zeros(mask.size, bool)
    flags[order[: int(count)]] = True
    return flags.reshape(mask.shape) & mask
