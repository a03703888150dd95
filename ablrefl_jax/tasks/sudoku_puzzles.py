"""Sudoku's rules, and puzzles generated under them."""

import math
from typing import Any

import numpy as np
from jaxtyping import Bool, Int
from pysat.solvers import Minisat22

from ablrefl_jax.constants import BLANK
from ablrefl_jax.formats.sudoku.boxes import BOX_OF, Box, box_shape, sudoku_units
from ablrefl_jax.formats.sudoku.reading import Puzzles
from ablrefl_jax.rules.builders import all_different
from ablrefl_jax.rules.packing import make_rules
from ablrefl_jax.rules.types import Rules
from ablrefl_jax.solvers.cnf import assignment_of, booleans_of, constraints_of, encode

_PUZZLES_PER_GRID = 50
_GIVEN_SHARES = (0.3, 0.55)

Board = Int[np.ndarray, "cells"]


def sudoku_rules(box: Box = 3) -> Rules:
    """Cells are the variables, row by row, and digit d is value d − 1.

    `box` is the side of a square box, or a box's `(rows, columns)`: `(2, 3)` for a 6×6 board.
    """
    side = math.prod(box_shape(box))
    groups = [all_different(name, cells.tolist()) for name, cells in sudoku_units(box).items()]
    return make_rules(side * side, side, groups)


def are_sudoku_rules(rules: Rules) -> bool:
    """Whatever their names and their order."""

    def stated(rules: Rules) -> set[Any]:
        return {(frozenset(zip(x[0], x[1], strict=True)), *x[2:4]) for x in constraints_of(rules)}

    if rules.domains.ndim > 2 or rules.num_values not in BOX_OF or np.any(rules.objective):
        return False
    usual = sudoku_rules(BOX_OF[rules.num_values])
    return np.array_equal(rules.domains, usual.domains) and stated(rules) == stated(usual)


def generate_sudoku(count: int, seed: int, box: Box = 3) -> Puzzles:
    """`count` puzzles with one solution each, and those solutions.

    A random 30% to 55% of a full grid is shown, then more cells until no other solution is left.
    """
    side, generator = math.prod(box_shape(box)), np.random.default_rng(seed)
    clauses = encode(sudoku_rules(box)).clauses
    givens, labels = np.empty((2, count, side * side), np.int8)
    for start in range(0, count, _PUZZLES_PER_GRID):
        with Minisat22(bootstrap_with=clauses) as solver:
            grid = _random_grid(solver, side, generator)
            solver.add_clause([-boolean for boolean in booleans_of(grid, side)])
            for row in range(start, min(start + _PUZZLES_PER_GRID, count)):
                shown = _pin_down(solver, grid, side, generator)
                cells, digits = random_symmetry(box, generator), generator.permutation(side)
                labels[row] = digits[grid[cells]]
                givens[row] = np.where(shown[cells], labels[row], BLANK)
    return Puzzles(givens, labels)


def _complete(solver: Minisat22, board: Board, side: int) -> Board | None:
    if not solver.solve_limited(booleans_of(board, side), expect_interrupt=True):
        return None
    return assignment_of(solver.get_model(), (side * side, side))


def _random_grid(solver: Minisat22, side: int, generator: np.random.Generator) -> Board:
    while True:
        board = np.full(side * side, BLANK)
        board[generator.choice(side * side, side, replace=False)] = generator.permutation(side)
        if (grid := _complete(solver, board, side)) is not None:
            return grid


def _pin_down(
    solver: Minisat22, grid: Board, side: int, generator: np.random.Generator
) -> Bool[np.ndarray, "cells"]:
    """Cells to show, such that `solver`, which forbids `grid` itself, finds no completion."""
    shown = generator.permutation(grid.size) < generator.uniform(*_GIVEN_SHARES) * grid.size
    while (other := _complete(solver, np.where(shown, grid, BLANK), side)) is not None:
        shown[generator.choice(np.flatnonzero(other != grid))] = True
    return shown


def random_symmetry(box: Box, generator: np.random.Generator) -> Board:
    """A reordering of the cells that keeps every row, column and box together."""
    height, width = box_shape(box)
    lines = np.arange(height * width)
    rows, columns = (
        generator.permuted(generator.permutation(lines.reshape(-1, size)), axis=1).ravel()
        for size in (height, width)
    )
    return (rows[:, None] * len(lines) + columns).ravel()
