"""`ablrefl report`."""

import argparse
import itertools
from pathlib import Path

from ablrefl_jax.cli.curves import curve_rows
from ablrefl_jax.cli.page.cases import choose_cases
from ablrefl_jax.cli.page.writing import Study, render_page
from ablrefl_jax.cli.terminal import progress_bar, write
from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.writing import write_whole
from ablrefl_jax.tasks.defaults import DEFAULTS, TAKEN_BY
from ablrefl_jax.tasks.task import Progress, Source, Trial
from ablrefl_jax.tasks.trained import load_run
from ablrefl_jax.training.runs import Run

_KEEPS = (0.95, 0.9, 0.8, 0.7, 0.6, 0.5)


def main(options: argparse.Namespace) -> int:
    if options.instances < 1:
        raise InputError("--instances must be at least 1")
    _new_file(options.out)  # to refuse before the work, and not after it
    runs = list(map(Run, options.runs))
    if options.examples and not any(run.config.task in TAKEN_BY["examples"] for run in runs):
        raise InputError("--examples is for the image tasks, and none of these runs is of one")
    of_graphs = any(run.config.task in TAKEN_BY["header"] for run in runs)
    if (options.header is not None or options.columns) and not of_graphs:
        raise InputError("--header, --no-header and --columns are for graphs; no run is of one")
    with progress_bar("Measuring") as bar:
        # All are opened first, so that a fault in the last costs no work on the others.
        opened = [(_open(run, options, bar.advance), curve_rows(run)) for run in runs]
        studies = [
            x and Study(x.source, x.measure(_KEEPS), choose_cases(x.answers())) for x, _ in opened
        ]
    page, path = render_page(runs, [rows for _, rows in opened], studies), _new_file(options.out)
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


def _open(run: Run, options: argparse.Namespace, advance: Progress) -> Trial | None:
    """None for a run from Python, whose folder holds no rules."""
    if run.latest_step() is None:
        raise InputError(f"{run.path} has no checkpoint yet")
    if run.config.task not in DEFAULTS:
        return None
    trained = load_run(run.path)
    source = Source(options.data, options.examples, options.header, options.columns)
    try:
        return trained.trial(
            source, time_limit=options.time_limit, most=options.instances, advance=advance
        )
    except InputError as error:
        raise InputError(f"the test data of {run.path} (see --data): {error}") from error
