"""Rules that are known before compiling take faster layouts, which must change no result."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from oracles import VALUES, VARIABLES, partials, problems

import ablrefl_jax as ar
from ablrefl_jax.networks.bodies import quick_noise
from ablrefl_jax.networks.exchange import update_candidates
from ablrefl_jax.rules.consistency import candidates, violated_constraints
from ablrefl_jax.rules.graph import scaled_weights, signed_log
from ablrefl_jax.rules.table import literal_table

pytestmark = pytest.mark.usefixtures("quick_compile")

KEY = jax.random.key(0)


def weighted_rules():
    """Large enough to be packed, with weights of both signs."""
    generator = np.random.default_rng(0)
    literals = np.concatenate([generator.permutation(600) for _ in range(2)]).reshape(-1, 6)
    groups = [
        ar.bounded_count("r", [divmod(x, 6) for x in row], -3, 3, generator.integers(-2, 4, 6))
        for row in literals.tolist()
    ]
    return ar.make_rules(100, 6, groups)


@pytest.mark.slow
@settings(max_examples=12)
@given(problems(), partials)
def test_known_and_traced_rules_are_checked_alike(problem, partial):
    def both(rules, assignment):
        return violated_constraints(rules, assignment), candidates(rules, assignment)

    rules, partial = problem.rules(), np.array(partial)
    known, traced = jax.jit(lambda x: both(rules, x))(partial), jax.jit(both)(rules, partial)
    assert all(map(np.array_equal, known, traced))


@settings(max_examples=4)
@given(problems())
def test_an_exchange_multiplies_by_the_rules_matrix(problem):
    rules, size = problem.rules(), VARIABLES * VALUES
    matrix = np.concatenate([np.zeros((3, size)), np.eye(VARIABLES).repeat(VALUES, 1)])
    matrix[rules.term_constraint, rules.term_literal] = scaled_weights(rules)

    @jax.jit
    def there_and_back(rules):
        blank, eye = np.full(VARIABLES, ar.BLANK), jnp.eye(size)
        update = lambda x: x.to_literals(x.to_constraints(eye))  # noqa: E731
        return update_candidates(rules, blank, np.ones(size, bool), eye, update)

    np.testing.assert_allclose(there_and_back(rules), matrix.T @ matrix, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("make", [ar.sudoku_rules, weighted_rules])
def test_packing_changes_neither_the_state_nor_its_gradient(make):
    rules, body = make(), ar.CandidateBody(4, 2)
    assert literal_table(rules) is not None
    generator, count = np.random.default_rng(0), rules.num_variables
    full = ar.generate_sudoku(1, 0).labels[0] if count == 81 else generator.integers(6, size=count)
    shown = generator.random(count) < np.linspace(0, 1, 12)[:, None]  # reaches every size
    givens = np.where(shown, full, ar.BLANK).astype(np.int32)
    params = jax.jit(body.init)(KEY, rules, ar.Instance(givens[0]))

    def result(rules, givens):
        def total(params):
            state = body.apply(params, rules, ar.Instance(givens), KEY)
            return jnp.sin(state).mean(), state

        return jax.grad(total, has_aux=True)(params)

    plain = jax.jit(jax.vmap(result, (None, 0)))(rules, givens)
    # Groups of two take the larger of their two sizes.
    packed = jax.jit(lambda x: jax.lax.map(lambda y: result(rules, y), x, batch_size=2))(givens)
    for expected, found in zip(*map(jax.tree.leaves, (plain, packed)), strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-5)


def test_the_quick_noise_is_uniform_and_differs_by_key():
    draws = np.array([quick_noise(jax.random.key(seed), 5000) for seed in range(4)])
    assert abs(np.sort(draws) - np.linspace(-0.5, 0.5, 5000)).max() < 0.03
    series = np.concatenate([draws[:, 1:], draws[:, :-1]])
    assert abs(np.corrcoef(series) - np.eye(8)).max() < 0.06


def test_the_quick_logarithm_and_its_slope_match_numpy():
    x = np.concatenate([-np.geomspace(1e-6, 1e9, 999), [0], np.geomspace(1e-6, 1e9, 999)])
    values, slopes = jax.vmap(jax.value_and_grad(signed_log))(x)
    np.testing.assert_allclose(values, np.sign(x) * np.log1p(abs(x)), atol=1e-4)
    np.testing.assert_allclose(slopes, 1 / (1 + abs(x)), rtol=1e-5)
