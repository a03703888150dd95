"""Ctrl-C and SIGTERM without `KeyboardInterrupt`, which JAX's callbacks disguise or swallow."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SHOW_CURSOR = b"\x1b[?25h\n"  # a progress bar hides it
_requests: list[threading.Event] = []
_received: list[int] = [signal.SIGINT]


def interrupted_code() -> int:
    """A shell's exit code for the signal that came: 130 for Ctrl-C, and 143 for SIGTERM."""
    return 128 + _received[-1]


def exit_on_interrupt() -> None:
    """From now on either signal ends the process at once, except within `finishing_first`."""

    def handle(number: int, _: object) -> None:
        _received.append(number)
        if _requests and number == signal.SIGTERM:  # a scheduler may send it more than once
            _requests[-1].set()
            return
        if _requests and not _requests[-1].is_set():
            _requests[-1].set()
            if os.isatty(2):
                os.write(2, b"\nFinishing. Press Ctrl-C again to quit at once.\n")
            return
        if os.isatty(2):
            os.write(2, _SHOW_CURSOR)
        os._exit(interrupted_code())

    signal.signal(signal.SIGINT, handle)
    signal.signal(signal.SIGTERM, handle)


@contextmanager
def finishing_first() -> Iterator[threading.Event]:
    """Here a signal only sets the event, so that work can be saved; a second Ctrl-C exits."""
    _requests.append(threading.Event())
    try:
        yield _requests[-1]
    finally:
        _requests.pop()
