"""`ablrefl evaluate`."""

import argparse
import json
from typing import Any

from rich import box
from rich.table import Table

from ablrefl_jax.cli.columns import columns_of
from ablrefl_jax.cli.options import given, refuse_foreign_options
from ablrefl_jax.cli.terminal import show, write
from ablrefl_jax.progress import progress_bar
from ablrefl_jax.reflection.options import SolveOptions
from ablrefl_jax.tasks.defaults import Source
from ablrefl_jax.tasks.loading import load_for_task
from ablrefl_jax.tasks.task import load_task


def main(options: argparse.Namespace) -> int:
    solver = load_for_task(None, options.run).with_options(**given(SolveOptions, options))
    task, source = solver.config.task, Source(**given(Source, options))
    refuse_foreign_options([task], options)
    with progress_bar("Evaluating") as bar:
        evaluation = load_task(task).evaluation(solver, source, None, bar.advance)
        report = {"source": evaluation.source, **evaluation.figures(())}
    if options.json:
        write(json.dumps({"task": task, **report}) + "\n")
        return 0
    show(f"{options.run} on {report['instances']:,} instances ({report['source']})\n")
    show(_table(list(report["methods"].values())))
    if unproved := report.get("unproved"):
        show(
            f"{unproved:,} optima are not proved. Their upper bounds stand in, lowering each ratio."
        )
    return 0


def _table(methods: list[dict[str, Any]]) -> Table:
    columns = columns_of(methods[0])
    table = Table(
        box=box.SIMPLE_HEAD,
        padding=0,
        show_edge=False,
        caption="\n" + " ".join(f"{head}: {meaning}." for head, _, meaning in columns.values()),
        caption_justify="left",
    )
    table.add_column("", no_wrap=True)
    for heading, _, _ in columns.values():
        table.add_column(heading, justify="right", no_wrap=True)
    for method in methods:
        table.add_row(method["title"], *(x.show(method[name]) for name, x in columns.items()))
    return table
