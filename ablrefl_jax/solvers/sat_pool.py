"""A MiniSAT process for each core, shared by all solvers. Threads would queue for the GIL."""

import functools
import os
import sys
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import numpy as np

from ablrefl_jax.hardware import usable_cores
from ablrefl_jax.solvers.cancelling import raise_if_cancelled
from ablrefl_jax.solvers.minisat import Formula, Settings
from ablrefl_jax.solvers.pool import SolverPool, SolverProcess
from ablrefl_jax.solvers.sat_worker import receive, send
from ablrefl_jax.solvers.types import Abduction

_ROWS_PER_MESSAGE = (16, 256)  # the fewest and the most


class _Worker(SolverProcess):
    def __init__(self) -> None:
        self._formula: Formula | None = None
        # The search path may have been changed in a notebook. BLAS would start a thread a core.
        search_path = os.pathsep.join(str(Path(x).absolute()) for x in sys.path)
        env = os.environ | {"PYTHONPATH": search_path, "OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, "-P", "-m", "ablrefl_jax.solvers.sat_worker"]
        super().__init__("a MiniSAT process", command, env)

    def ask(self, formula: Formula, query: Sequence[Any]) -> list[np.ndarray]:
        with self.exchange():
            send(self.stdin, [*query, *(() if formula is self._formula else formula)])
            self._formula = formula
            return receive(self.stdout)


@functools.cache
def _pool(process_id: int) -> tuple[ThreadPoolExecutor, SolverPool]:
    """A forked child must not share its parent's."""
    return ThreadPoolExecutor(usable_cores()), SolverPool(_Worker.end)


def answer_in_processes(formula: Formula, settings: Settings, *queries: np.ndarray) -> Abduction:
    """The answers to `givens, kept, shares`."""
    (threads, idle), busy = _pool(os.getpid()), set()

    def ask(rows: slice) -> list[np.ndarray]:
        while (worker := idle.borrow(_Worker)).poll() is not None:
            worker.end()
        busy.add(worker)
        answers = worker.ask(formula, [*(x[rows] for x in queries), np.array(settings, float)])
        busy.remove(worker)
        idle.put(worker)
        return answers

    calls = [threads.submit(ask, rows) for rows in _chunks(len(queries[0]))]
    try:
        while wait(calls, 0.05, FIRST_EXCEPTION).not_done:
            raise_if_cancelled()
            for call in filter(Future.done, calls):
                call.result()
        return Abduction(*map(np.concatenate, zip(*(x.result() for x in calls), strict=True)))
    except BaseException:
        running = [call for call in calls if not call.cancel()]
        while wait(running, 0.01).not_done:  # again, for a call that had yet to take its worker
            for worker in list(busy):
                worker.kill()
        raise


def _chunks(count: int) -> list[slice]:
    """Ever smaller ones, so that the cores finish together."""
    chunks, start = [], 0
    while start < count:
        size = int(np.clip((count - start) // (2 * usable_cores()), *_ROWS_PER_MESSAGE))
        chunks.append(slice(start, start + size))
        start += size
    return chunks
