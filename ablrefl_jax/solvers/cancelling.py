"""A pool of threads whose work ends early once its caller has failed or been interrupted."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any


class Cancellation:
    """A request to stop, for any thread to make or to look at. It also follows the one `above`."""

    def __init__(self, above: "Cancellation | threading.Event | None" = None) -> None:
        self._above, self._requested = above, False

    def set(self) -> None:
        self._requested = True

    def is_set(self) -> bool:
        return self._requested or (self._above is not None and self._above.is_set())


CURRENT: contextvars.ContextVar[Cancellation | None] = contextvars.ContextVar(
    "cancellation", default=None
)
"""That of the innermost pool in which this thread's work runs."""


def raise_if_cancelled() -> None:
    if Cancellation(CURRENT.get()).is_set():
        raise CancelledError


class CancellingPool(ThreadPoolExecutor):
    """Leaving its block cancels what is still running, and waits for that to notice."""

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self._cancellation = Cancellation(CURRENT.get())

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future:
        context = contextvars.copy_context()
        context.run(CURRENT.set, self._cancellation)
        return super().submit(context.run, function, *arguments, **options)

    def __exit__(self, *_: object) -> None:
        self._cancellation.set()
        self.shutdown(cancel_futures=True)
