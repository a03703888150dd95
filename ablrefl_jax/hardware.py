"""The one place that tells a CPU from an accelerator. It imports JAX only when it must ask."""

import os

from ablrefl_jax.errors import InputError

_FORCED = "ABLREFL_LAYOUT"


def on_accelerator() -> bool:
    """Whether to batch, lay out and choose defaults as for a GPU or TPU.

    ABLREFL_LAYOUT=accelerator or cpu overrules the device, so that any machine can test both.
    """
    if forced := os.environ.get(_FORCED):
        if forced not in ("accelerator", "cpu"):
            raise InputError(f"{_FORCED} is 'accelerator' or 'cpu', not {forced!r}")
        return forced == "accelerator"
    import jax

    return jax.default_backend() != "cpu"


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
