"""Time work without its compiling."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax

from ablrefl_jax.training.devices import on_any_process


@contextmanager
def compilations() -> Iterator[list[float]]:
    """The seconds of each step of compiling within the block, on any thread."""
    durations = []

    def listen(event: str, duration_secs: float, **_: Any) -> None:
        if event.endswith(("backend_compile_duration", "jaxpr_to_mlir_module_duration")):
            durations.append(duration_secs)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield durations
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The result and its seconds. A call that had to compile is made again."""
    with compilations() as compiled:
        started = time.perf_counter()
        result = function(*arguments)
    if on_any_process(bool(compiled)):
        started = time.perf_counter()
        result = function(*arguments)
    return result, time.perf_counter() - started
