"""How functions are compiled: once for what they close over, precisely, or for a whole batch."""

import functools
import threading
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array

P = ParamSpec("P")
R = TypeVar("R")

_PROGRAMS_KEPT = 128
_BUILDING = threading.RLock()


class Static:
    """Any object as a key: by its own equality, or by identity if it cannot be hashed."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self._key: Any
        try:
            self._key, self._hash = (type(value), value), hash(value)
        except TypeError:
            self._key = self._hash = id(value)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Static) and self._hash == other._hash and self._key == other._key


def built_once(build: Callable[..., Any], *parts: Any) -> Any:
    """`build(*parts)`, kept for the next call with the same networks, rules or knowledge bases.

    `static_argnums` would keep thousands of them alive, with their solvers.
    """
    with _BUILDING:  # threads that start together would each build, and then compile, their own
        return _built(build, *map(Static, parts))


@functools.lru_cache(_PROGRAMS_KEPT)
def _built(build: Callable[..., Any], *parts: Static) -> Any:
    return build(*(part.value for part in parts))


def jitted(function: Callable[..., Any], *leading: Any) -> Callable[..., Any]:
    """`function` after its `leading` arguments, so that a call outside `jit` compiles only once."""
    return built_once(_jit, function, *leading)


def _jit(function: Callable[..., Any], *leading: Any) -> Callable[..., Any]:
    return jax.jit(functools.partial(function, *leading))


def in_full_precision(function: Callable[P, R]) -> Callable[P, R]:
    """For products whose small differences matter: by default, a GPU keeps ten bits of a factor."""

    @functools.wraps(function)
    def precise(*arguments: P.args, **options: P.kwargs) -> R:
        with jax.default_matmul_precision("highest"):
            return function(*arguments, **options)

    return precise


def on_whole_batch(function: Callable[..., Any]) -> Callable[..., Any]:
    """Turn a function of arrays with one leading axis into a function of one example.

    However many `vmap`s enclose it, `function` runs once, on all their examples together. No
    gradient passes through.
    """
    batched = jax.custom_batching.custom_vmap(function)

    @batched.def_vmap
    def fold_into_batch(size: int, is_mapped: list[bool], *arrays: Array) -> tuple[Any, Any]:
        full = [
            array if mapped else jnp.broadcast_to(array, (size, *array.shape))
            for array, mapped in zip(arrays, is_mapped, strict=True)
        ]
        rows = full[0].shape[1]
        output = batched(*(array.reshape(size * rows, *array.shape[2:]) for array in full))
        output = jax.tree.map(lambda x: x.reshape(size, rows, *x.shape[1:]), output)
        return output, jax.tree.map(lambda _: True, output)

    def single(*arrays: Any) -> Any:
        batch_of_one = (jax.lax.stop_gradient(jnp.asarray(array))[None] for array in arrays)
        return jax.tree.map(lambda x: x[0], batched(*batch_of_one))

    return single


@jax.custom_batching.custom_vmap
def largest_in_batch(choice: Array) -> Array:
    """One choice for all the examples of a `vmap`, which would otherwise run every branch."""
    return choice


@largest_in_batch.def_vmap
def _(size: int, is_mapped: list[bool], choices: Array) -> tuple[Array, bool]:
    return largest_in_batch(choices.max(initial=0)), False
