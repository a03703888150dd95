"""A pool of threads whose work ends early once its caller has failed or been interrupted."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any

# One for each pool that the current work runs within.
_EVENTS: contextvars.ContextVar[tuple[threading.Event, ...]] = contextvars.ContextVar(
    "cancellations", default=()
)


class Cancellation:
    """Of the work on the thread that makes it. Any thread may ask it, as it would an event."""

    def __init__(self) -> None:
        self._events = _EVENTS.get()

    def is_set(self) -> bool:
        return any(event.is_set() for event in self._events)


def raise_if_cancelled() -> None:
    if Cancellation().is_set():
        raise CancelledError


class CancellingPool(ThreadPoolExecutor):
    """Leaving its block cancels what is still running, and waits for that to notice."""

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self._left = threading.Event()

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future:
        context = contextvars.copy_context()
        context.run(_EVENTS.set, (*_EVENTS.get(), self._left))
        return super().submit(context.run, function, *arguments, **options)

    def __exit__(self, *_: object) -> None:
        self._left.set()
        self.shutdown(cancel_futures=True)
