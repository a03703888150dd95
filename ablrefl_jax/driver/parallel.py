"""Share a batch among processes, devices and threads."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils

from ablrefl_jax.arrays import joined, take
from ablrefl_jax.driver.batching import rows_a_call
from ablrefl_jax.hardware import on_accelerator, usable_cores
from ablrefl_jax.solvers.cancelling import CancellingPool

T = TypeVar("T")
R = TypeVar("R")

_CALLS_A_PART = 8
_THREADS_AN_ACCELERATOR = 4


def in_parallel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Share the rows of `function(instances, *arrays)` among all processes, and their threads.

    So the solver repairs one part while the device runs the next. Each process passes the same
    rows, works on its own, and gets all the results.
    """

    def shared(*batch: Any) -> Any:
        batch = jax.tree.map(np.asarray, batch)
        count, processes = len(batch[0].givens), jax.process_count()
        if not count:
            raise ValueError("the batch holds no instance")
        if processes == 1:
            return _by_threads(function, batch)
        each = -(-count // processes)
        own = np.arange(count)[jax.process_index() * each :][:each]
        results = _by_threads(function, take(batch, own if len(own) else [0]))
        results = take(results, np.minimum(np.arange(each), max(len(own) - 1, 0)))
        return take(multihost_utils.process_allgather(results, tiled=True), slice(count))

    return shared


def _by_threads(function: Callable[..., Any], batch: tuple[Any, ...]) -> Any:
    count, a_call = len(batch[0].givens), rows_a_call(batch[0])
    if on_accelerator():  # it is quickest on full calls
        devices = jax.local_devices()
        threads = _THREADS_AN_ACCELERATOR * len(devices)
        size = a_call * min(-(-count // (a_call * threads)), _CALLS_A_PART)
    else:  # each thread runs the same compiled program, on a core of its own
        devices, threads = jax.local_devices()[:1], usable_cores()
        turns = max(-(-count // (threads * a_call * _CALLS_A_PART)), 2)
        size = -(-count // (threads * turns))

    def part(start: int, device: Any) -> Any:
        with jax.default_device(device):
            return function(*take(batch, slice(start, start + size)))

    if count <= size:
        return part(0, devices[0])
    with CancellingPool(threads) as pool:
        return joined(list(pool.map(part, range(0, count, size), itertools.cycle(devices))))


def one_ahead(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, which works on the next item while the caller uses this one's result.

    If reading an item fails, the results of those before it still come first.
    """
    if jax.process_count() > 1:  # all must gather their results in one order
        yield from map(function, items)
        return
    pending: collections.deque[Future[R]] = collections.deque()
    remaining, failure = iter(items), None
    with CancellingPool(2) as pool:
        while True:
            try:
                while failure is None and len(pending) < 2:
                    pending.append(pool.submit(function, next(remaining)))
            except Exception as error:
                failure = error
            if not pending:
                break
            yield pending.popleft().result()
    if failure is not None and not isinstance(failure, StopIteration):
        raise failure
