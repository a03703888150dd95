"""State rules in your own names. `make_rules` packs them.

A *literal* is a pair `(variable, value)`, which holds if the variable takes that value. Each
builder takes the rule's name first, and explanations use it.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

# Weighted counts are summed in int32 on the device.
MAX_TOTAL_WEIGHT = 2**30

Literal = tuple[Hashable, Hashable]
Weights = Iterable[int] | None


class Constraint(NamedTuple):
    """`lower <= sum(weight of each true literal) <= upper`."""

    weights: dict[Literal, int]
    lower: int
    upper: int

    @property
    def reach(self) -> tuple[int, int]:
        """The least and the greatest sum, were the literals independent."""
        weights = self.weights.values()
        return sum(min(x, 0) for x in weights), sum(max(x, 0) for x in weights)


class Group(NamedTuple):
    """Constraints that are named and scored as one rule."""

    name: str
    kind: str
    constraints: Callable[[Sequence[Hashable]], Sequence[Constraint]]  # given all the values


def bounded_count(
    name: str,
    literals: Iterable[Literal],
    lower: int | None = None,
    upper: int | None = None,
    weights: Weights = None,
) -> Group:
    """Bound how many of the literals hold, each counting its weight. The general form.

    Unlike the other builders, it accepts bounds that nothing can meet.
    """
    constraint = _count(name, literals, lower, upper, weights)
    return Group(name, "count", lambda _: [constraint])


def exactly(name: str, count: int, literals: Iterable[Literal], weights: Weights = None) -> Group:
    return _possible(name, "count", [_count(name, literals, count, count, weights)])


def at_most(name: str, count: int, literals: Iterable[Literal], weights: Weights = None) -> Group:
    return _possible(name, "count", [_count(name, literals, None, count, weights)])


def at_least(name: str, count: int, literals: Iterable[Literal], weights: Weights = None) -> Group:
    return _possible(name, "count", [_count(name, literals, count, None, weights)])


def clause(name: str, holds: Iterable[Literal] = (), fails: Iterable[Literal] = ()) -> Group:
    """One of `holds` holds, or one of `fails` does not. So all of `fails` imply one of `holds`."""
    holds, fails = list(holds), list(fails)
    weights = [1] * len(holds) + [-1] * len(fails)
    return _possible(name, "clause", [_count(name, holds + fails, 1 - len(fails), None, weights)])


def forbidden_pairs(name: str, pairs: Iterable[tuple[Literal, Literal]]) -> Group:
    """The two literals of a pair never hold together."""
    constraints = [_count(name, pair, None, 1, None) for pair in pairs]
    if any(len(constraint.weights) != 2 for constraint in constraints):
        raise ValueError(f"rule {name!r} needs pairs of two different literals")
    return _possible(name, "forbidden_pairs", constraints)


def all_different(name: str, variables: Iterable[Hashable]) -> Group:
    """No two of the variables take the same value."""
    _check_name(name)
    variables = list(variables)
    if len(set(variables)) != len(variables):
        raise ValueError(f"rule {name!r} lists a variable twice")

    def constraints(values: Sequence[Hashable]) -> list[Constraint]:
        if len(variables) > len(values):
            raise ValueError(
                f"rule {name!r} can never hold: {len(variables)} variables, {len(values)} values"
            )
        # In a permutation each value must also occur; saying so lets solvers find hidden singles.
        lower = int(len(variables) == len(values))
        return [Constraint({(x, value): 1 for x in variables}, lower, 1) for value in values]

    return Group(name, "all_different", constraints)


def _count(
    name: str, literals: Iterable[Literal], lower: int | None, upper: int | None, weights: Weights
) -> Constraint:
    _check_name(name)
    literals = list(literals)
    for literal in literals:
        if not isinstance(literal, tuple | list) or len(literal) != 2:
            raise ValueError(f"rule {name!r} needs (variable, value) pairs, not {literal!r}")
    weights = [1] * len(literals) if weights is None else list(weights)
    if len(weights) != len(literals):
        raise ValueError(f"rule {name!r} has {len(literals)} literals but {len(weights)} weights")
    if any(x is not None and x != int(x) for x in (*weights, lower, upper)):
        raise ValueError(f"rule {name!r} needs whole numbers as weights and bounds")
    if sum(abs(int(weight)) for weight in weights) > MAX_TOTAL_WEIGHT:
        raise ValueError(f"the weights of rule {name!r} add up to more than {MAX_TOTAL_WEIGHT:,}")
    merged: dict[Literal, int] = {}
    for (variable, value), weight in zip(literals, weights, strict=True):
        merged[variable, value] = merged.get((variable, value), 0) + int(weight)
    least, most = Constraint(merged, 0, 0).reach
    # Bounds beyond the reachable sums all mean the same, and must fit int32.
    lower = least if lower is None else min(max(int(lower), least), most + 1)
    upper = most if upper is None else max(min(int(upper), most), least - 1)
    return Constraint(merged, lower, upper)


def _possible(name: str, kind: str, constraints: list[Constraint]) -> Group:
    for constraint in constraints:
        if constraint.lower > constraint.upper:
            least, most = constraint.reach
            raise ValueError(f"rule {name!r} can never hold: its count lies from {least} to {most}")
    return Group(name, kind, lambda _: constraints)


def _check_name(name: object) -> None:
    if not isinstance(name, str):
        raise TypeError(f"a rule's name comes first, as text, not {name!r}")
