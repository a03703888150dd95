"""MiniSAT on long batches: its processes, the solvers that they keep, and its one long call."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from pysat.solvers import Minisat22
from test_solvers import pigeons

import ablrefl_jax as ar
from ablrefl_jax.solvers import sat_pool
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.solvers.cnf import encode
from ablrefl_jax.solvers.minisat import search

RULES = ar.sudoku_rules()
GIVENS, LABELS = ar.generate_sudoku(400, seed=5)
_DRAWS = np.random.default_rng(0).random((3, *GIVENS.shape))
# One solution, several or none; and kept values of which some are wrong.
BOARDS = np.where(_DRAWS[0] < 0.03, ar.BLANK, np.where(_DRAWS[1] < 0.002, 0, GIVENS))
KEPT = np.where((_DRAWS[2] < 0.1) & (BOARDS < 0), np.where(_DRAWS[2] < 0.01, 0, LABELS), ar.BLANK)


def ask(solver, rows=slice(None), share=1.0):
    return solver(BOARDS[rows], KEPT[rows], np.full(len(BOARDS), share)[rows])


@pytest.fixture(autouse=True)
def processes_on_any_machine(monkeypatch):
    monkeypatch.setattr("ablrefl_jax.solvers.sat.usable_cores", lambda: 2)


def by_new_solvers(**options):
    """With so small a share of the budget, no solver is kept."""
    solver = ar.SatSolver(RULES, conflicts=1_000_000, **options)
    parts = [ask(solver, slice(start, start + 40), 0.1) for start in range(0, len(BOARDS), 40)]
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


@pytest.mark.parametrize("only_unique", [False, True])
def test_a_long_batch_gets_the_answers_of_new_solvers_in_any_order(only_unique):
    solver, expected = (
        ar.SatSolver(RULES, only_unique=only_unique),
        by_new_solvers(only_unique=only_unique),
    )
    assert len(set(expected.status)) == 2 + only_unique
    for order in (slice(None), slice(None, None, -1)):
        for found, wanted in zip(ask(solver, order), expected, strict=True):
            assert np.array_equal(found, wanted[order])


def test_under_a_time_limit_the_verdicts_solutions_and_cores_are_still_right():
    found = ask(ar.SatSolver(RULES, None, 60.0))
    assert np.array_equal(found.status, by_new_solvers().status)
    solved, fixed = found.status == ar.Status.SOLVED, np.maximum(BOARDS, KEPT)
    assert ((fixed == found.solution) | (fixed == ar.BLANK))[solved].all()
    assert not any(ar.breaks_rules(RULES, x) for x in found.solution[solved])
    cores = np.where(found.core, KEPT, ar.BLANK)[~solved]
    again = ar.SatSolver(RULES)(BOARDS[~solved], cores, np.ones(len(cores)))
    assert (again.status == ar.Status.INFEASIBLE).all()


def test_a_process_that_died_is_replaced():
    solver = ar.SatSolver(RULES)
    before, (_, idle) = ask(solver), sat_pool._pool(os.getpid())
    worker = idle.borrow(None)
    worker.end()
    idle.put(worker)
    assert np.array_equal(ask(solver).solution, before.solution)


UNGUARDED = """
import sys, numpy as np, ablrefl_jax as ar, ablrefl_jax.solvers.sat
ablrefl_jax.solvers.sat.usable_cores = lambda: 2
import pathlib; sys.path.append(pathlib.Path("lib"))
print("once", flush=True)
holes = [ar.at_most("", 1, [(i, hole) for i in range(17)]) for hole in range(16)]
solver, blank = ar.SatSolver(ar.make_rules(17, 16, holes), None), np.full((64, 17), -1)
print(set(solver(blank * 0, blank, np.ones(64)).status.tolist()), flush=True)
try:
    solver(blank, blank, np.ones(64))  # would take years
except KeyboardInterrupt:
    print(set(solver(blank * 0, blank, np.ones(64)).status.tolist()), flush=True)
"""


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_unguarded_script_runs_once_survives_ctrl_c_and_leaves_no_process(tmp_path, ending):
    (tmp_path / "script.py").write_text(
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + UNGUARDED
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, tmp_path / "script.py"], **pipes) as job:
        assert [job.stdout.readline() for _ in range(2)] == ["once\n", "{2}\n"]
        time.sleep(1)
        job.send_signal(ending)
        # The workers share its standard error, which so ends only when they all have.
        assert job.communicate(timeout=120) == ("{2}\n" * (ending == signal.SIGINT), "")


def test_a_long_search_is_one_call_and_the_solver_serves_again_after_its_interrupt():
    calls = []

    class Counting(Minisat22):
        def solve_limited(self, *arguments, **options):
            calls.append(arguments)
            return super().solve_limited(*arguments, **options)

    with Counting(bootstrap_with=encode(pigeons(12)).clauses) as solver:
        assert search(solver, [], Budget(20_000, None)) is None
        assert len(calls) == 2  # a quick try, and the rest
        assert search(solver, [], Budget(None, 0.3)) is None
        assert search(solver, [1, 13], Budget(None, None)) is False
