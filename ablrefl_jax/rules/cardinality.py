"""Rules with unit weights as tables of cardinality constraints, built once on the host.

A *signed literal* is a literal's number, or that plus the count of literals for its negation.
Every bound becomes "at most k of these signed literals hold".
"""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from scipy import sparse

from ablrefl_jax.rules.table import by_owner, is_traced
from ablrefl_jax.rules.types import Rules

_MAX_COUNT = 8  # a count takes a word for each of its steps
_MAX_PADDING = 16  # with 32 rows in a word, even so much of it pays
_MAX_OVERLAPS = 8  # for each constraint


class Family(NamedTuple):
    """Constraints that are checked together, because they count alike and to the same bound.

    One that reaches its bound implies signed literals. The tables are filled up with a number one
    past the last signed literal, or the last constraint.
    """

    at_most: bool  # counts what is known to hold; otherwise, at least `bound` must not be known to
    bound: int
    counted: Int[np.ndarray, "width constraints"]
    implying: tuple[Int[np.ndarray, "degree literals"] | None, ...]  # a literal, and its negation


def families_of(rules: Rules) -> tuple[Family, ...] | None:
    """None if the rules are traced or weighted, count far, or are very unevenly spread."""
    return None if is_traced(rules) else _families(rules)


@functools.lru_cache(maxsize=8)
def _families(rules: Rules) -> tuple[Family, ...] | None:
    if np.any(abs(np.asarray(rules.term_weight)) != 1):
        return None
    members, most = _at_most_form(rules)
    least = np.diff(members.indptr) - most  # so many must fail
    counts_true, bounds = most <= least, np.minimum(most, least)
    if bounds.max(initial=0) > _MAX_COUNT:
        return None
    # Those that make literals true come first, so that the same round rules out their rivals.
    kinds = sorted(set(zip(counts_true.tolist(), bounds.tolist(), strict=True)))
    parts = {kind: members[(counts_true == kind[0]) & (bounds == kind[1])] for kind in kinds}
    if sum(map(_padded_size, parts.values())) > _MAX_PADDING * (members.nnz + members.shape[1]):
        return None
    families = [_family(*kind, part, _negated(part)) for kind, part in parts.items()]
    if (False, 1) in parts and (True, 1) in parts:
        families += _overlaps(_negated(parts[False, 1]), parts[True, 1])
    return tuple(families)


def _at_most_form(rules: Rules) -> tuple[sparse.csr_array, Int[np.ndarray, "constraints"]]:
    """Each constraint's signed literals, and how many may hold. Each variable is a constraint."""
    size, ones = rules.domains.size, np.ones(rules.num_variables, int)
    variables = rules.num_constraints + np.arange(size) // rules.num_values
    negative = np.r_[np.asarray(rules.term_weight) < 0, np.zeros(size, bool)]
    rows = np.r_[np.asarray(rules.term_constraint), variables]
    columns = np.r_[np.asarray(rules.term_literal), np.arange(size)] + size * negative
    shape = rules.num_constraints + rules.num_variables, 2 * size
    terms = sparse.csr_array((np.ones(len(rows), np.int32), (rows, columns)), shape)
    # −x is (not x) − 1.
    shift = np.bincount(rows[negative], minlength=shape[0])
    lower, upper = (np.r_[np.asarray(x), ones] + shift for x in (rules.lower, rules.upper))
    members = sparse.vstack([terms, _negated(terms)], "csr")
    most = np.r_[upper, np.diff(terms.indptr) - lower]
    # One that can never hold becomes "at most −1 of nothing", which is "at least 1 must fail".
    members = sparse.csr_array(members.multiply((most >= 0)[:, None]))
    members.eliminate_zeros()
    binding = most < np.diff(members.indptr)
    return members[binding], np.maximum(most, -1)[binding]


def _overlaps(at_least_one: sparse.csr_array, at_most_one: sparse.csr_array) -> list[Family]:
    """If all that is left of a clause lies in an at-most-one constraint, the rest of that fails.

    In Sudoku these are the locked candidates.
    """
    most = _MAX_OVERLAPS * (at_least_one.shape[0] + at_most_one.shape[0])
    if at_least_one.sum(0) @ at_most_one.sum(0) > most * _MAX_PADDING:
        return []
    shared = (at_least_one @ at_most_one.T).tocoo()
    useful = (shared.data > 1) & (shared.data < np.diff(at_most_one.indptr)[shared.col])
    if not 0 < useful.sum() <= most:
        return []
    clauses, rivals = at_least_one[shared.row[useful]], at_most_one[shared.col[useful]]
    outside, excluded = _negated(clauses > rivals), _negated(rivals > clauses)
    if _padded_size(excluded) > _MAX_PADDING * (excluded.nnz + excluded.shape[1]):
        return []
    return [_family(False, 0, outside, excluded)]


def _family(
    at_most: bool, bound: int, counted: sparse.csr_array, implied: sparse.csr_array
) -> Family:
    if bound < 0:
        at_most, bound = False, 1
    size = counted.shape[1] // 2
    halves = implied[:, :size].T, implied[:, size:].T
    implying = tuple(_table(half) if half.nnz else None for half in halves)
    return Family(at_most, bound, _table(counted), implying)


def _table(members: sparse.sparray) -> Int[np.ndarray, "width rows"]:
    rows, columns = members.nonzero()
    return by_owner(rows, columns, *members.shape).T


def _negated(members: sparse.csr_array) -> sparse.csr_array:
    size = members.shape[1]
    columns = (members.indices + size // 2) % size
    return sparse.csr_array((members.data, columns, members.indptr), members.shape, copy=True)


def _padded_size(members: sparse.csr_array) -> int:
    rows, columns = members.shape
    widest, degree = np.diff(members.indptr).max(), np.bincount(members.indices).max(initial=0)
    return int(rows * widest + columns // 2 * degree)
