"""What the commands need from a task."""

import importlib
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import jax
import optax
from jaxtyping import PRNGKeyArray

from ablrefl_jax.errors import InputError
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.tasks.answer import Answer
from ablrefl_jax.tasks.board_answers import BoardAnswers
from ablrefl_jax.tasks.defaults import DEFAULTS, MODULES
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.loop import make_optimiser
from ablrefl_jax.training.step import TrainState, TrainStep, init_train_state

TEST_SEED = 2**32
"""For generated test instances: beyond any run's seed."""

Progress = Callable[[int], None]
"""Told how many more items are done."""


class Source(NamedTuple):
    """The user's paths. Where one is None, the task generates or downloads its own."""

    data: str | None = None
    examples: str | None = None  # where the data are images: what to compose from them
    header: bool | None = None  # where the data are an edge list: as in `read_graphs`
    columns: Sequence[str] | None = None


def summarise_reflection(metrics: dict[str, Any]) -> str:
    finished = metrics["finished"] or 1
    valid, flagged = metrics["network_valid"] / finished, metrics["flagged"] / finished
    return f"valid alone {valid:.0%}, flagged {flagged:.1%}"


class TrainingData(NamedTuple):
    description: dict[str, Any]  # source, examples, labelled and sha256
    batch_at: Callable[[int], Any]
    make_step: Callable[[optax.GradientTransformation], TrainStep]
    summarise: Callable[[dict[str, Any]], str] = summarise_reflection  # a row of metrics
    closing_note: Callable[[list[dict[str, Any]]], str] = lambda rows: ""  # on all the rows


class Request(NamedTuple):
    """What to test a run on."""

    source: Source
    trained_on: dict[str, Any]  # the description of its training data
    time_limit: float = 10.0
    most: int | None = None  # instances, from the first
    advance: Progress = lambda count: None
    propagate: bool = True  # before the solver


class Trial(NamedTuple):
    """A trained network with its test instances."""

    source: str
    measure: Callable[[Sequence[float]], dict[str, Any]]  # with the detectors at each such C too
    answers: Callable[[], Iterable[Answer]]  # to the first instances; on graphs, by one call


def _unstoppable() -> AbstractContextManager[threading.Event]:
    return nullcontext(threading.Event())


class SolveOptions(NamedTuple):
    once: bool
    solver: str
    time_limit: float
    propagate: bool = True  # before the solver
    halt_early: bool = True  # as in `make_batch_solver`
    # Within this, an interrupt only sets the event, so that a search can give its best so far.
    finishing_first: Callable[[], AbstractContextManager[threading.Event]] = _unstoppable
    header: bool | None = None  # of an edge list, as in `read_graphs`
    columns: Sequence[str] | None = None


class Task(Protocol):
    def training_data(
        self, config: TrainConfig, source: Source, advance: Progress
    ) -> TrainingData: ...

    def init(self, config: TrainConfig, key: PRNGKeyArray) -> Params: ...

    def solve(
        self, config: TrainConfig, params: Params, path: str, options: SolveOptions
    ) -> Iterator[Answer | BoardAnswers]: ...

    def trial(self, config: TrainConfig, params: Params, request: Request) -> Trial: ...


def describe_images(source: Source, examples: int, labelled: int, digest: str) -> dict[str, Any]:
    """The description of examples that are composed from images."""
    return {
        "source": f"{source.examples or 'generated'}, in images of {source.data or 'MNIST'}",
        "images": source.data and str(Path(source.data).resolve()),  # for `evaluate` to find
        "examples": examples,
        "labelled": labelled,
        "sha256": digest,
    }


def load_task(name: str) -> Task:
    """The task of that name, importing no other's solvers."""
    if name == "own":
        raise InputError("this run is of your own rules: open it by the same call to fit")
    if name not in DEFAULTS:
        raise InputError(f"this release has no task {name!r}; it has {', '.join(DEFAULTS)}")
    task: Task = importlib.import_module(f"ablrefl_jax.tasks.{MODULES[name]}").TASK
    return task


def initial_state(task: Task, config: TrainConfig) -> TrainState:
    def start(key: PRNGKeyArray) -> TrainState:
        return init_train_state(task.init(config, key), make_optimiser(config))

    # One compiled program is much quicker than running each layer's operations in turn.
    state: TrainState = jax.jit(start)(jax.random.key(config.seed))
    return state
