"""`ablrefl train`."""

import argparse
import dataclasses
import hashlib
import shlex
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import jax

from ablrefl_jax.arrays import fingerprint
from ablrefl_jax.cli.options import given, refuse_foreign_options
from ablrefl_jax.cli.terminal import note, write
from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.writing import local_path
from ablrefl_jax.hardware import on_accelerator
from ablrefl_jax.interrupts import finishing_first, interrupted_code
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.progress import ignore, progress_bar
from ablrefl_jax.tasks.defaults import Source, make_config, tasks_taking
from ablrefl_jax.tasks.loading import load_for_task
from ablrefl_jax.tasks.task import load_task
from ablrefl_jax.training.config import OWN, TrainConfig
from ablrefl_jax.training.devices import on_any_process, refusing_together
from ablrefl_jax.training.learner import Learner
from ablrefl_jax.training.loop import REPORT_EVERY, train
from ablrefl_jax.training.runs import Run


def main(options: argparse.Namespace) -> int:
    refuse_foreign_options([options.task], options)
    settings, params, earlier = _starting_point(options)
    config, learner, path = _choose_run(options, settings | given(TrainConfig, options), params)
    about = learner.description
    note(f"{about['examples']:,} examples, {about['labelled']:,} labelled ({about['source']}).")
    if earlier not in (None, about["source"]):
        note(f"{options.start} was trained on other data ({earlier}); see --data.")
    with finishing_first() as stop, _mirror(options.tensorboard, path) as mirror:
        _, done, rows = train(
            learner,
            config,
            path,
            params=params,
            report=lambda step, _: None if step % REPORT_EVERY else mirror(),
            should_stop=lambda _: stop.is_set(),
            note=note,
        )
    if done < config.steps:
        note(f"Stopped and saved at step {done:,}. Repeat the command to resume.")
        return interrupted_code()
    if jax.process_index():
        return 0
    note(f"{done:,} steps in {rows[-1]['seconds']:.0f} s; {learner.summarise(rows[-1])}.")
    if closing := learner.closing_note(rows):
        note(closing)
    note(f"Next: ablrefl evaluate {shlex.quote(str(path))}")
    write(f"{path}\n")
    return 0


def _starting_point(options: argparse.Namespace) -> tuple[dict[str, Any], Params, str | None]:
    """What `--from` brings: that run's settings but for its length, its parameters and its data."""
    if options.start is None:
        return {}, None, None
    if options.pretrain_steps:
        raise InputError("--pretrain-steps is for an untrained reader, so not with --from")
    with refusing_together():
        folder = None if options.start == options.task else options.start
        start = load_for_task(options.task, folder)
    settings = {
        name: "all" if name == "labels" and value is None else value
        for name, value in dataclasses.asdict(start.config).items()
        if options.task in tasks_taking(name) and "steps" not in name and value != OWN
    }
    params = {name: x for name, x in start.params.items() if name != "projection"}  # SimCLR's
    return settings, params, start.trained_on.get("source")


def _choose_run(
    options: argparse.Namespace, settings: dict[str, Any], params: Params
) -> tuple[TrainConfig, Learner, Path]:
    """With this device's defaults, unless the command began its run with the other kind's."""
    own, other = (
        make_config(options.task, accelerator=kind, **settings)
        for kind in (on_accelerator(), not on_accelerator())
    )

    def prepare(config: TrainConfig) -> tuple[TrainConfig, Learner, Path]:
        source = Source(**given(Source, options))
        with refusing_together(), progress_bar("Preparing examples") as bar:
            learner = load_task(config.task).learner(config, source, bar.advance)
        digest = learner.description["sha256"] + ("" if params is None else fingerprint(params))
        return config, learner, local_path(options.out or _default_folder(config, digest))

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


def _mirror(folder: str | None, path: Path) -> AbstractContextManager[Callable[[], None]]:
    if folder is None or jax.process_index():
        return nullcontext(ignore)
    from ablrefl_jax.cli.tensorboard import mirror_to

    return mirror_to(folder, path)


def _default_folder(config: TrainConfig, data_digest: str) -> Path:
    """The same command finds its folder again, and no other command does."""
    digest = hashlib.sha256(f"{config}{data_digest}".encode()).hexdigest()
    return Path("runs", f"{config.task}-{digest[:8]}")
