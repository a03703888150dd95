"""The one bridge from JAX to the host."""

import threading
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, PyTree

from ablrefl_jax.arrays import Array
from ablrefl_jax.compiling import on_whole_batch
from ablrefl_jax.solvers.errors import postpone, remember, with_own_errors

# jax 0.10 copies an argument of 100 KiB or more on the thread pool that runs the callback, and
# deadlocks when that pool is full, as it is on one core. So arguments travel in smaller pieces.
_PIECE_BYTES = 96 * 1024
_ONE_AT_A_TIME = threading.RLock()


def one_at_a_time(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a user's code, which need not be thread-safe: devices and threads call at once."""

    def locked(*arguments: Any) -> Any:
        with _ONE_AT_A_TIME:
            return function(*arguments)

    return locked


def on_host(
    function: Callable[..., PyTree[np.ndarray]], result: PyTree[jax.ShapeDtypeStruct]
) -> Callable[..., Any]:
    """Turn a pure function of NumPy batches into a JAX function of one example.

    `result` describes one example's output. However many `vmap`s enclose it, the function is
    called once, with all their examples along one leading axis. No gradient passes through.
    """
    return with_own_errors(on_whole_batch(lambda *arrays: _call_back(function, result, arrays)))


def on_host_if(
    wanted: Bool[Array, ""], function: Callable[..., PyTree], otherwise: PyTree, *arguments: PyTree
) -> PyTree:
    """`function(*arguments)` as `on_host` would run it, if `wanted`; or else `otherwise`.

    Under `vmap` the function gets the wanted rows alone, and there is no callback if none is.
    """
    leaves, structure = jax.tree.flatten(arguments)
    result = jax.tree.map(lambda x: jax.ShapeDtypeStruct(jnp.shape(x), x.dtype), otherwise)

    def nothing(rows: int, zeros: Callable[..., Any]) -> PyTree:
        return jax.tree.map(lambda x: zeros((rows, *x.shape), x.dtype), result)

    def packed(wanted: np.ndarray, *arrays: np.ndarray) -> PyTree:
        found = function(*jax.tree.unflatten(structure, [array[wanted] for array in arrays]))
        whole = nothing(len(wanted), np.zeros)
        for array, part in zip(jax.tree.leaves(whole), found, strict=True):
            array[wanted] = part
        return whole

    def batched(*arrays: Array) -> PyTree:
        return jax.lax.cond(
            arrays[0].any(),
            lambda: _call_back(packed, result, arrays),
            lambda: nothing(len(arrays[0]), jnp.zeros),
        )

    found = on_whole_batch(batched)(wanted, *leaves)
    return jax.tree.map(lambda new, old: jnp.where(wanted, new, old), found, otherwise)


def _call_back(
    function: Callable[..., PyTree], result: PyTree, arrays: tuple[Array, ...]
) -> PyTree:
    shapes = [array.shape for array in arrays]
    results = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct((shapes[0][0], *x.shape), x.dtype), result
    )
    is_sharded = bool(jax.sharding.get_abstract_mesh().manual_axes)

    def call(pieces: list[list[Array]]) -> PyTree:
        joined = [np.concatenate([np.asarray(piece) for piece in each]) for each in pieces]
        try:
            return function(*map(np.reshape, joined, shapes))
        except BaseException as error:
            if is_sharded and postpone(error):
                return jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), results)
            raise remember(error) from error

    return jax.pure_callback(call, results, [_split(array) for array in arrays])


def _split(array: Array) -> list[Array]:
    length = _PIECE_BYTES // array.dtype.itemsize
    return jnp.split(array.ravel(), list(range(length, array.size, length)))
