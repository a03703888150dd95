"""Jobs on graphs: train on four fifths of a TU set, and report on the rest."""

from pathlib import Path
from typing import Any

from ablrefl_jax.graphs.evaluation import evaluate_graphs, try_methods, try_one_call
from ablrefl_jax.tasks.graphs.task import held_out_graphs
from ablrefl_jax.tasks.task import Source
from paper.jobs import Result
from paper.training import prepare, train_task

KEEPS = (0.7, 0.8, 0.9)
_SECONDS_A_GRAPH = 10.0


def tu_set(data: str, name: str) -> str:
    return str(Path(data, "graphs", "tu", f"{name}.zip"))


def reflection(
    folder: Path,
    data: str,
    problem: str,
    name: str,
    epochs: float | None,
    controls: bool,
    **settings: Any,
) -> Result:
    config, examples = prepare(problem, Source(tu_set(data, name)), epochs, **settings)
    trained, record = train_task(folder, config, examples)
    _, graphs = held_out_graphs(config.seed, None, trained.data)
    attempt = try_methods if controls else try_one_call
    return record | evaluate_graphs(
        config, trained.params, graphs, _SECONDS_A_GRAPH, KEEPS, attempt=attempt
    )
