"""Results go to standard output; notes to standard error."""

import os
import select
import stat
import sys
from collections.abc import Iterable

from rich.console import Console, RenderableType
from rich.table import Table

_PIPE_BYTES = getattr(select, "PIPE_BUF", 512)


def show(result: RenderableType) -> None:
    # Without markup, a file name or node id is printed as it is.
    console = Console(markup=False, highlight=False, emoji=False)
    if isinstance(result, Table):  # in a narrow terminal, its figures would be cut short
        unbounded = console.options.update_width(10**4)
        console.width = max(console.width, console.measure(result, options=unbounded).maximum)
    with console.capture() as captured:
        console.print(result, soft_wrap=isinstance(result, str))
    write(captured.get())


def write(text: str) -> None:
    """Print at once, so that Ctrl-C neither loses nor halves a finished answer."""
    sys.stdout.write(text)
    sys.stdout.flush()


def write_lines(lines: Iterable[str]) -> None:
    """Several at a time, but no more than a pipe takes whole."""
    piece = ""
    for line in lines:
        if len(piece) + len(line) > _PIPE_BYTES:
            write(piece)
            piece = ""
        piece += line
    write(piece)


def writes_to_file() -> bool:
    """Results that reach the terminal, even through a pipe, would land in the middle of a bar."""
    return stat.S_ISREG(os.fstat(1).st_mode)


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
