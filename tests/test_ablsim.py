"""Candidates, scores and the beam, each against a naive version."""

import ast
import itertools
import operator
from fractions import Fraction

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ablrefl_jax as ar
from ablrefl_jax.ablsim.candidates import Listing
from ablrefl_jax.ablsim.scores import similarity_score
from ablrefl_jax.ablsim.targets import targets_by
from ablrefl_jax.tasks.arithmetic.knowledge import PROBLEMS, equation_holds, formula_value

SEEDS = st.integers(0, 10**6)
beam_search = jax.jit(ar.beam_search, static_argnums=3)


def slides_score(features, labels):
    features, labels = features[labels != ar.BLANK], labels[labels != ar.BLANK]
    features = features / np.linalg.norm(features, axis=-1, keepdims=True)
    terms = []
    for i, distances in enumerate(1 - features @ features.T):
        same = (labels == labels[i]) & (np.arange(len(labels)) != i)
        other = labels != labels[i]
        terms.append(
            distances[other].mean() - distances[same].mean() if same.any() and other.any() else 0
        )
    return np.mean(terms) if terms else 0


def problem(seed):
    """Four examples of up to three positions and three candidates; one may have none."""
    generator = np.random.default_rng(seed)
    candidates = generator.integers(3, size=(4, 3, 3))
    candidates[1, :, 2:] = candidates[2, generator.integers(3) :] = ar.BLANK
    log_probabilities = np.log(generator.dirichlet(np.ones(3), (4, 3)))
    return generator.normal(size=(4, 3, 5)), log_probabilities, candidates


def choices_of(listed):
    return [row for row in listed if row[0] != ar.BLANK] or [listed[0]]


@given(SEEDS)
def test_the_similarity_score_is_the_slides_formula(seed):
    generator = np.random.default_rng(seed)
    features, labels = generator.normal(size=(9, 4)), generator.integers(-1, 4, 9)
    score = jax.jit(similarity_score, static_argnums=2)(features, labels, 4)
    assert score == pytest.approx(slides_score(features, labels), abs=1e-5)


@given(SEEDS)
def test_a_wide_beam_is_exhaustive(seed):
    features, log_probabilities, candidates = problem(seed)
    every = map(np.array, itertools.product(*map(choices_of, candidates)))
    found = np.asarray(beam_search(features, log_probabilities, candidates, 81, 1.0))
    best = max(slides_score(features, labels) for labels in every)
    assert slides_score(features, found) == pytest.approx(best, abs=1e-5)


@given(SEEDS, st.sampled_from([0.0, 0.5, 0.96]))
def test_a_narrow_beam_is_the_slides_algorithm(seed, theta):
    features, log_probabilities, candidates = problem(seed)

    def standardised(scores):
        return (scores - np.mean(scores)) / (np.std(scores) + 1e-6)

    def confidence(labels):
        chosen = np.take_along_axis(log_probabilities, labels[..., None], -1)[..., 0]
        return chosen[labels != ar.BLANK].sum()

    beam = [np.full((4, 3), ar.BLANK)]
    for row in np.argsort((candidates[..., 0] != ar.BLANK).sum(-1), kind="stable"):
        here = np.arange(4)[:, None] == row
        beam = [np.where(here, x, labels) for labels in beam for x in choices_of(candidates[row])]
        scores = theta * standardised([slides_score(features, x) for x in beam])
        scores += (1 - theta) * standardised([confidence(x) for x in beam])
        beam = [beam[i] for i in np.argsort(-scores, kind="stable")[:2]]
    assert np.array_equal(beam_search(features, log_probabilities, candidates, 2, theta), beam[0])


def test_the_posterior_has_the_gradient_of_the_exact_likelihood():
    features, logits, candidates = problem(3)

    def exact(logits):
        p = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
        return sum(
            np.log(
                sum(
                    np.prod([p[e, i, s] for i, s in enumerate(x) if s >= 0])
                    for x in choices_of(listed)
                )
            )
            for e, listed in enumerate(candidates)
        )

    nudges = 1e-6 * np.eye(logits.size).reshape(-1, *logits.shape)
    slopes = [(exact(logits + x) - exact(logits - x)) / 2e-6 for x in nudges]
    wanted = np.asarray(jax.jit(targets_by("likelihood"))(features, logits, candidates))
    gradient = wanted - np.exp(logits) * wanted.sum(-1, keepdims=True)
    assert np.allclose(gradient.ravel(), slopes, atol=1e-4)
    assert -ar.result_loss(logits, candidates).sum() == pytest.approx(exact(logits), rel=1e-5)


def test_similarity_deciphers_equations_with_no_help_from_the_classifier():
    generator = np.random.default_rng(0)
    written = [[a, b, *map(int, str(a + b)), ar.BLANK][:4] for a in range(10) for b in range(10)]
    table = np.array(sorted(written, key=lambda row: row[3]))
    truth = table[generator.integers(100, size=128)]
    features = generator.normal(size=(10, 24))[truth] + 0.5 * generator.normal(size=(128, 4, 24))
    with_carry = np.pad(table[55:], ((0, 10), (0, 0)), constant_values=ar.BLANK)
    candidates = np.where(truth[:, None, 3:] == ar.BLANK, table[:55], with_carry)
    wanted = jax.jit(targets_by("similarity"))(features, np.zeros((128, 4, 10)), candidates)
    assert np.mean((wanted.argmax(-1) == truth)[truth != ar.BLANK]) > 0.98


def quotient(symbols):
    return sum(symbols[1:]) // symbols[0]


@given(SEEDS)
def test_candidates_by_table_and_by_edits_are_those_of_brute_force(seed):
    generator = np.random.default_rng(seed)
    scores, result = generator.normal(size=(1, 5, 3)), int(generator.integers(9))
    every = [x for x in itertools.product(range(3), repeat=4) if x[0] and quotient(x) == result]
    distances = {x: np.sum(x != scores[0, :4].argmax(-1)) for x in every}
    near = [x for x in every if distances[x] <= min(distances.values()) + 1]
    for limit, wanted in ((81, every), (80, near)):
        listed = ar.Abducer(quotient, 3, table_limit=limit)([result], [4], scores, 81)
        assert sorted(map(tuple, listed.symbols[listed.valid])) == [(*x, ar.BLANK) for x in wanted]
        assert listed.listing[0] == (Listing.WHOLE if every else Listing.NO_CANDIDATE)


def test_what_is_cut_or_past_the_budget_is_said():
    scores = np.tile(-(np.arange(10.0) ** 2), (2, 4, 1))
    listed = ar.Abducer(sum, 10, table_limit=0, budget=50)([36, 1], [4, 4], scores)
    assert listed.listing.tolist() == [Listing.PAST_BUDGET, Listing.CUT]
    listed = ar.Abducer(sum, 10)([8], [4], scores[:1], most=1)
    assert (listed.symbols.tolist(), listed.listing[0]) == ([[[2, 2, 2, 2]]], Listing.CUT)


@given(
    st.text("0123456789+-*/", min_size=1, max_size=9)
    | st.from_regex(r"[0-9]([-+*/][0-9]){0,5}", fullmatch=True)
)
def test_formulas_are_evaluated_as_python_parses_them(text):
    actions = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}

    def value(node):
        if isinstance(node, ast.Constant):
            return Fraction(node.value)
        return actions.get(type(node.op), operator.truediv)(value(node.left), value(node.right))

    pieces = ["".join(run) for _, run in itertools.groupby(text, str.isdigit)]
    try:
        assert len(pieces) % 2 and all(len(sign) == 1 for sign in pieces[1::2])
        plain = "".join(x if i % 2 else str(int(x)) for i, x in enumerate(pieces))
        wanted = value(ast.parse(plain, mode="eval").body)
    except (AssertionError, ValueError, ZeroDivisionError):
        wanted = None
    assert (
        ar.Abducer(formula_value, 14).result_of(tuple(map("0123456789+-*/".index, text))) == wanted
    )


@pytest.mark.parametrize("length", [5, 6, 7])
def test_the_forms_hold_every_true_equation(length):
    texts = (f"{a}+{b}={a + b}" for a in range(100) for b in range(100))
    wanted = sorted([*map("0123456789+=".index, x)] for x in texts if len(x) == length)
    abducer = ar.Abducer(equation_holds, 12, lambda n: PROBLEMS["equation"].forms(range(10), n))
    listed = abducer([True], [length], np.zeros((1, length, 12)), 2000)
    assert sorted(listed.symbols[listed.valid].tolist()) == wanted


@pytest.mark.slow
def test_a_table_is_learned_from_incomplete_rules_and_misfits_are_counted(tmp_path):
    generator = np.random.default_rng(0)
    classes = np.arange(200) % 4
    rows = (3 * np.eye(4)[classes] + 0.5 * generator.normal(size=(200, 4))) * [1, 1000, 1, 0.01]
    labels, results = np.where(np.arange(200) < 4, classes, ar.BLANK), (classes % 2).tolist()

    def rules(symbols):
        return ar.UNDECIDED if symbols[0] == 3 else symbols[0] % 2

    settings = {"labels": labels, "steps": 60, "batch_size": 64, "optimiser": "adam"}
    fitted = ar.fit_from_results(rules, 4, rows[:, None], results, **settings)
    assert np.mean(fitted.predict(rows) == classes) > 0.97
    settings = {"steps": 3, "batch_size": 200, "optimiser": "adam", "method": "confidence"}
    fitted = ar.fit_from_results(
        sum, 2, rows[:, None], [*results[2:], 7, 7], out=tmp_path, **settings
    )
    assert fitted.unused == {"no_candidate": 4, "past_budget": 0, "cut": 0}
