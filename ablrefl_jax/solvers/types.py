"""What a solver answers, on the host and on the device alike."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int


class Abduction(NamedTuple):
    """The answer to: complete these givens while keeping these values."""

    status: Int[Any, "*batch"]  # a proof speaks of the givens and kept values together
    solution: Int[Any, "*batch variables"]  # BLANK unless SOLVED or OPTIMAL
    core: Bool[Any, "*batch variables"]  # if INFEASIBLE: kept positions that cannot all stay
    spent: Float[Any, "*batch"]  # the share of an instance's budget that the call used
    propagated: Bool[Any, "*batch"] = np.False_  # settled by propagation, without the host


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
