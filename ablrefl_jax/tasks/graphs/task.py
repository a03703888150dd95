"""A task on graphs: its data, network and search, for the commands."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.graphs.graph import Graph
from ablrefl_jax.formats.graphs.reading import read_graphs
from ablrefl_jax.formats.lines import display_name
from ablrefl_jax.graphs.anytime import first_passes, solve_anytime, solve_once
from ablrefl_jax.graphs.data import graph_sampler, split
from ablrefl_jax.graphs.evaluation import evaluate_graphs
from ablrefl_jax.graphs.generated import generate_graphs
from ablrefl_jax.graphs.labels import best_sets, digest
from ablrefl_jax.graphs.learning import make_step
from ablrefl_jax.graphs.pacing import in_groups
from ablrefl_jax.graphs.padding import pad_graph
from ablrefl_jax.graphs.reflector import network_for
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.tasks.answer import Answer
from ablrefl_jax.tasks.task import (
    TEST_SEED,
    Progress,
    Request,
    SolveOptions,
    Source,
    TrainingData,
    Trial,
)
from ablrefl_jax.training.config import TrainConfig

GENERATED_FOR_TRAINING, GENERATED_FOR_TESTING = 6_000, 200


class GraphTask:
    """The problem is the configuration's task."""

    def training_data(self, config: TrainConfig, source: Source, advance: Progress) -> TrainingData:
        path, layout = source.data, _layout_of(source)
        if path is None:
            count = min(GENERATED_FOR_TRAINING, config.steps * config.batch_size)
            whole = graphs = generate_graphs(count, config.seed)
        else:
            whole = _read_all(path, layout, advance)
            graphs, _ = split(whole, config.seed)
        if config.labels is not None and config.labels > len(graphs):
            raise InputError(
                f"{config.labels:,} labels are more than the {len(graphs):,} graphs to train on"
            )
        labels = best_sets(config.task, graphs[: config.labels], advance)
        description = {
            "source": "generated" if path is None else display_name(path),
            # For `evaluate` to find it from any folder. A TU set's name is no path.
            "path": str(Path(path).resolve()) if path and Path(path).exists() else None,
            "layout": layout,
            "examples": len(graphs),
            "held_out": len(whole) - len(graphs),
            "labelled": len(labels),
            "proved": sum(label.proved for label in labels),
            "sha256": digest(whole),
        }
        sets = [label.chosen for label in labels]
        sampler = graph_sampler(graphs, sets, config.batch_size, config.seed)
        return TrainingData(description, sampler, partial(make_step, config))

    def init(self, config: TrainConfig, key: PRNGKeyArray) -> Params:
        return network_for(config).init(key, pad_graph(np.zeros((1, 1))))

    def solve(
        self, config: TrainConfig, params: Params, path: str, options: SolveOptions
    ) -> Iterator[Answer]:
        _refuse_processes()
        params = jax.device_put(params)
        for graphs in in_groups(read_graphs(path, header=options.header, columns=options.columns)):
            if options.once:
                yield from solve_once(config, params, graphs, options.time_limit)
                continue
            for graph, first in zip(graphs, first_passes(config, params, graphs), strict=True):
                with options.finishing_first() as stop:
                    budget = Budget(None, options.time_limit, stop)
                    yield solve_anytime(config, params, graph, budget, first)
                if stop.is_set():
                    raise KeyboardInterrupt

    def trial(self, config: TrainConfig, params: Params, request: Request) -> Trial:
        _refuse_processes()
        path, layout = request.source.data, _layout_of(request.source)
        name, graphs = held_out_graphs(config.seed, path, request.trained_on, layout)
        graphs, seconds = graphs[: request.most], request.time_limit
        return Trial(
            name,
            lambda keeps: evaluate_graphs(config, params, graphs, seconds, keeps, request.advance),
            lambda: (
                x for each in in_groups(graphs) for x in solve_once(config, params, each, seconds)
            ),
        )


def held_out_graphs(
    seed: int, path: str | None, trained_on: dict[str, Any], layout: dict[str, Any] | None = None
) -> tuple[str, list[Graph]]:
    """The graphs to test a run on, and what to call them."""
    if path is None and not trained_on.get("held_out"):
        return "newly generated", generate_graphs(GENERATED_FOR_TESTING, TEST_SEED)
    name = display_name(path or trained_on["source"])
    file = path or trained_on.get("path") or name
    # The run's own file is read as it was in training.
    inherits = not layout and str(Path(file).resolve()) == trained_on.get("path")
    layout = trained_on.get("layout") if inherits else layout
    graphs = _read_all(file, layout or {})
    if digest(graphs) == trained_on["sha256"]:
        held_out = split(graphs, seed)[1]
        name += ", the fifth held out" if held_out else ", its own training data"
        return name, held_out or graphs
    if path is None:
        raise InputError(f"{name} has changed since training; name a set with --data")
    # What was said of the file may no longer hold, now that it has changed.
    return name, _read_all(file, {}) if inherits and layout else graphs


def _layout_of(source: Source) -> dict[str, Any]:
    """What the user says of an edge list, as arguments of `read_graphs`."""
    said = {"header": source.header, "columns": source.columns}
    layout = {name: value for name, value in said.items() if value is not None}
    if layout and source.data is None:
        raise InputError("--header, --no-header and --columns describe the file of --data")
    return layout


def _refuse_processes() -> None:
    if jax.process_count() > 1:
        raise InputError("graphs are searched one at a time: give each process its own file")


def _read_all(
    path: str | Path, layout: dict[str, Any], advance: Progress = lambda _: None
) -> list[Graph]:
    graphs = []
    for graph in read_graphs(path, **layout):
        graphs.append(graph)
        advance(1)
    return graphs


TASK = GraphTask()
