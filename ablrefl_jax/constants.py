"""The numbers that the device and the host agree on. Free of JAX, for the solver's processes."""

import enum
from typing import Any

from jaxtyping import Bool, Int

BLANK = -1
"""A variable without a value. Values count from 0."""


class Status(enum.IntEnum):
    """An outcome. Held in integer arrays, so that failure survives `jit`."""

    UNKNOWN = 0  # the budget, or the one call, was not enough
    SOLVED = 1
    INFEASIBLE = 2  # proved
    OPTIMAL = 3  # solved, and proved best


def has_solution(status: Int[Any, "*batch"]) -> Bool[Any, "*batch"]:
    return (status == Status.SOLVED) | (status == Status.OPTIMAL)
