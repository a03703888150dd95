"""Jobs that train and measure a compared method, at the paper's size or on a small problem."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from baselines.cl_ste import cl_ste
from baselines.common import Baseline
from baselines.erdos import erdos
from baselines.neural_sfe import neural_sfe
from baselines.rrn import rrn
from baselines.satnet import satnet

import ablrefl_jax as ar
from ablrefl_jax.arrays import fingerprint, take
from ablrefl_jax.graphs import (
    SMALLEST,
    best_sets,
    digest,
    generate_graphs,
    graph_sampler,
    greedy,
    is_valid,
    split,
)
from ablrefl_jax.networks import Params
from ablrefl_jax.tasks import TEST_SEED
from ablrefl_jax.tasks.visual import TRAINING_BOARDS, draw_boards
from ablrefl_jax.training import batch_sampler
from paper.boards import puzzles
from paper.graphs import tu_set
from paper.jobs import Result
from paper.training import train_baseline
from paper.visual import source

_METHODS = {"rrn": rrn, "cl-ste": cl_ste, "satnet": satnet, "erdos": erdos, "sfe": neural_sfe}
_BOARDS, _BOARDS_A_CALL, _SMALL_GRAPHS = 20_000, 25, 4_000

Show = Callable[[ar.Batch], ar.Batch]


def _make(method: str, problem: Any, changes: dict[str, Any]) -> Baseline:
    """`changes` are to the paper's architecture, batch size and rate."""
    training = {name: x for name, x in changes.items() if name in Baseline._fields}
    architecture = {name: x for name, x in changes.items() if name not in training}
    return _METHODS[method](problem, **architecture)._replace(**training)


def _predictor(baseline: Baseline) -> Callable[[Params, ar.Instance], Any]:
    return jax.jit(lambda params, instances: baseline.predict(params, instances, jax.random.key(0)))


def _boards(data: str, box: int, visual: bool, count: int, seed: int) -> tuple[ar.Batch, Show]:
    """Kaggle's puzzles, or generated 4×4 ones; and what puts in the images that they index."""
    test = seed == TEST_SEED
    if box == 3:
        found = next(ar.read_sudoku(puzzles(data, "test" if test else "train"), count))
    else:
        found = ar.generate_sudoku(count, seed, box)
    drawn = draw_boards(found, ar.read_mnist(source(data, "").data, test), seed) if visual else None

    def show(batch: ar.Batch) -> ar.Batch:
        boards = batch.instances
        images = drawn and drawn.images[boards.inputs]
        return batch._replace(instances=ar.Instance(np.int32(boards.givens), inputs=images))

    return ar.Batch(ar.Instance(found.givens, inputs=drawn and drawn.cells), found.labels), show


def on_boards(
    folder: Path,
    data: str,
    method: str,
    box: int,
    visual: bool,
    seed: int,
    tested: int,
    epochs: float,
    minutes: float | None,
    changes: dict[str, Any],
) -> Result:
    baseline = _make(method, ar.sudoku_rules(box), changes)
    train, show = _boards(data, box, visual, TRAINING_BOARDS if visual else _BOARDS, seed)
    test, show_test = _boards(data, box, visual, tested, TEST_SEED)
    predict, draw = _predictor(baseline), batch_sampler(train, baseline.batch_size, seed)

    def measure(params: Params, count: int = 250 if minutes is None else 50) -> dict[str, float]:
        boards, labels = take(test, slice(count))
        size = _BOARDS_A_CALL * (1 if jax.default_backend() == "cpu" else 10)
        calls = np.resize(np.arange(len(labels)), (-(-len(labels) // size), size))
        batches = [show_test(take(test, rows)).instances for rows in calls]
        params, batches = jax.device_put((params, batches))
        started = time.perf_counter()
        found = np.concatenate([predict(params, batch) for batch in batches])
        right = found[: len(labels)] == labels
        return {
            "accuracy": float(right.all(-1).mean()),
            "blanks": float(right[boards.givens == ar.BLANK].mean()),
            "network_seconds": time.perf_counter() - started,
        }

    sha256 = fingerprint((train.instances.givens, train.labels))
    about = {"source": "boards", "examples": len(train.labels), "sha256": sha256}
    first, last, record = train_baseline(
        folder, baseline, lambda step: show(draw(step)), about, seed, epochs, minutes, measure
    )
    rows = {"untrained": measure(first), "network": measure(last, tested)}
    return record | {"instances": len(test.labels), "methods": rows}


def on_graphs(
    folder: Path,
    data: str,
    method: str,
    problem: str,
    name: str | None,
    seed: int,
    epochs: float,
    minutes: float | None,
    changes: dict[str, Any],
) -> Result:
    """On ABL-Refl's split of the set `name`; without one, on generated graphs of up to 32 nodes."""
    baseline = _make(method, problem, changes)
    if name is None:
        every = [x for x in generate_graphs(_SMALL_GRAPHS, seed) if len(x.names) <= SMALLEST]
    else:
        every = list(ar.read_graphs(tu_set(data, name)))
    train, test = split(every, seed)
    about = {"source": name or "generated", "examples": len(train), "sha256": digest(every)}
    batch_at = graph_sampler(train, [], baseline.batch_size, seed)
    first, last, record = train_baseline(folder, baseline, batch_at, about, seed, epochs, minutes)
    predict = _predictor(baseline)
    bounds = [label.bound for label in best_sets(problem, test)]
    batches = [take(ar.pad_graph(graph), None) for graph in test]

    def ratio(sets: list[np.ndarray]) -> dict[str, float]:
        chosen = (
            (x.adjacency, own[: len(x.names)] == 1) for x, own in zip(test, sets, strict=True)
        )
        sizes = [nodes.sum() * is_valid(problem, graph, nodes) for graph, nodes in chosen]
        return {"ratio": float(np.mean(np.divide(sizes, bounds)))}

    rows = {
        "untrained": ratio([np.asarray(predict(first, batch))[0] for batch in batches]),
        "network": ratio([np.asarray(predict(last, batch))[0] for batch in batches]),
        "greedy": ratio([greedy(problem, graph.adjacency) for graph in test]),
    }
    return record | {"instances": len(test), "methods": rows}
