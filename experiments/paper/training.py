"""The library's loop in a job's folder, under a budget of time and with a curve of test figures."""

import dataclasses
import json
import math
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax
from baselines.common import Baseline

import ablrefl_jax as ar
from ablrefl_jax.evaluation import compilations
from ablrefl_jax.formats import write_whole
from ablrefl_jax.networks import Params
from ablrefl_jax.tasks import Source, load_task, make_config
from ablrefl_jax.training import Run
from paper.jobs import Result
from paper.sizes import Size

Probe = Callable[[Params], dict[str, Any]]
"""Figures on test instances, for the curve alone."""

_MARKS = (0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1.0)


def steps_an_epoch(learner: ar.Learner) -> float:
    """A batch of graphs has fewer of the larger ones, so this takes the mean of some batches."""
    sizes = [len(learner.batch_at(step).labels) for step in range(1, 201)]
    return learner.description["examples"] / float(np.mean(sizes))


def train(
    folder: Path,
    config: ar.TrainConfig,
    learner: ar.Learner,
    probe: Probe | None = None,
    minutes: float | None = None,
    optimiser: optax.GradientTransformation | None = None,
) -> Result:
    """Resume or start the run. The clock leaves out `probe`, and the budget XLA's compiling too."""
    out, curve_path, budget = folder / "run", folder / "curve.json", 60 * (minutes or math.inf)
    rows = Run(out).metrics() if (out / "run.json").exists() else []
    before = rows[-1] if rows else {"step": 0, "seconds": 0}
    saved = json.loads(curve_path.read_bytes()) if curve_path.exists() else []
    curve = [point for point in saved if point["step"] <= before["step"]]

    @cache
    def began() -> float:
        compiled.clear()
        return time.monotonic() - before["seconds"]

    def batch_at(step: int) -> Any:
        if step > 1:  # the loop sets itself up on batch 1, which costs no method its budget
            began()
        return learner.batch_at(step)

    def probing() -> float:
        return sum(point["probing"] for point in curve)

    def mark(step: int, seconds: float) -> int:
        return np.searchsorted(_MARKS, max(step / config.steps, seconds / budget), "right")

    def probe_and_check(state: Any) -> bool:
        start, now, step = began(), time.monotonic(), int(state.step)
        seconds, last = now - start - probing(), curve[-1] if curve else {"step": 0, "seconds": 0}
        if probe and mark(step, seconds) > mark(last["step"], last["seconds"]):
            point, count = {"step": step, "seconds": seconds}, len(compiled)
            point |= {name: float(x) for name, x in probe(jax.device_get(state.params)).items()}
            curve.append(point | {"probing": time.monotonic() - now})
            del compiled[count:]
            write_whole(curve_path, json.dumps(curve))
        return seconds - sum(compiled) > budget

    if before["seconds"] - probing() < budget:
        with compilations() as compiled:
            clocked = learner._replace(batch_at=batch_at)
            ar.train(clocked, config, out, optimiser=optimiser, should_stop=probe_and_check)
    last, epoch = Run(out).metrics()[-1], steps_an_epoch(learner)
    return {
        "config": dataclasses.asdict(config),
        "data": learner.description,
        "steps": last["step"],
        "epochs": last["step"] / epoch,
        "minutes": (last["seconds"] - probing()) / 60,
        "cut_short": last["step"] < config.steps,
        "curve": [point | {"epochs": point["step"] / epoch} for point in curve],
    }


def prepare(
    task: str, source: Source, epochs: float | None, **settings: Any
) -> tuple[ar.TrainConfig, ar.Learner]:
    """As `ablrefl train` does; with `epochs`, for that many in place of the default steps."""
    config = make_config(task, accelerator=ar.on_accelerator(), **settings)
    learner = load_task(task).learner(config, source, lambda _: None)
    if epochs is None:
        return config, learner
    steps = math.ceil(epochs * steps_an_epoch(learner)) + config.pretrain_steps
    return prepare(task, source, None, **settings | {"steps": steps})


def train_task(
    folder: Path, config: ar.TrainConfig, learner: ar.Learner, probe: Probe | None = None
) -> tuple[ar.ReflectiveSolver, Result]:
    record = train(folder, config, learner, probe)
    record["cut_short"] |= config.body == "paper" and record["epochs"] < Size.epochs
    return ar.load(folder / "run"), record


def train_baseline(
    folder: Path,
    baseline: Baseline,
    batch_at: Callable[[int], ar.Batch],
    description: dict[str, Any],
    seed: int,
    epochs: float,
    minutes: float | None,
    probe: Probe | None = None,
) -> tuple[Params, Params, Result]:
    """The first parameters, the last, and the record. A constant rate suits a cut at any step."""
    learner = ar.Learner(
        lambda key: baseline.init(key, batch_at(1).instances),
        partial(ar.make_step, lambda *arguments: (baseline.loss(*arguments), {})),
        batch_at,
        description | {"settings": ["task", "seed", "steps", "batch_size", "learning_rate"]},
    )
    config = ar.TrainConfig(
        task="baseline",
        seed=seed,
        steps=math.ceil(epochs * steps_an_epoch(learner)),
        batch_size=baseline.batch_size,
        learning_rate=baseline.learning_rate,
    )
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(config.learning_rate))
    record = train(folder, config, learner, probe, minutes, optimiser)
    first = jax.jit(learner.init)(jax.random.key(seed))
    return first, Run(folder / "run").params(first), record
