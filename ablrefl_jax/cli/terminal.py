"""Results go to standard output; notes and progress to standard error."""

import os
import select
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console, RenderableType
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.table import Table

_PIPE_BYTES = getattr(select, "PIPE_BUF", 512)


def _console(**options: Any) -> Console:
    # Without markup, a file name or node id is printed as it is.
    return Console(markup=False, highlight=False, emoji=False, **options)


def show(result: RenderableType) -> None:
    console = _console()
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


class Bar:
    def __init__(self, progress: Progress, label: str, total: int | None, done: int) -> None:
        self._progress = progress
        self._task = progress.add_task(label, total=total, completed=done, detail="")
        self.visible = not progress.disable

    def advance(self, count: int = 1, detail: str = "") -> None:
        self._progress.update(self._task, advance=count, detail=detail)


@contextmanager
def progress_bar(
    label: str, total: int | None = None, done: int = 0, wanted: bool = True
) -> Iterator[Bar]:
    """A bar that is drawn only on a terminal, and vanishes at the end."""
    console = _console(stderr=True)
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=16),
        MofNCompleteColumn(),
        TimeRemainingColumn() if total else TimeElapsedColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        disable=not (wanted and console.is_terminal),
    ) as progress:
        yield Bar(progress, label, total, done)
