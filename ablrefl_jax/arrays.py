"""Pytrees of NumPy arrays that share a leading axis."""

import hashlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jaxtyping import PyTree

# In shape hints: an array of JAX's or NumPy's, as most functions take either. mypy is told of the
# first alone, whose methods they use once it is traced.
if TYPE_CHECKING:
    Array = jax.Array
else:
    Array = jax.Array | np.ndarray | np.generic


def joined(parts: Sequence[PyTree]) -> PyTree:
    return jax.tree.map(lambda *each: np.concatenate(each), *parts)


def stacked(rows: Sequence[PyTree]) -> PyTree:
    return jax.tree.map(lambda *each: np.stack(each), *rows)


def shapes_of(tree: PyTree) -> tuple[tuple[int, ...], ...]:
    return tuple(np.shape(x) for x in jax.tree.leaves(tree))


def take(tree: PyTree, rows: Any) -> PyTree:
    return jax.tree.map(lambda x: np.asarray(x)[rows], tree)


def put(tree: PyTree, rows: Any, values: PyTree) -> None:
    for whole, part in zip(jax.tree.leaves(tree), jax.tree.leaves(values), strict=True):
        whole[rows] = part


def in_chunks(function: Callable[[np.ndarray], PyTree], rows: np.ndarray, size: int) -> PyTree:
    """`function(rows)`, from calls that all take `size` rows, so that it compiles once."""
    starts, shape = range(0, len(rows), size), (size, *rows.shape[1:])
    parts = [jax.device_get(function(np.resize(rows[x : x + size], shape))) for x in starts]
    return take(joined(parts), slice(len(rows)))


def fingerprint(tree: PyTree) -> str:
    """A digest of the arrays' shapes, types and contents."""
    digest = hashlib.sha256()
    for leaf in map(np.asarray, jax.tree.leaves(tree)):
        digest.update(f"{leaf.dtype}{leaf.shape}".encode() + leaf.tobytes())
    return digest.hexdigest()
