"""Every speed figure, on whatever device is present: tables, speed.json and speed.png.

Needs the benchmark extra, and SWI-Prolog for the part "solving". Nothing else should be running.
"""

import argparse
import importlib.metadata
import json
import math
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import jax
from timing import Row

import ablrefl_jax as ar
from ablrefl_jax.formats import write_whole

PARTS = ["networks", "solving", "command", "training", "batching", "startup", "scaling"]
NETWORKS = ["sudoku", "graph", "paper-sudoku", "paper-graph"]
FORMS = ["eager", "compiled", "edge list", "cuda graphs"]


def rows_of(part: str, options: argparse.Namespace) -> Iterable[Row]:
    """Only the parts that are asked for import PyTorch."""
    load, data, scale = importlib.import_module, options.data, options.scale
    if part == "networks":
        batches = options.batches or ([32, 256, 2048] if ar.on_accelerator() else [8, 32, 128])
        return load("networks").measure(options.networks, batches, options.forms)
    if part == "solving":
        return load("solving").measure(data, scale, options.solvers)
    if part == "command":
        return load("solving").command(data, math.ceil(400_000 * scale))
    if part == "training":
        return load("training").default_step(data, scale)
    if part == "paper":
        return load("training").papers_protocol(data, scale)
    if part == "batching":
        return load("batching").measure(data, scale)
    return getattr(load("overheads"), part)()


def printed(title: str, rows: Iterable[Row]) -> Iterator[Row]:
    print(f"\n{title}\n")
    for number, row in enumerate(rows):
        cells = [f"{x:.2f}" if isinstance(x, float) else str(x) for x in row.values()]
        for line in [cells] if number else [row, ["---"] * len(row), cells]:
            print("| " + " | ".join(line) + " |", flush=True)
        yield row


def plot(rows: list[Row], machine: str, path: Path) -> None:
    from matplotlib.figure import Figure

    names = list(dict.fromkeys(row["network"] for row in rows))
    figure = Figure(figsize=(2.5 + 2.6 * len(names), 5.6), layout="constrained")
    panels = figure.subplots(2, len(names), squeeze=False, sharex=True)
    for line, mode in zip(panels, ("inference", "training"), strict=True):
        line[0].set_ylabel(f"{mode}: ms an example")
        for panel, name in zip(line, names, strict=True):
            own = [row for row in rows if (row["network"], row["mode"]) == (name, mode)]
            for library in dict.fromkeys(row["library"] for row in own):
                points = [row for row in own if row["library"] == library]
                batches = [str(row["batch"]) for row in points]
                times = [row["ms"] / row["batch"] for row in points]
                errors = [x * row["spread %"] / 100 for x, row in zip(times, points, strict=True)]
                panel.errorbar(batches, times, errors, marker="o", label=library)
            panel.set_ylim(bottom=0)
            panel.set(**{"title": name} if mode == "inference" else {"xlabel": "batch size"})
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.suptitle(f"Lower is faster ({machine})")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, help="the folder of Sudoku sets (default: generated boards)")
    add("--out", type=Path, default=time.strftime("runs/speed-%Y%m%d-%H%M%S"), help="a new folder")
    add("--parts", nargs="+", choices=[*PARTS, "paper"], default=PARTS)
    add("--networks", nargs="+", choices=NETWORKS, default=NETWORKS)
    add("--forms", nargs="+", choices=FORMS, default=FORMS, help="of the PyTorch twins")
    add("--batches", nargs="+", type=int, help="default: up to 128, or 2,048 on an accelerator")
    add("--solvers", nargs="+", choices=["minisat", "prolog"], default=["minisat", "prolog"])
    add("--scale", type=float, default=1.0, help="of the counts of boards and of steps")
    options = parser.parse_args()
    if options.out.exists():
        parser.error(f"{options.out} exists; choose a new folder")
    options.out.mkdir(parents=True)

    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # its profiler would log each start and stop
    ar.use_all_cores()
    machine = f"{jax.devices()[0].device_kind}, {ar.usable_cores()} cores"
    packages = ["jax", *["torch"] * ("networks" in options.parts)]
    report = {"machine": machine, **{x: importlib.metadata.version(x) for x in packages}}
    print(", ".join(f"{name}: {value}" for name, value in report.items()))
    with tempfile.TemporaryDirectory() as cache:
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", cache)  # compile times are from cold
        for part in options.parts:
            for row in printed(part.capitalize(), rows_of(part, options)):
                report.setdefault(part, []).append(row)
                write_whole(options.out / "speed.json", json.dumps(report, indent=1))
            if part == "networks":
                plot(report[part], machine, options.out / "speed.png")
    print(f"\nSaved in {options.out}")


if __name__ == "__main__":
    main()
