"""Stream the numbered lines of a text file."""

import csv
import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from xopen import xopen

from ablrefl_jax.errors import InputError

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError

Lines = Iterator[tuple[int, str]]

_UNREADABLE = (
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    ZstdError,
    zipfile.BadZipFile,
    csv.Error,
)


class LineError(Exception):
    """A fault, mostly on one line, raised by a parser that does not know the file's name."""

    def __init__(self, line: int | None, problem: str) -> None:
        super().__init__(problem if line is None else f"line {line}: {problem}")


def display_name(path: str | Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


@contextmanager
def reading(path: str | Path) -> Iterator[None]:
    """Turn the ways in which reading can fail into an `InputError` that names the file."""
    try:
        yield
    except LineError as error:
        raise InputError(f"{display_name(path)}, {error}") from None
    except _UNREADABLE as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {display_name(path)}: {reason}") from error


@contextmanager
def open_bytes(path: str | Path) -> Iterator[Any]:
    """The contents of a file, compressed or not. The path "-" is standard input."""
    if not str(path).lower().endswith(".zip"):
        with xopen(str(path), "rb", threads=0) as stream:
            yield stream
        return
    with zipfile.ZipFile(path) as archive:
        members = zip_members(archive)
        if len(members) != 1:
            raise InputError(f"{path} holds {len(members)} files; unpack it and name one")
        with open_member(archive, members[0]) as member:
            yield member


def open_member(archive: zipfile.ZipFile, name: str) -> Any:
    try:
        return archive.open(name)
    except RuntimeError as error:  # a password, or a method that Python lacks
        raise OSError(f"unpack it first ({error})") from error


def zip_members(archive: zipfile.ZipFile) -> list[str]:
    return [x for x in archive.namelist() if not x.endswith("/") and "__MACOSX" not in x]


def as_text(stream: Any) -> io.TextIOWrapper:
    # Bytes that are not UTF-8 are harmless in a title, and no parser accepts them in data.
    return io.TextIOWrapper(stream, "utf-8-sig", errors="replace")


def text_lines(stream: Any, max_length: int) -> Lines:
    """The lines of a stream of UTF-8 bytes, counted from 1."""
    text = as_text(stream)
    for number, line in enumerate(iter(lambda: text.readline(max_length + 2), ""), 1):
        line = line.removesuffix("\n")
        if "\0" in line:
            raise LineError(number, "this is not UTF-8 text; save it as UTF-8 text or CSV")
        if len(line) > max_length:
            raise LineError(number, f"longer than the limit of {max_length:,} characters")
        yield number, line
