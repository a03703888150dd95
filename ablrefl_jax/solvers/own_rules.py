"""Abduction for instances that each carry their own rules."""

import functools
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ablrefl_jax.rules.types import Rules
from ablrefl_jax.solvers.rows import unanswered
from ablrefl_jax.solvers.types import Abduction, Solver

_SOLVERS_KEPT = 64


def solver_for_each(make_solver: Callable[[Rules], Solver]) -> Callable[..., Abduction]:
    """`(stacked rules, givens, kept, shares) -> Abduction`, on NumPy."""

    @functools.lru_cache(_SOLVERS_KEPT)
    def solver_of(
        structure: Any, contents: tuple[tuple[bytes, str, tuple[int, ...]], ...]
    ) -> Solver:
        arrays = [np.frombuffer(data, dtype).reshape(shape) for data, dtype, shape in contents]
        return make_solver(jax.tree.unflatten(structure, arrays))

    def solve(rules: Rules, givens: np.ndarray, kept: np.ndarray, shares: np.ndarray) -> Abduction:
        arrays, structure = jax.tree.flatten(rules)
        answers = unanswered(*givens.shape)
        rows_of = defaultdict(list)
        for row in np.flatnonzero(shares > 0):
            rows_of[tuple((x[row].tobytes(), x.dtype.str, x.shape[1:]) for x in arrays)].append(row)
        for contents, rows in rows_of.items():
            found = solver_of(structure, contents)(givens[rows], kept[rows], shares[rows])
            for whole, part in zip(answers, found, strict=True):
                whole[rows] = part
        return answers

    return solve
