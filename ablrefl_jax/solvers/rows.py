"""Spread the rows of a solver's batch over all cores."""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import as_completed
from typing import Any

import numpy as np
from jaxtyping import Float

from ablrefl_jax.constants import BLANK, Status
from ablrefl_jax.hardware import usable_cores
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.solvers.cancelling import CURRENT, CancellingPool, raise_if_cancelled
from ablrefl_jax.solvers.types import Abduction

RowAnswer = tuple[Status, Any, Any]
"""The status, the solution or BLANK, and the positions in the core."""


def answer_rows(
    answer: Callable[[int, Budget], RowAnswer],
    shares: Float[np.ndarray, "batch"],
    num_variables: int,
    limits: tuple[float | None, float | None],
    head_start: float = 0.0,
    threads: int | None = None,
) -> Abduction:
    """Call `answer(row, budget)` for each row that has a share of the `Budget` limits.

    One thread has `head_start` seconds before the others, by default one a core, join it.
    """
    answers = unanswered(len(shares), num_variables)
    rows = np.flatnonzero(shares > 0).tolist()
    pending, finished = iter(rows), threading.Event()

    def work(delay: float) -> None:
        if delay and finished.wait(delay):
            return
        for row in pending:
            with _cores():  # before the clock starts
                raise_if_cancelled()
                budget = Budget(*limits, CURRENT.get())
                status, solution, core = answer(row, budget.part(float(shares[row])))
            answers.status[row], answers.solution[row] = status, solution
            answers.core[row, core], answers.spent[row] = True, budget.spent
        finished.set()

    # Never on the main thread, where MiniSAT would take over the SIGINT handler.
    threads = threads or usable_cores()
    with CancellingPool(threads) as pool:
        delays = [0.0, *[head_start] * (threads - 1)][: len(rows)]
        for worker in as_completed([pool.submit(work, delay) for delay in delays]):
            try:
                worker.result()
            finally:
                finished.set()
    return answers


@functools.cache
def _cores() -> threading.Semaphore:
    """Many batches may be at work at once, and a search's time limit assumes a core of its own."""
    return threading.Semaphore(usable_cores())


def unanswered(rows: int, num_variables: int) -> Abduction:
    """A batch of UNKNOWN answers, for a solver to fill in."""
    return Abduction(
        status=np.full(rows, Status.UNKNOWN, np.int32),
        solution=np.full((rows, num_variables), BLANK, np.int32),
        core=np.zeros((rows, num_variables), bool),
        spent=np.zeros(rows, np.float32),
        propagated=np.zeros(rows, bool),
    )


def check_limits(*limits: float | None) -> None:
    if any(limit is not None and not limit > 0 for limit in limits):
        raise ValueError("a solver's limits must be positive, or None for no limit")
