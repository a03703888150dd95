"""Copy a run's metrics to a folder that TensorBoard reads."""

import functools
import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar

from ablrefl_jax.cli.curves import curve_rows
from ablrefl_jax.formats.writing import local_path
from ablrefl_jax.training.runs import Run


@contextmanager
def mirror_to(folder: str, path: Path) -> Iterator[Callable[[], None]]:
    """Gives a function that brings the copy up to the last checkpoint of the run at `path`."""
    # TensorBoard takes a folder for one run, and two runs may have one name.
    place = path.resolve()
    own = local_path(folder) / f"{place.name}-{hashlib.sha256(bytes(place)).hexdigest()[:6]}"
    own.mkdir(parents=True, exist_ok=True)
    written, stack = 0, ExitStack()

    @functools.cache  # not before the run is open: it may be refused
    def writer() -> EventsWriter:
        # Not `SummaryWriter`, whose own thread would hide a full disk.
        events = stack.enter_context(closing(EventsWriter(str(own.resolve() / "events"))))
        # TensorBoard then drops what it has from before a resumption, which is written again.
        events.write_event(Event(step=0, session_log=SessionLog(status=SessionLog.START)))
        return events

    def mirror() -> None:
        nonlocal written
        rows = curve_rows(Run(path))
        for row in rows[written:]:
            for name in sorted(row.keys() - {"step"}):
                summary = scalar(name, row[name])
                writer().write_event(
                    Event(wall_time=time.time(), step=row["step"], summary=summary)
                )
        written = len(rows)
        writer().flush()

    with stack:
        yield mirror
        mirror()
