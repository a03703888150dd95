import functools
import itertools

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import VALUES, VARIABLES, partials, problems

import ablrefl_jax as ar
from ablrefl_jax.reflection.targets import nearest_solution

NAMES, COLOURS = ["a", "b", "c"], ["red", "green", "blue"]
literals = st.lists(
    st.sampled_from(list(itertools.product(NAMES, COLOURS))), min_size=2, max_size=4, unique=True
)
EVERY = np.array(list(itertools.product(range(3), repeat=3)))
check_all = jax.jit(jax.vmap(ar.breaks_rules, (None, 0)))


@settings(max_examples=10)
@given(literals, st.integers(0, 2))
def test_each_builder_means_what_it_says(some, k):
    def count(x, among=some):
        return sum(x[variable] == value for variable, value in among)

    meanings = [
        (ar.exactly("r", k, some), lambda x: count(x) == k),
        (ar.at_most("r", k, some), lambda x: count(x) <= k),
        (ar.at_least("r", k, some), lambda x: count(x) >= k),
        (
            ar.clause("r", some[:k], some[k:]),
            lambda x: count(x, some[:k]) or count(x, some[k:]) < len(some[k:]),
        ),
        (ar.forbidden_pairs("r", itertools.combinations(some, 2)), lambda x: count(x) < 2),
        (ar.all_different("r", NAMES[: k + 1]), lambda x: len({x[v] for v in NAMES[: k + 1]}) > k),
    ]
    for group, holds in meanings:
        rules = ar.make_rules(NAMES, COLOURS, [group])
        assert check_all(rules, EVERY).tolist() == [not holds(ar.named(rules, x)) for x in EVERY]


@pytest.mark.parametrize(
    ("groups", "options", "message"),
    [
        (lambda: [ar.at_most("few", 1, [("a", "gren")])], {}, "'few' names 'gren'.* mean 'green'"),
        (lambda: [ar.at_most("few", 1, [("red", "a")])], {}, "'red', which is not a variable"),
        (lambda: [ar.at_most("few", 1, ["ab"])], {}, r"\(variable, value\) pairs"),
        (lambda: [ar.exactly("five", 5, [("a", "red")])], {}, "'five' can never hold"),
        (lambda: [ar.clause("none")], {}, "'none' can never hold"),
        (lambda: [ar.forbidden_pairs("p", [(("a", "red"),) * 2])], {}, "two different"),
        (lambda: [ar.all_different(NAMES, "name")], {}, "name comes first"),
        (lambda: [[ar.all_different("nested", NAMES)]], {}, "flat list"),
        (list, {"domains": {"a": []}}, "domain of 'a' is empty"),
        (list, {"objective": {("a", "red"): 0.5}}, "whole numbers"),
        (list, {"objective": {("a", "red"): 2**40}}, "stay within"),
    ],
)
def test_mistakes_are_caught_as_the_rules_are_built(groups, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ar.make_rules(NAMES, COLOURS, groups(), **options)


def test_explanations_use_the_users_names():
    groups = [ar.all_different("a-b", "ab"), ar.clause("b is red", [("b", "red")])]
    rules = ar.make_rules(NAMES, COLOURS, groups, domains={"c": ["blue"]})

    def explain(**givens):
        return ar.explain(rules, ar.make_instance(rules, givens).givens)

    assert explain(a="green") is None
    assert explain(a="red", c="blue") == "a = red cannot hold under 'a-b', 'b is red'"
    assert explain(c="red") == "c = red cannot hold under the domains"
    hopeless = ar.make_rules(NAMES, COLOURS, [groups[1], ar.at_most("no red", 0, [("b", "red")])])
    assert ar.explain(hopeless, [ar.BLANK] * 3) == "nothing satisfies 'b is red', 'no red'"


@given(problems(), partials)
def test_the_checker_both_solvers_and_brute_force_agree(problem, givens):
    rules, expected = problem.rules(), problem.completions(givens)
    every = np.array(list(itertools.product(range(VALUES), repeat=VARIABLES)))
    assert every[~np.asarray(check_all(rules, every))].tolist() == problem.completions()
    for solver in (ar.SatSolver, ar.CpSatSolver):
        answer = solver(rules)(np.array([givens]), np.full((1, VARIABLES), ar.BLANK), np.ones(1))
        assert answer.status[0] == (ar.Status.SOLVED if expected else ar.Status.INFEASIBLE)
        assert answer.solution[0].tolist() in (expected or [[ar.BLANK] * VARIABLES])


@pytest.mark.slow
@pytest.mark.parametrize("objective", [False, True])
@settings(max_examples=3)
@given(data=st.data())
def test_a_batch_of_different_rules_and_sizes_is_solved_row_by_row(objective, data):
    each = data.draw(st.lists(problems(objective), min_size=6, max_size=6))
    larger = ar.make_rules(
        5, 5, [ar.all_different("all", range(5))], objective=np.eye(5) * objective
    )
    rules = [problem.rules() for problem in each] + [larger]
    batch = ar.stack_instances([ar.make_instance(x) for x in rules], rules)
    repair = jax.jit(jax.vmap(functools.partial(ar.rectify, ar.make_knowledge_base(batch.rules))))
    results = repair(batch, np.zeros((7, 5), int), np.ones((7, 5), bool))
    assert sorted(results.solution[-1].tolist()) == list(range(5))
    for problem, status, solution in zip(each, results.status, results.solution, strict=False):
        if expected := problem.completions():
            assert solution[:VARIABLES].tolist() in expected
            assert problem.value(solution[:VARIABLES]) == max(map(problem.value, expected))
        else:
            assert status == ar.Status.INFEASIBLE


def test_the_target_keeps_what_the_network_is_surest_of():
    rules = ar.make_rules(6, 6, [ar.all_different("all", range(6))])
    target = jax.jit(functools.partial(nearest_solution, ar.make_knowledge_base(rules)))
    for seed in range(5):
        wanted = np.random.default_rng(seed).permutation(6)
        proposed = np.where(np.arange(6) == seed, wanted[5], wanted)
        logits = np.eye(6)[proposed] * np.where(np.arange(6) == seed, 1, 5)[:, None]
        proposal = ar.Proposal(logits, np.zeros(6))
        assert np.array_equal(target(ar.make_instance(rules), proposal), wanted)


@pytest.mark.slow
def test_fit_learns_without_labels_and_reopens_its_run(tmp_path):
    rules, (givens, labels) = ar.sudoku_rules(2), ar.generate_sudoku(400, seed=0, box=2)
    settings = {"steps": 150, "width": 8, "rounds": 4, "out": tmp_path / "run"}
    solver, unseen = ar.fit(rules, ar.Instance(givens[:300]), **settings), ar.Instance(givens[300:])
    assert np.mean(solver.propose(unseen).intuition == labels[300:]) > 0.95
    assert np.array_equal(solver.solve(unseen).solution, labels[300:])
    again = ar.fit(rules, ar.Instance(givens[:300]), report=pytest.fail, **settings)
    assert np.array_equal(again.propose(unseen).logits, solver.propose(unseen).logits)
    with pytest.raises(ar.InputError, match="other data"):
        ar.fit(rules, unseen, **settings)
