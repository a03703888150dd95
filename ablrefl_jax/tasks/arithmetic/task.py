"""The arithmetic tasks. The problem is the configuration's task."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import PRNGKeyArray

from ablrefl_jax.ablsim.learner import learner_from_results
from ablrefl_jax.ablsim.step import WeakBatch
from ablrefl_jax.answers.answer import Answers
from ablrefl_jax.arrays import fingerprint, take
from ablrefl_jax.compiling import built_once
from ablrefl_jax.constants import BLANK
from ablrefl_jax.errors import InputError
from ablrefl_jax.evaluation.controls import NETWORK_ALONE, Method, with_detector
from ablrefl_jax.evaluation.detectors import by_reflection
from ablrefl_jax.evaluation.evaluator import evaluate
from ablrefl_jax.formats.images.glyphs import tidy
from ablrefl_jax.formats.images.line_pictures import cut_line
from ablrefl_jax.formats.images.pictures import read_images
from ablrefl_jax.formats.lines import display_name
from ablrefl_jax.networks.images import distort
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.progress import Progress
from ablrefl_jax.reflection.options import SolveOptions
from ablrefl_jax.reflection.pipeline import Pipeline
from ablrefl_jax.reflection.solver import ReflectiveSolver
from ablrefl_jax.tasks.arithmetic.answer import LineAnswer
from ablrefl_jax.tasks.arithmetic.examples import Examples, abducer_for, compose
from ablrefl_jax.tasks.arithmetic.knowledge import PROBLEMS
from ablrefl_jax.tasks.arithmetic.perception import (
    as_instance,
    classifier_for,
    frozen_features,
    network_for,
)
from ablrefl_jax.tasks.arithmetic.reading import against_symbols, nearest_sound
from ablrefl_jax.tasks.defaults import Source
from ablrefl_jax.tasks.task import Evaluation, Task, describe_images, with_own_images
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.learner import Learner

_IMAGES_A_CHUNK = 64
_ROWS_AN_OTHER = 10


def learner(config: TrainConfig, source: Source, progress: Progress) -> Learner:
    examples = compose(config, source, False, progress)
    count = len(examples.results)
    labelled = count if config.labels is None else config.labels
    if labelled > count:
        raise InputError(f"{labelled:,} labels are more than the {count:,} examples")
    description = describe_images(source, count, labelled, fingerprint(examples[:3]))
    return teach(config, examples)._replace(description=description)


def teach(config: TrainConfig, examples: Examples) -> Learner:
    classifier, frozen = classifier_for(config), config.body == "dinov2"
    labels = np.full_like(examples.symbols, BLANK)
    labels[: config.labels] = examples.symbols[: config.labels]

    def classify(params: Params, inputs: Any, key: PRNGKeyArray) -> Any:
        inputs = inputs if frozen else distort(key, inputs, config.distortion)
        return classifier.apply({"params": params}, inputs)

    plain = learner_from_results(
        config,
        lambda key: network_for(config).init(key, examples.batch(0).instances),
        classify,
        abducer_for(config.task, examples),
        lambda rows: examples.inputs[examples.images[rows]],
        examples.lengths,
        examples.results,
        labels,
        chunk_size=0 if frozen else max(_IMAGES_A_CHUNK // labels.shape[1], 1),
    )

    def with_others(step: int) -> WeakBatch:
        batch, rows = (
            plain.batch_at(step),
            slice(-max(config.batch_size // _ROWS_AN_OTHER, 1), None),
        )
        generator = np.random.default_rng([config.seed, 6, step])
        chosen = generator.choice(examples.others, batch.labels[rows].shape)
        batch.inputs[rows] = examples.inputs[chosen]
        batch.labels[rows] = len(PROBLEMS[config.task].alphabet)
        return batch

    return plain._replace(batch_at=with_others) if len(examples.others) else plain


def pipeline(config: TrainConfig, _: Params, options: SolveOptions, __: Any) -> Pipeline:
    repair = built_once(nearest_sound, PROBLEMS[config.task], options.once)
    return Pipeline(built_once(network_for, config), None, repair)


def solve_file(solver: ReflectiveSolver, source: Source) -> Iterator[Answers]:
    task, frozen, path = solver.config.task, solver.config.body == "dinov2", str(source.data)
    done, prepare = 0, np.asarray if frozen else tidy
    for images in read_images(path, PROBLEMS[task].lengths, cut_line, prepare):
        inputs, shown = images, images.reshape(*images.shape[:2], -1).any(-1)
        for number, inked in enumerate(np.asarray(shown), done + 1):
            _check_count(task, inked, f"{display_name(path)}: instance {number}")
        if frozen:  # grey images are glyphs, as the signs were in training
            flat = images.reshape(-1, *images.shape[2:])
            inputs = frozen_features(flat if flat.ndim == 4 else tidy(flat))
            inputs = inputs.reshape(*images.shape[:2], -1)
        done += len(images)
        yield _answers(solver, as_instance(inputs, np.asarray(shown)))


def evaluation(
    solver: ReflectiveSolver, source: Source, most: int | None, progress: Progress
) -> Evaluation:
    source = with_own_images(solver, source)
    lines = compose(solver.config, source, True, progress).batch(slice(most))

    def figures(_: Sequence[float]) -> dict[str, Any]:
        return evaluate(
            solver, lines, _methods, partial(against_symbols, PROBLEMS[solver.config.task])
        )

    written = display_name(source.examples) if source.examples else "new examples"
    name = f"{written}, in the test images of {source.data or 'MNIST'}"
    return Evaluation(name, figures, lambda: _answers(solver, lines.instances))


TASK = Task(learner, pipeline, solve_file, evaluation, needs_time=False)


def _methods(pipeline: Pipeline) -> dict[str, Method]:
    repaired = with_detector(
        "Repaired, as solve", by_reflection, pipeline.knowledge, pipeline.repair
    )
    return {"network": NETWORK_ALONE._replace(title="Classifier alone"), "default": repaired}


def _answers(solver: ReflectiveSolver, lines: Any) -> Answers:
    problem = PROBLEMS[solver.config.task]
    images = None if solver.config.body == "dinov2" else lines.inputs
    return Answers(
        solver.solve(lines), lambda x, row: LineAnswer(x, problem, *take((lines.mask, images), row))
    )


def _check_count(task: str, inked: np.ndarray, name: str) -> None:
    lengths = PROBLEMS[task].lengths
    if not np.trim_zeros(inked).all():
        raise InputError(f"{name} has a blank image between its symbols")
    if inked.sum() not in lengths:
        counts = " to ".join(map(str, sorted({lengths[0], lengths[-1]})))
        raise InputError(f"{name} shows {inked.sum()} symbols, but {task} takes {counts}")
