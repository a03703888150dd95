"""The library's loop in a job's folder, under a budget of time and with a curve of test figures."""

import dataclasses
import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax
from baselines.common import Baseline

import ablrefl_jax as ar
from ablrefl_jax.evaluation.timing import compilations
from ablrefl_jax.formats.writing import write_whole
from ablrefl_jax.hardware import on_accelerator
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.tasks.defaults import make_config
from ablrefl_jax.tasks.task import Source, TrainingData, initial_state, load_task
from ablrefl_jax.tasks.trained import Trained
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.loop import make_optimiser, resumed, train_steps
from ablrefl_jax.training.runs import open_for_training
from ablrefl_jax.training.step import TrainState, TrainStep, minimising
from paper.jobs import Result

Probe = Callable[[Params], dict[str, Any]]
"""Figures on test instances, for the curve alone."""

_MARKS = (0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1.0)
_PAPERS_EPOCHS = 100


def steps_an_epoch(data: TrainingData) -> float:
    """A batch of graphs has fewer of the larger ones, so this takes the mean of some batches."""
    sizes = [len(data.batch_at(step).labels) for step in range(1, 201)]
    return data.description["examples"] / float(np.mean(sizes))


def train(
    folder: Path,
    config: TrainConfig,
    data: TrainingData,
    step: TrainStep,
    state: TrainState,
    probe: Probe | None = None,
    minutes: float | None = None,
) -> tuple[Params, Result]:
    """Resume or start the run. The clock leaves out `probe`, and the budget XLA's compiling too."""
    curve_path, budget = folder / "curve.json", 60 * (minutes or math.inf)
    with (
        open_for_training(folder / "run", config, data.description) as run,
        compilations() as compiled,
    ):
        state, rows = resumed(config, step, state, data.batch_at, run), run.metrics()
        saved = json.loads(curve_path.read_bytes()) if curve_path.exists() else []
        curve = [point for point in saved if point["step"] <= state.step]
        began = time.monotonic() - (rows[-1]["seconds"] if rows else 0)

        def spent() -> float:
            return time.monotonic() - began - sum(point["probing"] for point in curve)

        def is_over() -> bool:
            return spent() - sum(compiled) > budget

        def mark(step: int, seconds: float) -> int:
            return np.searchsorted(_MARKS, max(step / config.steps, seconds / budget), "right")

        steps = train_steps(config, step, state, data.batch_at, run, is_over)
        for following, _ in steps if spent() < budget else ():
            state, seconds = following, spent()
            last = mark(curve[-1]["step"], curve[-1]["seconds"]) if curve else 0
            if probe and mark(int(state.step), seconds) > last:
                point, before = {"step": int(state.step), "seconds": seconds}, len(compiled)
                point |= {name: float(x) for name, x in probe(jax.device_get(state.params)).items()}
                curve.append(point | {"probing": spent() - seconds})
                del compiled[before:]
                write_whole(curve_path, json.dumps(curve))
        seconds = run.metrics()[-1]["seconds"]
    done, epoch = int(state.step), steps_an_epoch(data)
    probing = sum(point["probing"] for point in curve if point["step"] < done)
    return jax.device_get(state.params), {
        "config": dataclasses.asdict(config),
        "data": data.description,
        "steps": done,
        "epochs": done / epoch,
        "minutes": (seconds - probing) / 60,
        "cut_short": done < config.steps,
        "curve": [point | {"epochs": point["step"] / epoch} for point in curve],
    }


def prepare(
    task: str, source: Source, epochs: float | None, **settings: Any
) -> tuple[TrainConfig, TrainingData]:
    """As `ablrefl train` does; with `epochs`, for that many in place of the default steps."""
    config = make_config(task, accelerator=on_accelerator(), **settings)
    data = load_task(task).training_data(config, source, lambda _: None)
    if epochs is None:
        return config, data
    steps = math.ceil(epochs * steps_an_epoch(data)) + config.pretrain_steps
    return prepare(task, source, None, **settings | {"steps": steps})


def train_task(
    folder: Path, config: TrainConfig, data: TrainingData, probe: Probe | None = None
) -> tuple[Trained, Result]:
    first = initial_state(load_task(config.task), config)
    params, record = train(
        folder, config, data, data.make_step(make_optimiser(config)), first, probe
    )
    record["cut_short"] |= config.body == "paper" and record["epochs"] < _PAPERS_EPOCHS
    return Trained(config, params, data.description), record


def train_baseline(
    folder: Path,
    baseline: Baseline,
    data: TrainingData,
    seed: int,
    epochs: float,
    minutes: float | None,
    probe: Probe | None = None,
) -> tuple[Params, Params, Result]:
    """The first parameters, the last, and the record. A constant rate suits a cut at any step."""
    config = TrainConfig(
        task="baseline",
        seed=seed,
        steps=math.ceil(epochs * steps_an_epoch(data)),
        batch_size=baseline.batch_size,
        learning_rate=baseline.learning_rate,
    )
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(config.learning_rate))
    step = minimising(lambda *arguments: (baseline.loss(*arguments), {}), optimiser)
    first = jax.jit(baseline.init)(jax.random.key(seed), data.batch_at(1).instances)
    state = ar.init_train_state(first, optimiser)
    return first, *train(folder, config, data, step, state, probe, minutes)
