"""`ablrefl report`."""

import argparse
import itertools
from pathlib import Path

from ablrefl_jax.cli.options import given, refuse_foreign_options
from ablrefl_jax.cli.page.writing import render_page
from ablrefl_jax.cli.terminal import write
from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.writing import write_whole
from ablrefl_jax.progress import Progress, progress_bar
from ablrefl_jax.reflection.options import SolveOptions
from ablrefl_jax.tasks.defaults import TASKS, Source
from ablrefl_jax.tasks.loading import load_for_task, task_config
from ablrefl_jax.tasks.task import Evaluation, load_task
from ablrefl_jax.training.runs import Run


def main(options: argparse.Namespace) -> int:
    if options.instances < 1:
        raise InputError("--instances must be at least 1")
    _new_file(options.out)  # to refuse before the work, and not after it
    runs = list(map(Run, options.runs))
    if tasks := [config.task for config in map(task_config, runs) if config]:
        refuse_foreign_options(tasks, options)
    with progress_bar("Measuring") as bar:
        # All are opened first, so that a fault in the last costs no work on the others.
        page = render_page(runs, [_open(run, options, bar.advance) for run in runs])
    path = _new_file(options.out)
    write_whole(path, page, replace=False)
    write(f"{path}\n")
    return 0


def _new_file(chosen: str | None) -> Path:
    if chosen is None:
        names = itertools.chain(["report.html"], (f"report-{i}.html" for i in itertools.count(2)))
        return next(path for path in map(Path, names) if not path.exists())
    if Path(chosen).exists():
        raise InputError(f"{chosen} exists; name a new file")
    return Path(chosen)


def _open(run: Run, options: argparse.Namespace, progress: Progress) -> Evaluation | None:
    """None for a run from Python that is of no task."""
    if not run.metrics():
        raise InputError(f"{run.path} has no checkpoint yet")
    if (config := task_config(run)) is None or config.task not in TASKS:
        return None
    solver = load_for_task(None, run.path).with_options(**given(SolveOptions, options))
    source = Source(**given(Source, options))
    try:
        return load_task(config.task).evaluation(solver, source, options.instances, progress)
    except InputError as error:
        raise InputError(f"the test data of {run.path} (see --data): {error}") from error
