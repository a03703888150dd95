"""From the fields of a record to a command's options, and back."""

import argparse
import dataclasses
import typing
from collections.abc import Callable, Collection
from typing import Any

from ablrefl_jax.errors import InputError
from ablrefl_jax.options import spelled
from ablrefl_jax.tasks.defaults import TASKS, tasks_taking

_METAVARS: dict[Any, str] = {int: "N", float: "X"}


def add_options(
    parser: Any,
    record: Any,
    names: Collection[str] | None = None,
    default_of: Callable[[str, str], Any] | None = None,
) -> None:
    """An option that is not given is None. `default_of(task, name)` is for `--help`."""
    for field in dataclasses.fields(record):
        if field.metadata and (names is None or field.name in names):
            flag, options = _as_argument(field)
            parser.add_argument(flag, dest=field.name, help=_help(field, default_of), **options)


def _as_argument(field: dataclasses.Field[Any]) -> tuple[str, dict[str, Any]]:
    flag, kind = "--" + spelled(field.name), (typing.get_args(field.type) or (field.type,))[0]
    if kind is bool and field.default is None:
        return flag, {"action": argparse.BooleanOptionalAction}
    if kind is bool:
        flag = "--no-" + flag[2:] if field.default else flag
        return flag, {"action": "store_const", "const": not field.default}
    parse, metavar = field.metadata["parse"], field.metadata["metavar"] or _METAVARS.get(kind)
    choices = field.metadata["allowed"] if kind is str else None
    return flag, {
        "type": explaining(parse) if parse else kind,
        "metavar": metavar,
        "choices": choices,
    }


def explaining(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """argparse shows the message of its own error alone."""

    def parsed(text: str) -> Any:
        try:
            return parse(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(error) from None

    return parsed


def _help(field: dataclasses.Field[Any], default_of: Callable[[str, str], Any] | None) -> str:
    tasks_with: dict[Any, list[str]] = {}
    for task in (tasks := tasks_taking(field.name)):
        default = field.default if default_of is None else default_of(task, field.name)
        tasks_with.setdefault(default, []).append(task)
    meaning = field.metadata["meaning"]
    if len(tasks_with) > 1:
        each = "; ".join(f"{x} for {', '.join(own)}" for x, own in tasks_with.items())
        return f"{meaning} (default: {each})"
    notes = [f"for {', '.join(tasks)}"] if len(tasks) < len(TASKS) else []
    if default is not None and not isinstance(default, bool):
        notes.append(f"default: {default}")
    return f"{meaning} ({'; '.join(notes)})" if notes else meaning


def given(record: Any, options: argparse.Namespace) -> dict[str, Any]:
    """Those of the record's options that the user gave."""
    names = (field.name for field in dataclasses.fields(record) if field.metadata)
    return {name: x for name in names if (x := getattr(options, name, None)) is not None}


def refuse_foreign_options(tasks: Collection[str], options: argparse.Namespace) -> None:
    """An option must apply to one of `tasks` at least."""
    for name, value in vars(options).items():
        if value is not None and (own := tasks_taking(name)) and not set(own) & set(tasks):
            flag = "no-" * (value is False) + spelled(name)
            raise InputError(
                f"--{flag} is for {', '.join(own)}, not {', '.join(sorted(set(tasks)))}"
            )
