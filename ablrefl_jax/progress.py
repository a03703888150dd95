"""A progress bar on standard error, drawn only if that is a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

Progress = Callable[[int], None]
"""Told how many more items are done."""


def ignore(*_: object) -> None:
    """The default of a callback."""


class Bar:
    def __init__(self, display: bars.Progress, label: str, total: int | None, done: int) -> None:
        self._display = display
        self._task = display.add_task(label, total=total, completed=done, detail="")
        self.visible = not display.disable

    def advance(self, count: int = 1, detail: str = "") -> None:
        self._display.update(self._task, advance=count, detail=detail)


@contextmanager
def progress_bar(
    label: str, total: int | None = None, done: int = 0, wanted: bool = True
) -> Iterator[Bar]:
    """It vanishes at the end."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(bar_width=16),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn() if total else bars.TimeElapsedColumn(),
        bars.TextColumn("{task.fields[detail]}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        disable=not (wanted and console.is_terminal),
    ) as display:
        yield Bar(display, label, total, done)
