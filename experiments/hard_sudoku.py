"""The network alone on 17-clue boards and on the forum's hardest, trained on rrn-train only."""

import argparse
import dataclasses
import time
from pathlib import Path

import jax
import numpy as np
from harness import ablrefl, percent, print_table

import ablrefl_jax as ar
from ablrefl_jax.training import Run

TRAINING = "--width 32 --rounds 8 --max-rounds 512 --attempt-rounds 128 --steps 16000"
TRAINING += " --batch-size 8 --learning-rate 0.006 --samples 2"


def read(path: Path) -> np.ndarray:
    return np.concatenate([batch.givens for batch in ar.read_sudoku(path)])


def measure(run: Path, boards: np.ndarray, max_rounds: int, decimation: bool) -> list[str]:
    solver = ar.load(run)
    attempt = solver.config.attempt_rounds if decimation else max_rounds
    config = dataclasses.replace(solver.config, max_rounds=max_rounds, attempt_rounds=attempt)
    propose = dataclasses.replace(solver, config=config).propose
    propose(ar.Instance(boards[:1]))  # compile before the clock runs
    started = time.perf_counter()
    intuition = propose(ar.Instance(boards)).intuition
    seconds = time.perf_counter() - started
    right = ~jax.vmap(ar.breaks_rules, (None, 0))(ar.sudoku_rules(), intuition)
    right &= ((boards == ar.BLANK) | (boards == intuition)).all(-1)
    answer = "yes" if decimation else "no"
    return [f"{max_rounds:,}", answer, percent(right.mean(), 1), f"{seconds:.1f}"]


def minisat_alone(boards: np.ndarray) -> list[str]:
    solver, started = ar.SatSolver(ar.sudoku_rules()), time.perf_counter()
    answers = solver(boards, np.full_like(boards, ar.BLANK), np.ones(len(boards)))
    right = np.mean(answers.status == ar.Status.SOLVED)
    return ["MiniSAT alone", "–", percent(right, 1), f"{time.perf_counter() - started:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of Sudoku sets")
    parser.add_argument("--run", type=Path, default="runs/hard-sudoku", help="resumed if it exists")
    options = parser.parse_args()
    source = options.data / "rrn-train.csv.gz"
    ablrefl("train", "sudoku", "--data", source, "--out", options.run, *TRAINING.split())
    print(f"Trained in {Run(options.run).metrics()[-1]['seconds']:.0f} s")

    rrn, forum = (read(options.data / x) for x in ("rrn-test.csv.gz", "forum-hardest.txt.gz"))
    sets = {
        "17-clue boards of rrn-test": (rrn[(rrn != ar.BLANK).sum(-1) == 17], 512),
        "forum-hardest": (forum[np.random.default_rng(0).permutation(len(forum))[:1000]], 4096),
    }
    for title, (boards, most) in sets.items():
        rows = [measure(options.run, boards, most, decimation) for decimation in (True, False)]
        header = ["Most rounds", "Decimation", "Right", "Seconds"]
        print_table(f"{title} ({len(boards):,})", header, [*rows, minisat_alone(boards)])


if __name__ == "__main__":
    main()
