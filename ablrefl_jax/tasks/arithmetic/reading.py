"""Repair the reading of a line of arithmetic, and score the result."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from ablrefl_jax.ablsim.candidates import Abducer, Symbols
from ablrefl_jax.constants import BLANK, Status, has_solution
from ablrefl_jax.evaluation.detectors import Predictions
from ablrefl_jax.evaluation.evaluator import Shares
from ablrefl_jax.reflection.repairs import Repair, no_repair
from ablrefl_jax.reflection.solution import Solution
from ablrefl_jax.rules.types import Instance
from ablrefl_jax.solvers.callback import one_at_a_time
from ablrefl_jax.tasks.arithmetic.knowledge import Problem, is_sound

_DEAREST_REPAIR = np.log(100)  # beyond it, what is written is likelier to be wrong than misread
_REPAIR_BUDGET = 20_000
_LEAST_CONFIDENCE = 0.35

Reading = Float[np.ndarray, "positions symbols"]


def is_legible(reading: Reading) -> Bool[np.ndarray, "positions"]:
    return reading.max(-1) >= np.log(_LEAST_CONFIDENCE)


def nearest_sound(problem: Problem, once: bool) -> Repair:
    """With `once`, a line that needs an edit stays unknown."""
    abducer = Abducer(problem.result_of, len(problem.alphabet), budget=_REPAIR_BUDGET)

    @one_at_a_time
    def revise(instance: Instance, found: Any) -> Solution:
        shown = np.ones(len(found.reading), bool) if instance.mask is None else instance.mask
        read = sound_reading(problem, abducer, found.reading[shown])
        edited = read != tuple(found.intuition[shown].tolist())
        found = found._replace(solver_calls=np.int32(edited and not once))
        if not read or (edited and once):
            return found
        solution = np.full_like(found.intuition, BLANK)
        solution[shown] = read
        flagged = shown & (solution != found.intuition)
        return found._replace(status=np.int32(Status.SOLVED), solution=solution, flagged=flagged)

    return no_repair.then(revise)


def sound_reading(problem: Problem, abducer: Abducer, reading: Reading) -> Symbols | None:
    """The likeliest symbols, if they have a value or are true; or else a plausible edit of them."""
    if not is_legible(reading).all():
        return None
    costs = reading.max(-1, keepdims=True) - reading
    first, places = tuple(costs.argmin(-1).tolist()), np.arange(len(costs))
    for form in problem.forms(range(10), len(first)) if problem.prefers_forms else []:
        usual = tuple(own[row[own].argmin()] for own, row in zip(form, costs, strict=True))
        first = usual if costs[places, usual].sum() <= _DEAREST_REPAIR else first
    try:
        if is_sound(problem.result_of(first)):
            return first
    except ZeroDivisionError:
        return None  # it is well formed, so nothing suggests a misreading
    plausible = [np.flatnonzero(row <= _DEAREST_REPAIR).tolist() for row in costs]
    found, _ = abducer.nearest(first, is_sound, [plausible])
    totals = costs[places, found].sum(-1)
    if totals.min(initial=np.inf) > _DEAREST_REPAIR:
        return None
    return tuple(found[totals.argmin()].tolist())


def against_symbols(
    problem: Problem, predictions: Predictions, results: dict[str, Solution]
) -> tuple[dict[str, int], dict[str, Shares]]:
    """The figures that docs/commands.md defines. An unknown line counts as it was first read."""
    labels, result_of = (
        predictions.labels,
        Abducer(problem.result_of, len(problem.alphabet)).result_of,
    )
    real, digits = labels != BLANK, (labels != BLANK) & (labels < 10)
    first = np.where(real, predictions.intuition, BLANK)

    def results_of(rows: np.ndarray) -> list[Any]:
        return [result_of(tuple(row[row != BLANK].tolist())) for row in rows]

    def shares(found: Solution) -> Shares:
        read = np.where(has_solution(found.status)[:, None], found.solution, first)
        pairs, same = zip(results_of(read), results_of(labels), strict=True), read == labels
        return {
            "results": (sum(x == y for x, y in pairs), len(labels)),
            "whole": (same.all(-1).sum(), len(labels)),
            "symbols": (same[real].sum(), real.sum()),
            "digits": (same[digits].sum(), digits.sum()),
            "changed": (np.sum(read != first), real.sum()),
        }

    return {}, {name: shares(found) for name, found in results.items()}
