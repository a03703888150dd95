"""Spread the rows of a solver's batch over all cores."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from jaxtyping import Float

from ablrefl_jax.constants import BLANK, Status
from ablrefl_jax.hardware import usable_cores
from ablrefl_jax.solvers.budget import Meter
from ablrefl_jax.solvers.types import Abduction

RowAnswer = tuple[Status, Any, Any]
"""The status, the solution or BLANK, and the positions in the core."""


def answer_rows(
    answer: Callable[[int, Meter], RowAnswer],
    budget: Float[np.ndarray, "batch"],
    num_variables: int,
    limits: tuple[float | None, float | None],
    head_start: float = 0.0,
    threads: int | None = None,
) -> Abduction:
    """Call `answer(row, meter)` for each row that has a budget: a share of the `Meter` limits.

    One thread has `head_start` seconds before the others, by default one a core, join it.
    """
    answers = unanswered(len(budget), num_variables)
    rows = np.flatnonzero(budget > 0).tolist()
    pending, abandoned, finished = iter(rows), threading.Event(), threading.Event()

    def work() -> None:
        for row in pending:
            if abandoned.is_set():
                return
            meter = Meter(*limits, abandoned)
            status, solution, core = answer(row, meter.part(float(budget[row])))
            answers.status[row], answers.solution[row] = status, solution
            answers.core[row, core], answers.spent[row] = True, meter.spent

    def help_later() -> None:
        if not finished.wait(head_start):
            work()

    threads = threads or usable_cores()
    with ThreadPoolExecutor(threads) as pool:
        try:
            helpers = [pool.submit(help_later) for _ in rows[1:threads]]
            # Never on the main thread, where MiniSAT would take over the SIGINT handler.
            if threading.current_thread() is threading.main_thread():
                pool.submit(work).result()
            else:
                work()
            finished.set()
            for helper in helpers:
                helper.result()
        except BaseException:
            abandoned.set()
            raise
    return answers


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
