"""Compose examples from labelled images. Training is then told their results, and no symbol."""

import functools
import logging
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from ablrefl_jax.ablsim.candidates import Abducer
from ablrefl_jax.constants import BLANK
from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.expressions import Written, read_expressions
from ablrefl_jax.formats.images.glyphs import Labelled
from ablrefl_jax.formats.images.symbol_sets import OTHER, read_symbols
from ablrefl_jax.formats.lines import display_name
from ablrefl_jax.progress import Progress, ignore
from ablrefl_jax.tasks.arithmetic.knowledge import DIGITS, PROBLEMS, is_sound
from ablrefl_jax.tasks.arithmetic.perception import as_instance, cached_features
from ablrefl_jax.tasks.arithmetic.signs import draw_signs
from ablrefl_jax.tasks.defaults import Source
from ablrefl_jax.tasks.task import TEST_SEED
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.data import Batch, draw_images

_log = logging.getLogger(__name__)

_DRAWN_SIGNS = {"cnn": 1_500, "dinov2": 150}


class Examples(NamedTuple):
    inputs: Any  # of all the images: glyphs, or frozen features
    images: Int[np.ndarray, "examples positions"]
    symbols: Int[np.ndarray, "examples positions"]  # BLANK past an example's end
    results: list[Hashable]
    others: Int[np.ndarray, "others"]  # the images that show no symbol

    @property
    def lengths(self) -> Int[np.ndarray, "examples"]:
        return (self.symbols != BLANK).sum(-1, dtype=np.int32)

    def batch(self, rows: Any) -> Batch:
        symbols = self.symbols[rows]
        return Batch(as_instance(self.inputs[self.images[rows]], symbols != BLANK), symbols)


def compose(
    config: TrainConfig, source: Source, test: bool, progress: Progress = ignore
) -> Examples:
    """The training examples, or the test examples, which are the same for every run."""
    problem, name = PROBLEMS[config.task], source.data or "MNIST"
    generator = np.random.default_rng([TEST_SEED if test else config.seed, 5])
    pool = read_symbols(source.data, problem.alphabet + OTHER, test)
    if pool.images.ndim == 4 and config.body != "dinov2":
        raise InputError(f"{name} holds photographs, which need --body dinov2")
    if source.examples is None:
        digits = [x for x in range(10) if x in pool.symbols] or range(10)
        texts = (problem.generate(digits, generator) for _ in range(problem.generated[test]))
        written = [Written("a generated example", text) for text in texts]
    else:
        written = read_expressions(source.examples)
    try:
        rows = [_symbols_of(config.task, each, pool) for each in written]
    except ValueError as error:
        raise InputError(f"{display_name(source.examples or name)}, {error}") from None
    # One symbol's result would be its label.
    kept = [(row, each) for row, each in zip(rows, written, strict=True) if test or len(row) > 1]
    if not kept:
        raise InputError(f"{source.examples} has no example of more than one symbol")
    symbols = np.full((len(kept), max(len(row) for row, _ in kept)), BLANK, np.int32)
    for target, (row, _) in zip(symbols, kept, strict=True):
        target[: len(row)] = row

    missing = np.setdiff1d(symbols, [BLANK, *pool.symbols]).tolist()
    if missing and missing[0] < 10:
        part = "test" if test else "training"
        raise InputError(f"{name} has no {part} image of the digit {missing[0]}")
    if missing and np.isin(pool.symbols, range(10, len(problem.alphabet))).any():
        signs = " ".join(problem.alphabet[symbol] for symbol in missing)
        _log.warning(f"{name} has no picture of {signs}, so drawn ones stand in.")
    parts = [pool, *(_drawn(config, symbol, test) for symbol in missing)]
    images = draw_images(np.concatenate([part.symbols for part in parts]), symbols, generator)
    for target, (_, each) in zip(images, kept, strict=True):
        target[: len(each.images)] = each.images
    frozen = config.body == "dinov2"
    inputs = [cached_features(x.images, progress) if frozen else x.images for x in parts]
    results = [problem.result_of(row) for row, _ in kept]
    others = np.flatnonzero(pool.symbols == len(problem.alphabet))
    return Examples(np.concatenate(inputs), images, symbols, results, others)


def abducer_for(task: str, examples: Examples) -> Abducer:
    """It knows which digits are in use, as HWF has no 0, and nothing else of the examples."""
    return _abducer(task, tuple(x for x in range(10) if x in examples.symbols))


@functools.lru_cache(1)  # its tables take seconds to make
def _abducer(task: str, digits: tuple[int, ...]) -> Abducer:
    problem = PROBLEMS[task]
    return Abducer(
        problem.result_of, len(problem.alphabet), functools.partial(problem.forms, digits)
    )


def _drawn(config: TrainConfig, symbol: int, test: bool) -> Labelled:
    sign, count = PROBLEMS[config.task].alphabet[symbol], _DRAWN_SIGNS[config.body]
    count //= 3 if test else 1
    generator = np.random.default_rng([ord(sign), test])
    return Labelled(draw_signs(sign, count, generator), np.full(count, symbol))


def _symbols_of(task: str, written: Written, pool: Labelled) -> tuple[int, ...]:
    problem, text = PROBLEMS[task], written.text
    if written.images:
        if not problem.unwritten:
            raise ValueError(f"{written.place}: pairs of images are for addition, not {task}")
        shown = tuple(int(pool.symbols[x]) for x in written.images if x < len(pool.symbols))
        if len(shown) < 2 or problem.result_of(shown) != int(text):
            raise ValueError(f"{written.place}: the images named do not add up to {text} here")
        return shown
    parts = text.split(problem.unwritten) if problem.unwritten else text
    symbols = tuple(problem.alphabet.find(x) if len(x) == 1 else -1 for x in parts)
    forms = (
        problem.forms(range(len(DIGITS)), len(symbols)) if len(symbols) in problem.lengths else []
    )
    if not any(all(x in own for x, own in zip(symbols, form, strict=True)) for form in forms):
        raise ValueError(f"{written.place}: {text[:40]!r} is not like {problem.example}")
    try:
        if not is_sound(problem.result_of(symbols)):
            raise ValueError(f"{written.place}: {text} is false, or has a leading zero")
    except ZeroDivisionError:
        raise ValueError(f"{written.place}: {text} divides by zero") from None
    return symbols
