"""Whole training runs on Sudoku: the loop, the checkpoints, and each step with its reward."""

import dataclasses
import math
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from timing import Row

import ablrefl_jax as ar
from ablrefl_jax.hardware import on_accelerator
from ablrefl_jax.tasks.defaults import in_turn, make_config
from ablrefl_jax.tasks.sudoku import TASK, network_for
from ablrefl_jax.tasks.task import Source, initial_state
from ablrefl_jax.tasks.trained import Trained
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.loop import make_optimiser, train_to_the_end

RULES = ar.sudoku_rules()
_FIRST_CALL = 20  # steps, which wait for the compiling


class CountingSolver(ar.SatSolver):
    def __init__(self) -> None:
        super().__init__(RULES)
        self.rows: list[int] = []

    def __call__(self, givens: np.ndarray, kept: np.ndarray, budget: np.ndarray) -> Any:
        self.rows.append(np.count_nonzero(budget))
        return super().__call__(givens, kept, budget)


def default_step(data: Path | None, scale: float) -> Iterator[Row]:
    """A default run, and the same run with every query sent to MiniSAT."""
    config = _scaled(make_config("sudoku", accelerator=on_accelerator()), scale)
    for propagate in (True, False):
        yield {"propagation": propagate, **_train(config, data, propagate, scale)}


def papers_protocol(data: Path | None, scale: float) -> Iterator[Row]:
    """The paper's network for 100 epochs in batches of 128: an hour or two on a CPU."""
    config = _scaled(make_config("sudoku", "paper", accelerator=True), scale)
    yield _train(config, data, True, scale)


def _scaled(config: TrainConfig, scale: float) -> TrainConfig:
    steps = max(math.ceil(scale * config.steps), 2 * _FIRST_CALL)
    return dataclasses.replace(config, steps=steps)


def _train(config: TrainConfig, data: Path | None, propagate: bool, scale: float) -> Row:
    train, test = (data and str(data / f"kaggle-{x}.csv.gz") for x in ("train", "test"))
    examples, solver = TASK.training_data(config, Source(train), lambda _: None), CountingSolver()
    step = ar.make_train_step(
        network_for(config, 9).apply,
        ar.make_knowledge_base(RULES, solver, propagate=propagate),
        make_optimiser(config),
        priced=True,
        in_turn=in_turn(config),
        mesh=ar.data_mesh(),
    )
    marks, state = [time.perf_counter()], initial_state(TASK, config)
    with tempfile.TemporaryDirectory() as out:
        report = lambda *_: marks.append(time.perf_counter())  # noqa: E731
        arguments = config, step, state, examples.batch_at, out, examples.description, report
        params = train_to_the_end(*arguments)
    seconds = marks[-1] - marks[_FIRST_CALL]
    trial = Trained(config, params, examples.description).trial(
        Source(test), most=math.ceil(5_000 * scale)
    )
    methods = trial.measure(())["methods"]
    queries = config.steps * config.batch_size * config.samples
    return {
        "batch": config.batch_size,
        "steps": config.steps,
        "compiling s": marks[_FIRST_CALL] - marks[0],
        "then s": seconds,
        "step ms": 1e3 * seconds / (config.steps - _FIRST_CALL),
        "rewards from the host %": 100 * sum(solver.rows) / queries,
        "network alone %": 100 * methods["network"]["accuracy"],
        "one call %": 100 * methods["once"]["accuracy"],
        "flagged %": 100 * methods["once"]["flagged"],
        "confidence, same share %": 100 * methods["confidence"]["accuracy"],
    }
