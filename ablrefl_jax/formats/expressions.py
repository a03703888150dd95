"""Lists of what to write in images: expressions, or DeepProbLog's pairs of MNIST images."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.lines import LineError, as_text, display_name, open_bytes, reading

_MAX_CHARACTERS = 50_000_000
_PAIR = re.compile(r"addition\((train|test)\((\d{1,9})\),\1\((\d{1,9})\),(\d{1,9})\)\.?")
_PLAIN = str.maketrans({"×": "*", "·": "*", "÷": "/", "−": "-", "–": "-", '"': ""})


class Written(NamedTuple):
    place: str  # for messages
    text: str
    images: tuple[int, ...] = ()  # if these are named, the text is their sum


def read_expressions(path: str) -> list[Written]:
    """From HWF's JSON, or from lines."""
    with reading(path), open_bytes(path) as stream:
        text = as_text(stream).read(_MAX_CHARACTERS + 1)
        if len(text) > _MAX_CHARACTERS:
            raise InputError(f"{display_name(path)} has over {_MAX_CHARACTERS:,} characters")
        found = list(_from_json(text) if text.lstrip()[:1] in ("[", "{") else _from_lines(text))
    if not found:
        raise InputError(f"{display_name(path)} holds no example")
    return found


def _from_json(text: str) -> Iterator[Written]:
    try:
        records = json.loads(text)
    except json.JSONDecodeError as error:
        raise LineError(error.lineno, f"this is not one JSON list: {error.msg}") from None
    for number, record in enumerate(records if isinstance(records, list) else [records], 1):
        expression = record.get("expr") if isinstance(record, dict) else record
        yield Written(f"record {number}", _plain(expression if isinstance(expression, str) else ""))


def _from_lines(text: str) -> Iterator[Written]:
    for number, line in enumerate(text.split("\n"), 1):
        if "\0" in line:
            raise LineError(number, "this is not UTF-8 text; save it as UTF-8 text")
        line = _plain(line.partition("#")[0])
        if pair := _PAIR.fullmatch(line):
            yield Written(f"line {number}", pair[4], (int(pair[2]), int(pair[3])))
        elif line:
            yield Written(f"line {number}", line)


def _plain(expression: str) -> str:
    return "".join(expression.split()).translate(_PLAIN)
