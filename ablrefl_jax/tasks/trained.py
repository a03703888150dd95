"""Find trained parameters: in a run folder, or in the package."""

import logging
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax

from ablrefl_jax.errors import InputError
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.tasks.defaults import make_config
from ablrefl_jax.tasks.task import Request, Source, Trial, load_task
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.weights import SHIPPED, load_weights

_log = logging.getLogger(__name__)


class Trained(NamedTuple):
    config: TrainConfig
    params: Params
    data: dict[str, Any]  # how the run describes its examples

    def trial(self, source: Source, **options: Any) -> Trial:
        """On `source`, or else the run's own set. The options are those of `Request`."""
        source = source._replace(data=source.data or self.data.get("images"))
        request = Request(source, self.data, **options)
        return load_task(self.config.task).trial(self.config, self.params, request)


def load_trained(task: str, run: str | Path | None = None) -> Trained:
    """The parameters of `run`, which must be for `task`; or else the package's."""
    if run is None:
        return Trained(*load_weights(SHIPPED / f"{task}.npz"), {})
    trained = load_run(run)
    if trained.config.task != task:
        raise InputError(f"{run} was trained for {trained.config.task}, not {task}")
    return trained


def load_run(path: str | Path) -> Trained:
    from ablrefl_jax.training.runs import Run  # Orbax is slow to import

    run = Run(path)
    task = load_task(run.config.task)
    make_config(run.config.task, run.config.body)  # refuses a body that this release lacks
    params = run.params(jax.eval_shape(partial(task.init, run.config), jax.random.key(0)))
    if (step := run.latest_step() or 0) < run.config.steps:
        _log.warning(f"{path} is unfinished: using step {step:,} of {run.config.steps:,}.")
    return Trained(run.config, params, run.data)
