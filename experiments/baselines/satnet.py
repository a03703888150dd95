"""SATNet (Wang et al. 2019): a layer that solves the semidefinite relaxation of learned clauses.

Each Boolean is a unit vector, whose angle to the first, "true", is its probability. It is told no
rule. On visual boards it is told which cells are given, as in its paper.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

import ablrefl_jax as ar
from ablrefl_jax.networks import Params
from baselines.common import Baseline

Vectors = Float[Array, "booleans batch rank"]
Couplings = Float[Array, "booleans booleans"]  # symmetric, with an empty diagonal
Fixed = Bool[Array, "booleans batch 1"]

_RANK, _BLOCK, _MARGIN = 32, 16, 1e-6


def coordinate_descent(
    couplings: Couplings, start: Vectors, rule: Callable[..., Array], extra: tuple, sweeps: int
) -> Vectors:
    """Replace each row in turn by `rule(the sum of the others by its couplings, *its extra)`.

    What a block of rows hears from outside itself is one matrix product, which changes no result.
    """

    def one_block(index: Array, rows: Array) -> Array:
        first = index % (len(rows) // _BLOCK) * _BLOCK
        cut = partial(jax.lax.dynamic_slice_in_dim, start_index=first, slice_size=_BLOCK)
        heard, old, own = cut(couplings) @ rows, cut(rows), jax.tree.map(cut, extra)
        within = cut(cut(couplings), axis=1)

        def one_row(i: Array, changes: Array) -> Array:
            total = (heard[i] + within[i] @ changes).reshape(start.shape[1:])
            return changes.at[i].set(rule(total, *(x[i] for x in own)).ravel() - old[i])

        changes = jax.lax.fori_loop(0, _BLOCK, one_row, jnp.zeros_like(old))
        return jax.lax.dynamic_update_slice_in_dim(rows, old + changes, first, 0)

    blocks = sweeps * len(start) // _BLOCK
    rows = jax.lax.fori_loop(0, blocks, one_block, start.reshape(len(start), -1))
    return rows.reshape(start.shape)


def _length(x: Array) -> Array:
    return jnp.sqrt(jnp.sum(x * x, -1, keepdims=True) + 1e-24)


@partial(jax.custom_vjp, nondiff_argnums=(3, 4))
def mix(couplings: Couplings, start: Vectors, fixed: Fixed, sweeps: int, damping: float) -> Vectors:
    """The mixing method: each free vector turns to face away from what it hears."""

    def away(total: Array, stays: Array, own: Array) -> Array:
        return jnp.where(stays, own, -total / _length(total))

    return coordinate_descent(couplings, start, away, (fixed, start), sweeps)


def _forward(couplings: Couplings, start: Vectors, fixed: Fixed, *settings: float) -> tuple:
    vectors = mix(couplings, start, fixed, *settings)
    return vectors, (couplings, vectors, fixed)


def _backward(sweeps: int, damping: float, saved: tuple, cotangent: Vectors) -> tuple:
    """Differentiate the fixed point, solving its linear system by the same coordinate descent."""
    couplings, vectors, fixed = saved
    stiffness = _length(jnp.tensordot(couplings, vectors, 1)) + damping

    def solve(total: Array, stays: Array, own: Array, wanted: Array, divisor: Array) -> Array:
        rest = wanted - total
        return jnp.where(stays, 0, (rest - own * jnp.sum(own * rest, -1, keepdims=True)) / divisor)

    extra = fixed, vectors, cotangent, stiffness
    adjoint = coordinate_descent(couplings, jnp.zeros_like(vectors), solve, extra, sweeps)
    of_inputs = jnp.where(fixed, cotangent - jnp.tensordot(couplings, adjoint, 1), 0)
    return -jnp.einsum("ibk,jbk->ij", adjoint, vectors), of_inputs, None


mix.defvjp(_forward, _backward)


def satnet_layer(
    clauses: Float[Array, "1+atoms+auxiliary clauses"],
    inputs: Float[Array, "batch atoms"],
    known: Bool[Array, "batch atoms"],
    key: PRNGKeyArray,
    sweeps: int = 40,
    damping: float = 0.01,
) -> Float[Array, "batch atoms"]:
    """The probabilities of all atoms, from those of the `known` ones."""
    atoms, real = inputs.shape[1], len(clauses)
    clauses = jnp.pad(clauses, [(0, -real % _BLOCK), (0, 0)])
    spare = [(1, len(clauses) - 1 - atoms), (0, 0)]
    rows = jnp.arange(len(clauses))[:, None]
    fixed = (jnp.pad(known.T, spare) | (rows == 0) | (rows >= real))[..., None]
    angles = jnp.pi * jnp.pad(inputs.T, spare, constant_values=1)[..., None]

    true = jnp.eye(_RANK)[0]
    drawn = jax.random.normal(key, (len(clauses), len(inputs), _RANK))
    sideways = drawn * (1 - true) / _length(drawn * (1 - true))
    placed = -jnp.cos(angles) * true + jnp.sin(angles) * sideways
    start = jnp.where(fixed, placed, drawn / _length(drawn))
    couplings = clauses @ clauses.T * (1 - jnp.eye(len(clauses)))
    along = mix(couplings, start, fixed, sweeps, damping)[1 : 1 + atoms, :, 0].T
    return jnp.where(known, inputs, jnp.arccos(-along * (1 - _MARGIN)) / jnp.pi)


def satnet(rules: ar.Rules, clauses: int = 600, auxiliary: int = 300, sweeps: int = 40) -> Baseline:
    """Boards with `inputs` are read from those images, by the library's reader."""
    reader, rows = ar.SymbolReader(rules.num_values), 1 + rules.domains.size + auxiliary

    def init(key: PRNGKeyArray, boards: ar.Instance) -> Params:
        own, other = jax.random.split(key)
        params = {
            "clauses": jax.random.normal(own, (rows, clauses)) / (2 * (rows + clauses)) ** 0.5
        }
        if boards.inputs is not None:
            params["reader"] = reader.init(other, boards.inputs[0])
        return params

    def probabilities(params: Params, boards: ar.Instance, key: PRNGKeyArray) -> Array:
        shown = jax.nn.one_hot(boards.givens, rules.num_values)
        if boards.inputs is not None:
            shown = jax.nn.softmax(reader.apply(params["reader"], boards.inputs)[0])
        known = jnp.repeat(~boards.open, rules.num_values, -1)
        found = satnet_layer(params["clauses"], shown.reshape(known.shape), known, key, sweeps)
        return found.reshape(shown.shape)

    def loss(params: Params, batch: ar.Batch, key: PRNGKeyArray) -> Array:
        found = probabilities(params, batch.instances, key)
        is_label = batch.labels[..., None] == jnp.arange(rules.num_values)
        return -jnp.log(jnp.where(is_label, found, 1 - found) + _MARGIN).mean()

    return Baseline(init, loss, lambda *each: probabilities(*each).argmax(-1), 40, 2e-3)
