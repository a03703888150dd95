"""`ablrefl train`."""

import argparse
import hashlib
import shlex
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from ablrefl_jax.cli.interrupts import finishing_first, interrupted_code
from ablrefl_jax.cli.parser import TRAIN_OPTIONS
from ablrefl_jax.cli.terminal import note, progress_bar, write
from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.writing import local_path
from ablrefl_jax.hardware import on_accelerator
from ablrefl_jax.tasks.defaults import make_config, refuse_foreign_options
from ablrefl_jax.tasks.task import Source, TrainingData, initial_state, load_task
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.devices import on_any_process, refusing_together
from ablrefl_jax.training.loop import REPORT_EVERY, make_optimiser, resumed, train_steps
from ablrefl_jax.training.runs import Run, open_for_training


def main(options: argparse.Namespace) -> int:
    refuse_foreign_options(options.task, vars(options))
    config, data, path = _choose_run(options)
    about, task = data.description, load_task(config.task)
    note(f"{about['examples']:,} examples, {about['labelled']:,} labelled ({about['source']}).")

    with open_for_training(path, config, about) as run, _mirror(run, options.tensorboard) as mirror:
        step = data.make_step(make_optimiser(config))
        state = resumed(config, step, initial_state(task, config), data.batch_at, run)
        done = int(state.step)
        if done == config.steps:
            note(f"{path} is already trained.")
        elif done:
            note(f"Resuming {path} from step {done:,}.")
        with finishing_first() as stop, progress_bar("Training", config.steps, done) as bar:
            smoothed: dict[str, float] = {}
            for _, metrics in train_steps(config, step, state, data.batch_at, run, stop.is_set):
                done += 1
                smoothed = {k: 0.97 * smoothed.get(k, x) + 0.03 * x for k, x in metrics.items()}
                bar.advance(detail=data.summarise(smoothed))
                if done % REPORT_EVERY == 0 and not bar.visible:
                    note(f"step {done:,}/{config.steps:,}  {data.summarise(smoothed)}")
                if done % REPORT_EVERY == 0:
                    mirror()
        if done < config.steps:
            note(f"Stopped and saved at step {done:,}. Repeat the command to resume.")
            return interrupted_code()
        if run is None:
            return 0
        rows = run.metrics()
    last = rows[-1]
    note(f"{config.steps:,} steps in {last['seconds']:.0f} s; {data.summarise(last)}.")
    if closing := data.closing_note(rows):
        note(closing)
    note(f"Next: ablrefl evaluate {shlex.quote(str(path))}")
    write(f"{path}\n")
    return 0


def _choose_run(options: argparse.Namespace) -> tuple[TrainConfig, TrainingData, Path]:
    """With this device's defaults, unless the command began its run with the other kind's."""
    settings = {name: getattr(options, name) for name in TRAIN_OPTIONS}
    own, other = (
        make_config(options.task, accelerator=kind, **settings)
        for kind in (on_accelerator(), not on_accelerator())
    )

    def prepare(config: TrainConfig) -> tuple[TrainConfig, TrainingData, Path]:
        source = Source(options.data, options.examples, options.header, options.columns)
        task = load_task(config.task)
        with refusing_together(), progress_bar("Preparing examples") as bar:
            data = task.training_data(config, source, bar.advance)
        return (
            config,
            data,
            local_path(options.out or _default_folder(config, data.description["sha256"])),
        )

    folders = [Path(options.out)] if options.out else Path("runs").glob(f"{options.task}-*")
    if other != own and on_any_process(any(_holds(folder, other) for folder in folders)):
        begun = prepare(other)
        if on_any_process(begun[2].exists()):
            return begun
    return prepare(own)


def _holds(folder: Path, config: TrainConfig) -> bool:
    try:
        return Run(folder).config == config
    except InputError:
        return False


def _mirror(run: Run | None, folder: str | None) -> AbstractContextManager[Callable[[], None]]:
    if run is None or folder is None:
        return nullcontext(lambda: None)
    from ablrefl_jax.cli.tensorboard import mirror_to

    return mirror_to(folder, run)


def _default_folder(config: TrainConfig, data_digest: str) -> Path:
    """The same command finds its folder again, and no other command does."""
    digest = hashlib.sha256(f"{config}{data_digest}".encode()).hexdigest()
    return Path("runs", f"{config.task}-{digest[:8]}")
