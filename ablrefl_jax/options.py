"""An option is one field of a record. Its meaning and range give its checks and its `--help`."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

from ablrefl_jax.errors import InputError


def option(
    default: Any,
    meaning: str,
    allowed: Sequence[str] | tuple[float, float] | None = None,
    parse: Callable[[str], Any] | None = None,
    metavar: str | None = None,
) -> Any:
    """`allowed` is the choices, or the least and the most. `parse` reads it from a command."""
    described = {"meaning": meaning, "allowed": allowed, "parse": parse, "metavar": metavar}
    return dataclasses.field(default=default, metadata=described)


def spelled(name: str) -> str:
    return name.replace("_", "-")


def check_options(record: Any) -> None:
    for field in dataclasses.fields(record):
        value, allowed = getattr(record, field.name), field.metadata.get("allowed")
        kind: Any = field.type
        if not isinstance(value, kind | int if isinstance(0.0, kind) else kind):
            raise InputError(f"{field.name} cannot be {value!r}")
        if value is not None and allowed is not None:
            check_allowed(field.name, value, allowed)


def check_allowed(name: str, value: Any, allowed: Sequence[Any]) -> None:
    if isinstance(value, str):
        if value not in allowed:
            raise InputError(f"the {name} is one of {', '.join(allowed)}, not {value!r}")
        return
    least, most = allowed
    if not least <= value <= most:
        limits = f"at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise InputError(f"{spelled(name)} must be {limits}, not {value}")


def seconds(text: str | float) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise InputError(f"{text!r} is not a positive number of seconds")
    return number
