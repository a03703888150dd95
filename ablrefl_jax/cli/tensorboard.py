"""Copy a run's metrics to a folder that TensorBoard reads."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar

from ablrefl_jax.cli.curves import curve_rows
from ablrefl_jax.formats.writing import local_path
from ablrefl_jax.training.runs import Run


@contextmanager
def mirror_to(folder: str, run: Run) -> Iterator[Callable[[], None]]:
    """Gives a function that brings the copy up to the run's last checkpoint."""
    # TensorBoard takes a folder for one run, and two runs may have one name.
    place = run.path.resolve()
    own = (
        local_path(folder).resolve()
        / f"{place.name}-{hashlib.sha256(bytes(place)).hexdigest()[:6]}"
    )
    own.mkdir(parents=True, exist_ok=True)
    written = 0

    def mirror() -> None:
        nonlocal written
        rows = curve_rows(run)
        for row in rows[written:]:
            for name in sorted(row.keys() - {"step"}):
                summary = scalar(name, row[name])
                writer.write_event(Event(wall_time=time.time(), step=row["step"], summary=summary))
        written = len(rows)
        writer.flush()

    # Not `SummaryWriter`, whose own thread would hide a full disk.
    with closing(EventsWriter(str(own / "events"))) as writer:
        # TensorBoard then drops what it has from before a resumption, which is written again.
        writer.write_event(Event(step=0, session_log=SessionLog(status=SessionLog.START)))
        yield mirror
        mirror()
