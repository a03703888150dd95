"""Default solving against the solver alone, and against propagation with no network."""

import itertools
import json
import multiprocessing
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from timing import Row, interleaved

import ablrefl_jax as ar

EXPERIMENTS = Path(__file__).parent.parent / "experiments"
sys.path.append(str(EXPERIMENTS))
from baselines.minisat import minisat_alone, minisat_renewed  # noqa: E402

# The boards for each core. The weights in the package have seen none of these sets.
CASES = [
    ("kaggle-train.csv.gz", 5_000, "minisat"),
    ("17-clue.txt.gz", 1_000, "minisat"),
    ("forum-hardest.txt.gz", 250, "minisat"),
    ("kaggle-test.csv.gz", 250, "prolog"),
]


def boards_of(data: Path | None, name: str, count: int) -> np.ndarray:
    """A random `count` of a set, or of generated boards; repeated if there are too few."""
    if data:
        every = np.concatenate([batch.givens for batch in ar.read_sudoku(data / name)])
    else:
        every = ar.generate_sudoku(min(count, 5_000), seed=1).givens
    return np.resize(np.random.default_rng(0).permutation(every), (count, 81))


def measure(
    data: Path | None, scale: float = 1.0, solvers: tuple[str, ...] = ("minisat", "prolog")
) -> Iterator[Row]:
    for name, each, solver in CASES if data else (CASES[0], CASES[-1]):
        if solver in solvers:
            boards = boards_of(data, name, max(int(scale * each), 1) * ar.usable_cores())
            title = name.split(".")[0] if data else "generated"
            yield {"set": title, "boards": len(boards), **compare(boards, solver)}


def compare(boards: np.ndarray, solver: str) -> Row:
    """From an array of boards to an array of solutions, with the settings of `ablrefl solve`."""
    ours, instances, found = ar.load("sudoku").with_options(solver=solver), ar.Instance(boards), {}
    with ProcessPoolExecutor(ar.usable_cores(), multiprocessing.get_context("spawn")) as pool:
        alone = (
            partial(on_each_core, pool, minisat_alone) if solver == "minisat" else prolog_alone()
        )
        rivals = {
            "ours": lambda: found.update(ours=ours.solve(instances)),
            "alone": lambda: found.update(alone=alone(boards)),
            "no network": partial(ar.repair_batch, ours.knowledge, ar.solver_alone, instances),
        }
        if solver == "minisat":
            rivals["renewed"] = partial(on_each_core, pool, minisat_renewed, boards)
        timings = interleaved(rivals, turns=9 if solver == "minisat" else 3)
    result, seconds = found["ours"], {name: timing.median for name, timing in timings.items()}
    return {
        "solver": solver,
        "alone on each core s": seconds["alone"],
        "ours s": seconds["ours"],
        "speed-up": seconds["alone"] / seconds["ours"],
        "against a renewed solver": seconds.get("renewed", seconds["alone"]) / seconds["ours"],
        "propagation and solver, no network s": seconds["no network"],
        "its speed-up": seconds["alone"] / seconds["no network"],
        "spread %": 100 * max(timing.spread for timing in timings.values()),
        "same answer %": 100 * (result.solution == found["alone"]).all(-1).mean(),
        "network alone %": 100 * np.mean(result.solver_calls == 0),
        "flagged %": 100 * result.flagged.mean(),
        "reached the host %": 100 * np.mean(result.solver_calls > result.propagations),
    }


def on_each_core(
    pool: ProcessPoolExecutor, solve: Callable[..., np.ndarray], boards: np.ndarray
) -> np.ndarray:
    return np.concatenate(list(pool.map(solve, np.array_split(boards, ar.usable_cores()))))


def prolog_alone() -> Callable[[np.ndarray], np.ndarray]:
    """`all_distinct` and first-fail labelling, in a process for each core."""
    solver = ar.PrologSolver(ar.sudoku_rules())
    return lambda x: solver(x, np.full_like(x, ar.BLANK), np.ones(len(x))).solution


def command(data: Path | None, count: int = 400_000) -> Iterator[Row]:
    """From a file of boards to a file of JSON lines, each side in new processes."""
    boards = boards_of(data, CASES[0][0], count)
    programs = {
        "ours": (["-m", "ablrefl_jax", "solve", "sudoku"], ["--json"]),
        "alone": ([EXPERIMENTS / "baselines" / "minisat.py"], []),
        "renewed": ([EXPERIMENTS / "baselines" / "minisat.py"], ["--renewed"]),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "boards.txt")
        path.write_bytes(np.uint8(np.c_[boards + ord("1"), [ord("\n")] * count]).tobytes())

        outputs, numbers = {}, itertools.count()

        def run(name: str) -> None:
            # A new file each time: some file systems write a replaced one out as it closes.
            outputs[name] = Path(folder, f"{name}-{next(numbers)}")
            with outputs[name].open("w") as output:
                options = {"stdout": output, "stderr": subprocess.DEVNULL, "check": True}
                subprocess.run(
                    [sys.executable, *programs[name][0], path, *programs[name][1]], **options
                )

        timings = interleaved({name: partial(run, name) for name in programs}, turns=3)
        ours, alone = (
            [json.loads(line)["solution"] for line in outputs[name].read_bytes().splitlines()]
            for name in ("ours", "alone")
        )
    yield {
        "boards": count,
        "MiniSAT on each core s": timings["alone"].median,
        "ours s": timings["ours"].median,
        "speed-up": timings["alone"].median / timings["ours"].median,
        "against a renewed solver": timings["renewed"].median / timings["ours"].median,
        "spread %": 100 * max(timing.spread for timing in timings.values()),
        "same answer %": 100 * np.equal(ours, alone).all(-1).mean(),
    }
