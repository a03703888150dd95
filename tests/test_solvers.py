import itertools
import os
import subprocess
import sys
import time

import numpy as np
import pytest
from hypothesis import given
from oracles import Problem, needs_prolog, partials, problems

from ablrefl_jax import (
    BLANK,
    PrologSolver,
    SatSolver,
    Status,
    all_different,
    at_most,
    make_rules,
    sudoku_rules,
)
from ablrefl_jax.solvers.conflicts import make_explainer


def ask(solver, givens, kept=None, budget=1.0):
    kept = np.full(len(givens), BLANK) if kept is None else kept
    answer = solver(np.array([givens]), np.array([kept]), np.array([budget]))
    return type(answer)(*(part[0] for part in answer))


def pigeons(holes):
    """Infeasible, and exponentially hard for a SAT solver to prove so."""
    return make_rules(
        holes + 1,
        holes,
        [at_most("holes", 1, [(i, hole) for i in range(holes + 1)]) for hole in range(holes)],
    )


@pytest.mark.parametrize("solver", [SatSolver, pytest.param(PrologSolver, marks=needs_prolog)])
@given(problems(), partials, partials)
def test_abduction_agrees_with_brute_force(solver, problem, givens, kept):
    kept = np.where(np.array(givens) == BLANK, kept, BLANK)
    answer = ask(solver(problem.rules()), givens, kept)
    if expected := problem.completions(givens, kept):
        assert answer.status == Status.SOLVED
        assert answer.solution.tolist() in expected
    else:
        assert answer.status == Status.INFEASIBLE
        assert not problem.completions(givens, np.where(answer.core, kept, BLANK))


@pytest.mark.parametrize("solver", [SatSolver, pytest.param(PrologSolver, marks=needs_prolog)])
def test_all_different_beside_other_rules_agrees_with_brute_force(solver):
    groups = [all_different("a", [0, 1, 2]), all_different("b", [2, 3])]
    rules = make_rules(4, 3, [*groups, at_most("c", 1, [(0, 1), (3, 1)])], {1: [0, 2]})
    every = np.array(list(itertools.product(range(3), repeat=4)))
    valid = [len({a, b, c}) == 3 and c != d and (a, d) != (1, 1) and b != 1 for a, b, c, d in every]
    rows = np.array(list(itertools.product(range(BLANK, 3), repeat=4)))
    fits = ((rows[:, None] == every[valid]) | (rows[:, None] == BLANK)).all(-1)
    answers = solver(rules)(rows, np.full_like(rows, BLANK), np.ones(len(rows)))
    assert np.array_equal(answers.status, np.where(fits.any(-1), Status.SOLVED, Status.INFEASIBLE))
    found = (answers.solution[:, None] == every[valid]).all(-1)
    assert np.array_equal((found & fits).any(-1), fits.any(-1))


def test_a_long_weighted_sum_is_encoded_exactly():
    weights = {(i, 1): w for i, w in enumerate([3, -2, 5, 1, 4, -1, 2, 6])}
    problem = Problem(8, 2, [(weights, 4, 9)], [[True, True]] * 8, 0)
    rows = np.array(list(itertools.product(range(2), repeat=8)))
    answers = SatSolver(problem.rules())(rows, np.full_like(rows, BLANK), np.ones(len(rows)))
    assert (answers.status == Status.SOLVED).tolist() == [problem.holds(row) for row in rows]


def test_an_answer_depends_on_no_other_query():
    # Nearly empty boards have many solutions, so any memory in the solver would show.
    generator = np.random.default_rng(0)
    boards = np.full((12, 81), BLANK)
    for board in boards:
        board[generator.choice(81, 6, replace=False)] = generator.permutation(9)[:6]
    solver, nothing = SatSolver(sudoku_rules()), np.full_like(boards, BLANK)
    forwards = solver(boards, nothing, np.ones(12)).solution
    backwards = solver(boards[::-1], nothing, np.ones(12)).solution
    assert (forwards != BLANK).all()
    assert np.array_equal(forwards, backwards[::-1])
    assert np.array_equal(forwards[5], ask(SatSolver(sudoku_rules()), boards[5]).solution)


def test_an_exhausted_budget_is_unknown_and_repeatable():
    solver, blank = SatSolver(pigeons(11), conflicts=3000), [BLANK] * 12
    first, second = ask(solver, blank), ask(solver, blank)
    assert first.status == Status.UNKNOWN
    assert first.spent == second.spent >= 1
    assert ask(SatSolver(pigeons(4)), [BLANK] * 5).status == Status.INFEASIBLE


def test_a_time_limit_ends_a_hopeless_search():
    started = time.monotonic()
    answer = ask(SatSolver(pigeons(16), conflicts=None, seconds=0.1), [BLANK] * 17)
    assert answer.status == Status.UNKNOWN
    assert time.monotonic() - started < 60  # unlimited, it would take years


def test_a_budget_of_zero_skips_the_row():
    assert ask(SatSolver(sudoku_rules(2)), [BLANK] * 16, budget=0.0).status == Status.UNKNOWN


@given(problems(), partials)
def test_a_conflict_is_infeasible_by_itself(problem, givens):
    explain = make_explainer(problem.rules())
    if problem.completions(givens):
        with pytest.raises(ValueError, match="no conflict"):
            explain(np.array(givens), None)
        return
    conflict = explain(np.array(givens), None)
    named = [problem.constraints[int(name.split()[1])] for name in conflict.rules]
    blamed = [value if i in conflict.positions else BLANK for i, value in enumerate(givens)]
    assert not problem._replace(constraints=named).completions(blamed)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="cannot pin to one core here")
def test_a_large_batch_on_one_core_does_not_hang():
    program = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import jax, numpy as np, ablrefl_jax as ar
givens = np.tile(ar.generate_sudoku(4, 0).givens, (500, 1)).astype(np.int32)
knowledge = ar.make_knowledge_base(ar.sudoku_rules(), propagate=False)
solve = jax.jit(jax.vmap(lambda g: knowledge.abduce(ar.Instance(g + 0), g * 0 - 1, 1.0)))
print(int((solve(givens).status == ar.Status.SOLVED).sum()))
"""
    assert subprocess.check_output([sys.executable, "-c", program], timeout=120) == b"2000\n"
