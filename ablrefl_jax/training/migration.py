"""Fit a checkpoint's arrays to today's state, whose types and optimiser may have changed since."""

from typing import Any

import jax
import numpy as np
import optax
from jaxtyping import PyTree

from ablrefl_jax.training.checkpoints import Arrays, Name, named_leaves


def restored_part(arrays: Arrays, field: str, like: PyTree) -> PyTree | None:
    """A field of the saved state, in the structure and types of `like`; None if it does not fit.

    Optax adds and removes links of a chain, so an array's name is matched without its positions.
    """
    saved = {name[1:]: array for name, array in arrays.items() if name[0] == field}
    wanted = named_leaves(like)
    if _outline(saved) != _outline(wanted):
        return None
    leaves = (x.astype(own.dtype) for x, own in zip(saved.values(), wanted.values(), strict=True))
    return jax.tree.unflatten(jax.tree.structure(like), leaves)


def _outline(leaves: dict[Name, Any]) -> list[tuple[list[str], tuple[int, ...]]]:
    return [
        ([key for key in name if not key.isdecimal()], np.shape(x)) for name, x in leaves.items()
    ]


def at_step(fresh: optax.OptState, step: int) -> optax.OptState:
    """An optimiser with no history, whose schedules go on from `step`."""

    def is_schedule(node: Any) -> bool:
        return isinstance(node, optax.ScaleByScheduleState)

    return jax.tree.map(
        lambda x: x._replace(count=x.count + step) if is_schedule(x) else x,
        fresh,
        is_leaf=is_schedule,
    )
