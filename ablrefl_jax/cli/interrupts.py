"""Ctrl-C without `KeyboardInterrupt`, which JAX's callbacks disguise or swallow."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED = 130

_SHOW_CURSOR = b"\x1b[?25h\n"  # a progress bar hides it
_requests: list[threading.Event] = []


def exit_on_interrupt() -> None:
    """From now on Ctrl-C ends the process at once, except within `finishing_first`."""

    def handle(*_: object) -> None:
        if _requests and not _requests[-1].is_set():
            _requests[-1].set()
            if os.isatty(2):
                os.write(2, b"\nFinishing. Press Ctrl-C again to quit at once.\n")
            return
        if os.isatty(2):
            os.write(2, _SHOW_CURSOR)
        os._exit(INTERRUPTED)

    signal.signal(signal.SIGINT, handle)


@contextmanager
def finishing_first() -> Iterator[threading.Event]:
    """Here the first Ctrl-C only sets the event, so that work can be saved; a second one exits."""
    _requests.append(threading.Event())
    try:
        yield _requests[-1]
    finally:
        _requests.pop()
