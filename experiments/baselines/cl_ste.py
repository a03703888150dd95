"""CL-STE (Yang, Lee and Park 2022): RRN, with a loss on the clauses that its rounded output breaks.

Rounding is passed by a straight-through gradient. The loss reads the first round, as its authors'
does by default.
"""

import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

import ablrefl_jax as ar
from ablrefl_jax.solvers.cnf import encode
from baselines.common import Baseline
from baselines.rrn import Logits, rrn

_BOUND_WEIGHT = 0.1


class ClauseLosses(NamedTuple):
    deduce: Float[Array, ""]  # the broken clauses of which the facts leave one literal
    unsatisfied: Float[Array, ""]  # pushes the literals of broken clauses towards true
    satisfied: Float[Array, ""]  # is 0, but its gradient holds the others' literals where they are


def by_length(clauses: list[tuple[int, ...]]) -> list[Int[np.ndarray, "clauses length"]]:
    return [np.array(list(same)) for _, same in itertools.groupby(sorted(clauses, key=len), len)]


def clause_losses(
    tables: list[Int[np.ndarray, "clauses length"]],
    probabilities: Float[Array, "atoms"],
    facts: Bool[Array, "atoms"],
) -> ClauseLosses:
    """For DIMACS clauses, in a table for each length. `facts` are the atoms given as true."""
    rounded = (probabilities >= 0.5) + (probabilities - jax.lax.stop_gradient(probabilities))
    truth, parts = jnp.where(facts, 1, rounded), []
    for table in tables:
        atoms, negated = abs(table) - 1, table < 0
        literals = jnp.where(negated, 1 - truth[atoms], truth[atoms])
        is_unit = jnp.sum(~(negated & facts[atoms]), -1) == 1
        held = jnp.where(literals == 1, 1 - literals, literals).sum(-1)
        parts.append((jnp.prod(1 - literals, -1), is_unit, held))
    broken, is_unit, held = map(jnp.concatenate, zip(*parts, strict=True))
    unsatisfied, satisfied = (
        jnp.where(among, x, 0).sum() / jnp.maximum(among.sum(), 1)
        for x, among in ((broken, broken == 1), (held, broken == 0))
    )
    return ClauseLosses(jnp.sum(broken * is_unit), unsatisfied, satisfied)


def cl_ste(rules: ar.Rules, **architecture: int) -> Baseline:
    tables = by_length(encode(rules).clauses)

    def penalty(board: ar.Instance, logits: Logits) -> Array:
        probabilities = jax.nn.softmax(logits).reshape(len(logits), -1)
        facts = (board.givens[:, None] == jnp.arange(rules.num_values)).ravel()
        # Each digit's probabilities in a row, column or box should add up to one.
        totals = jax.ops.segment_sum(
            probabilities.T[rules.term_literal], rules.term_constraint, rules.num_constraints
        )
        in_bounds = _BOUND_WEIGHT * jnp.mean(logits**2) + jnp.mean((totals - 1) ** 2)
        return sum(clause_losses(tables, probabilities[0], facts)) + in_bounds

    return rrn(rules, penalty=penalty, **architecture)
