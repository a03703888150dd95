"""Write a file so that a crash or a full disk leaves the old one, and never half of the new."""

import errno
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ablrefl_jax.errors import InputError

UNFINISHED = ".unfinished-"
"""How the name of what a killed writer leaves behind begins."""


def local_path(path: str | Path) -> Path:
    """`Path` would turn a URL into the name of a folder here, which a cloud machine then loses."""
    if re.match(r"[A-Za-z][\w+.-]+:/", str(path)):
        raise InputError(f"{path} is a URL; give a path on this machine, or on a mounted drive")
    return Path(path)


@contextmanager
def atomic_path(path: Path, replace: bool = True) -> Iterator[Path]:
    """A place to write a file, which becomes `path` only if the block succeeds."""
    local_path(path).parent.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=UNFINISHED, dir=path.parent) as folder:
            yield Path(folder, path.name)
            if not replace:
                _claim(path)
            Path(folder, path.name).replace(path)
    except OSError as error:
        if error.errno == errno.ENOSPC:
            error.filename = str(path)
        raise


def _claim(path: Path) -> None:
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise InputError(f"another process has just written {path}") from None


def write_whole(path: Path, text: str, replace: bool = True) -> None:
    with atomic_path(path, replace) as partial:
        partial.write_text(text, "utf-8", "backslashreplace")  # a path may be in no encoding
