"""What the default training costs, and default `solve` on every Sudoku set in the data folder."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from harness import ablrefl, percent, print_table

from ablrefl_jax import read_sudoku

SETS = ["kaggle-test.csv", "kaggle-valid.csv", "kaggle-train.csv", "rrn-test.csv", "rrn-train.csv"]
SETS += ["17-clue.txt", "forum-hardest.txt"]


def training_cost(data: Path) -> list[str]:
    # A new folder each time, so that the time is that of a whole run.
    with tempfile.TemporaryDirectory() as run:
        trained = ablrefl("train", "sudoku", "--data", data / "kaggle-train.csv.gz", "--out", run)
    return [f"{trained.seconds:.0f}", f"{trained.peak_megabytes:,.0f}"]


def is_right(solution: list[int] | None, givens: np.ndarray) -> bool:
    """Checked here again, without the library's rules."""
    if solution is None:
        return False
    grid = np.reshape(solution, (9, 9))
    units = np.concatenate([grid, grid.T, grid.reshape(3, 3, 3, 3).swapaxes(1, 2).reshape(9, 9)])
    keeps_givens = np.all((givens < 0) | (givens + 1 == grid.ravel()))
    return bool(keeps_givens and np.all(np.sort(units) == np.arange(1, 10)))


def solve_set(path: Path) -> list[str]:
    solved = ablrefl("solve", "sudoku", path, "--json")
    longer = ablrefl("solve", "sudoku", path, "--json", "--max-rounds", 30)
    answers = [json.loads(line) for line in solved.output.splitlines()]
    givens = np.concatenate([batch.givens for batch in read_sudoku(path)])
    right = [is_right(x["solution"], board) for x, board in zip(answers, givens, strict=True)]
    calls = np.array([answer["solver_calls"] for answer in answers])
    return [
        path.name.split(".")[0],
        f"{len(answers):,}",
        percent(np.mean(right), 3),
        percent(np.mean(calls == 0)),
        percent(np.mean([len(answer["flagged"]) for answer in answers]) / 81),
        f"{calls.mean():.2f}",
        percent(np.mean(calls > [answer["propagations"] for answer in answers])),
        f"{solved.seconds:.0f}",
        percent(np.mean([json.loads(x)["solver_calls"] == 0 for x in longer.output.splitlines()])),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of Sudoku sets")
    data = parser.parse_args().data
    print_table(
        "Default training, the whole command", ["Seconds", "Peak MB"], [training_cost(data)]
    )
    print_table(
        "Default solve, with the weights in the package",
        [
            "Set",
            "Boards",
            "Right",
            "Network alone",
            "Flagged",
            "Calls",
            "Reached MiniSAT",
            "Seconds",
            "Alone in 30 rounds",
        ],
        (solve_set(data / f"{name}.gz") for name in SETS),
    )


if __name__ == "__main__":
    main()
