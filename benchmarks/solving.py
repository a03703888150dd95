"""Default solving against a solver alone, from an array of boards to an array of solutions."""

import multiprocessing
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from timing import Row, interleaved

import ablrefl_jax as ar
from ablrefl_jax.hardware import usable_cores
from ablrefl_jax.tasks.sudoku import SOLVERS, network_for
from ablrefl_jax.tasks.trained import load_trained
from ablrefl_jax.training.stages import for_inference

sys.path.append(str(Path(__file__).parent.parent / "experiments"))
from baselines.minisat import minisat_alone

RULES = ar.sudoku_rules()
# The weights in the package have seen none of these sets.
CASES = [
    ("kaggle-train.csv.gz", 10_000, "minisat"),
    ("17-clue.txt.gz", 2_000, "minisat"),
    ("forum-hardest.txt.gz", 500, "minisat"),
    ("kaggle-test.csv.gz", 500, "prolog"),
]


def measure(data: Path | None) -> Iterator[Row]:
    for name, count, solver in CASES if data else (CASES[0], CASES[-1]):
        if data:
            every = np.concatenate([batch.givens for batch in ar.read_sudoku(data / name)])
            boards = every[np.random.default_rng(0).permutation(len(every))[:count]]
        else:
            name, boards = "generated", ar.generate_sudoku(count, seed=1).givens
        yield {"set": name.split(".")[0], "boards": count, **compare(boards, solver)}


def compare(boards: np.ndarray, solver: str) -> Row:
    config, params, _ = load_trained("sudoku")
    knowledge = ar.make_knowledge_base(RULES, SOLVERS[solver](RULES, None, 10.0))
    ours = ar.make_batch_solver(
        for_inference(network_for(config, 9), knowledge, config), params, knowledge
    )
    alone, found = minisat_alone if solver == "minisat" else prolog_alone(), {}
    rivals = {
        "ours": lambda: found.update(ours=ours(ar.Instance(boards))[1]),
        "alone": lambda: found.update(alone=alone(boards)),
    }
    with ProcessPoolExecutor(usable_cores(), multiprocessing.get_context("spawn")) as pool:
        if solver == "minisat":
            shares = np.array_split(boards, usable_cores())
            rivals["on each core"] = lambda: list(pool.map(minisat_alone, shares))
        timings = interleaved(rivals, turns=5 if solver == "minisat" else 3)
    result = found["ours"]
    return {
        "solver": solver,
        "alone s": timings["alone"].median,
        "alone on each core s": timings.get("on each core", timings["alone"]).median,
        "ours s": timings["ours"].median,
        "spread %": 100 * max(timing.spread for timing in timings.values()),
        "our cores": timings["ours"].cores,
        "same answer %": 100 * (result.solution == found["alone"]).all(-1).mean(),
        "network alone %": 100 * np.mean(result.solver_calls == 0),
        "flagged %": 100 * result.flagged.mean(),
        "speed-up": timings["alone"].median / timings["ours"].median,
    }


def prolog_alone() -> Callable[[np.ndarray], np.ndarray]:
    """`all_distinct` and first-fail labelling, in a process for each core."""
    solver = ar.PrologSolver(RULES)
    return lambda x: solver(x, np.full_like(x, ar.BLANK), np.ones(len(x))).solution
