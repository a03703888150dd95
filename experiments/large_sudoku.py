"""Generated 25×25 boards that are slow for MiniSAT: its time alone, and ours. Run on one core."""

import argparse
import itertools
import time
from collections.abc import Callable, Iterator

import numpy as np
from harness import print_table
from pysat.solvers import Minisat22

import ablrefl_jax as ar
from ablrefl_jax.solvers.cnf import booleans_of, encode
from ablrefl_jax.tasks import random_symmetry

BOX, SIDE, GIVENS, SLOW_SECONDS, TIME_LIMIT = 5, 25, (265, 296), 0.5, 60.0
RULES = ar.sudoku_rules(BOX)
CLAUSES = encode(RULES).clauses
SOLVER = ar.SatSolver(RULES, None, TIME_LIMIT)

Timer = Callable[[np.ndarray], tuple[bool, float]]
"""Whether a board was solved, and in how many seconds."""


def shuffled(board: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    digits = np.append(generator.permutation(SIDE), ar.BLANK)
    return digits[board[random_symmetry(BOX, generator)]]


def timed(function: Callable[[], object]) -> tuple[object, float]:
    started = time.perf_counter()
    return function(), time.perf_counter() - started


def complete(board: np.ndarray) -> np.ndarray:
    return SOLVER(board[None], np.full_like(board[None], ar.BLANK), np.ones(1)).solution[0]


def minisat_alone(board: np.ndarray) -> tuple[bool, float]:
    """The full encoding with the givens as unit clauses. Loading the clauses is not counted."""
    with Minisat22(bootstrap_with=CLAUSES) as solver:
        units = [[literal] for literal in booleans_of(board, SIDE)]
        return timed(lambda: solver.append_formula(units, no_return=False) and solver.solve())


def slow_boards(generator: np.random.Generator) -> Iterator[np.ndarray]:
    """42% to 47% of the cells of a random grid, where MiniSAT is slowest."""
    grid = complete(np.full(SIDE**2, ar.BLANK))
    for number in itertools.count():
        shown = generator.permutation(SIDE**2) < generator.integers(*GIVENS)
        board = np.where(shown, shuffled(grid, generator), ar.BLANK)
        # Each solution is the next grid, which soon forgets the first one's pattern.
        grid, seconds = timed(lambda board=board: complete(board))
        worth_timing = number >= 20 and seconds > SLOW_SECONDS / 2
        if worth_timing and minisat_alone(board)[1] >= SLOW_SECONDS:
            yield board


def with_network(source: str) -> Timer:
    solver = ar.load(source).with_options(solver="minisat", time_limit=TIME_LIMIT)
    return lambda board: timed(lambda: solver.solve(ar.Instance(board)).status == ar.Status.SOLVED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--boards", type=int, default=12)
    parser.add_argument("--shuffles", type=int, default=3, help="of each board")
    parser.add_argument("--runs", nargs="*", default=[], help="trained networks to time too")
    options, generator = parser.parse_args(), np.random.default_rng(1)
    chosen = list(itertools.islice(slow_boards(generator), options.boards))
    boards = [shuffled(board, generator) for board in chosen for _ in range(options.shuffles)]
    with Minisat22(bootstrap_with=CLAUSES) as kept:
        methods: dict[str, Timer] = {
            "MiniSAT alone": minisat_alone,
            "One MiniSAT for all boards, givens as assumptions": lambda board: timed(
                lambda: kept.solve(booleans_of(board, SIDE))
            ),
            "`SatSolver`, no network": lambda board: timed(lambda: complete(board).min() >= 0),
            "Default `solve`": with_network("sudoku"),
            **{f"`solve --run {run}`": with_network(run) for run in options.runs},
        }
        for method in methods.values():  # compile before the clock counts
            method(complete(boards[0]))
        results = np.array([[method(board) for method in methods.values()] for board in boards])
    solved, seconds = results.sum(0).T
    print_table(
        f"{len(boards)} boards: {options.shuffles} shuffles each of {options.boards}",
        ["Method", "Solved", "Seconds", "Speed against MiniSAT alone"],
        (
            [name, int(count), f"{total:.1f}", f"{seconds[0] / total:.2f}×"]
            for name, count, total in zip(methods, solved, seconds, strict=True)
        ),
    )


if __name__ == "__main__":
    main()
