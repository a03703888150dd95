"""Two ways to hold a batch of samples, with the few operations that resampling needs.

Samples lie along the last axis. A mask is Boolean, or packs 32 samples into each word; `&`, `|`
and `~` suit both.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int, PRNGKeyArray

from ablrefl_jax.arrays import Array
from ablrefl_jax.rules.table import by_owner, is_traced, rows_of, sum_into
from ablrefl_jax.rules.types import Rules

Logits = Float[Array, "variables values"]
"""Each variable's own distribution, before any constraint. They need not be normalised."""

_MAX_PADDING, _SMALL_TABLE = 6, 50_000
_SHIFTS = np.arange(32, dtype=np.uint32)


class Layout(NamedTuple):
    draw: Callable[[PRNGKeyArray], Array]
    select: Callable[[Array, Array, Array], Array]  # as `where`
    differ: Callable[[Array, Array], Array]  # the mask of where two states do
    # (state, known): the constraints that the known variables, by default all, do not satisfy
    unsatisfied: Callable[[Array, Array | None], Array]
    variables_of: Callable[[Array], Array]
    constraints_of: Callable[[Array], Array]
    spread: Callable[[Bool[Array, "variables"]], Array]  # the same mask for every sample
    pack: Callable[[Int[Array, "samples variables"]], Array]
    unpack: Callable[[Array], Int[Array, "samples rows"]]


def make_layout(rules: Rules, logits: Logits, count: int) -> Layout:
    """Bits, for Boolean clauses of like size that are known before compiling; else plain values."""
    if jnp.shape(logits) != rules.domains.shape:
        raise ValueError(
            f"logits must have the shape {rules.domains.shape}, not {jnp.shape(logits)}"
        )
    logits = jnp.where(rules.domains, jax.lax.stop_gradient(logits), -jnp.inf)
    logits -= logits.max(-1, keepdims=True)  # or a large offset would swamp the noise
    tables = None if is_traced(rules) else _clause_tables(rules)
    return _values(rules, logits, count) if tables is None else _bits(*tables, logits, count)


def any_of(mask: Array) -> Array:
    """Over the first axis."""
    return jax.lax.reduce(mask, np.zeros((), mask.dtype), jax.lax.bitwise_or, [0])


def _values(rules: Rules, logits: Logits, count: int) -> Layout:
    variable, value = jnp.divmod(rules.term_literal, rules.num_values)
    weight, constraint = rules.term_weight[:, None], rules.term_constraint
    real = weight != 0  # rules that were stacked have spare terms

    def total(terms: Array) -> Array:
        return sum_into(terms.astype(jnp.int32), constraint, rules.num_constraints)

    def unsatisfied(state: Array, known: Array | None) -> Array:
        least = most = weight * (rows_of(state, variable) == value[:, None])
        if known is not None:
            least, most = (
                jnp.where(rows_of(known, variable), least, extreme(weight, 0))
                for extreme in (jnp.minimum, jnp.maximum)
            )
        return (total(least) < rules.lower[:, None]) | (total(most) > rules.upper[:, None])

    def variables_of(mask: Array) -> Array:
        return sum_into(jnp.int32(rows_of(mask, constraint) & real), variable, len(logits)) > 0

    def draw(key: PRNGKeyArray) -> Array:
        values = jax.random.categorical(key, logits[:, None], shape=(len(logits), count))
        return values.astype(jnp.int32)  # as `pack` gives, even under x64

    return Layout(
        draw,
        jnp.where,
        jnp.not_equal,
        unsatisfied,
        variables_of,
        lambda mask: total(rows_of(mask, variable) & real) > 0,
        lambda mask: mask[:, None],
        lambda samples: jnp.int32(samples).T,
        lambda state: jnp.int32(state).T,
    )


def _bits(literals: np.ndarray, clauses: np.ndarray, logits: Logits, count: int) -> Layout:
    """`literals` lists each clause's, and `clauses` each variable's; both pad with a spare row."""
    words, ones = -(-count // 32), jnp.uint32(2**32 - 1)

    def spread(mask: Array) -> Array:
        return jnp.where(mask, ones, 0)[:, None]

    # The rarer value is drawn, as floats are finer near 0.
    leaning = logits[:, 1] - logits[:, 0]
    threshold = jnp.round(jax.nn.sigmoid(-abs(leaning)) * 2.0**32).astype(jnp.uint32)
    used = any_of(threshold)
    lowest = jax.lax.population_count((used & -used) - 1).astype(jnp.int32)

    def draw(key: PRNGKeyArray) -> Array:
        """Each binary digit of a probability takes a random word, so even odds take just one."""

        def with_digit(place: Array, drawn: Array) -> Array:
            noise = jax.random.bits(jax.random.fold_in(key, place), drawn.shape, jnp.uint32)
            digit = (threshold >> jnp.uint32(place) & 1 == 1)[:, None]
            return jnp.where(digit, drawn | noise, drawn & noise)

        never = jnp.zeros((len(logits), words), jnp.uint32)
        return jax.lax.fori_loop(lowest, 32, with_digit, never) ^ spread(leaning > 0)

    def gather(rows: Array, table: np.ndarray) -> Array:
        rows = jnp.pad(rows, ((0, 1), (0, 0)))
        if len(table) > 32:
            return any_of(rows_of(rows, table))
        return functools.reduce(jnp.bitwise_or, (rows_of(rows, column) for column in table))

    def unsatisfied(state: Array, known: Array | None) -> Array:
        true = jnp.stack([~state, state], 1) & (ones if known is None else known[:, None])
        return ~gather(true.reshape(-1, words), literals)

    def pack(samples: Array) -> Array:
        padded = jnp.pad(jnp.uint32(samples == 1), ((0, -count % 32), (0, 0)), "edge")
        return (padded.T.reshape(-1, words, 32) << _SHIFTS).sum(-1, dtype=jnp.uint32)

    def unpack(state: Array) -> Array:
        bits = state.T[:, None] >> _SHIFTS[:, None] & 1
        return bits.reshape(32 * words, -1)[:count].astype(jnp.int32)

    return Layout(
        draw,
        lambda mask, new, old: new & mask | old & ~mask,
        jnp.bitwise_xor,
        unsatisfied,
        lambda mask: gather(mask, clauses),
        lambda mask: gather(mask, literals // 2),
        spread,
        pack,
        unpack,
    )


@functools.lru_cache(maxsize=8)
def _clause_tables(rules: Rules) -> tuple[np.ndarray, np.ndarray] | None:
    constraint, literal, weight, lower, upper = map(
        np.asarray,
        (rules.term_constraint, rules.term_literal, rules.term_weight, rules.lower, rules.upper),
    )
    positive, negative = (
        np.bincount(constraint[x], minlength=len(lower)) for x in (weight > 0, weight < 0)
    )
    are_clauses = (abs(weight) == 1).all() and ((lower + negative == 1) & (upper >= positive)).all()
    if rules.num_values != 2 or not are_clauses or not len(weight):
        return None
    literal = literal ^ (weight < 0)
    literals = _padded(constraint, literal, len(lower), rules.domains.size)
    clauses = _padded(literal // 2, constraint, rules.num_variables, len(lower))
    return None if literals is None or clauses is None else (literals, clauses)


def _padded(owners: np.ndarray, items: np.ndarray, count: int, spare: int) -> np.ndarray | None:
    """A column of items for each owner; None if padding would far outweigh them."""
    most = np.bincount(owners).max()
    if most * count > max(_MAX_PADDING * (len(items) + count), _SMALL_TABLE):
        return None
    return by_owner(owners, items, count, spare).T.copy()
