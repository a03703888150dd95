"""Spread examples over devices and processes."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, PartitionSpec

from ablrefl_jax.errors import InputError
from ablrefl_jax.hardware import on_accelerator, usable_cores

_MOST_CPU_DEVICES = 8
# XLA would abort a process in which one device waits 40 s for another's solver, or for Ctrl-Z.
_PATIENCE = "--xla_cpu_collective_call_terminate_timeout_seconds=1000000"
_QUIET = "--xla_cpu_collective_call_warn_stuck_timeout_seconds=1000000"


def use_all_cores() -> None:
    """Make each CPU core, up to eight, a device. Call it before JAX computes anything.

    XLA runs a small network on one core of a device, so training needs this to use the others.
    A count that you have given to JAX yourself stands.
    """
    flags = os.environ.get("XLA_FLAGS", "")
    if jax.config.values["jax_num_cpu_devices"] < 0 and "host_platform_device_count" not in flags:
        jax.config.update("jax_num_cpu_devices", min(usable_cores(), _MOST_CPU_DEVICES))
    os.environ["XLA_FLAGS"] = f"{_PATIENCE} {_QUIET} {flags}".strip()


def data_mesh(devices: Sequence[Any] | None = None) -> Mesh | None:
    """One axis over `devices`, by default those of all processes; None for a single device."""
    devices = jax.devices() if devices is None else devices
    return Mesh(np.array(devices), ("examples",)) if len(devices) > 1 else None


def on_any_process(condition: bool) -> bool:
    """Every process must ask at the same point."""
    if jax.process_count() == 1:
        return condition
    return bool(multihost_utils.process_allgather(np.array(condition)).any())


@contextmanager
def refusing_together() -> Iterator[None]:
    """If one process refuses its input in this block, all do, and none is left waiting."""
    try:
        yield
    except (InputError, OSError):
        on_any_process(True)
        raise
    if on_any_process(False):
        raise InputError("another process has refused its input; see its message")


def over_examples(
    function: Callable[..., Any],
    in_turn: int = 0,
    mesh: Mesh | None = None,
    shared: tuple[Any, ...] = (),
) -> Callable[..., Any]:
    """Map `function(*shared, *example)` as `vmap` does, with equal shares on `mesh`'s devices.

    Pass parameters as `shared`: JAX cannot differentiate what a sharded function closes over.
    A CPU loops over `in_turn` examples at a time, if that is not 0: their arrays then fit the
    cache, and with 1 an example that halts early waits for no other. A callback in `function`
    sees only its own device's examples.
    """

    def local(shared: tuple[Any, ...], batches: tuple[Any, ...]) -> Any:
        def one(example: tuple[Any, ...]) -> Any:
            return function(*shared, *example)

        loops = in_turn == 1 or 0 < in_turn < len(jax.tree.leaves(batches)[0])
        if loops and not on_accelerator():
            return jax.lax.map(one, batches, batch_size=None if in_turn == 1 else in_turn)
        return jax.vmap(one)(batches)

    def mapped(*batches: Any) -> Any:
        if mesh is None:
            return local(shared, batches)
        count, rows = len(jax.tree.leaves(batches)[0]), PartitionSpec(mesh.axis_names)
        spare = -count % mesh.size
        padded = jax.tree.map(lambda x: jnp.concatenate([x, *[x[-1:]] * spare]), batches)
        # Differentiate outside this. Inside, JAX takes a callback's result to be the same on all
        # devices, and the gradient is silently wrong.
        sharded = jax.shard_map(
            local, mesh=mesh, in_specs=(PartitionSpec(), rows), out_specs=rows, check_vma=False
        )
        return jax.tree.map(lambda x: x[:count], sharded(shared, padded))

    return mapped
