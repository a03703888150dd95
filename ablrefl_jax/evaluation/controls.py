"""The rows of a comparison: the reflection, beside the ways to flag that need no learning."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from ablrefl_jax.constants import BLANK, Status
from ablrefl_jax.evaluation.detectors import (
    Detection,
    Detector,
    Predictions,
    by_broken_rules,
    by_confidence,
    by_reflection,
    by_score,
)
from ablrefl_jax.evaluation.timing import timed
from ablrefl_jax.reflection.pipeline import Pipeline
from ablrefl_jax.reflection.repairs import Repair, one_call, solver_alone
from ablrefl_jax.reflection.solution import Solution
from ablrefl_jax.reflection.solving import repair_batch
from ablrefl_jax.solvers.knowledge import KnowledgeBase


class Method(NamedTuple):
    title: str
    run: Callable[[Any], Any]  # from `Predictions` to a `Solution`, unless `clock` has it otherwise
    # It uses the shared proposals, whose time is known apart; or a network within `run`; or none.
    network: Literal["apart", "within", "none"] = "apart"
    keep: float | None = None  # where the row is one point of a detector's curve
    clock: Callable[..., tuple[Solution, float]] = timed  # of `run` and the predictions


def _if_valid(predictions: Predictions) -> Solution:
    valid, none = predictions.valid, np.zeros(len(predictions.valid), np.int32)
    solution = np.where(valid[:, None], predictions.intuition, BLANK)
    status = np.where(valid, Status.SOLVED, Status.UNKNOWN)
    return Solution(status, solution, np.zeros_like(predictions.flags), none, none)


NETWORK_ALONE = Method("Network alone", _if_valid)


def with_detector(
    title: str, detect: Detector, knowledge: KnowledgeBase, repair: Repair = one_call
) -> Method:
    def run(predictions: Predictions) -> Solution:
        flags, calls = detect(predictions)
        found = repair_batch(knowledge, repair, predictions.instances, predictions.proposal, flags)
        return found._replace(solver_calls=found.solver_calls + calls)

    return Method(title, run)


def at_each_share(
    knowledge: KnowledgeBase, keeps: Sequence[float], per_instance: bool = False
) -> dict[str, Method]:
    """The detectors that rank the positions, cut at each C in `keeps`."""
    rankings: dict[str, Callable[[float], Detector]] = {
        "Reflection": partial(
            by_score, lambda x: x.proposal.flag_logits, per_instance=per_instance
        ),
        "Confidence": partial(by_confidence, per_instance=per_instance),
    }
    if not per_instance:
        rankings["Confidence, each board"] = partial(by_confidence, per_instance=True)
    return {
        f"{title} at {keep}": with_detector(title, cut(keep), knowledge)._replace(keep=keep)
        for title, cut in rankings.items()
        for keep in keeps
    }


def standard_methods(pipeline: Pipeline, keeps: Sequence[float] = ()) -> dict[str, Method]:
    """The rows that docs/commands.md defines; then the ranking detectors, at each C in `keeps`."""
    if (knowledge := pipeline.knowledge) is None:
        raise ValueError(
            "these controls need a knowledge base; use `ablrefl evaluate` on this task"
        )
    row = partial(with_detector, knowledge=knowledge)
    methods = {
        "once": row("Reflection, one call", by_reflection),
        "default": row("Reflection, default", by_reflection, repair=pipeline.repair),
        "solver": Method(
            "Solver alone", lambda x: repair_batch(knowledge, solver_alone, x.instances), "none"
        ),
        "confidence": row("Confidence, same share", by_confidence()),
        "confidence_per_instance": row("Confidence, 20% of each", by_confidence(0.8, True)),
    }
    if rules := getattr(knowledge.abduce, "rules", None):
        methods["broken_rules"] = row("Cells that break a rule", by_broken_rules(rules))
    methods["all_open"] = row("All blanks if invalid", lambda x: Detection(x.flaggable))
    return methods | at_each_share(knowledge, keeps)
