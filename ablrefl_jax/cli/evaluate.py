"""`ablrefl evaluate`."""

import argparse
import json
from typing import Any

from rich import box
from rich.table import Table

from ablrefl_jax.cli.columns import columns_of
from ablrefl_jax.cli.terminal import progress_bar, show, write
from ablrefl_jax.tasks.defaults import refuse_foreign_options, with_max_rounds
from ablrefl_jax.tasks.task import Source
from ablrefl_jax.tasks.trained import load_run


def main(options: argparse.Namespace) -> int:
    trained = load_run(options.run)
    refuse_foreign_options(trained.config.task, vars(options))
    config = with_max_rounds(trained.config, options.max_rounds)
    with progress_bar("Evaluating") as bar:
        trial = trained._replace(config=config).trial(
            Source(options.data, options.examples, options.header, options.columns),
            time_limit=options.time_limit,
            advance=bar.advance,
            propagate=not options.no_propagation,
        )
        report = {"source": trial.source, **trial.measure(())}
    if options.json:
        write(json.dumps({"task": config.task, **report}) + "\n")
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
