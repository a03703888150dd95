"""Run MiniSAT under a budget, in a way that Ctrl-C survives."""

import threading
import time
from typing import Any

_CONFLICTS_BETWEEN_CHECKS = 2_000


class Meter:
    """Counts what searches use of `conflicts` and `seconds`; None leaves either unlimited.

    A limit on conflicts alone is deterministic. Setting `abandoned` ends a search early.
    """

    def __init__(
        self, conflicts: int | None, seconds: float | None, abandoned: threading.Event | None = None
    ) -> None:
        self._abandoned = abandoned or threading.Event()
        self._conflicts, self._seconds = conflicts, seconds
        self._conflicts_used = 0
        self._started = time.monotonic()

    @property
    def spent(self) -> float:
        """The share used of whichever limit is nearer."""
        by_conflicts = self._conflicts_used / self._conflicts if self._conflicts else 0.0
        by_time = (time.monotonic() - self._started) / self._seconds if self._seconds else 0.0
        return max(by_conflicts, by_time)

    def solve(self, solver: Any, assumptions: list[int], share: float = 1.0) -> bool | None:
        """Whether `solver` is satisfiable under `assumptions`; None once `share` is spent."""
        while self.spent < share and not self._abandoned.is_set():
            allowed = _CONFLICTS_BETWEEN_CHECKS
            if self._conflicts:
                allowed = min(allowed, round(share * self._conflicts) - self._conflicts_used)
            before = solver.accum_stats()["conflicts"]
            solver.conf_budget(max(allowed, 1))  # 0 would mean unlimited
            # Only this form of the call releases the GIL and leaves SIGINT alone.
            verdict = solver.solve_limited(assumptions, expect_interrupt=True)
            self._conflicts_used += solver.accum_stats()["conflicts"] - before
            if verdict is not None:
                return verdict
        return None
