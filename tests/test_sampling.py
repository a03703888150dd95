"""The samplers and their learning, against enumeration."""

import itertools
from functools import partial

import flax.linen as nn
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import chisquare

import ablrefl_jax as ar
from ablrefl_jax.sampling.extremal import is_extremal
from ablrefl_jax.sampling.resampling import corrected_nelson, gibbs

KEY = jax.random.key(0)


def cnf_rules(variables, clauses):
    literals = ([(abs(x) - 1, int(x > 0)) for x in clause] for clause in clauses)
    return ar.make_rules(variables, 2, [ar.clause("c", x) for x in literals])


def random_clauses(seed, variables, count, width=3):
    generator = np.random.default_rng(seed)
    chosen = [generator.choice(variables, width, replace=False) + 1 for _ in range(count)]
    return (np.array(chosen) * generator.choice([-1, 1], (count, width))).tolist()


def truth_table(variables, clauses):
    rows = np.array(list(itertools.product((0, 1), repeat=variables)))
    return rows, np.array([np.any([rows[:, abs(x) - 1] == (x > 0) for x in c], 0) for c in clauses])


def models(variables, clauses):
    rows, holds = truth_table(variables, clauses)
    return rows[holds.all(0)]


def shares(solutions, logits):
    return softmax(logits[np.arange(solutions.shape[1]), solutions].sum(-1))


def p_value(samples, solutions, logits):
    counts = (np.asarray(samples)[:, None] == solutions).all(-1).sum(0)
    assert counts.sum() == len(samples), "a sample is no solution"
    return chisquare(counts, len(samples) * shares(solutions, logits)).pvalue


DENSE = random_clauses(3, 8, 12)  # single flips connect its solutions
SINK_FREE = [[1, 2, 3], [-1, 4, 5], [-2, -4, 6], [-3, -5, -6]]  # orientations of K4
LOGITS = np.random.default_rng(0).normal(0, 0.4, (8, 2))
COLOURS = ar.make_rules(
    4,
    3,
    [
        ar.all_different("pair", [0, 1]),
        ar.at_most("cost", 3, [(1, 2), (2, 2), (3, 0), (3, 1)], [2, 2, 1, 2]),
        ar.clause("if", [(2, 0)], fails=[(3, 2)]),
    ],
    domains={0: [0, 1]},
)
COLOURINGS = np.array(
    [
        (a, b, c, d)
        for a, b, c, d in itertools.product(range(2), *[range(3)] * 3)
        if a != b and 2 * (b == 2) + 2 * (c == 2) + [1, 2, 0][d] <= 3 and (d != 2 or c == 0)
    ]
)


def draw(sampler, rules, logits, traced=False):
    run = partial(sampler, count=20_001)
    drawn = (
        jax.jit(run)(rules, logits, KEY) if traced else jax.jit(partial(run, rules))(logits, KEY)
    )
    assert (drawn.status == ar.Status.SOLVED).all()
    return drawn.samples


@pytest.mark.slow
@pytest.mark.parametrize("traced", [False, True], ids=["bits", "values"])
def test_off_extremal_rules_nelson_is_biased_and_the_others_are_not(traced):
    rules, solutions = cnf_rules(8, DENSE), models(8, DENSE)
    assert p_value(draw(ar.nelson, rules, LOGITS, traced), solutions, LOGITS) < 1e-9
    for sampler in (ar.partial_rejection, partial(corrected_nelson, sweeps=40)):
        assert p_value(draw(sampler, rules, LOGITS, traced), solutions, LOGITS) > 1e-3


def test_on_extremal_rules_nelson_is_exact_and_the_default():
    found = ar.sample(cnf_rules(6, SINK_FREE), 20_000, LOGITS[:6])
    assert (found.method, found.exact) == ("NELSON", True)
    assert p_value(found.samples, models(6, SINK_FREE), LOGITS[:6]) > 1e-3


def test_counting_constraints_and_domains_are_sampled_exactly():
    logits = np.random.default_rng(1).normal(0, 0.5, (4, 3))
    assert p_value(draw(ar.partial_rejection, COLOURS, logits), COLOURINGS, logits) > 1e-3
    assert p_value(ar.sample(COLOURS, 20_000, logits).samples, COLOURINGS, logits) > 1e-3


def test_what_finishes_within_few_rounds_is_still_exact_and_the_rest_is_unknown():
    run = partial(ar.partial_rejection, cnf_rules(8, DENSE), count=40_000, max_rounds=1)
    samples, status = jax.device_get(jax.jit(run)(LOGITS, KEY))
    assert (samples[status == ar.Status.UNKNOWN] == ar.BLANK).all()
    assert 0.1 < status.mean() < 0.9
    assert p_value(samples[status == ar.Status.SOLVED], models(8, DENSE), LOGITS) > 1e-3


@given(st.integers(0, 10**6))
def test_extremality_is_that_of_brute_force(seed):
    clauses = random_clauses(seed, 5, 3, width=2 + seed % 2)
    broken = ~truth_table(5, clauses)[1]
    clash = [
        (broken[i] & broken[j]).any() and bool({*map(abs, clauses[i])} & {*map(abs, clauses[j])})
        for i, j in itertools.combinations(range(3), 2)
    ]
    assert is_extremal(cnf_rules(5, clauses)) == (not any(clash))


@pytest.mark.parametrize(
    ("clauses", "few", "method"),
    [
        (DENSE, 2000, "enumeration"),
        (DENSE, 1, "rejection by the solver"),
        ([[1, 2, 3], [1, 4], [-5, 1], [-5, 2], [5, -1, -2]], 1, "partial rejection"),
    ],
)
def test_a_sampling_set_is_weighed_by_itself(monkeypatch, clauses, few, method):
    monkeypatch.setattr("ablrefl_jax.sampling.choice._FEW", few)
    found = ar.sample(cnf_rules(8, clauses), 10_000, LOGITS, over=range(4))
    assert (found.method, found.exact) == (method, True)
    projected = np.unique(models(8, clauses)[:, :4], axis=0)
    assert p_value(found.samples, projected, LOGITS) > 1e-3


@pytest.mark.parametrize(
    ("names", "over"),
    [
        ([1, 2, 3], [3, 1]),
        ([2, 1, 0], np.array([0, 2])),
        ("abc", ["c", "a"]),
        ("abc", jax.numpy.array([2, 0])),
        ([(0, 0), (0, 1), (1, 0)], [(1, 0), (0, 0)]),
    ],
)
def test_a_sampling_set_names_its_variables(names, over):
    rules = ar.make_rules(names, 3, [], domains=np.eye(3, dtype=bool))
    assert ar.sample(rules, 2, over=over).samples.tolist() == [[2, 0]] * 2


@pytest.mark.parametrize("over", [[0], [1, 1], [1.5], [True], {1, 2}])
def test_a_sampling_set_that_names_no_variables_in_order_is_refused(over):
    with pytest.raises((TypeError, ValueError), match="over"):
        ar.sample(ar.make_rules([1, 2, 3], 2, []), 1, over=over)


@pytest.fixture
def x64():
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", before)


@pytest.mark.slow
@pytest.mark.parametrize("traced", [False, True], ids=["bits", "values"])
def test_64_bit_numbers_leave_the_samplers_right(x64, traced):
    rules, solutions = cnf_rules(8, DENSE), models(8, DENSE)
    for sampler in (ar.partial_rejection, partial(corrected_nelson, sweeps=40)):
        assert p_value(draw(sampler, rules, LOGITS, traced), solutions, LOGITS) > 1e-3


@pytest.mark.parametrize("approximate", [False, True])
def test_64_bit_numbers_leave_sample_right(x64, approximate):
    rules = ar.make_rules(2, 3, [ar.clause("some 0", [(0, 0), (1, 0)])])
    solutions, logits = np.array([[0, 0], [0, 1], [0, 2], [1, 0], [2, 0]]), LOGITS[:3].T
    found = ar.sample(rules, 10_000, logits, approximate=approximate)
    assert p_value(found.samples, solutions, logits) > 1e-3


def test_large_offsets_and_unused_variables_change_nothing():
    found = ar.sample(cnf_rules(6, SINK_FREE), 5_000, LOGITS[:6] - 1e9)
    assert p_value(found.samples, models(6, SINK_FREE), LOGITS[:6]) > 1e-3
    found = ar.sample(cnf_rules(40, DENSE), 5_000, np.tile(LOGITS, (5, 1)))
    assert found.method == "enumeration"
    assert p_value(found.samples[:, :8], models(8, DENSE), LOGITS) > 1e-3
    assert np.allclose(found.samples[:, 8:16].mean(0), softmax(LOGITS, -1)[:, 1], atol=0.03)


def test_a_chain_from_no_solution_is_unknown():
    starts = np.array([COLOURINGS[0], [ar.BLANK, 1, 0, 0], [2, 1, 0, 0]])
    drawn = jax.jit(partial(gibbs, COLOURS, sweeps=0))(np.zeros((4, 3)), KEY, starts)
    assert drawn.status.tolist() == [ar.Status.SOLVED, ar.Status.UNKNOWN, ar.Status.UNKNOWN]


def test_the_losss_gradient_is_that_of_the_log_likelihood():
    rules, solutions = cnf_rules(8, DENSE), models(8, DENSE)

    def loss(logits):
        drawn = ar.partial_rejection(rules, logits, KEY, 100_000)
        return ar.contrastive_divergence(logits, solutions[:3], drawn)

    def exact(logits):
        return -np.log(shares(solutions, logits)[:3]).mean()

    nudges = 1e-5 * np.eye(16).reshape(16, 8, 2)
    slopes = [(exact(LOGITS + x) - exact(LOGITS - x)) / 2e-5 for x in nudges]
    assert np.allclose(jax.jit(jax.grad(loss))(LOGITS).ravel(), slopes, atol=0.006)


@pytest.mark.slow
def test_a_network_learns_marginals_that_depend_on_its_input_and_resumes(tmp_path):
    rules, solutions = cnf_rules(6, SINK_FREE), models(6, SINK_FREE)
    generator, planted = np.random.default_rng(0), [2 * LOGITS[:6], -2 * LOGITS[2:]]
    examples = np.concatenate(
        [generator.choice(solutions, 3000, p=shares(solutions, x)) for x in planted]
    )
    options = {"network": nn.Dense(12), "sampler": ar.nelson, "out": tmp_path, "learning_rate": 0.1}
    field = ar.fit_marginals(rules, examples, np.eye(2).repeat(3000, 0), **options)
    for given_input, logits in zip(np.eye(2), planted, strict=True):
        assert abs(softmax(field.logits(given_input), -1) - softmax(logits, -1)).mean() < 0.03
    again = ar.fit_marginals(rules, examples, np.eye(2).repeat(3000, 0), **options)
    assert np.array_equal(again.logits(np.ones(2)), field.logits(np.ones(2)))
    with pytest.raises(ValueError, match="example 0 breaks"):
        ar.fit_marginals(rules, np.zeros((1, 6)))


def test_decoding_draws_from_the_masked_softmax_at_each_position():
    logits, knowledge = (
        np.random.default_rng(2).normal(size=(4, 3)),
        ar.make_knowledge_base(COLOURS),
    )

    def one(givens, key):
        return ar.decode(
            knowledge, ar.Instance(givens), lambda _, i: jax.numpy.array(logits)[i], key
        )

    givens = np.full((1501, 4), ar.BLANK)
    givens[0, :2] = 0
    samples, status = jax.jit(jax.vmap(one))(givens, jax.random.split(KEY, len(givens)))
    assert status.tolist() == [ar.Status.INFEASIBLE] + [ar.Status.SOLVED] * 1500

    def chance(row, i):
        allowed = np.unique(COLOURINGS[(COLOURINGS[:, :i] == row[:i]).all(-1), i])
        return np.exp(logits[i, row[i]]) / np.exp(logits[i, allowed]).sum()

    wanted = np.array([np.prod([chance(row, i) for i in range(4)]) for row in COLOURINGS])
    counts = (np.asarray(samples)[1:, None] == COLOURINGS).all(-1).sum(0)
    assert chisquare(counts, 1500 * wanted).pvalue > 1e-3
