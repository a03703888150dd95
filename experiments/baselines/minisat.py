"""MiniSAT alone on 9×9 boards.

As a script, it takes a file with 81 digits on each line, solves it on every core and prints JSON.
"""

import itertools
import multiprocessing
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from jaxtyping import Int
from pysat.solvers import Minisat22

import ablrefl_jax as ar


def _clauses() -> list[tuple[int, ...]]:
    """Exactly one digit in each cell, and one place for a digit in each row, column and box."""
    booleans = np.arange(1, 730).reshape(9, 9, 9)
    boxes = booleans.reshape(3, 3, 3, 3, 9).transpose(0, 2, 4, 1, 3)
    views = booleans, booleans.transpose(0, 2, 1), booleans.transpose(1, 2, 0), boxes
    groups = np.concatenate([view.reshape(81, 9) for view in views]).tolist()
    pairs = ((-a, -b) for group in groups for a, b in itertools.combinations(group, 2))
    return [*dict.fromkeys(pairs), *map(tuple, groups)]


_CLAUSES = _clauses()


def minisat_alone(boards: Int[np.ndarray, "boards 81"]) -> Int[np.ndarray, "boards 81"]:
    """One persistent solver on the full exactly-one encoding, with the givens as assumptions."""
    facts, models = np.where(boards < 0, 0, 9 * np.arange(81) + boards + 1).tolist(), []
    with Minisat22(bootstrap_with=_CLAUSES) as solver:
        for row in facts:
            solver.solve(list(filter(None, row)))
            models.append(np.fromiter(solver.get_model(), np.int16, 729))
    return np.reshape(models, (-1, 81, 9)).argmax(-1)


def minisat_renewed(boards: Int[np.ndarray, "boards 81"]) -> Int[np.ndarray, "boards 81"]:
    """A new solver for each 500 boards, before what it has learned slows it down."""
    return np.concatenate(list(map(minisat_alone, np.array_split(boards, -(-len(boards) // 500)))))


def _as_json(
    solve: Callable[[np.ndarray], np.ndarray], boards: Int[np.ndarray, "boards 81"]
) -> str:
    return "".join(f'{{"solution": {row}}}\n' for row in (solve(boards) + 1).tolist())


def main() -> None:
    solve = minisat_renewed if "--renewed" in sys.argv[2:] else minisat_alone
    lines = np.frombuffer(Path(sys.argv[1]).read_bytes(), np.int8).reshape(-1, 82)
    parts = np.array_split(lines[:, :81] - ord("1"), -(-len(lines) // 5_000))
    with multiprocessing.Pool(ar.usable_cores()) as pool:
        sys.stdout.writelines(pool.imap(partial(_as_json, solve), parts))


if __name__ == "__main__":
    main()
