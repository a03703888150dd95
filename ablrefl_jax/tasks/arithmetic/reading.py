"""Read arithmetic with a trained classifier: a user's file, or the test examples."""

from collections.abc import Callable, Hashable, Iterator
from fractions import Fraction
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from ablrefl_jax.ablsim.candidates import Abducer, Symbols
from ablrefl_jax.arrays import in_chunks
from ablrefl_jax.constants import BLANK
from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.images.glyphs import tidy
from ablrefl_jax.formats.images.line_pictures import cut_line
from ablrefl_jax.formats.images.pictures import read_images
from ablrefl_jax.formats.images.symbol_sets import OTHER
from ablrefl_jax.formats.lines import display_name
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.tasks.answer import Answer
from ablrefl_jax.tasks.arithmetic.examples import Examples
from ablrefl_jax.tasks.arithmetic.knowledge import PROBLEMS
from ablrefl_jax.tasks.arithmetic.perception import classifier_for, frozen_features
from ablrefl_jax.training.config import TrainConfig

_IMAGES_A_CALL = 128
_DEAREST_REPAIR = np.log(100)  # beyond it, what is written is likelier to be wrong than misread
_REPAIR_BUDGET = 20_000
_LEAST_CONFIDENCE = 0.35


def make_classifier(config: TrainConfig) -> Callable[[Params, np.ndarray], tuple[Any, Any]]:
    """`(params, inputs)` to the log-probabilities and features of any number of inputs."""

    @jax.jit
    def classify(params: Params, inputs: np.ndarray) -> Any:
        logits, features = classifier_for(config).apply({"params": params}, inputs)
        return jax.nn.log_softmax(logits), features

    return lambda params, inputs: in_chunks(partial(classify, params), inputs, _IMAGES_A_CALL)


def make_repairer(task: str) -> Callable[[Float[np.ndarray, "positions symbols"]], Symbols | None]:
    """The likeliest reading, if it has a value or is true; or else a plausible edit that is so.

    A formula of single digits is preferred, as a slash and a slanting 1 look alike.
    """
    problem = PROBLEMS[task]
    abducer = Abducer(problem.result_of, len(problem.alphabet), budget=_REPAIR_BUDGET)

    def is_sound(result: Hashable) -> bool:
        return result is not None and result is not False

    def repair(log_probabilities: Float[np.ndarray, "positions symbols"]) -> Symbols | None:
        if not _is_legible(log_probabilities).all():
            return None
        costs = log_probabilities.max(-1, keepdims=True) - log_probabilities
        first, places = tuple(costs.argmin(-1).tolist()), np.arange(len(costs))
        for form in problem.forms(range(10), len(first)) if task == "formula" else []:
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

    return repair


def make_answerer(task: str, once: bool) -> Callable[[np.ndarray, Any], Answer]:
    """From one instance's log-probabilities, and the images to show with them."""
    problem, repair = PROBLEMS[task], make_repairer(task)

    def written(symbols: Symbols) -> list[int | str]:
        return [x if x < 10 else problem.alphabet[x] for x in symbols]

    def answer(log_probabilities: Float[np.ndarray, "positions symbols"], images: Any) -> Answer:
        first, read = tuple(log_probabilities.argmax(-1).tolist()), repair(log_probabilities)
        read = None if once and read != first else read
        sure = _is_legible(log_probabilities)
        result: Any = problem.result_of(read) if read else None
        return Answer(
            status="solved" if read else "unknown",
            solution=read and written(read),  # type: ignore[arg-type]
            intuition=[x if sure[i] else OTHER for i, x in enumerate(written(first))],
            flagged=np.flatnonzero(np.not_equal(read or first, first)).tolist(),
            solver_calls=int(read != first and not once),
            result=result if result is None or result is True else Fraction(result),
            is_arithmetic=True,
            images=images,
        )

    return answer


def solve_file(config: TrainConfig, params: Params, path: str, once: bool) -> Iterator[Answer]:
    classify, answer, number = make_classifier(config), make_answerer(config.task, once), 0

    def prepare(images: np.ndarray) -> np.ndarray:
        return images if config.body == "dinov2" else tidy(images)

    for images in read_images(path, PROBLEMS[config.task].lengths, cut_line, prepare):
        inputs = images.reshape(-1, *images.shape[2:])
        shown: Any = inputs.reshape(*images.shape[:2], -1).any(-1)
        inputs = _features_of(inputs) if config.body == "dinov2" else inputs
        every = classify(params, inputs)[0].reshape(*shown.shape, -1)
        for inked, whole, own in zip(shown, every, images, strict=True):
            number += 1
            _check_count(config.task, inked, f"{display_name(path)}: instance {number}")
            yield answer(whole[inked], own[inked])


def solve_examples(config: TrainConfig, params: Params, examples: Examples) -> Iterator[Answer]:
    classify, answer = make_classifier(config), make_answerer(config.task, once=False)
    for images, length in zip(examples.images, examples.lengths, strict=True):
        inputs = examples.inputs[images[:length]]
        yield answer(classify(params, inputs)[0], None if config.body == "dinov2" else inputs)


def evaluate_reader(config: TrainConfig, params: Params, examples: Examples) -> dict[str, Any]:
    """The figures that docs/commands.md defines."""
    every = make_classifier(config)(params, examples.inputs)[0][examples.images]
    result_of = Abducer(PROBLEMS[config.task].result_of, every.shape[-1]).result_of
    repair, real = make_repairer(config.task), examples.symbols != BLANK
    first = np.where(real, every.argmax(-1), BLANK)
    repaired = first.copy()
    for row, length in enumerate(examples.lengths):
        repaired[row, :length] = repair(every[row, :length]) or first[row, :length]

    def figures(title: str, read: np.ndarray) -> dict[str, Any]:
        same = read == examples.symbols
        results = (result_of(tuple(row[row != BLANK].tolist())) for row in read)
        return {
            "title": title,
            "results": float(
                np.mean([x == y for x, y in zip(results, examples.results, strict=True)])
            ),
            "whole": float(same.all(-1).mean()),
            "symbols": float(same[real].mean()),
            "digits": float(same[real & (examples.symbols < 10)].mean()),
            "changed": float((read != first)[real].mean()),
        }

    methods = {
        "network": figures("Classifier alone", first),
        "default": figures("Repaired, as solve", repaired),
    }
    return {"instances": len(first), "methods": methods}


def _is_legible(log_probabilities: Float[np.ndarray, "positions symbols"]) -> Any:
    return log_probabilities.max(-1) >= np.log(_LEAST_CONFIDENCE)


def _check_count(task: str, inked: np.ndarray, name: str) -> None:
    lengths = PROBLEMS[task].lengths
    if not np.trim_zeros(inked).all():
        raise InputError(f"{name} has a blank image between its symbols")
    if inked.sum() not in lengths:
        counts = " to ".join(map(str, sorted({lengths[0], lengths[-1]})))
        raise InputError(f"{name} shows {inked.sum()} symbols, but {task} takes {counts}")


def _features_of(images: np.ndarray) -> np.ndarray:
    """Grey images are glyphs, as the signs were in training."""
    return frozen_features(images if images.ndim == 4 else tidy(images))
