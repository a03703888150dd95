"""Let training in Python save before Ctrl-C or SIGTERM has its usual effect."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def deferring_signals() -> Iterator[Callable[[], bool]]:
    """Gives a test of whether one has come. It is raised again at the block's end.

    A second Ctrl-C acts at once. Only the main thread can handle signals.
    """
    came: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    usual: dict[int, Any] = {x: signal.getsignal(x) for x in (signal.SIGINT, signal.SIGTERM)}
    usual = {x: own for x, own in usual.items() if is_main and own not in (None, signal.SIG_IGN)}

    def defer(number: int, _: Any) -> None:
        came.append(number)
        if number == signal.SIGINT:
            signal.signal(number, usual[number])

    for number in usual:
        signal.signal(number, defer)
    try:
        yield lambda: bool(came)
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
    if came:
        signal.raise_signal(came[-1])
