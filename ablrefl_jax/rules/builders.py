"""State rules in your own names. `make_rules` packs them.

A *literal* is a pair `(variable, value)`, which holds if the variable takes that value. Each
builder takes the rule's name first, and explanations use it.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

# Weighted counts are summed in int32 on the device.
MAX_TOTAL_WEIGHT = 2**30

Literal = tuple[Hashable, Hashable]
Weights = Iterable[int] | Mapping[Any, int] | None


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

    `weights` are in the order of the literals, or a mapping from each literal to its weight.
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
    holds, fails = _listed(name, holds), _listed(name, fails)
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
    is_positional = not isinstance(weights, Mapping)
    listed = _listed(name, literals, has_weights=weights is not None)
    weights = _weights_of(name, listed, weights)
    if isinstance(literals, set | frozenset) and is_positional and len(set(weights)) > 1:
        raise TypeError(
            f"rule {name!r} has its literals in a set, which has no order for the weights to "
            "follow: list the literals, or give the weights as {literal: weight}"
        )
    if any(x is not None and x != int(x) for x in (*weights, lower, upper)):
        raise ValueError(f"rule {name!r} needs whole numbers as weights and bounds")
    if sum(abs(int(weight)) for weight in weights) > MAX_TOTAL_WEIGHT:
        raise ValueError(f"the weights of rule {name!r} add up to more than {MAX_TOTAL_WEIGHT:,}")
    merged: dict[Literal, int] = {}
    for literal, weight in zip(listed, weights, strict=True):
        merged[literal] = merged.get(literal, 0) + int(weight)
    least, most = Constraint(merged, 0, 0).reach
    # Bounds beyond the reachable sums all mean the same, and must fit int32.
    lower = least if lower is None else min(max(int(lower), least), most + 1)
    upper = most if upper is None else max(min(int(upper), most), least - 1)
    return Constraint(merged, lower, upper)


def as_literal(pair: Any, where: str) -> Literal:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise ValueError(f"{where} needs (variable, value) pairs, not {pair!r}")
    return pair[0], pair[1]


def _listed(name: str, literals: Iterable[Literal], has_weights: bool = False) -> list[Literal]:
    says_more = isinstance(literals, Mapping) and any(x is not None for x in literals.values())
    if says_more and not has_weights:
        raise TypeError(
            f"rule {name!r} would ignore the values of a mapping: list its (variable, value) "
            "pairs, and give any weights as `weights`"
        )
    where = f"rule {name!r}"
    return [as_literal(literal, where) for literal in literals]


def _weights_of(name: str, literals: list[Literal], weights: Weights) -> list[int]:
    if weights is None:
        return [1] * len(literals)
    if isinstance(weights, Mapping):
        for literal in literals:
            if literal not in weights:
                raise ValueError(
                    f"rule {name!r} has no weight for {literal!r}: key the weights by "
                    "(variable, value), or list them in the order of the literals"
                )
        return [weights[literal] for literal in literals]
    if isinstance(weights, set | frozenset | str) or not isinstance(weights, Iterable):
        raise TypeError(f"rule {name!r} needs a list of weights, not {weights!r}")
    weights = list(weights)
    if len(weights) != len(literals):
        raise ValueError(f"rule {name!r} has {len(literals)} literals but {len(weights)} weights")
    return weights


def _possible(name: str, kind: str, constraints: list[Constraint]) -> Group:
    for constraint in constraints:
        if constraint.lower > constraint.upper:
            least, most = constraint.reach
            raise ValueError(f"rule {name!r} can never hold: its count lies from {least} to {most}")
    return Group(name, kind, lambda _: constraints)


def _check_name(name: object) -> None:
    if not isinstance(name, str):
        raise TypeError(f"a rule's name comes first, as text, not {name!r}")
