"""What is particular to the Prolog solver. test_solvers.py holds it to brute force."""

import numpy as np
import pytest
from oracles import PUZZLE, SOLUTION, json_lines, needs_prolog
from test_solvers import ask, pigeons

import ablrefl_jax as ar

pytestmark = needs_prolog
BLANKS = [ar.BLANK] * 12


def test_all_different_is_posted_as_one_constraint():
    """Only `all_distinct` sees at once that twelve variables cannot share eleven values."""
    name = "x'), halt. %"
    rules = ar.make_rules(12, 12, [ar.all_different(name, range(12))], np.arange(12) < 11)
    assert ask(ar.PrologSolver(rules, 10**6), BLANKS).status == ar.Status.INFEASIBLE


@pytest.mark.parametrize("limits", [(10**5, None), (None, 0.2)])
def test_an_exhausted_budget_is_unknown_and_the_process_goes_on(limits):
    solver = ar.PrologSolver(pigeons(11), *limits)
    assert ask(solver, BLANKS).status == ar.Status.UNKNOWN
    assert ask(solver, [0] * 12).status == ar.Status.INFEASIBLE


def test_an_answer_depends_on_no_other_query():
    solver, generator = ar.PrologSolver(ar.sudoku_rules(2)), np.random.default_rng(0)
    boards = np.where(np.eye(16)[:8], generator.integers(4, size=(8, 1)), ar.BLANK)
    nothing, whole = np.full_like(boards, ar.BLANK), np.ones(8)
    forwards = solver(boards, nothing, whole).solution
    assert (forwards != ar.BLANK).all()
    assert np.array_equal(forwards, solver(boards[::-1], nothing, whole).solution[::-1])


def test_a_process_that_dies_is_an_error_and_is_replaced():
    solver = ar.PrologSolver(pigeons(3))
    ask(solver, BLANKS[:4])
    process = solver._pool.borrow(solver._start)
    process.kill()
    process.wait()
    solver._pool.put(process)
    with pytest.raises(OSError, match="swipl ended without an answer"):
        ask(solver, BLANKS[:4])
    assert ask(solver, BLANKS[:4]).status == ar.Status.INFEASIBLE


@pytest.mark.slow
def test_the_command_solves_with_prolog_or_says_why_not(ablrefl, tmp_path, monkeypatch):
    (tmp_path / "boards").write_text(f"{PUZZLE}\n{'0' * 81}\n")
    command = "solve", "sudoku", tmp_path / "boards", "--solver", "prolog", "--json"
    code, output, _ = ablrefl(*command)
    puzzle, empty = json_lines(output)
    assert (code, "".join(map(str, puzzle["solution"]))) == (0, SOLUTION)
    assert (empty["status"], empty["solver_calls"] > 0) == ("solved", True)

    # This process keeps a solver for each choice of options, so ask for new ones.
    monkeypatch.setenv("PATH", str(tmp_path))
    code, output, error = ablrefl(*command, "--time-limit", 11)
    assert (code, output, "swi-prolog-nox" in error) == (2, "", True)
    (tmp_path / "swipl").write_text("#!/bin/sh\nexit 3\n")
    (tmp_path / "swipl").chmod(0o755)
    code, output, error = ablrefl(*command, "--time-limit", 12)
    assert (code, output, "swipl ended" in error) == (2, "", True)
