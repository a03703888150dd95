"""Stream the numbered lines of a text file."""

import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from xopen import xopen

from ablrefl_jax.errors import InputError


class LineError(Exception):
    """A fault on one line, raised by a parser that does not know the file's name."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


def display_name(path: str | Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def read_lines(path: str | Path, max_length: int) -> Iterator[tuple[int, str]]:
    """Lines of a UTF-8 file, compressed or not, counted from 1. The path "-" is standard input."""
    try:
        with ExitStack() as stack:
            # Bytes that are not UTF-8 are harmless in a title, and no parser accepts them in data.
            text = io.TextIOWrapper(_open(str(path), stack), "utf-8-sig", errors="replace")
            for number, line in enumerate(iter(lambda: text.readline(max_length + 2), ""), 1):
                line = line.removesuffix("\n")
                if "\0" in line:
                    raise LineError(number, "this is not UTF-8 text; save it as UTF-8 text or CSV")
                if len(line) > max_length:
                    raise LineError(number, f"longer than the limit of {max_length:,} characters")
                yield number, line
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {display_name(path)}: {reason}") from error


def _open(path: str, stack: ExitStack) -> Any:
    if not path.lower().endswith(".zip"):
        return stack.enter_context(xopen(path, "rb", threads=0))
    archive = stack.enter_context(zipfile.ZipFile(path))
    members = [x for x in archive.namelist() if not x.endswith("/") and "__MACOSX" not in x]
    if len(members) != 1:
        raise InputError(f"{path} holds {len(members)} files; unpack it and name one")
    return stack.enter_context(archive.open(members[0]))
