import jax
import numpy as np
import optax
import pytest

import ablrefl_jax as ar
from ablrefl_jax.arrays import take
from ablrefl_jax.evaluation.detectors import highest
from ablrefl_jax.training.data import batch_sampler, is_labelled, limit_labels, sample_stream

RULES = ar.sudoku_rules(2)
KNOWLEDGE = ar.make_knowledge_base(RULES)
NETWORK = ar.make_network(RULES, ar.CandidateBody(rounds=2))
GIVENS, LABELS = ar.generate_sudoku(400, seed=0, box=2)
EXAMPLES = ar.Batch(ar.Instance(GIVENS), LABELS)
KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def fit():
    optimiser = optax.adam(0.01)
    params = jax.jit(NETWORK.init)(KEY, take(EXAMPLES, 0).instances)
    step = jax.jit(ar.make_train_step(NETWORK.apply, KNOWLEDGE, optimiser, priced=True))

    def fit(examples, steps):
        state, history = ar.init_train_state(params, optimiser), []
        batch_at = batch_sampler(examples, 16, seed=0)
        for number in range(steps):
            state, metrics = step(state, batch_at(number), jax.random.key(number))
            history.append(metrics)
        assert step._cache_size() == 1
        return state, jax.tree.map(lambda *values: np.array(values), *history)

    return fit


@pytest.mark.slow
def test_labelled_and_unlabelled_examples_train_together(fit):
    _, history = fit(limit_labels(take(EXAMPLES, slice(300)), 100), 200)
    assert history["labelled_loss"][-20:].mean() < history["labelled_loss"][0] / 2
    assert history["network_valid"][-20:].mean() > history["network_valid"][:5].mean() + 0.2


def test_the_rules_alone_train_the_reflection_and_price_its_flags(fit):
    state, history = fit(EXAMPLES._replace(labels=np.full_like(LABELS, ar.BLANK)), 5)
    assert not history["labelled_loss"].any()
    assert state.params["reflection"]["correction"]["kernel"].any()
    assert np.array_equal(np.diff(history["price"]) > 0, history["over_budget"][:-1] > 0)


@pytest.mark.slow
@pytest.mark.parametrize("priced", [False, True])
@pytest.mark.parametrize("stuck_at", [-40.0, 40.0])
def test_a_reflection_that_flags_nothing_or_everything_recovers(stuck_at, priced):
    def apply(bias, instance, key):
        return ar.Proposal(np.zeros((16, 4), np.float32), bias * np.ones(16, np.float32))

    optimiser = optax.adam(1.0)
    step = jax.jit(ar.make_train_step(apply, KNOWLEDGE, optimiser, priced=priced))
    state = ar.init_train_state(np.float32(stuck_at), optimiser)
    for number in range(40):
        state, _ = step(state, take(EXAMPLES, slice(8)), jax.random.key(number))
    assert abs(state.params) < 10


@pytest.mark.slow
def test_evaluation_counts_what_a_known_network_does():
    """The network errs on each board's first blank, and flags it on even boards only."""
    first = (GIVENS == ar.BLANK).argmax(-1)
    error = np.arange(16) == first[:, None]
    flags = error & (np.arange(400) % 2 == 0)[:, None]
    logits = 9 * jax.nn.one_hot(np.where(error, (LABELS + 1) % 4, LABELS), 4)
    features = np.stack([logits, np.broadcast_to(flags[..., None], logits.shape)], -1)

    def apply(params, instance, key):
        return ar.Proposal(instance.features[..., 0], instance.features[:, 0, 1] - 0.5)

    batch = ar.Batch(ar.Instance(GIVENS, features), LABELS)
    halves = [take(batch, slice(100)), take(batch, slice(100, None))]
    methods = ar.evaluate(ar.make_solver(RULES, ar.Network(None, apply), {}), halves)["methods"]
    accuracy = {name: figures["accuracy"] for name, figures in methods.items()}
    assert (accuracy["network"], accuracy["once"], accuracy["default"]) == (0, 0.5, 1)
    assert accuracy["solver"] == accuracy["all_open"] == accuracy["broken_rules"] == 1
    once = methods["once"]
    assert (once["recall"], once["precision"], once["solver_calls"]) == (0.5, 1, 1)
    assert once["flagged"] == methods["confidence"]["flagged"] == 1 / 32
    assert once["flagged_of_wrong"] == 200 / np.sum(GIVENS == ar.BLANK)


def test_confidence_takes_the_most_doubted_within_the_mask():
    doubts, mask = np.array([[1, 9], [5, 3]]), np.array([[True, False], [True, True]])
    assert highest(doubts, mask, 2).tolist() == [[False, False], [True, True]]


def test_a_stream_is_sampled_evenly_and_keeps_its_rows_whole():
    rows = np.arange(20_000)[:, None]
    stream = (ar.Batch(ar.Instance(part), part) for part in np.split(rows, 100))
    sample = sample_stream(stream, 1000, seed=0)
    assert np.array_equal(sample.labels, sample.instances.givens)
    assert len(np.unique(sample.labels)) == 1000
    assert abs(sample.labels.mean() - 10_000) < 5 * 20_000 / np.sqrt(12 * 1000)


def test_sampling_keeps_scarce_labels():
    rows = np.arange(20_000)[:, None]
    stream = (ar.Batch(ar.Instance(x), np.where(x % 100, ar.BLANK, x)) for x in np.split(rows, 100))
    labelled = is_labelled(sample_stream(stream, 1000, seed=0))
    assert (labelled.sum(), (~labelled).sum()) == (200, 1000)


def test_scarce_labels_fill_half_of_each_batch():
    examples = limit_labels(EXAMPLES, 10)
    assert is_labelled(examples).sum() == 10
    assert is_labelled(batch_sampler(examples, 16, seed=0)(7)).sum() == 8
