"""Budgets of work and time, which every solver honours."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from ablrefl_jax.solvers.cancelling import Cancellation


class OutOfTime(Exception):
    pass


class Budget:
    """Counts what searches use of `work` and `seconds`; None leaves either unlimited.

    Work is in a solver's own deterministic unit, so a limit on it alone gives the same result on
    every run. Setting `stop` uses up the budget at once.
    """

    def __init__(
        self,
        work: float | None,
        seconds: float | None,
        stop: threading.Event | Cancellation | None = None,
    ) -> None:
        self._work = math.inf if work is None else work
        self._seconds = math.inf if seconds is None else seconds
        self._stop = Cancellation(stop)
        self._whole: Budget | None = None
        self._used, self._started = 0.0, time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    @property
    def work_left(self) -> float:
        return max(self._work - self._used, 0)

    @property
    def seconds_left(self) -> float:
        return max(self._seconds - self.elapsed, 0)

    @property
    def spent(self) -> float:
        """The share used of whichever limit is nearer."""
        return max(self._used / self._work, self.elapsed / self._seconds)

    @property
    def stopped(self) -> bool:
        return self._stop.is_set()

    @property
    def exhausted(self) -> bool:
        return self.stopped or not self.work_left or not self.seconds_left

    def check(self) -> None:
        if self.exhausted:
            raise OutOfTime

    def restart_clock(self) -> None:
        self._started = time.monotonic()

    def charge(self, work: float) -> None:
        self._used += work
        if self._whole is not None:
            self._whole.charge(work)

    def refund(self) -> None:
        """Take back all the work that was charged."""
        self.charge(-self._used)

    def part(self, share: float, most_seconds: float = math.inf) -> "Budget":
        """A budget for a share of what is left, which charges this one too."""
        seconds = min(share * self.seconds_left, most_seconds)
        part = Budget(share * self.work_left, seconds, self._stop)
        part._whole = self
        return part

    def abandon(self) -> None:
        self._stop.set()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Time spent in this block is not counted, here or by a budget that this is part of."""
        began = time.monotonic()
        with self._whole.paused() if self._whole else nullcontext():
            yield
        self._started += time.monotonic() - began
