"""Keep what is slow to start between queries, for any thread to borrow."""

import queue
import weakref
from collections.abc import Callable
from typing import Any


class SolverPool:
    """Calls `end` on all that it holds once it is dropped, or before the interpreter shuts down."""

    def __init__(self, end: Callable[[Any], None]) -> None:
        self._held: queue.SimpleQueue[Any] = queue.SimpleQueue()
        weakref.finalize(self, _end_all, self._held, end)

    def borrow(self, start: Callable[[], Any]) -> Any:
        """One that is idle, or else a new one."""
        try:
            return self._held.get_nowait()
        except queue.Empty:
            return start()

    def put(self, borrowed: Any) -> None:
        self._held.put(borrowed)


def _end_all(held: "queue.SimpleQueue[Any]", end: Callable[[Any], None]) -> None:
    while not held.empty():
        end(held.get())
