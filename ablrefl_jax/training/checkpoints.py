"""One Orbax checkpoint, as named arrays with a checksum.

Orbax takes a path for a pattern or a URL, so it only ever sees a copy in a temporary folder.
"""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from jaxtyping import PyTree

from ablrefl_jax.arrays import fingerprint

Name = tuple[str, ...]
Arrays = dict[Name, np.ndarray]
"""The leaves of a state by their paths, in the state's order."""

_ITEM, _INDEX = "default", "manifest.ocdbt"


class Unreadable(Exception):
    pass


def is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(getattr(leaf, "dtype", float), jax.dtypes.prng_key)


def without_keys(tree: PyTree) -> PyTree:
    """Some optimisers hold a random key, which is saved as its numbers."""
    return jax.tree.map(lambda x: jax.random.key_data(x) if is_key(x) else x, tree)


def named_leaves(tree: PyTree) -> dict[Name, Any]:
    return {
        tuple(jax.tree_util.keystr((key,), simple=True) for key in path): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def write_checkpoint(folder: Path, state: PyTree, settings: bytes) -> None:
    """`state` is on the host, so that it restores on any devices."""
    with tempfile.TemporaryDirectory() as scratch, _checkpointer() as writer:
        plain = Path(scratch).resolve() / _ITEM
        try:
            writer.save(plain, {"state": state, "sha256": _digest(state, settings)})
        except ValueError as error:  # how TensorStore reports a full disk
            raise OSError(f"cannot write a checkpoint in {scratch}: {error}") from error
        folder.mkdir()
        _copy(plain, folder / _ITEM)


def read_checkpoint(folder: Path, settings: bytes) -> Arrays:
    """As they were saved, in their own types and layout. Raises `Unreadable`."""
    with tempfile.TemporaryDirectory() as scratch:
        plain = Path(scratch).resolve() / _ITEM
        if not (folder / _ITEM).is_dir():
            raise Unreadable("it holds no arrays")
        _copy(folder / _ITEM, plain)
        if not (plain / _INDEX).exists():  # as version 0.1 left it under a path with brackets
            for entry in plain.glob("ocdbt.process_*/*"):
                entry.rename(plain / entry.name)
        try:
            arrays = _restore(plain)
        except Exception as error:  # Orbax and TensorStore raise many types for one cause
            raise Unreadable(str(error)) from error
    saved = arrays.pop(("sha256",), None)
    if saved is None or not np.array_equal(saved, _digest(list(arrays.values()), settings)):
        raise Unreadable("the checksum differs")  # Orbax cannot tell changed bytes
    return {name[1:]: array for name, array in arrays.items()}


def _restore(folder: Path) -> Arrays:
    with _checkpointer() as reader:
        described = reader.handler.metadata(folder)
        as_numpy = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), described)
        found = named_leaves(reader.restore(folder, restore_args=as_numpy))
    # Restored without a target, a record's fields are sorted. This file has their order.
    entries = json.loads((folder / "_METADATA").read_bytes())["tree_metadata"].values()
    names = (tuple(str(key["key"]) for key in entry["key_metadata"]) for entry in entries)
    return {name: np.asarray(found[name]) for name in names if name in found}


def _copy(source: Path, target: Path) -> None:
    """Without the permissions, which may forbid clearing the copy away."""
    target.mkdir()
    for path in sorted(source.rglob("*")):
        if path.is_dir():
            (target / path.relative_to(source)).mkdir()
        else:
            shutil.copyfile(path, target / path.relative_to(source))


def _digest(state: PyTree, settings: bytes) -> np.ndarray:
    """Of the settings too: other rounds would load the same arrays into another network."""
    contents = state, np.frombuffer(settings, np.uint8)
    return np.frombuffer(bytes.fromhex(fingerprint(contents)), np.uint8)


def _checkpointer() -> Any:
    """Orbax would otherwise wait for every process to take part."""
    own = jax.process_index()
    active = {own} if jax.process_count() > 1 else None
    alone = ocp.options.MultiprocessingOptions(primary_host=own, active_processes=active)
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)
