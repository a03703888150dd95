"""Sets of labelled images: MNIST, CIFAR-10, or pictures that are named after their symbols."""

import hashlib
import io
import re
import tarfile
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.images.glyphs import Labelled, tidy
from ablrefl_jax.formats.images.idx import has_mnist, read_mnist
from ablrefl_jax.formats.images.pictures import open_picture
from ablrefl_jax.formats.lines import open_bytes, open_member, reading, zip_members

MAX_PER_SYMBOL = 5_000
OTHER = "?"
"""Stands for whatever is no symbol of the alphabet."""

_SIGNS = {
    "plus": "+",
    "minus": "-",
    "times": "*",
    "dot": "*",
    "div": "/",
    "slash": "/",
    "equals": "=",
    "other": OTHER,
}
_PICTURE = re.compile(r"[^.].*\.(png|jpe?g|bmp|gif|tiff?|webp)", re.IGNORECASE)
_CIFAR = re.compile(r".*(train|data_batch|test).*\.bin(\.(gz|bz2|xz|zst))?")
_CIFAR_RECORD, _MAX_CIFAR = 1 + 3 * 32 * 32, 100_000


def read_symbols(path: str | None, alphabet: str, test: bool) -> Labelled:
    """The training or test images of the symbols in `alphabet`, whose digits come first.

    Photographs stay in RGB, and all else becomes glyphs. No image is in both parts.
    """
    if path is None:
        return read_mnist(None, test)
    if not Path(path).exists():
        raise InputError(f"there is no file or folder at {path}")
    if has_mnist(path):
        return read_mnist(path, test)
    if _CIFAR.fullmatch(Path(path).name):
        return _read_cifar(Path(path).parent, test)
    if any(_CIFAR.fullmatch(entry.name) for entry in Path(path).glob("*")):
        return _read_cifar(Path(path), test)
    return _read_pictures(Path(path), alphabet, test)


def _read_cifar(folder: Path, test: bool) -> Labelled:
    """Its classes, in their order, stand for the digits."""
    files = [x for x in sorted(folder.iterdir()) if _CIFAR.fullmatch(x.name)]
    parts = []
    for file in (x for x in files if ("test" in x.name) == test):
        with reading(file), open_bytes(file) as stream:
            contents = np.frombuffer(stream.read(_MAX_CIFAR * _CIFAR_RECORD + 1), np.uint8)
        if len(contents) % _CIFAR_RECORD or contents[::_CIFAR_RECORD].max(initial=0) > 9:
            raise InputError(f"{file} is not up to {_MAX_CIFAR:,} whole records of CIFAR-10")
        parts.append(contents.reshape(-1, _CIFAR_RECORD))
    if not parts:
        raise InputError(f"{folder} has no {'test' if test else 'training'} file of CIFAR-10")
    records = np.concatenate(parts)
    images = records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    return Labelled(images, records[:, 0].astype(np.int32))


def _read_pictures(path: Path, alphabet: str, test: bool) -> Labelled:
    """A picture's pixels decide its part, so that copies stay together. A fifth is for testing."""
    glyphs, symbols, counts = [], [], Counter[str]()
    with reading(path):
        for name, contents in _members(path):
            named = _symbols_named(PurePosixPath(name), alphabet)
            if len(named) > 1:
                raise InputError(f"{path}, {name}: its folder and its name are different symbols")
            if not named or counts[symbol := named.pop()] >= MAX_PER_SYMBOL:
                continue
            counts[symbol] += 1
            try:
                grey = open_picture(io.BytesIO(contents()))
            except ValueError as error:
                raise InputError(f"{path}, {name}: {error}") from error
            if (hashlib.sha256(grey.tobytes()).digest()[0] < 256 / 5) == test:
                glyphs.append(tidy(grey))
                symbols.append(alphabet.index(symbol))
    if not counts:
        raise InputError(
            f"{path} holds no images that are known here: MNIST's IDX files, CIFAR-10's .bin "
            "files, or pictures named like 7/any.png or 7-any.png"
        )
    return Labelled(np.array(glyphs, np.uint8).reshape(-1, 28, 28), np.array(symbols, np.int32))


def _symbols_named(name: PurePosixPath, alphabet: str) -> set[str]:
    """By its folder, as in HWF; and by the start of its name."""
    labels = [name.parent.name, *re.findall(r"^(.+?)[-_]", name.stem)]
    symbols = {_SIGNS.get(label.lower(), label) for label in labels}
    return symbols & set(alphabet) if _PICTURE.fullmatch(name.name) else set()


def _members(path: Path) -> Iterator[tuple[str, Callable[[], bytes]]]:
    if path.is_dir():
        for file in sorted(x for x in path.rglob("*") if x.is_file()):
            yield file.relative_to(path).as_posix(), file.read_bytes
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            for name in sorted(zip_members(archive)):
                yield name, partial(lambda name: open_member(archive, name).read(), name)
    elif tarfile.is_tarfile(path):
        try:
            with tarfile.open(path) as tar:
                for member in tar:
                    if member.isfile() and (stream := tar.extractfile(member)):
                        yield member.name, stream.read
        except tarfile.TarError as error:
            raise OSError(error) from error
