"""Whole training runs on Sudoku: the loop, the checkpoints, and each step with its reward."""

import dataclasses
import math
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from timing import Row

import ablrefl_jax as ar
from ablrefl_jax.tasks import BOARDS_A_CHUNK, Source, load_task, make_config, solver_for_task

RULES, TASK = ar.sudoku_rules(), load_task("sudoku")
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
    config = _scaled(make_config("sudoku", accelerator=ar.on_accelerator()), scale)
    for propagate in (True, False):
        yield {"propagation": propagate, **_train(config, data, propagate, scale)}


def papers_protocol(data: Path | None, scale: float) -> Iterator[Row]:
    """The paper's network for 100 epochs in batches of 128: an hour or two on a CPU."""
    config = _scaled(make_config("sudoku", "paper", accelerator=True), scale)
    yield _train(config, data, True, scale)


def _scaled(config: ar.TrainConfig, scale: float) -> ar.TrainConfig:
    steps = max(math.ceil(scale * config.steps), 2 * _FIRST_CALL)
    return dataclasses.replace(config, steps=steps)


def _train(config: ar.TrainConfig, data: Path | None, propagate: bool, scale: float) -> Row:
    train, test = (data and str(data / f"kaggle-{x}.csv.gz") for x in ("train", "test"))
    solver, flags = CountingSolver(), ar.within_budget(config.keep, ar.reinforce(config.samples))
    make_step = partial(
        ar.make_reflection_step,
        solver_for_task(config, None).network,
        ar.make_knowledge_base(RULES, solver, propagate=propagate),
        loss=ar.chain(ar.from_labels, ar.weighted(config.reflection_weight, flags)),
        chunk_size=BOARDS_A_CHUNK[config.body],
        mesh=ar.data_mesh(),
    )
    learner = TASK.learner(config, Source(train), lambda _: None)._replace(make_step=make_step)
    with tempfile.TemporaryDirectory() as out:
        marks = [time.perf_counter()]
        ar.train(learner, config, out, report=lambda *_: marks.append(time.perf_counter()))
        trained, tested = ar.load(out), math.ceil(5_000 * scale)
    seconds = marks[-1] - marks[_FIRST_CALL]
    methods = TASK.evaluation(trained, Source(test), tested, lambda _: None).figures(())["methods"]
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
