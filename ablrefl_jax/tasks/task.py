"""What the commands need from a task."""

import importlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ablrefl_jax.answers.answer import Answer, Answers
from ablrefl_jax.errors import InputError
from ablrefl_jax.progress import Progress
from ablrefl_jax.reflection.solver import MakePipeline, ReflectiveSolver
from ablrefl_jax.tasks.defaults import TASKS, Source
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.learner import Learner, describe

TEST_SEED = 2**32
"""For generated test instances: beyond any run's seed."""


class Evaluation(NamedTuple):
    """A trained network with its test instances, ready to be measured."""

    source: str
    figures: Callable[[Sequence[float]], dict[str, Any]]  # with the detectors at each such C too
    answers: Callable[[], Iterable[Answer]]  # to the first instances; on graphs, by one call


class Task(NamedTuple):
    learner: Callable[[TrainConfig, Source, Progress], Learner]
    pipeline: MakePipeline
    solve_file: Callable[[ReflectiveSolver, Source], Iterator[Answers]]
    # On the source, or else on what the run held out or new instances; at most so many of them.
    evaluation: Callable[[ReflectiveSolver, Source, int | None, Progress], Evaluation]
    needs_time: bool = True  # whether more time would settle what is unknown


def load_task(name: str) -> Task:
    """The task of that name, importing no other's solvers."""
    if name not in TASKS:
        raise InputError(f"this release has no task {name!r}; it has {', '.join(TASKS)}")
    task: Task = importlib.import_module(f"ablrefl_jax.tasks.{TASKS[name].module}").TASK
    return task


def describe_images(source: Source, examples: int, labelled: int, digest: str) -> dict[str, Any]:
    """The description of examples that are composed from images."""
    name = f"{source.examples or 'generated'}, in images of {source.data or 'MNIST'}"
    images = source.data and str(Path(source.data).resolve())
    return describe(name, examples, labelled, digest, images=images)


def with_own_images(solver: ReflectiveSolver, source: Source) -> Source:
    """By default a run is tested on the set of images that it was trained on."""
    return Source(source.data or solver.trained_on.get("images"), source.examples)
