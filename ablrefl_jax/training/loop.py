"""The one training loop."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.experimental import multihost_utils
from jax.sharding import NamedSharding, PartitionSpec

from ablrefl_jax.errors import InputError
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.solvers.errors import postponing_errors, with_own_errors
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.data import fingerprint
from ablrefl_jax.training.devices import data_mesh
from ablrefl_jax.training.step import Batch, TrainState, TrainStep

if TYPE_CHECKING:
    from ablrefl_jax.training.runs import WritableRun

REPORT_EVERY = 100
SAVE_SECONDS = 15.0


def make_optimiser(config: TrainConfig) -> optax.GradientTransformation:
    """Adam or Muon on clipped gradients, with a short warm-up and a cosine decay."""
    rate = config.learning_rate
    schedule = optax.warmup_cosine_decay_schedule(
        rate / 50, rate, config.steps // 20, config.steps, rate / 50
    )
    if config.optimiser == "adam":
        descent = optax.adam(schedule)
    else:
        descent = optax.contrib.muon(schedule, adam_b2=0.99, muon_weight_dimension_numbers=_squares)
    return optax.chain(optax.clip_by_global_norm(1.0), descent)


def _squares(params: Params) -> Any:
    """Muon is for the layers from one state to the next; the others are left to Adam."""

    def choice(x: Any) -> Any:
        square = x.ndim == 2 and x.shape[0] == x.shape[1]
        return optax.contrib.MuonDimensionNumbers() if square else None

    return jax.tree.map(choice, params)


def resumed(
    config: TrainConfig,
    step: TrainStep,
    state: TrainState,
    batch_at: Callable[[int], Batch],
    run: "WritableRun | None",
) -> TrainState:
    """The newest state of `run`, or else `state`. Every process gets that of the first."""
    if run is not None and run.latest_step() is not None:
        state = run.restore(state)
    if config.stages > 1 and not state.carried:  # empty rows save a second compilation
        shapes = jax.eval_shape(step, state, batch_at(1), jax.random.key(0))[0].carried
        state = state._replace(carried=jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes))
    if jax.process_count() == 1:
        return state
    own = fingerprint((np.frombuffer(repr(config).encode(), np.uint8), batch_at(1)))
    digests = multihost_utils.process_allgather(np.frombuffer(own.encode(), np.uint8))
    if (digests != digests[0]).any():
        raise InputError("the processes differ in their settings or data")
    return multihost_utils.broadcast_one_to_all(jax.device_get(state))


def train_steps(
    config: TrainConfig,
    step: TrainStep,
    state: TrainState,
    batch_at: Callable[[int], Batch],
    run: "WritableRun | None" = None,
    should_stop: Callable[[], bool] = lambda: False,
) -> Iterator[tuple[TrainState, dict[str, Any]]]:
    """Train from `state` to the last step, yielding after each and saving to `run` now and then.

    A step's batch and key follow from its number, so a resumed run takes the very same steps.
    Once `should_stop()` is true, the loop saves and ends.
    """
    mesh = data_mesh()
    everywhere = NamedSharding(mesh, PartitionSpec()) if mesh else None

    @with_own_errors
    @partial(jax.jit, in_shardings=everywhere, out_shardings=everywhere)
    def advance(state: TrainState, batch: Batch) -> Any:
        key = jax.random.fold_in(jax.random.key(config.seed), state.step)
        state, metrics = step(state, batch, key)
        names[:] = metrics
        return state, jnp.stack(list(metrics.values()))  # one transfer instead of ten

    names: list[str] = []
    # Restored and fresh states then share one compiled program.
    state = jax.device_put(jax.device_get(state), everywhere or jax.local_devices()[0])
    history = run.metrics() if run else []
    started, last_save = time.monotonic() - (history[-1]["seconds"] if history else 0), -math.inf
    recent, rows = [], []
    for number in range(int(state.step) + 1, config.steps + 1):
        with postponing_errors():
            state, metrics = advance(state, batch_at(number))
        recent.append(np.asarray(metrics))
        metrics = dict(zip(names, recent[-1], strict=True))
        last, due = number == config.steps, number % REPORT_EVERY == 0
        if jax.process_count() == 1:
            stop = should_stop()
        else:  # asking the others costs too much for every step
            stop = due and multihost_utils.process_allgather(np.array(should_stop())).any()
        if stop or due or last:
            if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state.params)):
                raise InputError(f"training diverged by step {number}; lower the learning rate")
            means, now = zip(names, np.mean(recent, 0).tolist(), strict=True), time.monotonic()
            rows.append({"step": number, "seconds": round(now - started, 2), **dict(means)})
            recent = []
            if run and (stop or last or now > last_save + SAVE_SECONDS):
                run.save(state, rows)
                rows, last_save = [], time.monotonic()
        yield state, metrics
        if stop:
            return
