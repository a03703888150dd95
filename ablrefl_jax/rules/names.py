"""Between the user's names for variables and values, and the arrays that count from 0."""

import difflib
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ablrefl_jax.constants import BLANK
from ablrefl_jax.rules.types import Instance, Rules


class Index(dict[Hashable, int]):
    """The position of each name. A count stands for the names from 0."""

    def __init__(self, names: int | Iterable[Hashable], what: str) -> None:
        self.is_ordered = not isinstance(names, set | frozenset)
        names = tuple(names if isinstance(names, Iterable) else range(names))
        super().__init__((name, i) for i, name in enumerate(names))
        self._what = what
        if not names:
            raise ValueError(f"the rules need at least one {what}")
        if len(self) < len(names):
            twice = next(name for i, name in enumerate(names) if self[name] != i)
            raise ValueError(f"the {what} {twice!r} is listed twice")

    def find(self, name: Hashable, where: str) -> int:
        if name not in self:
            close = difflib.get_close_matches(repr(name), list(map(repr, self)), 1)
            hint = f"did you mean {close[0]}?" if close else f"the last is {next(reversed(self))!r}"
            raise ValueError(f"{where} names {name!r}, which is not a {self._what}; {hint}")
        return self[name]


def make_instance(rules: Rules, givens: Mapping[Any, Any] | None = None) -> Instance:
    """The problem of completing `givens`, a value for some variables, under `rules`."""
    variables, values = Index(rules.variables, "variable"), Index(rules.values, "value")
    if givens is not None and not hasattr(givens, "items"):
        raise TypeError(f"the givens must be {{variable: value}}, not a {type(givens).__name__}")
    row: Any = np.full(rules.num_variables, BLANK, np.int32)
    for variable, value in (givens or {}).items():
        row[variables.find(variable, "a given")] = values.find(value, "a given")
    return Instance(row)


def named(rules: Rules, assignment: ArrayLike) -> dict[Any, Any]:
    """The value of each variable that has one. Padding after the last variable is dropped."""
    row = np.asarray(assignment)
    if row.ndim != 1 or len(row) < rules.num_variables:
        raise ValueError(f"expected one assignment of {rules.num_variables} values: {row.shape}")
    pairs = zip(rules.variables, row.tolist(), strict=False)
    return {variable: rules.values[value] for variable, value in pairs if value != BLANK}
