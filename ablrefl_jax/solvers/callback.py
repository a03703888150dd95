"""The one bridge from JAX to the host."""

import threading
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from ablrefl_jax.solvers.errors import postpone, remember, with_own_errors

# jax 0.10 copies an argument of 100 KiB or more on the thread pool that runs the callback, and
# deadlocks when that pool is full, as it is on one core. So arguments travel in smaller pieces.
_PIECE_BYTES = 96 * 1024
# Devices and threads call back at once, and a user's solver need not be thread-safe.
_ONE_AT_A_TIME = threading.RLock()


def on_host(
    function: Callable[..., PyTree[np.ndarray]], result: PyTree[jax.ShapeDtypeStruct]
) -> Callable[..., Any]:
    """Turn a pure function of NumPy batches into a JAX function of one example.

    `result` describes one example's output. However many `vmap`s enclose it, the function is
    called once, with all their examples along one leading axis. No gradient passes through.
    """

    @jax.custom_batching.custom_vmap
    def batched(*arrays: Array) -> Any:
        shapes = [array.shape for array in arrays]
        is_sharded = bool(jax.sharding.get_abstract_mesh().manual_axes)

        def call(pieces: list[list[Array]]) -> Any:
            joined = [np.concatenate([np.asarray(piece) for piece in each]) for each in pieces]
            try:
                with _ONE_AT_A_TIME:
                    return function(*map(np.reshape, joined, shapes))
            except BaseException as error:
                if is_sharded and postpone(error):
                    return jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), results)
                raise remember(error) from error

        rows = shapes[0][0]
        results = jax.tree.map(lambda x: jax.ShapeDtypeStruct((rows, *x.shape), x.dtype), result)
        return jax.pure_callback(call, results, [_split(array) for array in arrays])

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

    @with_own_errors
    def single(*arrays: Array) -> Any:
        batch_of_one = (jax.lax.stop_gradient(jnp.asarray(array))[None] for array in arrays)
        return jax.tree.map(lambda x: x[0], batched(*batch_of_one))

    return single


def _split(array: Array) -> list[Array]:
    length = _PIECE_BYTES // array.dtype.itemsize
    return jnp.split(array.ravel(), list(range(length, array.size, length)))
