"""Set JAX up for a command: its devices, its processes and its cache."""

import argparse
import contextlib
import os
import re
import sys
import warnings
from typing import Any

import jax
from jax.experimental import multihost_utils

from ablrefl_jax.cli.hosts import bind_address, own_gpus
from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.cache import cache_folder
from ablrefl_jax.training.devices import use_all_cores

_CACHE_FAULT = "Error (reading|writing) persistent compilation cache"


def set_up(options: argparse.Namespace) -> None:
    if options.command == "train":  # the other commands reach the cores by threads
        use_all_cores()
    else:
        cache_compilations()
    address, count, own = options.coordinator, options.processes, options.process
    if (address, count, own) == (None, None, None):
        return
    if None in (address, count, own):
        raise InputError("--coordinator, --processes and --process go together")
    port = address.rpartition(":")[2]
    if not (0 <= own < count and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError("--coordinator is HOST:PORT, and --process is from 0 to --processes − 1")
    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    jax.distributed.initialize(
        address,
        count,
        own,
        own_gpus(os.environ),
        cluster_detection_method="deactivate",
        coordinator_bind_address=bind_address(address),
    )
    # Only the first process prints results, and the CPU collectives print as they connect.
    results = os.dup(1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    if own == 0:
        sys.stdout = open(results, "w", errors="backslashreplace")  # noqa: SIM115, PTH123
    # They allow 30 s for connecting, so do that before any process can fall behind.
    multihost_utils.sync_global_devices("start")


def cache_compilations() -> None:
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    folder, show = cache_folder() / "compiled", warnings.showwarning
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_compilation_cache_max_size", 200 * 10**6)

    def heal(message: Warning | str, *more: Any, **options: Any) -> None:
        """JAX never replaces a damaged entry, and one that lacks a file stops it storing any."""
        if not re.match(_CACHE_FAULT, str(message)):
            return show(message, *more, **options)
        with contextlib.suppress(OSError):  # without a usable cache a command is only slower
            for entry in [*folder.glob("*-cache"), *folder.glob("*-atime")]:
                entry.unlink(missing_ok=True)
        return None

    warnings.filterwarnings("always", _CACHE_FAULT)
    warnings.showwarning = heal
