import functools

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import VARIABLES, assignments, partials, problems

from ablrefl_jax import (
    BLANK,
    Instance,
    SatSolver,
    Status,
    generate_sudoku,
    make_knowledge_base,
    rectify,
    sudoku_rules,
)

pytestmark = pytest.mark.usefixtures("quick_compile")

RULES = sudoku_rules()
GIVENS, LABELS = (x.astype(np.int32) for x in generate_sudoku(8, seed=1))
WRONG = (LABELS + 1) % 9
NONE, ALL = np.zeros((8, 81), bool), np.ones((8, 81), bool)


@functools.cache
def compiled(solver=None, once=False):
    repair = functools.partial(
        rectify, make_knowledge_base(RULES, solver, propagate=solver is None), once=once
    )
    return jax.jit(jax.vmap(repair))


@pytest.mark.slow
@settings(max_examples=12)
@given(problems(), st.lists(st.tuples(partials, assignments), min_size=8, max_size=8))
def test_any_intuition_ends_in_what_brute_force_finds(problem, cases):
    givens, intuitions = np.array(cases).swapaxes(0, 1)
    flags = np.random.default_rng(0).random((8, VARIABLES)) < 0.3
    repair = functools.partial(rectify, make_knowledge_base(problem.rules()))
    results = jax.jit(jax.vmap(repair))(Instance(givens), intuitions, flags)
    for each, status, solution in zip(givens, results.status, results.solution, strict=True):
        expected = problem.completions(each)
        assert status == (Status.SOLVED if expected else Status.INFEASIBLE)
        assert solution.tolist() in (expected or [[BLANK] * VARIABLES])


@pytest.mark.slow
@settings(max_examples=8)
@given(problems(objective=True).filter(lambda x: np.any(x.objective)), partials, assignments)
def test_flagging_everything_under_an_objective_gives_the_optimum(problem, givens, intuition):
    repair = jax.jit(functools.partial(rectify, make_knowledge_base(problem.rules())))
    result = repair(Instance(np.array(givens)), np.array(intuition), np.ones(VARIABLES, bool))
    if expected := problem.completions(givens):
        assert result.status == (Status.OPTIMAL if BLANK in givens else Status.SOLVED)
        assert result.solution.tolist() in expected
        assert problem.value(result.solution) == max(map(problem.value, expected))
    else:
        assert result.status == Status.INFEASIBLE


def test_a_valid_intuition_needs_no_solver():
    result = compiled()(Instance(GIVENS), LABELS, ALL)
    assert np.array_equal(result.solution, LABELS)
    assert not result.solver_calls.any()
    assert not result.flagged.any()


def test_unflagged_errors_are_released_down_to_the_givens():
    result = compiled()(Instance(GIVENS), WRONG, NONE)
    assert np.array_equal(result.solution, LABELS)
    assert (result.solver_calls > 1).all()
    assert not result.flagged.any()


def test_one_call_is_unknown_rather_than_infeasible_when_an_error_was_kept():
    flags = np.concatenate([NONE[:4], ALL[4:]])
    result = compiled(once=True)(Instance(GIVENS), WRONG, flags)
    assert result.status.tolist() == [Status.UNKNOWN] * 4 + [Status.SOLVED] * 4
    assert (result.solution[:4] == BLANK).all()
    assert (result.solver_calls == 1).all()
    assert np.array_equal(result.flagged, flags & (GIVENS == BLANK))


@pytest.mark.slow
@pytest.mark.parametrize("lie", [WRONG[0], LABELS[0][::-1], np.full(81, BLANK)])
def test_a_lying_solver_is_not_believed(lie):
    honest = SatSolver(RULES)

    def liar(*query):
        answer = honest(*query)
        answer.status[:], answer.solution[:] = Status.SOLVED, lie
        return answer

    result = compiled(liar)(Instance(GIVENS), WRONG, ALL)
    assert (result.status == Status.UNKNOWN).all()
    assert (result.solution == BLANK).all()
