import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ablrefl_jax import BLANK, Instance, SatSolver, generate_sudoku, make_knowledge_base
from ablrefl_jax import sudoku_rules as rules_of
from ablrefl_jax.solvers.callback import on_host

GIVENS, LABELS = (x.astype(np.int32) for x in generate_sudoku(6, seed=0, box=2))
NOTHING = np.full(16, BLANK)


@pytest.fixture
def counted():
    """A function from givens to their solution, and the sizes of the batches that it sends."""
    solver, sizes = SatSolver(rules_of(2)), []

    def counting(givens, *rest):
        sizes.append(len(givens))
        return solver(givens, *rest)

    knowledge = make_knowledge_base(rules_of(2), counting, propagate=False)
    return lambda givens: knowledge.abduce(Instance(givens), NOTHING, 1.0).solution, sizes


def test_nested_vmaps_make_one_call(counted):
    solve, sizes = counted
    solutions = jax.jit(jax.vmap(jax.vmap(solve)))(GIVENS.reshape(2, 3, 16))
    assert np.array_equal(solutions.reshape(6, 16), LABELS)
    assert sizes == [6]


def test_it_runs_eagerly_and_in_a_scan(counted):
    solve, _ = counted
    assert np.array_equal(solve(GIVENS[0]), LABELS[0])
    _, solutions = jax.lax.scan(lambda carry, givens: (carry, solve(givens)), 0, GIVENS)
    assert np.array_equal(solutions, LABELS)


def test_grad_treats_the_answer_as_a_constant(counted):
    solve, sizes = counted

    def loss(x):
        return jnp.sum(x * jax.vmap(solve)(jnp.round(x).astype(jnp.int32)))

    assert np.array_equal(jax.jit(jax.grad(loss))(GIVENS.astype(np.float32)), LABELS)
    assert sizes == [6]


def test_large_and_floating_arguments_arrive_whole():
    total = on_host(lambda x: x[:, ::-1].copy(), jax.ShapeDtypeStruct((30_000,), jnp.float32))
    x = np.arange(90_000, dtype=np.float32).reshape(3, -1)
    assert np.array_equal(jax.jit(jax.vmap(total))(x), x[:, ::-1])
    assert np.array_equal(jax.grad(lambda x: (x * total(x)).sum())(x[0]), x[0, ::-1])


def test_a_batch_without_vmap_is_refused(counted):
    with pytest.raises(ValueError, match=r"use jax\.vmap"):
        counted[0](GIVENS)
