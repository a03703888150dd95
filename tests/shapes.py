"""The type checker that conftest.py gives to jaxtyping's import hook.

It checks the hints that hold a shape, and the fields of records such as `Instance`. The other
hints are left to mypy, so that a function's own error for a wrong type is what its test sees.
"""

import functools
from collections.abc import Callable
from typing import Annotated, get_args, get_origin

from beartype import BeartypeConf, beartype
from beartype.door import is_bearable
from beartype.vale import Is
from jaxtyping import AbstractArray, jaxtyped

# By default a random item of each list is checked, and a test could fail now and then.
_check = beartype(conf=BeartypeConf(is_random=False))


def checked(function):
    hints = {name: _to_check(hint) for name, hint in function.__annotations__.items()}
    function.__annotations__ = {name: hint for name, hint in hints.items() if hint}
    # JAX builds a dataclass from placeholders too, so that is checked where it is used.
    if function.__qualname__ == "Rules.__init__" or not function.__annotations__:
        return function
    return _check(function)


def _to_check(hint):
    if _arrays_in(hint):
        return hint
    return Annotated[object, Is[_fields_fit]] if isinstance(hint, type) and _fields(hint) else None


def _arrays_in(hint):
    if isinstance(hint, type) and issubclass(hint, AbstractArray):
        return [hint]
    parts = () if get_origin(hint) is Callable else get_args(hint)
    return [array for part in parts for array in _arrays_in(part)]


@functools.cache
def _fields(record):
    """Those with a shape, if it allows leading axes. Other records gain one when stacked."""
    hints = {name: x for name, x in getattr(record, "__annotations__", {}).items() if _arrays_in(x)}
    shapes = (array.dim_str for hint in hints.values() for array in _arrays_in(hint))
    return hints if any(shape.startswith("*") for shape in shapes) else {}


def _fields_fit(record):
    with jaxtyped("context"):
        return all(
            is_bearable(getattr(record, name), x) for name, x in _fields(type(record)).items()
        )
