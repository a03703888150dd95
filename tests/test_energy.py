import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from oracles import VALUES, VARIABLES, assignments, problems

import ablrefl_jax as ar
from ablrefl_jax.rules.energy import rules_energy

energy_and_slope = jax.jit(jax.value_and_grad(rules_energy, 1))


def sure(assignment, values=2):
    return 200 * np.eye(values, dtype=np.float32)[list(assignment)]


def check(rules, logits, holds):
    energy, slope = energy_and_slope(rules, logits)
    total = energy * rules.num_variables
    assert abs(total) < 0.01 if holds else total > 5
    assert np.isfinite(slope).all()


@given(problems(), assignments)
def test_sure_values_have_energy_exactly_if_they_break_a_constraint(problem, values):
    problem = problem._replace(domains=[[True] * VALUES] * VARIABLES)
    check(problem.rules(), sure(values, VALUES), problem.holds(values))


@pytest.mark.parametrize("weights", [[1] * 5, [3, 3, 3, 4, 7], [2**28, 2**28, -(2**28), 1, -1]])
def test_every_bound_is_felt_to_the_unit(weights):
    literals = [(i, 1) for i in range(5)]
    for values in itertools.product(range(2), repeat=5):
        count = int(np.dot(values, weights))
        for bound in (count - 1, count, count + 1):
            for lower, upper in ((None, bound), (bound, None), (bound, bound), (bound + 1, bound)):
                rules = ar.make_rules(5, 2, [ar.bounded_count("", literals, lower, upper, weights)])
                holds = (lower is None or lower <= count) and (upper is None or count <= upper)
                check(rules, sure(values), holds)


@pytest.mark.parametrize(("lower", "upper"), [(1, None), (None, -1), (0, 0)])
def test_a_count_of_nothing_is_zero(lower, upper):
    rules = ar.make_rules(1, 2, [ar.bounded_count("", [], lower, upper)])
    check(rules, sure([0]), holds=lower == 0)


@pytest.mark.parametrize("start", [-3.0, 3.0])
def test_descent_settles_on_a_solution(start):
    literals, weights = [(i, 1) for i in range(12)], np.arange(12) % 4 + 1
    groups = [ar.exactly("five", 5, literals), ar.at_most("cost", 9, literals, weights)]
    rules = ar.make_rules(12, 2, groups)
    logits = np.float32(np.random.default_rng(0).normal(size=(12, 2)) + np.array([0, start]))
    for _ in range(300):
        logits -= 3 * np.asarray(energy_and_slope(rules, logits)[1])
    chosen = logits.argmax(-1)
    assert chosen.sum() == 5 and chosen @ weights <= 9


def plain_rules():
    groups = [
        ar.all_different("permutation", range(3)),
        ar.all_different("pair", [2, 3]),
        ar.all_different("alone", [3]),
        ar.exactly("one", 1, [(0, 0), (1, 2), (3, 1)]),
        ar.clause("either", [(0, 1), (0, 1), (2, 2)], [(3, 0)]),
        ar.clause("unit", [], [(1, 1)]),
        ar.forbidden_pairs("apart", [((0, 2), (3, 2))]),
    ]
    return ar.make_rules(4, 3, groups)


def test_the_energy_of_plain_rules_is_the_one_behind_the_published_figures():
    logits = np.float32(np.random.default_rng(0).normal(size=(4, 3)))
    found = [energy_and_slope(plain_rules(), scale * logits)[0] for scale in (1, 4)]
    assert found == pytest.approx([1.003937, 1.279835], rel=1e-5)
