"""Rules as plain arrays, for a file."""

import ast
import dataclasses
from typing import Any

import jax.numpy as jnp
import numpy as np

from ablrefl_jax.rules.types import Rules


def rules_to_arrays(rules: Rules) -> dict[str, Any]:
    """Names are kept if they are Python's literals, such as numbers, text and tuples of those."""
    arrays: dict[str, Any] = {}
    for field in dataclasses.fields(rules):
        value = getattr(rules, field.name)
        arrays[field.name] = _as_text(value) if field.metadata.get("static") else np.asarray(value)
    return arrays


def rules_from_arrays(arrays: dict[str, Any]) -> Rules:
    names = {k: ast.literal_eval(str(x)) for k, x in arrays.items() if x.dtype.kind == "U"}
    numbers: Any = {k: jnp.asarray(x) for k, x in arrays.items() if k not in names}
    return Rules(**names, **numbers)


def _as_text(names: Any) -> str:
    with np.printoptions(legacy="1.25"):  # NumPy's numbers then print as plain ones
        text = repr(names)
    try:
        return text if ast.literal_eval(text) == names else "None"
    except (ValueError, SyntaxError):
        return "None"
