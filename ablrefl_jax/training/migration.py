"""Fit a checkpoint's arrays to today's state, whose types and optimiser may have changed since."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import PyTree

from ablrefl_jax.training.checkpoints import Arrays, Name, is_key, named_leaves, without_keys


def restored_part(arrays: Arrays, field: str, like: PyTree) -> PyTree | None:
    """A field of the saved state, in the structure and types of `like`; None if it does not fit.

    Optax adds and removes links of a chain, so an array's name is matched without its positions.
    """
    saved = {name[1:]: array for name, array in arrays.items() if name[0] == field}
    if _outline(saved) != _outline(named_leaves(without_keys(like))):
        return None
    return jax.tree.map(_as, jax.tree.unflatten(jax.tree.structure(like), saved.values()), like)


def _as(array: np.ndarray, like: Any) -> Any:
    if is_key(like):
        return jax.random.wrap_key_data(jnp.asarray(array), impl=jax.random.key_impl(like))
    return array.astype(like.dtype)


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
