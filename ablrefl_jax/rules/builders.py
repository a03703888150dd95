"""State constraints in Python and pack them into `Rules`."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from ablrefl_jax.rules.types import Rules

# Weighted counts are summed in int32 on the device.
MAX_TOTAL_WEIGHT = 2**30


class Constraint(NamedTuple):
    """`lower <= sum(weight of each true literal) <= upper`."""

    weights: dict[tuple[int, int], int]  # by (variable, value)
    lower: int
    upper: int


class Group(NamedTuple):
    """Constraints that are named and scored as one rule."""

    name: str
    kind: str
    constraints: tuple[Constraint, ...]


def bounded_count(
    name: str,
    literals: Iterable[tuple[int, int]],
    lower: int | None = None,
    upper: int | None = None,
    weights: Iterable[int] | None = None,
) -> Group:
    """Bound how many of the `(variable, value)` literals hold, each counting its weight.

    A clause is `lower=1`; two literals that exclude each other are `upper=1`.
    """
    literals = list(literals)
    weights = [1] * len(literals) if weights is None else list(weights)
    if len(weights) != len(literals):
        raise ValueError(f"rule {name!r} has {len(literals)} literals but {len(weights)} weights")
    if any(x is not None and x != int(x) for x in (*weights, lower, upper)):
        raise ValueError(f"rule {name!r} needs whole numbers as weights and bounds")
    if sum(abs(int(weight)) for weight in weights) > MAX_TOTAL_WEIGHT:
        raise ValueError(f"the weights of rule {name!r} add up to more than {MAX_TOTAL_WEIGHT:,}")
    merged: dict[tuple[int, int], int] = {}
    for (variable, value), weight in zip(literals, weights, strict=True):
        merged[variable, value] = merged.get((variable, value), 0) + int(weight)
    least = sum(min(weight, 0) for weight in merged.values())
    most = sum(max(weight, 0) for weight in merged.values())
    # Bounds beyond the reachable sums all mean the same, and must fit int32.
    lower = least if lower is None else min(max(int(lower), least), most + 1)
    upper = most if upper is None else max(min(int(upper), most), least - 1)
    return Group(name, "count", (Constraint(merged, lower, upper),))


def all_different(name: str, variables: Iterable[int], num_values: int) -> Group:
    """No two of the variables take the same value."""
    variables = list(variables)
    if len(set(variables)) != len(variables):
        raise ValueError(f"rule {name!r} lists a variable twice")
    # In a permutation each value must also occur; saying so lets solvers find hidden singles.
    lower = int(len(variables) == num_values)
    constraints = tuple(
        Constraint({(variable, value): 1 for variable in variables}, lower, 1)
        for value in range(num_values)
    )
    return Group(name, "all_different", constraints)


def make_rules(
    num_variables: int,
    num_values: int,
    groups: Sequence[Group],
    domains: ArrayLike = True,
    objective: ArrayLike = 0,
) -> Rules:
    """Pack groups of constraints. `domains` and `objective` broadcast to (variables, values)."""
    terms: list[tuple[int, int, int]] = []
    bounds: list[tuple[int, int, int]] = []
    for group_index, group in enumerate(groups):
        for constraint in group.constraints:
            for (variable, value), weight in constraint.weights.items():
                if variable not in range(num_variables) or value not in range(num_values):
                    raise ValueError(
                        f"rule {group.name!r} names y[{variable}] == {value}, but there are "
                        f"{num_variables} variables with {num_values} values, counted from 0"
                    )
                if weight:
                    terms.append((len(bounds), variable * num_values + value, weight))
            bounds.append((constraint.lower, constraint.upper, group_index))
    if np.any(np.mod(np.asarray(objective), 1)):
        raise ValueError("the objective needs whole numbers")

    shape = (num_variables, num_values)
    term_constraint, term_literal, term_weight = np.array(terms, np.int32).reshape(-1, 3).T
    lower, upper, group_of = np.array(bounds, np.int32).reshape(-1, 3).T
    return Rules(
        domains=jnp.asarray(np.broadcast_to(np.asarray(domains, bool), shape)),
        objective=jnp.asarray(np.broadcast_to(np.asarray(objective, np.int32), shape)),
        term_constraint=jnp.asarray(term_constraint),
        term_literal=jnp.asarray(term_literal),
        term_weight=jnp.asarray(term_weight),
        lower=jnp.asarray(lower),
        upper=jnp.asarray(upper),
        group=jnp.asarray(group_of),
        group_names=tuple(group.name for group in groups),
        group_kinds=tuple(group.kind for group in groups),
    )
