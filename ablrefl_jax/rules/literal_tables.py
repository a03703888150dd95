"""Read the domains and the objective, by name or as arrays, into an entry for each literal."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from ablrefl_jax.rules.builders import MAX_TOTAL_WEIGHT, as_literal
from ablrefl_jax.rules.names import Index

_DOMAIN_FORMS = "give domains as {variable: [values]}, or as True or False for each literal"
_OBJECTIVE_FORMS = "give the objective as {(variable, value): gain}, or as a gain for each literal"


def allowed_literals(
    domains: Any, variables: Index, values: Index
) -> Bool[np.ndarray, "variables values"]:
    if domains is not None and not isinstance(domains, Mapping):
        mask = _as_array(domains, variables, values, _DOMAIN_FORMS)
        if not _is_mask(mask):
            raise ValueError(f"these numbers could be lists of values; {_DOMAIN_FORMS}")
        return np.broadcast_to(mask.astype(bool), (len(variables), len(values)))
    allowed = np.ones((len(variables), len(values)), bool)
    for variable, choices in (domains or {}).items():
        row = variables.find(variable, "a domain")
        allowed[row] = False
        allowed[row, _columns(choices, values, f"the domain of {variable!r}")] = True
    return allowed


def literal_gains(
    objective: Any, variables: Index, values: Index
) -> Int[np.ndarray, "variables values"]:
    gains: Float[np.ndarray, "variables values"] = np.zeros((len(variables), len(values)))
    if isinstance(objective, Mapping):
        where = "the objective"
        for key, gain in objective.items():
            variable, value = as_literal(key, where)
            gains[variables.find(variable, where), values.find(value, where)] = gain
    elif objective is not None:
        given = _as_array(objective, variables, values, _OBJECTIVE_FORMS)
        if given.any() and np.atleast_1d(given).shape[-1] < len(values):
            raise ValueError(f"every value would gain the same; {_OBJECTIVE_FORMS}")
        gains[:] = given
    if not np.all(gains == gains.round()) or abs(gains).max(-1).sum() > MAX_TOTAL_WEIGHT:
        raise ValueError(f"the objective needs whole numbers that stay within {MAX_TOTAL_WEIGHT:,}")
    return gains.astype(np.int32)


def _as_array(table: Any, variables: Index, values: Index, forms: str) -> np.ndarray:
    """Numbers or Booleans that broadcast to the literals."""
    shape = len(variables), len(values)
    try:
        array = np.asarray(table)
        if array.dtype.kind == "O":  # as from a table with columns of several types
            array = np.array(array.tolist())
        np.broadcast_to(array, shape)
    except ValueError:
        raise ValueError(f"expected an array that broadcasts to {shape}; {forms}") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"expected an array of numbers, not of names or sets; {forms}")
    for length, names in zip(reversed(array.shape), (values, variables), strict=False):
        if length > 1 and not names.is_ordered:
            raise TypeError(f"names in a set have no order for an array to follow; {forms}")
    return array


def _is_mask(array: np.ndarray) -> bool:
    """Zeros and ones pass, unless they would also do as each variable's list of values."""
    if not np.isin(array, (0, 1)).all():
        return False
    if array.dtype.kind in "bf" or array.ndim == 0:
        return True
    return bool((np.diff(np.sort(array)) == 0).any())  # such a list repeats no value


def _columns(choices: Any, values: Index, where: str) -> list[int]:
    # Text may spell out values of one letter each.
    is_one_name = isinstance(choices, str) and len(choices) > 1 and choices in values
    if is_one_name or isinstance(choices, Mapping) or not isinstance(choices, Iterable):
        raise TypeError(f"{where} must be a list of values, not {choices!r}")
    choices = list(choices)
    if not choices:
        raise ValueError(f"{where} is empty")
    if _is_row_of_mask(choices, values):
        raise ValueError(f"{where} must list its values, not say yes or no to each")
    return [values.find(choice, where) for choice in choices]


def _is_row_of_mask(choices: list[Hashable], values: Index) -> bool:
    """True and False would otherwise pass for the values 1 and 0."""

    def are_booleans(names: Iterable[Hashable]) -> bool:
        return all(isinstance(name, bool | np.bool_) for name in names)

    if len(choices) != len(values) or not set(choices) <= {0, 1}:
        return False
    return len(values) > 2 or (are_booleans(choices) and not are_booleans(values))
