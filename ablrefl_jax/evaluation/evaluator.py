"""The one evaluator: several methods on the same proposals, each timed and scored alike."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np

from ablrefl_jax.arrays import take
from ablrefl_jax.compiling import built_once
from ablrefl_jax.constants import BLANK, has_solution
from ablrefl_jax.driver.batching import in_batches
from ablrefl_jax.evaluation.controls import NETWORK_ALONE, Method, standard_methods
from ablrefl_jax.evaluation.detectors import Predictions
from ablrefl_jax.evaluation.timing import timed
from ablrefl_jax.networks.proposal import Proposal, doubt
from ablrefl_jax.progress import Progress, ignore
from ablrefl_jax.reflection.flags import flaggable, with_givens
from ablrefl_jax.reflection.pipeline import Pipeline
from ablrefl_jax.reflection.rectification import is_solution
from ablrefl_jax.reflection.solution import Solution
from ablrefl_jax.reflection.solver import ReflectiveSolver
from ablrefl_jax.reflection.solving import Flag
from ablrefl_jax.rules.types import Instance
from ablrefl_jax.solvers.knowledge import KnowledgeBase
from ablrefl_jax.training.data import Batch, is_labelled

Shares = dict[str, tuple[float, float]]
"""Each figure's part and whole, so that batches add up."""

Score = Callable[[Predictions, dict[str, Solution]], tuple[dict[str, int], dict[str, Shares]]]
"""From each method's results on a batch: counts for the whole batch, and each method's figures."""


def accuracy(
    predictions: Predictions, results: dict[str, Solution]
) -> tuple[dict[str, int], dict[str, Shares]]:
    """Any solution is right, unless the network reads its givens: then only the label is."""
    truth, mask = predictions.labels, predictions.flaggable
    labelled = is_labelled(Batch(predictions.instances, truth))
    if "solver" in results:
        truth = np.where(labelled[:, None], truth, results["solver"].solution)
    by_label = predictions.proposal.reading is not None
    if by_label and not labelled.all():
        raise ValueError("a network that reads its givens can be measured only against labels")
    errors = (mask | by_label) & (truth != BLANK) & (predictions.intuition != truth)

    def shares(found: Solution) -> Shares:
        as_labelled = ((found.solution == truth) | (truth == BLANK)).all(-1)
        right = has_solution(found.status) & (as_labelled | (not by_label))
        caught = np.sum(found.flagged & errors)
        return {
            "accuracy": (right.sum(), len(mask)),
            "flagged": (found.flagged.sum(), mask.size),
            "flagged_of_wrong": (np.sum(found.flagged & mask), mask.sum()),
            "recall": (caught, errors.sum()),
            "precision": (caught, found.flagged.sum()),
            "solver_calls": (found.solver_calls.sum(), len(mask)),
            "propagations": (found.propagations.sum(), len(mask)),
        }

    counts = {"solver_labelled": np.sum(~labelled), "network_errors": errors.sum()}
    return counts, {name: shares(found) for name, found in results.items()}


def evaluate(
    solver: ReflectiveSolver,
    batches: Batch | Iterable[Batch],
    methods: Callable[[Pipeline], dict[str, Method]] = standard_methods,
    score: Score = accuracy,
    progress: Progress = ignore,
) -> dict[str, Any]:
    """The figures of the network alone and of `methods`, as `ablrefl evaluate --json` gives them.

    A batch's labels may be None. Under an objective, each row also has its mean `objective`. Memory
    follows the batch, not the stream. Detectors share their flags out over a batch, so batches
    should be large.
    """
    counts: Counter[str] = Counter()
    totals: dict[str, Any] = defaultdict(lambda: defaultdict(partial(np.zeros, 2)))
    seconds: dict[str, Any] = defaultdict(partial(np.zeros, 2))
    rows: dict[str, Method] = {}
    for batch in [batches] if isinstance(batches, Batch) else batches:
        if not rows:
            pipeline = solver.pipeline(batch.instances)
            rows = {"network": NETWORK_ALONE, **methods(pipeline)}
        predictions, network_seconds = _predict(solver, pipeline, batch, warm_up=not counts)
        if not counts:  # compile on one row, so that little is timed twice
            needing_solver = np.argsort(~predictions.flaggable.any(-1), kind="stable")[:1]
            for method in (x for x in rows.values() if x.clock is timed):
                method.run(take(predictions, needing_solver))
        results = {}
        for name, method in rows.items():
            results[name], own = method.clock(method.run, predictions)
            seconds[name] += network_seconds * (method.network == "apart"), own
        own_counts, figures = score(predictions, results)
        if score is accuracy and pipeline.knowledge.value is not None:
            for name, found in results.items():
                figures[name]["objective"] = _objective(pipeline.knowledge, predictions, found)
        counts.update(instances=len(predictions.intuition), **own_counts)
        for name, shares in figures.items():
            for figure, pair in shares.items():
                totals[name][figure] += pair
        progress(len(predictions.intuition))
    report = {name: _row(method, totals[name], seconds[name]) for name, method in rows.items()}
    return {name: int(count) for name, count in counts.items()} | {"methods": report}


def _objective(knowledge: Any, predictions: Predictions, found: Solution) -> tuple[float, float]:
    """Its mean over the solved instances, since to `accuracy` any solution is right."""
    solved = has_solution(found.status)
    value = built_once(in_batches, knowledge.value)
    values = value(predictions.instances, np.maximum(found.solution, 0))
    return values[solved].sum(dtype=float), solved.sum()


def _predict(
    solver: ReflectiveSolver, pipeline: Pipeline, batch: Batch, warm_up: bool
) -> tuple[Predictions, float]:
    instances = take(batch.instances, slice(None))
    labels = np.full(instances.givens.shape, BLANK) if batch.labels is None else batch.labels
    if warm_up:
        solver.propose(take(instances, slice(1)))
    proposal, seconds = timed(solver.propose, instances)
    inspect = built_once(
        in_batches, built_once(partial, _inspect, pipeline.knowledge, pipeline.flag)
    )
    inspected = inspect(instances._replace(inputs=None), proposal)
    return Predictions(instances, proposal, **inspected, labels=np.asarray(labels)), seconds


def _inspect(
    knowledge: KnowledgeBase | None, flag: Flag, instance: Instance, proposal: Proposal
) -> dict[str, Any]:
    intuition = with_givens(instance, proposal.intuition)
    mask, valid = instance.open, jnp.bool(False)
    if knowledge is not None:
        hopeless = knowledge.breaks(instance, instance.givens)
        mask = flaggable(knowledge, instance, intuition) & ~hopeless
        valid = is_solution(knowledge, instance, intuition)
    return {
        "intuition": intuition,
        "doubts": doubt(proposal.logits),
        "flaggable": mask,
        "flags": flag(instance, proposal) & mask,
        "valid": valid,
    }


def _row(method: Method, totals: dict[str, Any], seconds: Any) -> dict[str, Any]:
    row: dict[str, Any] = {"title": method.title}
    row |= {"keep": method.keep} if method.keep else {}
    row |= {"undivided": True} if method.network == "within" else {}
    row |= {name: float(part / whole) if whole else None for name, (part, whole) in totals.items()}
    return row | {"network_seconds": float(seconds[0]), "solver_seconds": float(seconds[1])}
