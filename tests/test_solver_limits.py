"""Rules at the edges: those that nothing meets, and those too large for a SAT encoding."""

import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import Problem, needs_prolog, partials, problems

import ablrefl_jax as ar
from ablrefl_jax.solvers import cnf
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.solvers.cpsat_conflicts import find_clash

SOLVERS = [ar.SatSolver, ar.CpSatSolver, pytest.param(ar.PrologSolver, marks=needs_prolog)]
ROWS = np.array(list(itertools.product(range(ar.BLANK, 2), repeat=2)))
DEGENERATE = [
    Problem(2, 2, [(weights, lower, upper), *others], [[True, True]] * 2, 0)
    for weights in ({}, {(0, 1): 0}, {(0, 1): 1}, {(0, 0): 1, (0, 1): 1}, {(0, 1): 2, (1, 1): -2})
    for lower, upper in ((1, 9), (-9, -1), (0, 0), (1, 0), (2, 2))
    for others in ([], [({(0, 0): 1, (1, 0): 1}, 0, 1)])
]


@pytest.mark.parametrize("solver", SOLVERS)
def test_empty_sums_and_crossed_bounds_agree_with_brute_force(solver):
    # Each Prolog solver starts a process.
    for problem in DEGENERATE[: 12 if solver is ar.PrologSolver else None]:
        answers = solver(problem.rules())(ROWS, np.full_like(ROWS, ar.BLANK), np.ones(len(ROWS)))
        for row, status, solution in zip(ROWS, answers.status, answers.solution, strict=True):
            expected = problem.completions(row)
            assert status == (ar.Status.SOLVED if expected else ar.Status.INFEASIBLE), problem
            assert not expected or solution.tolist() in expected


@pytest.mark.slow
@pytest.mark.parametrize("problem", DEGENERATE[:6] + DEGENERATE[26:28] + DEGENERATE[46:48])
def test_propagation_and_the_checker_see_empty_sums_and_crossed_bounds(problem, quick_compile):
    rules = problem.rules()

    def verdicts(rules, row):
        return ar.propagate(rules, row).status, ar.breaks_rules(rules, row)

    # Known rules and traced ones take different paths.
    known = jax.jit(jax.vmap(lambda row: verdicts(rules, row)))(ROWS)
    traced = jax.jit(jax.vmap(verdicts, (None, 0)))(rules, ROWS)
    possible, whole = np.array([bool(problem.completions(x)) for x in ROWS]), ROWS.min(-1) >= 0
    for status, breaks in jax.device_get([known, traced]):
        for refuted in (status == ar.Status.INFEASIBLE, breaks):
            assert np.array_equal(refuted[possible | whole], ~possible[possible | whole])
        assert possible[status == ar.Status.SOLVED].all()


def test_nothing_is_optimal_under_a_rule_that_nothing_meets():
    rules = ar.make_rules(2, 2, [ar.bounded_count("x", [], lower=1)], objective=[0, 1])
    answers = ar.CpSatSolver(rules)(ROWS, np.full_like(ROWS, ar.BLANK), np.ones(len(ROWS)))
    assert (answers.status == ar.Status.INFEASIBLE).all()
    assert ar.explain(rules, ROWS[0]) == "nothing satisfies 'x'"


@given(st.lists(st.integers(-40, 40), min_size=1, max_size=12), st.integers(-60, 60), st.booleans())
def test_the_partial_sums_are_counted_as_the_encoding_builds_them(weights, bound, is_upper):
    literals, bounds = [(i, 1) for i in range(len(weights))], (None, bound)
    group = ar.bounded_count("", literals, *(bounds if is_upper else bounds[::-1]), weights)
    rules = ar.make_rules(len(weights), 2, [group])
    built = cnf.encode(rules).num_booleans - rules.domains.size
    counted = cnf.partial_sums(rules, 10**6)
    assert built == counted + 1 if counted else built <= 2 * len(weights) + 1  # 1 for the start


def test_a_large_sudoku_stays_with_minisat():
    assert cnf.partial_sums(ar.sudoku_rules(4), 10**6) == 0


def quotas():
    """A hundred rules of "at most 400 of 900", and a demand."""
    generator = np.random.default_rng(0)
    members = np.array([generator.permutation(1000)[:900] for _ in range(100)])
    groups = [
        ar.at_most(f"quota {i}", 400, [(x, 1) for x in row])
        for i, row in enumerate(members.tolist())
    ]
    groups.append(ar.at_least("demand", 300, [(x, 1) for x in range(1000)]))
    return ar.make_rules(1000, 2, groups), members


PRICES = np.random.default_rng(0).integers(1000, 10_000, 40)
BUDGET = int(PRICES.sum() // 2)


def shopping(least):
    items = [(i, 1) for i in range(40)]
    groups = [ar.at_most("budget", BUDGET, items, PRICES), ar.at_least("enough", least, items)]
    return ar.make_rules(40, 2, [*groups, ar.clause("spare", items[:2])])


def test_many_long_counts_are_refused_unbuilt_by_minisat_and_solved_by_default(monkeypatch):
    monkeypatch.setattr(cnf, "_counter", pytest.fail)
    rules, members = quotas()
    with pytest.raises(ar.InputError, match=r"partial sums.*CpSatSolver"):
        ar.SatSolver(rules)
    empty = ar.make_instance(rules)
    chosen = np.asarray(ar.make_knowledge_base(rules).abduce(empty, empty.givens, 1.0).solution)
    assert chosen.sum() >= 300 and chosen[members].sum(-1).max() <= 400


def test_each_instance_gets_the_solver_that_suits_its_rules():
    affordable = np.searchsorted(np.sort(PRICES).cumsum(), BUDGET, "right")
    small = ar.make_rules(2, 2, [ar.all_different("", range(2))])
    each = [shopping(affordable), shopping(affordable + 1), small]
    assert list(map(cnf.has_large_encoding, each)) == [True, True, False]
    batch = ar.stack_instances([ar.make_instance(rules) for rules in each], each)
    abduce = jax.vmap(ar.make_knowledge_base(batch.rules).abduce, (0, 0, None))
    status, solution = jax.device_get(abduce(batch, batch.givens, 1.0))[:2]
    assert status.tolist() == [ar.Status.SOLVED, ar.Status.INFEASIBLE, ar.Status.SOLVED]
    assert solution[0].sum() == affordable and solution[0] @ PRICES <= BUDGET


def test_a_budget_with_large_prices_is_explained():
    assert ar.explain(shopping(20), [ar.BLANK] * 40) is None
    assert ar.explain(shopping(35), [ar.BLANK] * 40) == "nothing satisfies 'budget', 'enough'"
    facts, rule = ar.explain(shopping(20), [1] * 40, None).split(" cannot hold under ")
    blamed = PRICES[[int(fact.split()[0]) for fact in facts.split(", ")]]
    assert rule == "'budget'"
    assert blamed.sum() - blamed.min() <= BUDGET < blamed.sum()


@given(problems(objective=True), partials)
def test_cp_sat_finds_a_clash_from_which_nothing_can_be_left_out(problem, givens):
    def is_possible(positions, groups):
        kept = [x if i in positions else ar.BLANK for i, x in enumerate(givens)]
        part = problem._replace(constraints=[problem.constraints[i] for i in groups])
        return bool(part.completions(kept))

    clash = find_clash(problem.rules(), np.array(givens), Budget(None, None))
    assert (clash is None) == bool(problem.completions(givens))
    if clash is not None:
        positions, groups = map(set, clash)
        assert not is_possible(positions, groups)
        assert all(is_possible(positions - {x}, groups) for x in positions)
        assert all(is_possible(positions, groups - {x}) for x in groups)
