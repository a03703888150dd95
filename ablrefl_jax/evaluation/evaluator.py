"""Measure a network's reflection beside the simple ways to flag that need no learning."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ablrefl_jax.arrays import take
from ablrefl_jax.constants import BLANK, has_solution
from ablrefl_jax.driver.batching import in_batches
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
from ablrefl_jax.networks.proposal import Apply, Params, doubt
from ablrefl_jax.reflection.flags import flaggable, with_givens
from ablrefl_jax.reflection.rectification import Rectified, is_solution
from ablrefl_jax.reflection.solving import make_proposer, make_rectifier
from ablrefl_jax.rules.types import Instance, Rules
from ablrefl_jax.solvers.knowledge import KnowledgeBase
from ablrefl_jax.training.data import is_labelled
from ablrefl_jax.training.step import Batch


class Method(NamedTuple):
    """A row of the comparison."""

    title: str
    run: Callable[[Predictions], Rectified]
    uses_network: bool = True
    keep: float | None = None  # where the row is one point of a detector's curve


def with_detector(title: str, detect: Detector, rectifier: Callable[..., Rectified]) -> Method:
    """`rectifier`, from `make_rectifier`, on the flags of `detect`."""

    def run(predictions: Predictions) -> Rectified:
        flags, calls = detect(predictions)
        result = rectifier(predictions.instances, predictions.intuition, flags)
        return result._replace(solver_calls=result.solver_calls + calls)

    return Method(title, run)


def standard_methods(
    rules: Rules, knowledge: KnowledgeBase, keeps: Sequence[float] = ()
) -> dict[str, Method]:
    """The rows that docs/commands.md defines; then the ranking detectors, at each C in `keeps`."""
    once, default = make_rectifier(knowledge, once=True), make_rectifier(knowledge, once=False)
    ranking: dict[str, Callable[[float], Detector]] = {
        "Reflection": partial(by_score, lambda found: np.asarray(found.proposal.flag_logits)),
        "Confidence": by_confidence,
        "Confidence, each board": partial(by_confidence, per_instance=True),
    }

    def solver_alone(predictions: Predictions) -> Rectified:
        nothing = np.full_like(predictions.intuition, BLANK)
        return once(predictions.instances, nothing, np.asarray(predictions.instances.open))

    def one_call(title: str, detect: Detector) -> Method:
        return with_detector(title, detect, once)

    return {
        "once": one_call("Reflection, one call", by_reflection),
        "default": with_detector("Reflection, default", by_reflection, default),
        "solver": Method("Solver alone", solver_alone, uses_network=False),
        "confidence": one_call("Confidence, same share", by_confidence()),
        "confidence_per_instance": one_call("Confidence, 20% of each", by_confidence(0.8, True)),
        "broken_rules": one_call("Cells that break a rule", by_broken_rules(rules)),
        "all_open": one_call("All blanks if invalid", lambda found: Detection(found.flaggable)),
        **{
            f"{title} at {keep}": one_call(title, detector(keep))._replace(keep=keep)
            for title, detector in ranking.items()
            for keep in keeps
        },
    }


def evaluate(
    rules: Rules,
    knowledge: KnowledgeBase,
    apply: Apply,
    params: Params,
    batches: Iterable[Batch],
    advance: Callable[[int], None] = lambda count: None,
    methods: dict[str, Method] | None = None,
) -> dict[str, Any]:
    """The figures of the network alone and of `methods`.

    Any solution is right, unless the network reads its givens: then only the label is. Memory
    follows the batch, not the stream. Detectors share their flags out over a batch, so batches
    should be large.
    """
    methods = methods or standard_methods(rules, knowledge)
    propose, inspect = make_proposer(apply, params), in_batches(partial(_inspect, knowledge))
    totals: dict[str, Any] = defaultdict(Counter)

    for index, batch in enumerate(batches):
        instances, labelled = batch.instances, is_labelled(batch)
        if index == 0:  # compile on one row, so that little is timed twice
            propose(take(instances, slice(1)))
        proposal, network_seconds = timed(propose, instances)
        intuition = proposal.logits.argmax(-1).astype(np.int32)
        doubts, mask, valid = inspect(instances, proposal.logits)
        predictions = Predictions(instances, proposal, intuition, doubts, mask)
        if index == 0:
            needing_solver = take(predictions, np.argsort(~mask.any(-1), kind="stable")[:1])
            for method in methods.values():
                method.run(needing_solver)
        outcomes = {name: timed(method.run, predictions) for name, method in methods.items()}

        truth = np.asarray(batch.labels)
        if not labelled.all():
            truth = np.where(labelled[:, None], truth, outcomes["solver"][0].solution)
        by_label = proposal.reading is not None
        errors = (mask | by_label) & (truth != BLANK) & (intuition != truth)
        whole = {
            "instances": len(mask),
            "positions": mask.size,
            "open_if_wrong": mask.sum(),
            "errors": errors.sum(),
            "solver_labelled": np.sum(~labelled),
        }
        totals["all"].update(whole)
        unaided = (intuition == truth).all(-1) if by_label else valid
        totals["network"].update(right=unaided.sum(), network_seconds=network_seconds)
        for name, (result, seconds) in outcomes.items():
            right = (result.solution == truth).all(-1) if by_label else has_solution(result.status)
            totals[name].update(
                right=right.sum(),
                flagged=result.flagged.sum(),
                flagged_if_wrong=np.sum(result.flagged & mask),
                caught=np.sum(result.flagged & errors),
                calls=result.solver_calls.sum(),
                propagations=result.propagations.sum(),
                solver_seconds=seconds,
                network_seconds=network_seconds * methods[name].uses_network,
            )
        advance(len(mask))

    heads: dict[str, Any] = {"network": {"title": "Network alone"}}
    for name, method in methods.items():
        heads[name] = {"title": method.title} | ({"keep": method.keep} if method.keep else {})
    return {
        "instances": int(totals["all"]["instances"]),
        "solver_labelled": int(totals["all"]["solver_labelled"]),
        "network_errors": int(totals["all"]["errors"]),
        "methods": {
            name: head | _figures(totals[name], totals["all"]) for name, head in heads.items()
        },
    }


def _inspect(knowledge: KnowledgeBase, instance: Instance, logits: Any) -> Any:
    intuition, hopeless = logits.argmax(-1), knowledge.breaks(instance, instance.givens)
    valid = is_solution(knowledge, instance, with_givens(instance, intuition))
    return doubt(logits), flaggable(knowledge, instance, intuition) & ~hopeless, valid


def _figures(method: Counter[str], whole: Counter[str]) -> dict[str, float | None]:
    def ratio(part: float, total: float) -> float | None:
        return float(part / total) if total else None

    return {
        "accuracy": ratio(method["right"], whole["instances"]),
        "flagged": ratio(method["flagged"], whole["positions"]),
        "flagged_of_wrong": ratio(method["flagged_if_wrong"], whole["open_if_wrong"]),
        "recall": ratio(method["caught"], whole["errors"]),
        "precision": ratio(method["caught"], method["flagged"]),
        "solver_calls": ratio(method["calls"], whole["instances"]),
        "propagations": ratio(method["propagations"], whole["instances"]),
        "network_seconds": float(method["network_seconds"]),
        "solver_seconds": float(method["solver_seconds"]),
    }
