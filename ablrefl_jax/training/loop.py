"""The one training loop."""

import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import optax

from ablrefl_jax.errors import InputError
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.solvers.errors import with_own_errors
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.step import Batch, TrainState, TrainStep

if TYPE_CHECKING:
    from ablrefl_jax.training.runs import WritableRun

SAVE_EVERY = 100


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
    root = jax.random.key(config.seed)

    @with_own_errors
    @jax.jit
    def advance(state: TrainState, batch: Batch) -> Any:
        return step(state, batch, jax.random.fold_in(root, state.step))

    if config.stages > 1 and not state.carried:  # empty rows save a second compilation
        shapes = jax.eval_shape(step, state, batch_at(1), root)[0].carried
        state = state._replace(carried=jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes))
    # Restored and fresh states then share one compiled program.
    state = jax.device_put(state, jax.local_devices()[0])
    history = run.metrics() if run else []
    started = time.monotonic() - (history[-1]["seconds"] if history else 0)
    recent = []
    for number in range(int(state.step) + 1, config.steps + 1):
        state, metrics = advance(state, batch_at(number))
        metrics = jax.device_get(metrics)
        recent.append(metrics)
        stop = should_stop()
        if stop or number % SAVE_EVERY == 0 or number == config.steps:
            if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state.params)):
                raise InputError(f"training diverged by step {number}; lower the learning rate")
            means = {name: float(np.mean([row[name] for row in recent])) for name in metrics}
            if run:
                run.save(state, {"seconds": round(time.monotonic() - started, 2), **means})
            recent = []
        yield state, metrics
        if stop:
            return
