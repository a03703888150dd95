"""MNIST's IDX files (LeCun, Cortes and Burges), from a folder or the public copy."""

import math
import os
import re
import struct
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.cache import download
from ablrefl_jax.formats.glyphs import Labelled, tidy
from ablrefl_jax.formats.lines import open_bytes, reading

_URL = "https://storage.googleapis.com/cvdf-datasets/mnist"
_MOST_BYTES = 2**30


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
    return bool(_matches(Path(folder), "train-images-idx3-ubyte"))


def _locate(folder: str | Path | None, name: str) -> Path:
    if folder is None:
        url = os.environ.get("ABLREFL_MNIST_URL", _URL).rstrip("/")
        return download(f"{url}/{name}.gz", f"mnist/{name}.gz", _is_sound)
    if not Path(folder).is_dir():
        raise InputError(f"{folder} is not a folder; name the one that holds MNIST's IDX files")
    found = _matches(Path(folder), name)
    if not found:
        raise InputError(f"{folder} has no {name}, compressed or not")
    return found[0]


def _matches(folder: Path, name: str) -> list[Path]:
    """Nearest first. Kaggle's copy and torchvision's lie deeper, and some unpack with a dot."""
    pattern = re.compile(name.replace("-idx", "[-.]idx") + r"(\.(gz|bz2|xz|zst|zip))?")
    files = (x for depth in ("*", "*/*", "*/*/*") for x in sorted(folder.glob(depth)))
    return [x for x in files if pattern.fullmatch(x.name) and x.is_file()]


def _is_sound(path: Path) -> bool:
    try:
        _read_idx(path, 3 if "idx3" in path.name else 1)
    except InputError:
        return False
    return True


def _read_idx(path: Path, axes: int) -> UInt8[np.ndarray, "items *shape"]:
    with reading(path), open_bytes(path) as stream:
        header = stream.read(4 + 4 * axes)
        if len(header) < 4 + 4 * axes or header[:4] != bytes([0, 0, 8, axes]):
            raise InputError(f"{path} is not an IDX file of bytes with {axes} axes")
        shape = struct.unpack(f">{axes}I", header[4:])
        size = math.prod(shape)
        if not 0 < size <= _MOST_BYTES:
            raise InputError(f"{path} promises {size:,} bytes; from 1 to {_MOST_BYTES:,} are read")
        contents = stream.read(size + 1)
    if len(contents) != size:
        problem = "is cut short" if len(contents) < size else "goes on past its end"
        raise InputError(f"{path} {problem}: its header promises {shape[0]:,} items")
    return np.frombuffer(contents, np.uint8).reshape(shape)
