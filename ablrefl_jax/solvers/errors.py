"""Carry an exception out of a host callback, where JAX would strip it of its type."""

import collections
import functools
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

import jax

P = ParamSpec("P")
R = TypeVar("R")

# Callbacks run on JAX's threads, and only the text of what they raise reaches the caller.
_raised: collections.deque[tuple[str, BaseException]] = collections.deque(maxlen=8)
_postponed: list[list[BaseException]] = []


def remember(error: BaseException) -> RuntimeError:
    """What a callback raises in place of `error`, so that `with_own_errors` can find that."""
    token = uuid.uuid4().hex
    _raised.append((token, error))
    return RuntimeError(f"{error!r}; ablrefl_jax.with_own_errors raises it as it was [{token}]")


@contextmanager
def postponing_errors() -> Iterator[None]:
    """Raise what a sharded callback raised only at the block's end, once all devices are done.

    A device that stopped at once would leave the others waiting for it.
    """
    errors: list[BaseException] = []
    _postponed.append(errors)
    try:
        yield
    finally:
        _postponed.pop()
    if errors:
        raise errors[0]


def postpone(error: BaseException) -> bool:
    """Whether `postponing_errors` has taken charge of `error`."""
    for errors in _postponed[-1:]:
        errors.append(error)
    return bool(_postponed)


def with_own_errors(function: Callable[P, R]) -> Callable[P, R]:
    """Make an exception in a host callback come out with its own type and traceback.

    Put it outside `jax.jit`. It waits for the result, since that is when the exception is known.
    """

    @functools.wraps(function)
    def wrapped(*arguments: P.args, **options: P.kwargs) -> R:
        try:
            return jax.block_until_ready(function(*arguments, **options))
        except Exception as disguised:
            own = next((error for token, error in list(_raised) if token in str(disguised)), None)
            if own is None:
                raise
        raise own

    return wrapped
