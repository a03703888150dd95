"""The search for a reading, and the detectors, against brute force on 4×4 boards."""

import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ablrefl_jax as ar
from ablrefl_jax.evaluation.detectors import (
    Predictions,
    by_broken_rules,
    by_confidence,
    by_reflection,
    by_search,
)
from ablrefl_jax.networks.images import SymbolReader, distort
from ablrefl_jax.networks.perception import evidence, pencil_marks
from ablrefl_jax.reflection.perception import contrastive_loss
from ablrefl_jax.reflection.readings import likeliest_reading
from ablrefl_jax.solvers.budget import Budget

RULES = ar.sudoku_rules(2)
SOLVER = ar.SatSolver(RULES)
GIVENS, LABELS = ar.generate_sudoku(50, 0, box=2)


def all_grids():
    rows = np.array(list(itertools.permutations(range(4))))
    grids = rows[np.array(list(itertools.product(range(24), repeat=4)))]
    boxes = grids.reshape(-1, 2, 2, 2, 2).swapaxes(2, 3).reshape(-1, 4, 4)
    whole = [(np.sort(x, -1) == np.arange(4)).all((1, 2)) for x in (grids.swapaxes(1, 2), boxes)]
    return grids[whole[0] & whole[1]].reshape(-1, 16)


GRIDS = all_grids()


def completions(values):
    return GRIDS[((values == ar.BLANK) | (values == GRIDS)).all(-1)]


@given(st.integers(0, 10**6))
def test_the_solver_tells_one_solution_from_several(seed):
    generator = np.random.default_rng(seed)
    values = np.where(generator.random(16) < 0.35, generator.choice(GRIDS), ar.BLANK)
    values[generator.integers(16)] = generator.integers(-1, 4)
    givens = np.where(generator.random(16) < 0.5, values, ar.BLANK)
    wanted, (_, found, _) = (
        completions(values),
        SOLVER.complete(givens, values, Budget(None, None), 300),
    )
    assert sorted(map(tuple, found)) == sorted(map(tuple, wanted))
    (status,) = ar.SatSolver(RULES, only_unique=True)(givens[None], values[None], np.ones(1)).status
    assert (
        status == [ar.Status.INFEASIBLE, ar.Status.SOLVED, ar.Status.UNKNOWN][min(len(wanted), 2)]
    )


def first_repair(reading, solution=None):
    status = ar.Status.UNKNOWN if solution is None else ar.Status.SOLVED
    solution = np.full(16, ar.BLANK) if solution is None else solution
    no_flags, no_calls = np.zeros(16, bool), np.int32(0)
    return ar.Solution(np.int32(status), solution, no_flags, no_calls, no_calls, reading=reading)


@given(st.integers(0, 10**6), st.booleans())
def test_the_reading_is_the_best_of_all(seed, guided):
    generator = np.random.default_rng(seed)
    shown, unsure = GIVENS[seed % 50] + 1, generator.choice(16, 4, replace=False)
    scores = np.where(np.arange(5) == shown[:, None], 0.0, -100.0)
    scores[unsure] = 3 * generator.normal(size=(4, 5))

    def worth(symbols):
        count = len(completions(symbols - 1))
        return scores[np.arange(16), symbols].sum() - 4 * (count > 1) if count else -np.inf

    readings = np.tile(shown, (5**4, 1))
    readings[:, unsure] = list(itertools.product(range(5), repeat=4))
    guess = first_repair(scores, generator.choice(GRIDS) if guided else None)
    found = likeliest_reading(SOLVER, guess, Budget(None, None), ambiguity=4)
    assert worth(found.givens + 1) == pytest.approx(max(map(worth, readings)))
    assert found.solution.tolist() in completions(found.givens).tolist()


def test_a_search_without_time_claims_nothing():
    scores, budget = np.where(np.arange(5) == 1, 0.0, -9.0) * np.ones((16, 1)), Budget(None, None)
    budget.abandon()
    found = likeliest_reading(SOLVER, first_repair(scores), budget)
    assert (found.status, found.solution.tolist()) == (ar.Status.UNKNOWN, [ar.BLANK] * 16)


def test_detectors_spend_their_share_and_the_search_ends_at_a_completion():
    wrong = np.arange(16) == 5
    intuition = np.where(wrong, (LABELS[:6] + 1) % 4, LABELS[:6]).astype(np.int32)
    intuition[0], doubts = LABELS[0], np.arange(96.0).reshape(6, 16)
    mask = np.broadcast_to(np.arange(6)[:, None] > 0, (6, 16))
    proposal = ar.Proposal(None, np.where(wrong, 1.0, -1.0) * np.ones((6, 1)))
    instances, flags = ar.Instance(np.full((6, 16), ar.BLANK)), wrong & mask
    valid = ~mask.any(-1)
    predictions = Predictions(instances, proposal, intuition, doubts, mask, flags, valid, None)

    def counts(detector):
        return detector(predictions).flags.sum(-1).tolist()

    assert counts(by_reflection) == counts(by_confidence(None, True)) == [0, 1, 1, 1, 1, 1]
    assert counts(by_confidence()) == [0, 0, 0, 0, 0, 5]
    assert counts(by_confidence(0.75)) == [0, 0, 0, 0, 4, 16]
    assert by_broken_rules(RULES)(predictions).flags[1:, 5].all()
    flags, calls = by_search(RULES, ar.make_knowledge_base(RULES), 0.75, 200)(predictions)
    assert flags.sum(-1).tolist() == [0, 4, 4, 4, 4, 4]
    assert calls[0] == 0 < calls[1:].min()
    assert all(len(completions(row)) for row in np.where(flags, ar.BLANK, intuition))


def test_sure_readings_give_the_rules_own_pencil_marks():
    reading = jax.nn.log_softmax(40 * jax.nn.one_hot(GIVENS[0] + 1, 5))
    blank = GIVENS[0] == ar.BLANK
    trials = np.where(np.eye(16, dtype=bool)[:, None], np.arange(4)[:, None], GIVENS[0])
    fits = ~jax.jit(jax.vmap(jax.vmap(lambda x: ar.breaks_rules(RULES, x))))(trials)
    assert np.array_equal((pencil_marks(RULES, reading) > -1)[blank], fits[blank])
    wanted = np.where(blank[:, None], 0.25, np.eye(4)[GIVENS[0]])
    assert np.allclose(np.exp(evidence(reading)), wanted)


def test_the_contrastive_loss_is_simclrs():
    views = np.random.default_rng(0).normal(size=(10, 6))
    views /= np.linalg.norm(views, axis=-1, keepdims=True)
    affinity = np.exp(views @ views.T / 0.2)
    losses = [-np.log(row[i ^ 1] / (row.sum() - row[i])) for i, row in enumerate(affinity)]
    assert contrastive_loss(3 * views.reshape(5, 2, 6)) == pytest.approx(np.mean(losses), rel=1e-4)


def test_the_readers_layers_are_convolutions_and_no_distortion_changes_nothing():
    images, reader = np.random.default_rng(0).uniform(0, 255, (3, 28, 28)), SymbolReader(10)
    variables = jax.jit(reader.init)(jax.random.key(0, impl="rbg"), images)
    _, seen = jax.jit(lambda: reader.apply(variables, images, capture_intermediates=True))()
    x = np.float32(images[..., None] / 128)
    for name, stride in (("_Convolution_0", 2), ("_Convolution_1", 2), ("_Convolution_2", 1)):
        kernel, axes = variables["params"][name]["kernel"], ("NHWC", "HWIO", "NHWC")
        x = jax.lax.conv_general_dilated(x, kernel, (stride,) * 2, "VALID", dimension_numbers=axes)
        assert np.allclose(seen["intermediates"][name]["__call__"][0], x, atol=1e-4)
        x = np.maximum(x, 0)
    assert np.allclose(jax.jit(distort)(jax.random.key(0), images, 0.0), images, atol=1e-2)
