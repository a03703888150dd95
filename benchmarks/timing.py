"""Time rivals in turn, so that the machine's moods fall on all alike."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Row = dict[str, Any]


class Timing(NamedTuple):
    median: float  # seconds a call
    spread: float  # half the interquartile range, over the median
    first: float  # the first call, which compiles
    cores: float  # processor time over wall time


def interleaved(
    rivals: dict[str, Callable[[], object]], turns: int = 7, least_seconds: float = 0.1
) -> dict[str, Timing]:
    """Each function must wait for its own result."""
    first = {name: _burst(call, 0)[0] for name, call in rivals.items()}
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in rivals}
    for _ in range(turns):
        for name, call in rivals.items():
            time.sleep(0.03)  # the last rival's threads spin for a while
            samples[name].append(_burst(call, least_seconds))
    timings = {}
    for name, each in samples.items():
        seconds, cores = np.transpose(each)
        low, median, high = np.percentile(seconds, [25, 50, 75])
        timings[name] = Timing(median, (high - low) / 2 / median, first[name], np.median(cores))
    return timings


def _burst(call: Callable[[], object], least_seconds: float) -> tuple[float, float]:
    """The median seconds of repeated calls, and the cores in use."""
    marks, used = [time.perf_counter()], time.process_time()
    while len(marks) == 1 or marks[-1] - marks[0] < least_seconds:
        call()
        marks.append(time.perf_counter())
    return np.median(np.diff(marks)), (time.process_time() - used) / (marks[-1] - marks[0])
