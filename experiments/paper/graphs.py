"""Jobs on graphs: train on four fifths of a TU set, and report on the rest."""

from pathlib import Path
from typing import Any

from ablrefl_jax.graphs import evaluate_graphs
from ablrefl_jax.tasks import Source, held_out_graphs
from paper.jobs import Result
from paper.training import prepare, train_task

KEEPS = (0.7, 0.8, 0.9)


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
    config, learner = prepare(problem, Source(tu_set(data, name)), epochs, **settings)
    solver, record = train_task(folder, config, learner)
    _, graphs = held_out_graphs(solver, Source())
    return record | evaluate_graphs(solver, graphs, KEEPS, searches=controls)
