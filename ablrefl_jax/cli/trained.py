"""Find the trained parameters that a command was pointed at."""

from typing import Any, NamedTuple

import jax

from ablrefl_jax.cli.terminal import note
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.tasks.defaults import make_config
from ablrefl_jax.tasks.task import initial_state, load_task
from ablrefl_jax.training.config import TrainConfig


class Trained(NamedTuple):
    config: TrainConfig
    params: Params
    data: dict[str, Any]  # how the run describes its examples


def load_run(path: str) -> Trained:
    from ablrefl_jax.training.runs import Run  # Orbax is slow to import

    run = Run(path)
    task = load_task(run.config.task)
    make_config(run.config.task, run.config.body)  # refuses a body that this release lacks
    state = run.restore(jax.eval_shape(lambda: initial_state(task, run.config)))
    if state.step < run.config.steps:
        note(f"{path} is unfinished: using step {state.step:,} of {run.config.steps:,}.")
    return Trained(run.config, state.params, run.data)
