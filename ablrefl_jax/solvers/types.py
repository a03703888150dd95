"""What a solver answers, on the host and on the device alike."""

import enum
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int


class Status(enum.IntEnum):
    """An outcome. Held in integer arrays, so that failure survives `jit`."""

    UNKNOWN = 0  # the budget, or the one call, was not enough
    SOLVED = 1
    INFEASIBLE = 2  # proved
    OPTIMAL = 3  # solved, and proved best


def has_solution(status: Int[Any, "*batch"]) -> Bool[Any, "*batch"]:
    return (status == Status.SOLVED) | (status == Status.OPTIMAL)


class Abduction(NamedTuple):
    """The answer to: complete these givens while keeping these values."""

    status: Int[Any, "*batch"]  # a proof speaks of the givens and kept values together
    solution: Int[Any, "*batch variables"]  # BLANK unless SOLVED or OPTIMAL
    core: Bool[Any, "*batch variables"]  # if INFEASIBLE: kept positions that cannot all stay
    spent: Float[Any, "*batch"]  # the share of an instance's budget that the call used


Solver = Callable[
    [
        Int[np.ndarray, "batch variables"],
        Int[np.ndarray, "batch variables"],
        Float[np.ndarray, "batch"],
    ],
    Abduction,
]
"""`(givens, kept, budget) -> Abduction` on NumPy batches.

`budget` is the share of one instance's budget that each row may use; 0 asks to skip the row.
"""
