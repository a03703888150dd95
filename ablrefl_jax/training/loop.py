"""The one training loop."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.experimental import multihost_utils
from jax.sharding import NamedSharding, PartitionSpec
from jaxtyping import Array, Float, Int, PyTree

from ablrefl_jax.arrays import fingerprint
from ablrefl_jax.errors import InputError
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.solvers.errors import postponing_errors, with_own_errors
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.devices import data_mesh, on_any_process, refusing_together
from ablrefl_jax.training.signals import deferring_signals
from ablrefl_jax.training.step import TrainState, TrainStep

if TYPE_CHECKING:
    from ablrefl_jax.training.runs import WritableRun

REPORT_EVERY = 100
SAVE_SECONDS = 15.0
_STEPS_A_CALL = 20  # a call costs as much as half a step


def make_optimiser(config: TrainConfig) -> optax.GradientTransformation:
    """Adam or Muon on clipped gradients, with a short warm-up and a cosine decay."""
    rate = config.learning_rate
    schedule = optax.warmup_cosine_decay_schedule(
        rate / 50, rate, config.steps // 20, config.steps, rate / 50
    )
    if config.optimiser == "adam":
        descent = optax.adam(schedule)
    else:
        descent = optax.contrib.muon(schedule, adam_b2=0.99, muon_weight_dimension_numbers=_hidden)
    return optax.chain(optax.clip_by_global_norm(1.0), descent)


def _hidden(params: Params) -> Any:
    """Muon is for convolutions, and for square or wide layers; the others are left to Adam."""

    def choice(x: Any) -> Any:
        hidden = x.ndim == 4 or (x.ndim == 2 and (len(x) == x.shape[1] or min(x.shape) >= 64))
        inputs = tuple(range(x.ndim - 1))
        return optax.contrib.MuonDimensionNumbers(inputs, x.ndim - 1) if hidden else None

    return jax.tree.map(choice, params)


def resumed(
    config: TrainConfig,
    step: TrainStep,
    state: TrainState,
    batch_at: Callable[[int], PyTree],
    run: "WritableRun | None",
) -> TrainState:
    """The newest state of `run`, or else `state`. Every process gets that of the first."""
    with refusing_together():
        if run is not None and run.latest_step() is not None:
            state = run.restore(state)
    if config.stages > 1:  # the step's own types, and empty rows, save a second compilation
        empty = state._replace(carried=())
        shapes = jax.eval_shape(step, empty, batch_at(1), jax.random.key(0))[0].carried
        rows: Any = state.carried or tuple(np.zeros(x.shape) for x in shapes)
        carried: Any = jax.tree.map(lambda x, like: x.astype(like.dtype), rows, shapes)
        state = state._replace(carried=carried)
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
    batch_at: Callable[[int], PyTree],
    run: "WritableRun | None" = None,
    should_stop: Callable[[], bool] = lambda: False,
) -> Iterator[tuple[TrainState, dict[str, Any]]]:
    """Train from `state` to the last step, saving to `run` now and then.

    Steps run in short blocks; each step yields its metrics, with the state at its block's end.
    A step's batch and key follow from its number, so a resumed run takes the very same steps.
    Once `should_stop()` is true, the loop saves and ends.
    """
    mesh = data_mesh()
    everywhere = NamedSharding(mesh, PartitionSpec()) if mesh else None
    steps = partial(_several_steps, jax.jit(step), config.seed)
    advance = with_own_errors(jax.jit(steps, in_shardings=everywhere, out_shardings=everywhere))
    # Restored and fresh states then share one compiled program.
    state = jax.device_put(jax.device_get(state), everywhere or jax.local_devices()[0])
    history = run.metrics() if run else []
    started, last_save = time.monotonic() - (history[-1]["seconds"] if history else 0), -math.inf
    recent, rows = [], []
    number = int(state.step)
    for batches, count in _blocks(batch_at, number, config.steps):
        with postponing_errors():
            state, metrics = advance(state, batches, count)
        metrics, number = jax.device_get(metrics), number + count
        block = [{name: each[i] for name, each in metrics.items()} for i in range(count)]
        recent += block
        last, due = number == config.steps, number % REPORT_EVERY == 0
        stop = on_any_process(should_stop())
        if stop or due or last:
            if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state.params)):
                raise InputError(f"training diverged by step {number}; lower the learning rate")
            means = {name: float(np.mean([row[name] for row in recent])) for name in metrics}
            now = time.monotonic()
            rows.append({"step": number, "seconds": round(now - started, 2), **means})
            recent = []
            if run and (stop or last or now > last_save + SAVE_SECONDS):
                run.save(state, rows)
                rows, last_save = [], time.monotonic()
        yield from ((state, each) for each in block)
        if stop:
            return


def train_to_the_end(
    config: TrainConfig,
    step: TrainStep,
    state: TrainState,
    batch_at: Callable[[int], PyTree],
    out: str | Path | None = None,
    description: dict[str, Any] | None = None,
    report: Callable[[int, dict[str, Any]], None] = lambda step, metrics: None,
) -> Params:
    """The loop for a caller in Python. With `out`, in a run folder for the data described.

    There, Ctrl-C and SIGTERM save before they take effect.
    """
    opened: Any = nullcontext()
    signals: Any = nullcontext(lambda: False)
    if out is not None:
        from ablrefl_jax.training.runs import open_for_training  # Orbax is slow to import

        described = description or {"sha256": fingerprint(batch_at(1))}
        opened, signals = open_for_training(out, config, described), deferring_signals()
    with opened as run:
        state = resumed(config, step, state, batch_at, run)
        with signals as should_stop:
            steps = train_steps(config, step, state, batch_at, run, should_stop)
            for number, (following, metrics) in enumerate(steps, int(state.step) + 1):
                state = following
                report(number, metrics)
    if state.step < config.steps:  # the signal came to another process, or its handler returned
        raise KeyboardInterrupt(f"stopped and saved at step {state.step}")
    return jax.device_get(state.params)


def _blocks(
    batch_at: Callable[[int], PyTree], done: int, last: int
) -> Iterator[tuple[PyTree, int]]:
    """Consecutive batches of one shape, stacked and padded to one length, and their count."""

    def block_of(numbered: tuple[int, PyTree]) -> Any:
        number, batch = numbered
        return (number - 1) // _STEPS_A_CALL, [np.shape(x) for x in jax.tree.leaves(batch)]

    numbered = ((number, batch_at(number)) for number in range(done + 1, last + 1))
    for _, group in itertools.groupby(numbered, block_of):
        batches = [batch for _, batch in group]
        padded = batches + batches[-1:] * (_STEPS_A_CALL - len(batches))
        yield jax.tree.map(lambda *each: np.stack(each), *padded), len(batches)


def _several_steps(
    step: TrainStep, seed: int, state: TrainState, batches: PyTree, count: Int[Array, ""]
) -> tuple[TrainState, dict[str, Float[Array, "steps"]]]:
    def one(state: TrainState, index: Any) -> Any:
        batch = jax.tree.map(lambda x: x[index], batches)
        return step(state, batch, jax.random.fold_in(jax.random.key(seed), state.step))

    def record(index: Array, so_far: Any) -> Any:
        state, metrics = one(so_far[0], index)
        return state, {name: so_far[1][name].at[index].set(x) for name, x in metrics.items()}

    empty = {name: jnp.zeros(_STEPS_A_CALL) for name in jax.eval_shape(one, state, 0)[1]}
    return jax.lax.fori_loop(0, count, record, (state, empty))
