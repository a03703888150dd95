"""A network on a batch. One that goes on for stages gives each finished row's place to the next."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PyTree

from ablrefl_jax.arrays import joined, put, take
from ablrefl_jax.compiling import built_once
from ablrefl_jax.constants import BLANK
from ablrefl_jax.driver.batching import (
    CallSizes,
    Program,
    holds_the_weights,
    join_params,
    on_default_device,
    rows_a_call,
    split_params,
    zero_rows,
)
from ablrefl_jax.hardware import on_accelerator
from ablrefl_jax.networks.proposal import Apply, Params, Proposal
from ablrefl_jax.networks.recurrence import Carry, UntilValid
from ablrefl_jax.rules.types import Instance

_CPU_TABLE_BYTES, _ACCELERATOR_TABLE_BYTES = 2**23, 2**28

Summarise = Callable[[Instance, Proposal], PyTree]
"""What leaves the device, of one instance's proposal."""

Shortcut = Callable[[Instance, PyTree], tuple[Bool[np.ndarray, "batch"], PyTree]]
"""Given unfinished rows and their summaries: those that need not go on, and their last summary."""


def propose_all(
    apply: Apply,
    summarise: Summarise,
    params: Params,
    instances: Instance,
    shortcut: Shortcut | None = None,
) -> PyTree:
    """Each instance's summary, on NumPy. `shortcut` sees a row after stages 1, 2, 4, 8 and so on.

    All instances get the same noise, so their order changes nothing.
    """
    if not holds_the_weights(params):  # they will be compiled in, so no program may be used again
        summarise = partial(summarise)
    # Rows that run together all take the packing that the largest of them needs.
    order = np.argsort((instances.givens == BLANK).sum(-1), kind="stable")
    instances, params = take(instances, order), on_default_device(params)
    if isinstance(apply, UntilValid):
        rows, summaries = _in_stages(apply, summarise, params, instances, shortcut)
        order = order[rows]
    else:
        sizes = CallSizes(rows_a_call(instances), costly=True)
        summaries = built_once(_whole_pass, apply, summarise)(params, (instances,), sizes)[1]
    return take(summaries, np.argsort(order))


def _in_stages(
    network: UntilValid,
    summarise: Summarise,
    params: Params,
    instances: Instance,
    shortcut: Shortcut | None,
) -> tuple[Int[np.ndarray, "batch"], PyTree]:
    """The rows in the order in which they ended, and their summaries."""
    program, count = built_once(_some_stages, network, summarise), len(instances.givens)
    table = _empty_table(network, params, take(instances, slice(1)))
    sizes = CallSizes(len(table.stage), costly=True)
    # For each slot of the table: the row in it, or −1, and the stages that this has had.
    row_in, stages = np.full(sizes.largest, -1), np.zeros(sizes.largest, np.int32)
    begun, ended, summaries = 0, [], []
    while begun < count or (row_in >= 0).any():
        free = np.flatnonzero(row_in < 0)[: count - begun]
        row_in[free], stages[free] = begun + np.arange(len(free)), 0
        begun += len(free)

        slots = np.flatnonzero(row_in >= 0)
        active, before = take(instances, row_in[slots]), stages[slots]
        after = _next_pause(before, network.stages, shortcut is not None)
        table, (done, summary) = program(params, (active, before, after), sizes, table, slots)
        due = np.flatnonzero(~done & (after & (after - 1) == 0))
        if shortcut is not None and len(due):
            done[due], last = shortcut(*take((active, summary), due))
            put(summary, due, last)

        ended.append(row_in[slots[done]])
        summaries.append(take(summary, done))
        stages[slots], row_in[slots[done]] = after, -1
    return np.concatenate(ended), joined(summaries)


def _next_pause(
    stages: Int[np.ndarray, "rows"], most: int, has_shortcut: bool
) -> Int[np.ndarray, "rows"]:
    if on_accelerator():  # a call's rows all wait for the slowest
        return stages + 1
    return np.maximum(2 * stages, 1) if has_shortcut else np.full_like(stages, most)


def _whole_pass(apply: Apply, summarise: Summarise) -> Program:
    def one(params: Params, _: Any, instance: Instance) -> tuple[Any, PyTree]:
        return (), summarise(instance, apply(params, instance, jax.random.key(0)))

    return Program(one, costly=True)


def _some_stages(network: UntilValid, summarise: Summarise) -> Program:
    def one(
        params: Params, carry: Carry, instance: Instance, stage: Array, until: Array
    ) -> tuple[Carry, PyTree]:
        key = jax.random.key(0)
        start = network.start(params, instance, key)
        carry = jax.tree.map(partial(jnp.where, stage == 0), start, carry)
        carry = network.run(params, instance, key, carry, until)
        summary = summarise(instance, network.proposal(params, instance, carry))
        return carry, (carry.finished, summary)

    return Program(one, costly=True)


def _empty_table(network: UntilValid, params: Params, one: Instance) -> Carry:
    """A slot for each row of a call, or fewer if their states are large."""
    fixed, arrays = split_params(params)
    most_bytes = _ACCELERATOR_TABLE_BYTES if on_accelerator() else _CPU_TABLE_BYTES
    return built_once(_table_maker, network, fixed, rows_a_call(one), most_bytes)(arrays, one)


def _table_maker(
    network: UntilValid, fixed: Any, most_slots: int, most_bytes: int
) -> Callable[..., Carry]:
    def make(arrays: list[Any], one: Instance) -> Carry:
        instance = jax.tree.map(lambda x: x[0], one._replace(givens=jnp.int32(one.givens)))
        start = partial(network.start, join_params(fixed, arrays))
        shapes = jax.eval_shape(start, instance, jax.random.key(0))
        each = sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(shapes))
        return zero_rows(shapes, min(most_slots, max(most_bytes // each, 1)))

    return jax.jit(make)
