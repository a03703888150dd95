"""The arithmetic tasks, for the commands. The problem is the configuration's task."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from ablrefl_jax.ablsim.learner import Teaching, teach_from_results, unused_examples
from ablrefl_jax.ablsim.step import WeakBatch
from ablrefl_jax.arrays import fingerprint
from ablrefl_jax.constants import BLANK
from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.lines import display_name
from ablrefl_jax.networks.images import distort
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.tasks.answer import Answer
from ablrefl_jax.tasks.arithmetic.examples import Examples, abducer_for, compose
from ablrefl_jax.tasks.arithmetic.knowledge import PROBLEMS
from ablrefl_jax.tasks.arithmetic.perception import classifier_for, input_shape
from ablrefl_jax.tasks.arithmetic.reading import evaluate_reader, solve_examples, solve_file
from ablrefl_jax.tasks.task import (
    Progress,
    Request,
    SolveOptions,
    Source,
    TrainingData,
    Trial,
    describe_images,
)
from ablrefl_jax.training.config import TrainConfig

_IMAGES_IN_TURN = 64
_ROWS_AN_OTHER = 10


class Arithmetic:
    def training_data(self, config: TrainConfig, source: Source, advance: Progress) -> TrainingData:
        examples = compose(config, source, False, advance)
        count, digest = len(examples.results), fingerprint(examples[:3])
        labelled = count if config.labels is None else config.labels
        if labelled > count:
            raise InputError(f"{labelled:,} labels are more than the {count:,} examples")
        return TrainingData(
            describe_images(source, count, labelled, digest),
            *teach(config, examples),
            lambda metrics: f"read with the right result {metrics['consistent']:.1%}",
            partial(_describe_unused, config.steps * config.batch_size),
        )

    def init(self, config: TrainConfig, key: PRNGKeyArray) -> Params:
        # The default generator takes three seconds longer to compile.
        key = jax.random.wrap_key_data(jnp.tile(jax.random.key_data(key), 2), impl="rbg")
        return classifier_for(config).init(key, jnp.zeros(input_shape(config)))["params"]

    def solve(
        self, config: TrainConfig, params: Params, path: str, options: SolveOptions
    ) -> Iterator[Answer]:
        return solve_file(config, params, path, options.once)

    def trial(self, config: TrainConfig, params: Params, request: Request) -> Trial:
        source = request.source
        examples = compose(config, source, True, request.advance).first(request.most)
        written = display_name(source.examples) if source.examples else "new examples"
        return Trial(
            f"{written}, in the test images of {source.data or 'MNIST'}",
            lambda keeps: evaluate_reader(config, params, examples),
            lambda: solve_examples(config, params, examples),
        )


TASK = Arithmetic()


def _describe_unused(drawn: int, rows: list[dict[str, float]]) -> str:
    none, past, cut = unused_examples(rows).values()
    return (
        f"Of {drawn:,} examples drawn, {none:,} had no candidate and {past:,} none within the "
        f"budget. For {cut:,}, only the likeliest or nearest candidates were weighed."
    )


def teach(config: TrainConfig, examples: Examples) -> Teaching:
    classifier, frozen = classifier_for(config), config.body == "dinov2"
    labels = np.full_like(examples.symbols, BLANK)
    labels[: config.labels] = examples.symbols[: config.labels]

    def classify(params: Params, inputs: Any, key: PRNGKeyArray) -> Any:
        inputs = inputs if frozen else distort(key, inputs, config.distortion)
        return classifier.apply({"params": params}, inputs)

    batch_at, make_step = teach_from_results(
        config,
        classify,
        abducer_for(config.task, examples),
        lambda rows: examples.inputs[examples.images[rows]],
        examples.lengths,
        examples.results,
        labels,
        in_turn=0 if frozen else max(_IMAGES_IN_TURN // labels.shape[1], 1),
    )

    def with_others(step: int) -> WeakBatch:
        batch, rows = batch_at(step), slice(-max(config.batch_size // _ROWS_AN_OTHER, 1), None)
        generator = np.random.default_rng([config.seed, 6, step])
        chosen = generator.choice(examples.others, batch.labels[rows].shape)
        batch.inputs[rows] = examples.inputs[chosen]
        batch.labels[rows] = len(PROBLEMS[config.task].alphabet)
        return batch

    return with_others if len(examples.others) else batch_at, make_step
