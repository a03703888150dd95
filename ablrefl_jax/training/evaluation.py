"""Measure a network's reflection beside the simple ways to flag that need no learning."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from ablrefl_jax.networks.proposal import Apply, Params, doubt
from ablrefl_jax.reflection.flags import flaggable, reflect
from ablrefl_jax.rules.consistency import literals_in_violation
from ablrefl_jax.rules.types import BLANK, Instance, Rules
from ablrefl_jax.solvers.knowledge import KnowledgeBase
from ablrefl_jax.solvers.types import Status, has_solution
from ablrefl_jax.training.data import is_labelled, take
from ablrefl_jax.training.inference import in_batches, make_proposer, make_rectifier
from ablrefl_jax.training.step import Batch

Flags = Bool[np.ndarray, "batch variables"]

METHODS = {
    "network": "Network alone",
    "once": "Reflection, one call",
    "default": "Reflection, default",
    "solver": "Solver alone",
    "confidence": "Confidence, same share",
    "confidence_per_instance": "Confidence, 20% of each",
    "broken_rules": "Cells that break a rule",
    "all_open": "All blanks if invalid",
}


def most_doubted(doubts: Float[np.ndarray, "*shape"], mask: Flags, count: int) -> Flags:
    """The `count` positions within `mask` that have most doubt, over the whole array."""
    order = np.argsort(np.where(mask, -doubts, np.inf), axis=None, kind="stable")
    flags = np.zeros(mask.size, bool)
    flags[order[:count]] = True
    return flags.reshape(mask.shape) & mask


def evaluate(
    rules: Rules,
    knowledge: KnowledgeBase,
    apply: Apply,
    params: Params,
    batches: Iterable[Batch],
    advance: Callable[[int], None] = lambda count: None,
) -> dict[str, Any]:
    """The figures of each of `METHODS`, as docs/commands.md defines them.

    Memory follows the batch, not the stream. Confidence is given as many flags as the reflection
    used in the same batch, so batches should be large.
    """
    propose = make_proposer(apply, params)
    once, default = make_rectifier(knowledge, once=True), make_rectifier(knowledge, once=False)
    inspect = in_batches(partial(_inspect, rules, knowledge))
    totals: dict[str, Any] = defaultdict(Counter)

    for index, batch in enumerate(batches):
        instances = batch.instances
        if index == 0:  # compile before any clock runs
            first = take(batch, slice(8)).instances
            propose(first)
            for rectifier in (once, default):
                rectifier(
                    first, np.full_like(first.givens, BLANK, np.int32), np.asarray(first.open)
                )
        proposal, network_seconds = _timed(propose, instances)
        intuition, is_open = proposal.logits.argmax(-1).astype(np.int32), np.asarray(instances.open)
        doubts, mask, in_violation = inspect(instances, proposal.logits)
        flags = np.asarray(reflect(proposal)) & mask
        fifth = mask.shape[-1] // 5
        detectors = {
            "once": flags,
            "default": flags,
            "confidence": most_doubted(doubts, mask, int(flags.sum())),
            "confidence_per_instance": np.stack(
                [most_doubted(*each, fifth) for each in zip(doubts, mask, strict=True)]
            ),
            "broken_rules": in_violation & mask,
            "all_open": mask,
        }
        outcomes = {
            name: _timed(default if name == "default" else once, instances, intuition, chosen)
            for name, chosen in detectors.items()
        }
        outcomes["solver"] = _timed(once, instances, np.full_like(intuition, BLANK), is_open)

        truth = np.where(is_labelled(batch)[:, None], batch.labels, outcomes["solver"][0].solution)
        errors = mask & (truth != BLANK) & (intuition != truth)
        whole = {
            "instances": len(mask),
            "positions": mask.size,
            "open_if_wrong": mask.sum(),
            "errors": errors.sum(),
            "solver_labelled": np.sum(~is_labelled(batch)),
        }
        totals["all"].update(whole)
        result = outcomes["once"][0]
        unaided = (result.status == Status.SOLVED) & (result.solver_calls == 0)
        totals["network"].update(right=unaided.sum(), network_seconds=network_seconds)
        for name, (result, seconds) in outcomes.items():
            totals[name].update(
                right=np.sum(has_solution(result.status)),
                flagged=result.flagged.sum(),
                flagged_if_wrong=np.sum(result.flagged & mask),
                caught=np.sum(result.flagged & errors),
                calls=result.solver_calls.sum(),
                solver_seconds=seconds,
                network_seconds=0 if name == "solver" else network_seconds,
            )
        advance(len(mask))

    return {
        "instances": int(totals["all"]["instances"]),
        "solver_labelled": int(totals["all"]["solver_labelled"]),
        "network_errors": int(totals["all"]["errors"]),
        "methods": {
            name: {"title": title, **_figures(totals[name], totals["all"])}
            for name, title in METHODS.items()
        },
    }


def _inspect(rules: Rules, knowledge: KnowledgeBase, instance: Instance, logits: Any) -> Any:
    intuition = logits.argmax(-1)
    in_violation = literals_in_violation(instance.own_rules_or(rules), intuition)[
        np.arange(len(intuition)), intuition
    ]
    mask = flaggable(knowledge, instance, intuition) & ~knowledge.breaks(instance, instance.givens)
    return doubt(logits), mask, in_violation > 0


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started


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
        "network_seconds": float(method["network_seconds"]),
        "solver_seconds": float(method["solver_seconds"]),
    }
