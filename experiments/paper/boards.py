"""Jobs on Sudoku in digits."""

import dataclasses
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from baselines.minisat import minisat_renewed
from baselines.printed_loss import printed_loss

import ablrefl_jax as ar
from ablrefl_jax.arrays import take
from ablrefl_jax.evaluation import standard_methods
from ablrefl_jax.networks import Params
from ablrefl_jax.tasks import BOARDS_A_CHUNK, Source, load_task, solver_for_task
from paper.jobs import Result
from paper.training import Probe, prepare, train_task

RULES = ar.sudoku_rules()
KEEPS = (0.6, 0.7, 0.8, 0.9)
_PROBED, _REPEATS = 250, 3


def puzzles(data: str, part: str) -> str:
    return str(Path(data, "sudoku", f"kaggle-{part}.csv.gz"))


def first_boards(data: str, part: str, count: int) -> ar.Batch:
    givens, labels = next(ar.read_sudoku(puzzles(data, part), count))
    return ar.Batch(ar.Instance(givens), labels)


def make_probe(config: ar.TrainConfig, test: ar.Batch) -> Probe:
    """Of a few test boards: the shares right alone and after one call, and of the cells flagged."""
    boards, labels = take(test, slice(_PROBED))

    def probe(params: Params) -> dict[str, Any]:
        found = solver_for_task(config, params).solve(boards, repair=ar.one_call)
        return {
            "alone": (found.intuition == labels).all(-1).mean(),
            "accuracy": (found.solution == labels).all(-1).mean(),
            "flagged": found.flagged.mean(),
        }

    return probe


def figures(solver: ar.ReflectiveSolver, source: Source, most: int | None = None) -> Result:
    """As `ablrefl evaluate`, with the detectors at each C too."""
    task = load_task(solver.config.task)
    return task.evaluation(solver, source, most, lambda _: None).figures(KEEPS)


def reflection(
    folder: Path, data: str, tested: int, epochs: float | None, loss: str, **settings: Any
) -> Result:
    """`loss` is "ours", "printed", or "flags": the printed one, scoring the flags alone."""
    config, learner = prepare("sudoku", Source(puzzles(data, "train")), epochs, **settings)
    if loss != "ours":
        network = solver_for_task(config, None).network
        own = printed_loss(RULES, network, loss == "printed", BOARDS_A_CHUNK[config.body])
        make_step = partial(ar.make_step, own)
        learner = ar.Learner(learner.init, make_step, learner.batch_at, learner.description)
    probe = make_probe(config, first_boards(data, "test", tested))
    solver, record = train_task(folder, config, learner, probe)
    return record | figures(solver, Source(puzzles(data, "test")), tested)


def _timed_methods(pipeline: Any) -> dict[str, Any]:
    methods = standard_methods(pipeline, KEEPS).items()
    return {x: row for x, row in methods if x in ("solver", "once") or "Reflection at" in x}


def timing(folder: Path, data: str, tested: int, run: str, solvers: Sequence[str]) -> Result:
    """Seconds for `tested` boards, as the mean of a few passes."""
    trained = ar.load(folder.parent / run / "run").with_options(time_limit=None, propagation=False)
    boards, rows = first_boards(data, "test", tested), {}
    for solver in solvers:
        report = ar.evaluate(
            trained.with_options(solver=solver), [boards] * _REPEATS, _timed_methods
        )
        for name, row in report["methods"].items():
            seconds = {x: row[x] / _REPEATS for x in ("network_seconds", "solver_seconds")}
            rows[f"{solver} {name}"] = row | seconds
    started = time.perf_counter()
    found = [minisat_renewed(boards.instances.givens) for _ in range(_REPEATS)]
    rows["minisat persistent"] = {
        "solver_seconds": (time.perf_counter() - started) / _REPEATS,
        "network_seconds": 0.0,
        "accuracy": float(np.mean((found[0] == boards.labels).all(-1))),
        "flagged": float(np.mean(boards.instances.open)),
    }
    return {"config": dataclasses.asdict(trained.config), "instances": tested, "methods": rows}
