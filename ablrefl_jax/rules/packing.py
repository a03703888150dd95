"""Pack stated rules into arrays, and instances into a batch."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from ablrefl_jax.rules.builders import Group
from ablrefl_jax.rules.literal_tables import allowed_literals, literal_gains
from ablrefl_jax.rules.names import Index
from ablrefl_jax.rules.types import Instance, Rules


def make_rules(
    variables: int | Iterable[Hashable],
    values: int | Iterable[Hashable],
    groups: Iterable[Group],
    domains: Mapping[Any, Iterable[Any]] | ArrayLike = True,
    objective: Mapping[Any, int] | ArrayLike = 0,
) -> Rules:
    """Each of `variables` takes one of `values`; both are lists of names, or counts.

    `domains` limits some variables to some values, and `objective` gives what each literal gains,
    to be maximised. Both may instead be arrays that broadcast to (variables, values): of True and
    False, and of gains.
    """
    row_of, column_of = Index(variables, "variable"), Index(values, "value")
    variable_names, value_names, groups = tuple(row_of), tuple(column_of), list(groups)
    allowed = allowed_literals(domains, row_of, column_of)
    gains = literal_gains(objective, row_of, column_of)

    def locate(variable: Hashable, value: Hashable, where: str) -> int:
        return row_of.find(variable, where) * len(column_of) + column_of.find(value, where)

    terms: list[tuple[int, int, int]] = []
    bounds: list[tuple[int, int, int]] = []
    for index, group in enumerate(groups):
        if not isinstance(group, Group):
            raise TypeError(f"expected a flat list of rules, but one is a {type(group).__name__}")
        for constraint in group.constraints(value_names):
            for (variable, value), weight in constraint.weights.items():
                literal = locate(variable, value, f"rule {group.name!r}")
                terms += [(len(bounds), literal, weight)] * (weight != 0)
            bounds.append((constraint.lower, constraint.upper, index))

    term_constraint, term_literal, term_weight = np.array(terms, np.int32).reshape(-1, 3).T
    lower, upper, group_of = np.array(bounds, np.int32).reshape(-1, 3).T
    arrays = allowed, gains, term_constraint, term_literal, term_weight
    packed: Any = jax.device_put([*arrays, lower, upper, group_of])
    names: Any = (
        tuple(group.name for group in groups),
        tuple(group.kind for group in groups),
        variable_names,
        value_names,
    )
    return Rules(*packed, *names)


def stack_instances(
    instances: Sequence[Instance], rules: Sequence[Rules] | None = None
) -> Instance:
    """A batch. Give `rules` if each instance has its own: they are padded to one size.

    The batch keeps no names, so read its answers with `named` and the original rules.
    """
    if not instances:
        raise ValueError("there is no instance to stack")
    if rules is not None:
        sizes = [
            (*x.domains.shape, x.term_weight.size, x.lower.size, len(x.group_names)) for x in rules
        ]
        largest = np.max(sizes, 0).tolist()
        instances = [_padded(*pair, *largest) for pair in zip(instances, rules, strict=True)]
    return jax.tree.map(lambda *parts: np.stack(parts), *instances)


def _padded(
    instance: Instance,
    rules: Rules,
    variables: int,
    values: int,
    terms: int,
    constraints: int,
    groups: int,
) -> Instance:
    """Spare variables are given the value 0; spare terms weigh nothing, in a spare constraint."""
    rules = jax.tree.map(np.asarray, rules)
    if jnp.shape(instance.givens) != (rules.num_variables,):
        raise ValueError(
            f"an instance does not have the {rules.num_variables} variables of its rules"
        )

    def pad(array: Any, *shape: int, value: int = 0) -> Any:
        widths = [(0, new - old) for new, old in zip(shape, np.shape(array), strict=False)]
        return np.pad(
            array, widths + [(0, 0)] * (np.ndim(array) - len(shape)), constant_values=value
        )

    domains = pad(rules.domains, variables, values)
    domains[rules.num_variables :, 0] = True
    row, column = divmod(rules.term_literal, rules.num_values)
    own = Rules(
        domains=domains,
        objective=pad(rules.objective, variables, values),
        term_constraint=pad(rules.term_constraint, terms, value=constraints),
        term_literal=pad(row * values + column, terms),
        term_weight=pad(rules.term_weight, terms),
        lower=pad(rules.lower, constraints + 1),
        upper=pad(rules.upper, constraints + 1),
        group=pad(rules.group, constraints + 1),
        group_names=("",) * max(groups, 1),
        group_kinds=("count",) * max(groups, 1),
    )
    features = None if instance.features is None else pad(instance.features, variables, values)
    mask = pad(instance.real, variables)
    inputs = None if instance.inputs is None else pad(instance.inputs, variables)
    return Instance(pad(instance.givens, variables), features, mask, rules=own, inputs=inputs)
