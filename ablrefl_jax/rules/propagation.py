"""What a partial assignment forces, in pure JAX."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Bool, Int

from ablrefl_jax.arrays import Array
from ablrefl_jax.compiling import jitted, on_whole_batch
from ablrefl_jax.constants import BLANK, Status
from ablrefl_jax.hardware import on_accelerator
from ablrefl_jax.rules.bit_propagation import narrow_by_bits
from ablrefl_jax.rules.cardinality import families_of
from ablrefl_jax.rules.table import rows_of, sum_into
from ablrefl_jax.rules.types import Assignment, Rules

Possible = Bool[Array, "variables values"]
_Narrowed = tuple[Possible, Bool[Array, ""], Bool[Array, ""]]  # and: broken, still changing

_UNLIMITED = 2**31 - 1


class Propagation(NamedTuple):
    """SOLVED means that `assignment` is the one solution, and INFEASIBLE that there is none."""

    status: Int[Array, "*batch"]  # UNKNOWN if it takes a search to tell
    assignment: Int[Array, "*batch variables"]  # every solution has these values; BLANK elsewhere
    possible: Bool[Array, "*batch variables values"]  # no solution has any other


def propagate(rules: Rules, assignment: Assignment, max_rounds: int | None = None) -> Propagation:
    """Rule out each value that a constraint's bounds exclude, until nothing changes.

    In Sudoku this finds the naked and hidden singles. Rules with unit weights that are known
    before compiling are far quicker under `vmap`, with 32 rows in a word. They also reason over
    pairs of overlapping constraints, which finds Sudoku's locked candidates.

    A round takes time linear in the rules' size, and a chain of n implications takes n rounds.
    """
    assignment = jnp.asarray(assignment)
    if assignment.shape != (rules.num_variables,) or rules.domains.ndim != 2:
        raise ValueError(
            f"propagate takes one assignment of shape ({rules.num_variables},), not "
            f"{assignment.shape}, under one set of rules; use jax.vmap for a batch"
        )
    rounds = _UNLIMITED if max_rounds is None else max_rounds
    if families_of(rules) is not None:
        return jitted(_by_bits, rounds, rules)(assignment)
    return jitted(_by_sums if on_accelerator() else _by_sums_in_turn, rounds)(rules, assignment)


def _by_bits(max_rounds: int, rules: Rules, assignment: Assignment) -> Propagation:
    narrow = on_whole_batch(partial(narrow_by_bits, families_of(rules) or (), max_rounds))
    possible, broken, changing = narrow(_allowed(rules, assignment).ravel())
    return _verdict(possible.reshape(rules.domains.shape), broken, changing)


def _by_sums(max_rounds: int, rules: Rules, assignment: Assignment) -> Propagation:
    def goes_on(state: tuple[_Narrowed, Array]) -> Bool[Array, ""]:
        (_, broken, changing), rounds = state
        return changing & ~broken & (rounds < max_rounds)

    start = _allowed(rules, assignment), jnp.bool(False), jnp.bool(True)
    end, _ = jax.lax.while_loop(
        goes_on, lambda state: (_narrow(rules, state[0][0]), state[1] + 1), (start, jnp.int32(0))
    )
    return _verdict(*end)


def _by_sums_in_turn(max_rounds: int, rules: Rules, assignment: Assignment) -> Propagation:
    """No row of a `vmap` then waits for another."""
    return jax.custom_batching.sequential_vmap(partial(_by_sums, max_rounds))(rules, assignment)


def _narrow(rules: Rules, possible: Possible) -> _Narrowed:
    """One round, for any weights."""
    choices = possible.sum(-1, keepdims=True)
    certain = possible & (choices == 1)
    weight, owner = rules.term_weight, rules.term_constraint
    can, must = (rows_of(x.ravel(), rules.term_literal) for x in (possible, certain))
    adds, counted = (weight > 0)[:, None], jnp.stack([must, can], -1)
    extremes = jnp.where(adds, counted, counted[:, ::-1])
    least, most = sum_into(extremes * weight[:, None], owner, rules.num_constraints).T
    slack = jnp.stack([rules.upper - least, most - rules.lower], -1)

    # Deciding a term either way takes its weight from one of its constraint's two slacks.
    too_heavy = (abs(weight)[:, None] > rows_of(slack, owner)) & (can & ~must)[:, None]
    votes = jnp.where(adds, too_heavy, too_heavy[:, ::-1]).astype(jnp.int32)
    implied = sum_into(votes, rules.term_literal, possible.size) > 0
    fails, holds = implied.T.reshape(2, *possible.shape)
    rival_holds = holds.sum(-1, keepdims=True) > holds
    following = possible & ~fails & ~rival_holds
    return following, (slack < 0).any() | (choices == 0).any(), (following != possible).any()


def _allowed(rules: Rules, assignment: Assignment) -> Possible:
    values = assignment[:, None]
    return rules.domains & ((values == BLANK) | (values == jnp.arange(rules.num_values)))


def _verdict(possible: Possible, broken: Bool[Array, ""], changing: Bool[Array, ""]) -> Propagation:
    possible &= ~broken
    forced = possible.sum(-1, dtype=jnp.int32) == 1
    values = jnp.sum(possible * jnp.arange(possible.shape[-1]), -1, dtype=jnp.int32)
    # Only a round that changes nothing has checked the values that it ends with.
    solved = forced.all() & ~changing
    status = jnp.select([broken, solved], [Status.INFEASIBLE, Status.SOLVED], Status.UNKNOWN)
    return Propagation(status.astype(jnp.int32), jnp.where(forced, values, BLANK), possible)
