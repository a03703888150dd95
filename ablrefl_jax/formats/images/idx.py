"""MNIST's IDX files (LeCun, Cortes and Burges), from a folder or the public copy."""

import gzip
import hashlib
import math
import os
import re
import struct
from functools import partial
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.cache import download
from ablrefl_jax.formats.images.glyphs import Labelled, tidy
from ablrefl_jax.formats.lines import open_bytes, reading

_URL = "https://storage.googleapis.com/cvdf-datasets/mnist"
_MAX_BYTES = 2**30
# Of the unpacked bytes, which are the same in every copy.
_SHA256 = {
    "train-images-idx3-ubyte": "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
    "train-labels-idx1-ubyte": "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
    "t10k-images-idx3-ubyte": "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
    "t10k-labels-idx1-ubyte": "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
}
_IDX_FILE = re.compile(
    r"((?:train|t10k)-(?:images|labels))[-.](idx[13]-ubyte)(\.(gz|bz2|xz|zst|zip))?"
)


def read_mnist(folder: str | Path | None, test: bool = False) -> Labelled:
    """The training or test digits in `folder` or below it; without one, MNIST is downloaded."""
    part = "t10k" if test else "train"
    images = _read_idx(_locate(folder, f"{part}-images-idx3-ubyte"), 3)
    labels = _read_idx(_locate(folder, f"{part}-labels-idx1-ubyte"), 1)
    if len(images) != len(labels):
        raise InputError(f"{folder} has {len(images):,} {part} images but {len(labels):,} labels")
    if set(labels.tolist()) != set(range(10)):
        raise InputError(f"the {part} labels in {folder} must be the digits 0 to 9, all of them")
    return Labelled(tidy(images), labels.astype(np.int32))


def has_mnist(folder: str | Path) -> bool:
    return any("train-images-idx3-ubyte" in files for files in _sets_in(Path(folder)).values())


def _locate(folder: str | Path | None, name: str) -> Path:
    if folder is None:
        mirror = os.environ.get("ABLREFL_MNIST_URL")  # which may hold other digits in this form
        url = f"{(mirror or _URL).rstrip('/')}/{name}.gz"
        is_sound = partial(_is_sound, name, None if mirror else _SHA256[name])
        return download(url, f"mnist/{name}.gz", is_sound)
    if not Path(folder).is_dir():
        raise InputError(f"{folder} is not a folder; name the one that holds MNIST's IDX files")
    sets = _sets_in(Path(folder))
    home = _choose_set(Path(folder), list(sets))
    if name not in sets.get(home, {}):
        raise InputError(f"{Path(folder, home)} has no {name}, compressed or not")
    return sets[home][name]


def _sets_in(folder: Path) -> dict[Path, dict[str, Path]]:
    """The IDX files of each subfolder, nearest first. Some copies unpack with a dot in the name."""
    sets: dict[Path, dict[str, Path]] = {}
    for file in (x for depth in ("*", "*/*", "*/*/*") for x in sorted(folder.glob(depth))):
        if (match := _IDX_FILE.fullmatch(file.name)) and file.is_file():
            home = file.parent.relative_to(folder)
            home = home.parent if _IDX_FILE.fullmatch(home.name) else home  # as in Kaggle's copy
            sets.setdefault(home, {}).setdefault(f"{match[1]}-{match[2]}", file)
    return sets


def _choose_set(folder: Path, homes: list[Path]) -> Path:
    """FashionMNIST and KMNIST have MNIST's file names, and torchvision keeps them side by side."""
    if len(homes) < 2 or Path() in homes:
        return homes[0] if homes else Path()
    for home in homes:
        if [x for x in map(str.lower, home.parts) if x not in ("raw", "data")][-1:] == ["mnist"]:
            return home
    found = ", ".join(map(str, homes))
    raise InputError(f"{folder} holds several sets of IDX files ({found}); name the folder of one")


def _is_sound(name: str, sha256: str | None, path: Path) -> bool:
    try:
        _read_idx(path, 3 if "idx3" in name else 1)
        with reading(path), gzip.open(path) as stream:
            return sha256 in (None, hashlib.file_digest(stream, "sha256").hexdigest())
    except InputError:
        return False


def _read_idx(path: Path, axes: int) -> UInt8[np.ndarray, "items *shape"]:
    with reading(path), open_bytes(path) as stream:
        header = stream.read(4 + 4 * axes)
        if len(header) < 4 + 4 * axes or header[:4] != bytes([0, 0, 8, axes]):
            raise InputError(f"{path} is not an IDX file of bytes with {axes} axes")
        shape = struct.unpack(f">{axes}I", header[4:])
        size = math.prod(shape)
        if not 0 < size <= _MAX_BYTES:
            raise InputError(f"{path} promises {size:,} bytes; from 1 to {_MAX_BYTES:,} are read")
        contents = stream.read(size + 1)
    if len(contents) != size:
        problem = "is cut short" if len(contents) < size else "goes on past its end"
        raise InputError(f"{path} {problem}: its header promises {shape[0]:,} items")
    return np.frombuffer(contents, np.uint8).reshape(shape)
