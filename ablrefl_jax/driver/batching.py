"""Run a function of one instance over any number of them, in calls of a few fixed sizes."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import FunctionType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Int, PyTree

from ablrefl_jax.arrays import Array, joined, take
from ablrefl_jax.compiling import Static
from ablrefl_jax.hardware import on_accelerator
from ablrefl_jax.rules.types import Instance
from ablrefl_jax.solvers.cancelling import raise_if_cancelled
from ablrefl_jax.solvers.errors import with_own_errors

# The rows of a call, for instances of the usual size.
_CPU_ROWS, _ACCELERATOR_ROWS, _USUAL_VARIABLES = 512, 4096, 100
_MOST_BYTES = 2**25
_SIZE_RATIO = 8  # each size that is used is compiled
_SMALL_BYTES, _SMALL_CHUNK = 4096, 8
# Each core has a thread of its own, so splitting an operation among cores only costs time.
_ON_ONE_CORE = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
# The rows of padding that are allowed for each real one.
_COSTLY_PADDING, _CHEAP_PADDING = 0.25, 64.0


def rows_a_call(instances: Instance) -> int:
    """The most that the device takes at once. Fewer of large instances."""
    most = _ACCELERATOR_ROWS if on_accelerator() else _CPU_ROWS
    by_work = most * _USUAL_VARIABLES**2 // max(instances.givens.shape[1], 1) ** 2
    rows = min(most, by_work, _MOST_BYTES // _bytes_of_one(instances))
    return 1 << max(rows, 1).bit_length() - 1


def _bytes_of_one(instances: Instance) -> int:
    return max(sum(x[:1].nbytes for x in jax.tree.leaves(instances)), 1)


class CallSizes:
    """Cuts rows into calls, and pads them while the padding so far stays within its share.

    So a long job runs in the largest size alone, and a short one computes little in vain.
    """

    def __init__(self, largest: int, costly: bool) -> None:
        self.largest, self._sizes = largest, [largest]
        # A CPU skips the padding of a costly function, so one size will do.
        smallest = 1 if on_accelerator() else largest if costly else max(largest // _SIZE_RATIO, 1)
        while self._sizes[0] > smallest:
            self._sizes.insert(0, max(self._sizes[0] // _SIZE_RATIO, 1))
        self._padding, self._spare = _COSTLY_PADDING if costly else _CHEAP_PADDING, 0.0

    def cut(self, count: int) -> Iterator[tuple[int, int, int]]:
        """Each call's first row, its count of real rows, and its size."""
        self._spare += self._padding * count
        start = 0
        while left := count - start:
            size = max((x for x in self._sizes if x <= left), default=self._sizes[0])
            whole = min((x for x in self._sizes if x >= left), default=size)
            size = whole if whole - left <= self._spare else size
            rows = min(size, left)
            self._spare -= size - rows
            yield start, rows, size
            start += rows


class Program:
    """`function(params, carried, instance, *arrays) -> (carried, outputs)`, compiled for batches.

    What a row carries from call to call stays on the device, in its slot of a table. A CPU takes
    the rows of a `costly` function in chunks whose arrays fit its cache; one by one if they carry
    something, so that none waits for another. Padding is copies of the last instance, with zeros
    in the arrays.
    """

    def __init__(self, function: Callable[..., Any], costly: bool) -> None:
        self._function, self._costly = function, costly
        options = None if on_accelerator() else _ON_ONE_CORE
        self._run = with_own_errors(
            jax.jit(self._traced, static_argnums=(0, 1), donate_argnums=3, compiler_options=options)
        )
        self._ready: set[Any] = set()
        self._compiling = threading.Lock()

    def __call__(
        self,
        params: PyTree,
        rows: tuple[Any, ...],
        sizes: CallSizes,
        table: PyTree = (),
        slots: Int[np.ndarray, "rows"] | None = None,
    ) -> tuple[PyTree, PyTree]:
        """The table, and the outputs on NumPy. `rows` are the instances and the arrays."""
        count, outputs = len(rows[0].givens), []
        slots = np.zeros(count, np.int32) if slots is None else slots
        chunk = self._chunk_size(rows[0], sizes, bool(table))
        fixed, arrays = split_params(params)
        for start, real, size in sizes.cut(count):
            raise_if_cancelled()
            chosen = np.minimum(start + np.arange(size), start + real - 1)
            instances, *rest = take(rows, slice(start, start + size) if real == size else chosen)
            for array in jax.tree.leaves(rest) if real < size else ():
                array[real:] = 0
            inputs = instances._replace(givens=np.int32(instances.givens)), *rest
            # Threads that start together would each compile the same program.
            kind = chunk, *(x.shape for x in jax.tree.leaves(inputs))
            with contextlib.nullcontext() if kind in self._ready else self._compiling:
                arguments = arrays, table, np.int32(slots[chosen]), np.int32(real), inputs
                table, found = self._run(chunk, fixed, *arguments)
                self._ready.add(kind)
            outputs.append(take(jax.device_get(found), slice(real)))
        return table, joined(outputs)

    def _chunk_size(self, instances: Instance, sizes: CallSizes, carries: bool) -> int | None:
        if on_accelerator() or not self._costly:
            return None
        is_small = _bytes_of_one(instances) <= _SMALL_BYTES and sizes.largest == _CPU_ROWS
        return _SMALL_CHUNK if is_small and not carries else 1

    def _traced(
        self,
        chunk: int | None,
        fixed: Any,
        arrays: Sequence[Any],
        table: PyTree,
        slots: Int[Array, "size"],
        count: Int[Array, ""],
        inputs: tuple[Any, ...],
    ) -> tuple[PyTree, PyTree]:
        function = jax.jit(lambda arrays, *row: self._function(join_params(fixed, arrays), *row))
        if chunk is None:
            carried, outputs = jax.vmap(partial(function, arrays))(_at(table, slots), *inputs)
            # Padding is written beyond the table's end, and so dropped.
            places = jnp.where(jnp.arange(len(slots)) < count, slots, jnp.iinfo(jnp.int32).max)
            return _set(table, places, carried), outputs

        if chunk > 1:
            function = jax.vmap(function, (None, None, *[0] * len(inputs)))
            inputs = jax.tree.map(lambda x: x.reshape(-1, chunk, *x.shape[1:]), inputs)

        def one(index: Array, so_far: tuple[PyTree, PyTree]) -> tuple[PyTree, PyTree]:
            table, outputs = so_far
            carried, output = function(arrays, _at(table, slots[index]), *_at(inputs, index))
            return _set(table, slots[index], carried), _set(outputs, index, output)

        shapes = jax.eval_shape(function, arrays, _at(table, 0), *_at(inputs, 0))[1]
        start = table, zero_rows(shapes, len(slots) // chunk)
        table, outputs = jax.lax.fori_loop(0, -(-count // chunk), one, start)
        if chunk > 1:
            outputs = jax.tree.map(lambda x: x.reshape(len(slots), *x.shape[2:]), outputs)
        return table, outputs


def in_batches(function: Callable[..., Any], costly: bool = True) -> Callable[..., Any]:
    """Map `function(instance, *arrays)` over leading axes, to NumPy. See `Program`."""
    program = Program(lambda _, __, *row: ((), function(*row)), costly)
    return lambda *rows: program((), rows, CallSizes(rows_a_call(rows[0]), costly))[1]


def zero_rows(shapes: PyTree, count: int) -> PyTree:
    return jax.tree.map(lambda x: jnp.zeros((count, *x.shape), x.dtype), shapes)


def split_params(params: PyTree) -> tuple[Any, list[Any]]:
    """What a program is compiled for, and the arrays that it takes as arguments.

    A tree of parameters may hold other things, such as an Equinox module's functions.
    """
    leaves, structure = jax.tree.flatten(params)
    others = tuple(None if _is_array(leaf) else Static(leaf) for leaf in leaves)
    return (structure, others), list(filter(_is_array, leaves))


def join_params(fixed: Any, arrays: Sequence[Any]) -> PyTree:
    (structure, others), each = fixed, iter(arrays)
    return jax.tree.unflatten(structure, [next(each) if x is None else x.value for x in others])


def holds_the_weights(params: PyTree) -> bool:
    """Whether the weights are all in its arrays, and not in an object that may be changed."""
    leaves, constant = jax.tree.leaves(params), int | float | str | FunctionType
    return any(map(_is_array, leaves)) and all(
        _is_array(x) or isinstance(x, constant) for x in leaves
    )


def on_default_device(params: PyTree) -> PyTree:
    """Wherever they were: arrays that are committed to other devices would draw the work there."""
    return jax.tree.map(lambda x: jax.device_put(jax.device_get(x)) if _is_array(x) else x, params)


def _is_array(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array | np.ndarray | np.generic)


def _at(tree: PyTree, index: Any) -> PyTree:
    return jax.tree.map(lambda x: x[index], tree)


def _set(tree: PyTree, index: Any, values: PyTree) -> PyTree:
    if jnp.ndim(index) == 0:  # a scatter would be a loop of its own on a CPU
        update = jax.lax.dynamic_update_index_in_dim
        return jax.tree.map(lambda x, new: update(x, new, index, 0), tree, values)
    return jax.tree.map(lambda x, new: x.at[index].set(new, mode="drop"), tree, values)
