"""Propagation of cardinality constraints, with a bit for each of 32 rows in a word."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Int, UInt32

from ablrefl_jax.arrays import Array
from ablrefl_jax.rules.cardinality import Family
from ablrefl_jax.rules.table import rows_of

_WORD = 32
_UNROLLED = 32

Words = UInt32[Array, "items words"]


class _State(NamedTuple):
    known: tuple[Words, Words]  # the literals known to hold, and to fail
    broken: UInt32[Array, "words"]
    changed: UInt32[Array, "words"]
    rounds: Int[Array, ""]


def narrow_by_bits(
    families: Sequence[Family], max_rounds: int, possible: Bool[Array, "rows literals"]
) -> tuple[Bool[Array, "rows literals"], Bool[Array, "rows"], Bool[Array, "rows"]]:
    """The literals that stay possible, the rows that break a rule, and those still changing."""

    def one_round(state: _State) -> _State:
        known, broken = state.known, state.broken
        for family in families:
            known, breaking = _apply(family, known)
            broken |= breaking
        changed = _any((known[0] ^ state.known[0]) | (known[1] ^ state.known[1]))
        return _State(known, broken, changed & ~broken, state.rounds + 1)

    rows, fails = len(possible), ~_packed(possible)
    none = jnp.zeros(fails.shape[1], jnp.uint32)
    start = _State((jnp.zeros_like(fails), fails), none, ~none, jnp.int32(0))
    end = jax.lax.while_loop(lambda x: x.changed.any() & (x.rounds < max_rounds), one_round, start)
    verdicts = _unpacked(jnp.stack([end.broken, end.changed]))[:rows]
    return _unpacked(~end.known[1])[:rows], verdicts[:, 0], verdicts[:, 1]


def _apply(family: Family, known: tuple[Words, Words]) -> tuple[tuple[Words, Words], Array]:
    """What is known after the family's implications, and the rows in which it is broken."""
    signed = jnp.concatenate(known)
    at_least = _count(signed if family.at_most else ~signed, family.counted, family.bound + 1)
    reached, passed = at_least[-2:]
    tight, broken = (reached, passed) if family.at_most else (~passed, ~reached)
    following = list(known)
    for sign, table in enumerate(family.implying):
        if table is not None:
            following[sign] |= _count(tight, table, 1)[1] & ~following[1 - sign]
    return (following[0], following[1]), _any(broken)


def _count(
    bits: UInt32[Array, "bits words"], table: Int[np.ndarray, "width items"], most: int
) -> list[Words]:
    """For each n up to `most`, whether at least n of the bits that an item lists are set."""
    bits = jnp.pad(bits, ((0, 1), (0, 0)))  # for the table's spare places

    def add(at_least: list[Words], column: Int[Any, "items"]) -> tuple[list[Words], None]:
        bit = rows_of(bits, column)
        more = (own | (one_less & bit) for one_less, own in itertools.pairwise(at_least))
        return [at_least[0], *more], None

    zeros = jnp.zeros((table.shape[1], bits.shape[1]), jnp.uint32)
    start = [~zeros, *[zeros] * most]
    if len(table) > _UNROLLED:
        return jax.lax.scan(add, start, table, unroll=8)[0]
    return functools.reduce(lambda at_least, column: add(at_least, column)[0], table, start)


def _any(bits: Words) -> UInt32[Array, "words"]:
    return jax.lax.reduce(bits, np.uint32(0), jax.lax.bitwise_or, [0])


def _packed(flags: Bool[Array, "rows items"]) -> Words:
    """The rows that fill up the last word are all False."""
    flags = jnp.pad(flags, ((0, -len(flags) % _WORD), (0, 0))).reshape(-1, _WORD, flags.shape[1])
    bits = (flags[:, bit].astype(jnp.uint32) << bit for bit in range(_WORD))
    return functools.reduce(jnp.bitwise_or, bits).T


def _unpacked(words: Words) -> Bool[Array, "rows items"]:
    shifts = jnp.arange(_WORD, dtype=jnp.uint32)[:, None]
    return (words.T[:, None] >> shifts & 1).astype(bool).reshape(-1, len(words))
