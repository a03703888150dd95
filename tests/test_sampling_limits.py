"""The time limit bounds each wait, and changes no sample. A counted clock stands in for time."""

import itertools
import json
from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from pysat.examples.genhard import PHP
from test_sample_command import dimacs
from test_sampling import COLOURS, DENSE, KEY, LOGITS, SINK_FREE, cnf_rules, random_clauses

import ablrefl_jax as ar
from ablrefl_jax.sampling import passes, timed
from ablrefl_jax.sampling.by_solver import Projection
from ablrefl_jax.sampling.choice import Plan, plan_sampling
from ablrefl_jax.sampling.layouts import make_layout
from ablrefl_jax.sampling.resampling import gibbs
from ablrefl_jax.solvers.budget import Budget, OutOfTime

SHOWN, CORNER = 20, 9


@pytest.fixture
def ticking(monkeypatch):
    """Each look at the clock takes a second."""
    clock = SimpleNamespace(monotonic=itertools.count().__next__)
    monkeypatch.setattr("ablrefl_jax.solvers.budget.time", clock)


def hard_corner():
    """Any draw can be completed, unless its first variables are all true: then pigeons must fit."""
    pigeons, guard = PHP(12), list(range(-CORNER, 0))
    clauses = [guard + [x + SHOWN * (1 if x > 0 else -1) for x in c] for c in pigeons.clauses]
    return SHOWN + pigeons.nv, clauses


@pytest.fixture
def short_trials(monkeypatch):
    monkeypatch.setattr("ablrefl_jax.sampling.choice._TRIALS", 32)
    monkeypatch.setattr("ablrefl_jax.sampling.choice._FEW", 1)


def test_a_hard_draw_ends_the_samples_and_is_not_passed_over(short_trials):
    variables, clauses = hard_corner()
    draw = partial(ar.sample, count=20_000, over=range(SHOWN), time_limit=2)
    found = draw(cnf_rules(variables, clauses))
    assert (found.status, found.exact) == (ar.Status.UNKNOWN, True)
    # The same rules but for one pigeon's need of a hole, so that the corner is easy, and feasible.
    easy = [[*clauses[0][:-1], -clauses[0][-1]], *clauses[1:]]
    every = draw(cnf_rules(variables, easy), count=len(found.samples) + 1).samples
    assert len(found.samples) and np.array_equal(found.samples, every[:-1])
    assert every[:, :CORNER].all(-1).tolist() == [False] * len(found.samples) + [True]


def test_the_command_prints_its_samples_and_then_unknown(ablrefl, tmp_path, short_trials):
    path = tmp_path / "corner.cnf"
    path.write_text(f"c ind {' '.join(map(str, range(1, SHOWN + 1)))} 0\n{dimacs(*hard_corner())}")
    code, output, error = ablrefl("sample", path, "-n", 20_000, "--time-limit", 2, "--json")
    *samples, last = map(json.loads, output.splitlines())
    assert (code, last) == (1, {"status": "unknown", "solution": None, "exact": False})
    assert {x["status"] for x in samples} == {"solved"}
    assert f"after {len(samples):,} samples" in error


@pytest.mark.parametrize("approximate", [False, True])
def test_the_limit_is_on_each_wait_and_not_on_the_whole(ticking, approximate):
    found = ar.sample(cnf_rules(6, SINK_FREE), 100_000, approximate=approximate, time_limit=200)
    assert (found.status, len(found.samples)) == (ar.Status.SOLVED, 100_000)


def test_blocks_that_stay_empty_are_no_progress(ticking):
    assert not list(Plan(ar.Status.SOLVED, block=lambda *_: [np.zeros((0, 1))]).draw(1, 50))


def test_the_solver_stops_looking_for_a_chains_start():
    variables, clauses = hard_corner()
    rules = cnf_rules(variables, clauses + [[x] for x in range(1, CORNER + 1)])
    starts = Projection(rules, np.arange(SHOWN)).solutions_near(
        np.ones((1, SHOWN), int), np.random.default_rng(0), Budget(None, 0.2)
    )
    with pytest.raises(OutOfTime):
        next(starts)


def test_a_slow_solvers_chains_come_sooner_but_the_same(monkeypatch):
    monkeypatch.setattr("ablrefl_jax.sampling.choice._MIN_FINISHED", 2)
    plan = plan_sampling(cnf_rules(8, DENSE), LOGITS, np.arange(8), 0, True, 60)
    (whole,) = plan.draw(32, np.inf)
    monkeypatch.setattr(Budget, "spent", 0.5)
    pieces = list(plan.draw(32, np.inf))
    assert len(pieces) == 32 and np.array_equal(np.concatenate(pieces), whole)


def test_compiled_loops_stop_when_time_is_up(ticking):
    never = cnf_rules(2, [[1, 2], [1, -2], [-1, 2], [-1, -2]])
    with pytest.raises(OutOfTime):
        timed.compile_resampling(never, np.zeros((2, 2)), 32, True)(KEY, 2**30, Budget(None, 9))
    with pytest.raises(OutOfTime):
        walk = timed.compile_sweeps(COLOURS, np.zeros((4, 3)), 32)
        walk(KEY, np.array([[0, 1, 0, 0]]), Budget(None, 3))


@pytest.mark.slow
@pytest.mark.parametrize("rules", [cnf_rules(8, DENSE), COLOURS], ids=["bits", "values"])
def test_pausing_changes_no_sample(monkeypatch, rules):
    monkeypatch.setattr(timed, "_SHORT_SLICE", 0)
    logits, budget = np.zeros(rules.domains.shape), Budget(None, None)
    samples, status = jax.device_get(ar.partial_rejection(rules, logits, KEY, 64, 5))
    starts = timed.compile_resampling(rules, logits, 64, exact=True)(KEY, 5, budget)
    assert np.array_equal(starts, samples[status == ar.Status.SOLVED])
    ends = timed.compile_sweeps(rules, logits, len(starts))(KEY, starts, budget)
    assert np.array_equal(ends, gibbs(rules, logits, KEY, starts).samples)


@pytest.mark.parametrize(("sign", "chance"), [(-1, 0.5), (1, 0.005)], ids=["slack", "tight"])
def test_a_long_clause_is_swept_in_few_passes_as_if_one_variable_at_a_time(sign, chance):
    size, chains = 400, 4
    clauses = [[sign * x for x in range(1, size + 1)], *random_clauses(0, size, 100)]
    clauses = [x for x in clauses if min(x) < -1 or len(x) == size]
    rules, logits = cnf_rules(size, clauses), np.log([[1 - chance, chance]] * size)
    layout, rows = make_layout(rules, logits, chains), np.zeros((chains, size), int)
    rows[:, 0] = 1
    before = passes.init_sweeps(layout.pack(rows))
    after = jax.jit(partial(passes.sweep, rules, layout, KEY, 1))(before)
    assert before.passes - after.passes < size / 4

    draw_key, order_key = jax.random.split(jax.random.fold_in(KEY, 0))
    ranks = np.asarray(jax.random.bits(order_key, (size,), np.uint32)) << size.bit_length()
    for row, offered in zip(rows, np.asarray(layout.unpack(layout.draw(draw_key))), strict=True):
        for i in np.argsort(ranks, kind="stable")[::-1]:
            old, row[i] = row[i], offered[i]
            if not all(any(row[abs(x) - 1] == (x > 0) for x in c) for c in clauses):
                row[i] = old
    assert np.array_equal(layout.unpack(after.state), rows)
