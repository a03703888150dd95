"""The one training loop."""

import dataclasses
import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np
import optax
from jax.experimental import multihost_utils

from ablrefl_jax.arrays import fingerprint, shapes_of
from ablrefl_jax.errors import InputError
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.options import seconds
from ablrefl_jax.progress import ignore, progress_bar
from ablrefl_jax.training.blocks import BLOCK_STEPS, Blocks
from ablrefl_jax.training.config import OWN, TrainConfig
from ablrefl_jax.training.devices import on_any_process, refusing_together
from ablrefl_jax.training.learner import Learner, Row
from ablrefl_jax.training.optimisers import make_optimiser
from ablrefl_jax.training.probing import describe_run
from ablrefl_jax.training.signals import deferring_signals
from ablrefl_jax.training.step import TrainState, TrainStep, init_train_state

if TYPE_CHECKING:
    from ablrefl_jax.training.runs import WritableRun

REPORT_EVERY = 100
SAVE_SECONDS = 15.0

Report = Callable[[int, Row], None]
"""Told each step's number and metrics."""


class Trained(NamedTuple):
    params: Params
    step: int  # less than the configuration's steps, if training was stopped
    history: list[Row]  # a row for each 100 steps, and for the last


def train(
    learner: Learner,
    config: TrainConfig,
    out: str | Path | None = None,
    *,
    params: Params = None,
    optimiser: optax.GradientTransformation | None = None,
    time_limit: float | None = None,
    report: Report = ignore,
    should_stop: Callable[[TrainState], bool] = lambda state: False,
    note: Callable[[str], None] = ignore,
) -> Trained:
    """Train to the last step, with a progress bar if there is a terminal.

    With `out`, a run folder is kept, and the same call resumes it; Ctrl-C and SIGTERM then save
    before they take effect. `params` are a warm start, and `optimiser` replaces the one that
    `config` names. Training ends early, and saves, after `time_limit` seconds of this call or once
    `should_stop(state)`, which is asked every 20 steps or sooner. `note` gets lines for a log.
    """
    clock = _Clock(time_limit)
    if optimiser is not None:
        config = dataclasses.replace(config, optimiser=OWN)
    descent = make_optimiser(config) if optimiser is None else optimiser
    state, step = (
        _first_state(learner, config, descent, params),
        jax.jit(learner.make_step(descent)),
    )
    with ExitStack() as stack:
        run, signalled = None, lambda: False
        if out is not None:
            from ablrefl_jax.training.runs import open_for_training  # Orbax is slow to import

            warm = params is not None
            description = describe_run(learner, config.steps, state.params, warm, optimiser)
            run = stack.enter_context(open_for_training(out, config, description, learner.problem))
        blocks = Blocks(step, learner.batch_at, config.seed)
        state = blocks.placed(_resumed(learner, config, step, state, run))
        number, log = int(state.step), _Log(run)
        if number:
            finished = number == config.steps
            note(
                f"{out} is already trained."
                if finished
                else f"Resuming {out} from step {number:,}."
            )
        if out is not None:
            signalled = stack.enter_context(deferring_signals())
        bar = stack.enter_context(progress_bar("Training", config.steps, number))
        stop = False
        while number < config.steps and not stop:
            state, block = blocks(state, min(config.steps, number + clock.affordable_steps()))
            first, number = number + 1, number + len(block)
            stop = on_any_process(clock.is_up(len(block)) | should_stop(state) | signalled())
            log.add(state, block, is_last=stop or number == config.steps)
            bar.advance(len(block), learner.summarise(log.smoothed))
            if number % REPORT_EVERY == 0 and not bar.visible:
                note(f"step {number:,}/{config.steps:,}  {learner.summarise(log.smoothed)}")
            for each, metrics in enumerate(block, first):
                report(each, metrics)
        interrupted = on_any_process(signalled())
    if interrupted and number < config.steps:  # another process got it, or its handler returned
        raise KeyboardInterrupt(f"stopped and saved at step {number}")
    return Trained(jax.device_get(state.params), number, log.history)


def _first_state(
    learner: Learner, config: TrainConfig, optimiser: optax.GradientTransformation, params: Params
) -> TrainState:
    key = jax.random.key(config.seed)
    if params is None:  # one program is much quicker than running each layer's operations in turn
        return jax.jit(lambda key: init_train_state(learner.init(key), optimiser))(key)
    like = jax.eval_shape(learner.init, key)
    if (jax.tree.structure(params), shapes_of(params)) != (
        jax.tree.structure(like),
        shapes_of(like),
    ):
        raise InputError("these parameters are of another network; give the one that they are for")
    params = jax.tree.map(lambda x, own: np.asarray(x, own.dtype), params, like)
    return jax.jit(lambda params: init_train_state(params, optimiser))(params)


def _resumed(
    learner: Learner,
    config: TrainConfig,
    step: TrainStep,
    state: TrainState,
    run: "WritableRun | None",
) -> TrainState:
    """The newest state of `run`, or else `state`. Every process gets that of the first."""
    with refusing_together():
        if run is not None and run.latest_step() is not None:
            state = run.restore(state)
    if state.step < config.steps or jax.process_count() > 1:
        # The step's own types, and empty rows, save a second compilation.
        empty = state._replace(carried=())
        shapes = jax.eval_shape(step, empty, learner.batch_at(1), jax.random.key(0))[0].carried
        rows: Any = state.carried or tuple(np.zeros(x.shape) for x in shapes)
        state = state._replace(carried=jax.tree.map(lambda x, y: x.astype(y.dtype), rows, shapes))
    if jax.process_count() == 1:
        return state
    own = fingerprint((np.frombuffer(repr(config).encode(), np.uint8), learner.batch_at(1)))
    digests = multihost_utils.process_allgather(np.frombuffer(own.encode(), np.uint8))
    if (digests != digests[0]).any():
        raise InputError("the processes differ in their settings or data")
    return multihost_utils.broadcast_one_to_all(jax.device_get(state))


class _Clock:
    """Shortens the blocks near a time limit, so that slow steps do not overrun it by twenty."""

    def __init__(self, limit: float | None) -> None:
        self._last, self._step_seconds = time.monotonic(), math.inf
        self._end = math.inf if limit is None else self._last + seconds(limit)

    def affordable_steps(self) -> int:
        if self._end == math.inf or jax.process_count() > 1:  # processes must take the same blocks
            return BLOCK_STEPS
        return max(int((self._end - time.monotonic()) / self._step_seconds), 1)

    def is_up(self, steps_done: int) -> bool:
        before, self._last = self._last, time.monotonic()
        self._step_seconds = (self._last - before) / steps_done
        return self._last >= self._end


class _Log:
    """Averages the steps' metrics into rows, and saves them with a checkpoint now and then."""

    def __init__(self, run: "WritableRun | None") -> None:
        self.history = run.metrics() if run else []
        self.smoothed: Row = {}
        self._run, self._recent = run, list[Row]()
        self._saved_rows, self._saved_at = len(self.history), -math.inf
        self._began = time.monotonic() - (self.history[-1]["seconds"] if self.history else 0)

    def add(self, state: TrainState, block: list[Row], is_last: bool) -> None:
        self._recent += block
        for metrics in block:
            self.smoothed = {
                k: 0.97 * self.smoothed.get(k, x) + 0.03 * x for k, x in metrics.items()
            }
        number, now = int(state.step), time.monotonic()
        if number % REPORT_EVERY and not is_last:
            return
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state.params)):
            raise InputError(f"training diverged by step {number}; lower the learning rate")
        means = {name: float(np.mean([x[name] for x in self._recent])) for name in block[0]}
        self.history.append({"step": number, "seconds": round(now - self._began, 2), **means})
        self._recent = []
        if self._run and (is_last or now > self._saved_at + SAVE_SECONDS):
            self._run.save(state, self.history[self._saved_rows :])
            self._saved_rows, self._saved_at = len(self.history), time.monotonic()
