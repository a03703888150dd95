import functools

import jax
import networkx as nx
import numpy as np
import optax
import pytest

import ablrefl_jax as ar
from ablrefl_jax.formats.graphs.graph import as_graph
from ablrefl_jax.graphs.bodies import GatedGraphBody, NodeBody
from ablrefl_jax.graphs.data import graph_sampler, split
from ablrefl_jax.graphs.generated import generate_graphs
from ablrefl_jax.graphs.labels import best_sets
from ablrefl_jax.graphs.learning import escape_loss, graph_learner
from ablrefl_jax.reflection.flags import fill_budget, top_flags
from ablrefl_jax.tasks.defaults import make_config

pytestmark = pytest.mark.usefixtures("quick_compile")

KEY = jax.random.key(0)
GRAPH, OTHERS = nx.gnp_random_graph(20, 0.3, seed=0), [nx.complete_graph(25), nx.empty_graph(0)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "body", "layouts"),
    [
        ("clique", NodeBody(rounds=3), [(True, 32), (True, 128), (False, 64)]),
        ("independent-set", GatedGraphBody(8, 3), [(True, 32), (False, 64), (False, 256)]),
    ],
)
def test_padding_and_batch_neighbours_change_no_answer(problem, body, layouts):
    network = ar.make_graph_network(problem, body)
    params = jax.jit(network.init)(KEY, ar.pad_graph(GRAPH, *layouts[0]))
    noise = np.random.default_rng(0).normal  # the reflection's last layer starts at zero
    params = jax.tree.map(lambda x: x + np.float32(noise(0, 0.1, x.shape)), params)
    apply = functools.partial(network.apply, params, key=KEY)
    alone = jax.jit(apply)(ar.pad_graph(GRAPH, *layouts[0]))
    assert np.ptp(alone.flag_logits[:20]) > 0.1
    for layout in layouts:
        instances = (ar.pad_graph(graph, *layout) for graph in (*OTHERS, GRAPH))
        batch = jax.jit(jax.vmap(apply))(jax.tree.map(lambda *x: np.stack(x), *instances))
        for batched, single in zip(batch[:2], alone[:2], strict=True):
            assert np.isfinite(batched).all()
            np.testing.assert_allclose(batched[-1, :20], single[:20], atol=2e-3)


def test_an_epoch_has_a_handful_of_shapes():
    batch_at = graph_sampler(generate_graphs(200, seed=0), [], 4, seed=0)
    shapes = {str(jax.tree.map(np.shape, batch_at(step))) for step in range(100)}
    assert 1 < len(shapes) <= 4


def test_a_fifth_is_held_out():
    train, test = split(list(range(100)), seed=0)
    assert (len(test), sorted(train + test)) == (20, list(range(100)))


@pytest.mark.parametrize(("size", "count"), [(4, 0), (5, 1), (14, 2), (15, 3), (30, 6)])
def test_at_most_a_fifth_is_flagged(size, count):
    flags = top_flags(np.arange(32.0), np.arange(32) < size, keep=0.8)
    assert np.flatnonzero(flags).tolist() == list(range(size - count, size))


def test_filling_the_budget_has_the_gradient_of_finite_differences():
    logits, mask = np.float32(np.random.default_rng(0).normal(3, 2, 12)), np.arange(12) < 10

    def shares(logits):
        return jax.nn.sigmoid(fill_budget(logits, mask, keep=0.8)) * mask

    assert shares(logits).sum() == pytest.approx(2, abs=1e-4)
    nudged = jax.vmap(lambda x: shares(logits + x) - shares(logits - x))(np.eye(12) / 20)
    np.testing.assert_allclose(jax.jacobian(shares)(logits), 10 * nudged.T, atol=1e-3)


def test_labels_are_computed_once_and_marked(cache, monkeypatch):
    sample = [*generate_graphs(3, seed=0), as_graph(nx.gnp_random_graph(200, 0.1, 0))]
    monkeypatch.setattr("ablrefl_jax.graphs.labels.WORK", 0.01)
    first = best_sets("independent-set", sample)
    assert [label.proved for label in first] == [True, True, True, False]
    monkeypatch.setattr("ablrefl_jax.graphs.labels.largest_set", None)
    for old, new in zip(first, best_sets("independent-set", sample), strict=True):
        assert np.array_equal(old.chosen, new.chosen)
        assert old.bound == new.bound


@pytest.mark.slow
@pytest.mark.parametrize(("problem", "labelled"), [("clique", True), ("independent-set", False)])
def test_training_works_from_labels_and_from_the_rules_alone(problem, labelled):
    config = make_config(problem, rounds=3, steps=100, samples=2)
    sample = [graph for graph in generate_graphs(200, seed=0) if len(graph.names) <= 32]
    labels = [label.chosen for label in best_sets(problem, sample)] if labelled else []
    batch_at, optimiser = graph_sampler(sample, labels, 8, 0), optax.adam(0.01)
    learner = graph_learner(config, batch_at)
    state = ar.init_train_state(jax.jit(learner.init)(KEY), optimiser)
    step, history = jax.jit(learner.make_step(optimiser)), []
    for number in range(config.steps):
        state, metrics = step(state, batch_at(number), jax.random.key(number))
        history.append([metrics["labelled_loss"], metrics["unlabelled_loss"]][:: 2 * labelled - 1])
    used, unused = np.transpose(history)
    assert not unused.any()
    assert used[-20:].mean() < used[:3].mean() - 0.15
    assert state.params["reflection"]["Dense_5"]["kernel"].any()


@pytest.mark.parametrize(
    ("chosen", "due", "raised", "lowered"),
    [
        ([3, 4], True, [0, 1, 2], [4]),  # a maximal clique, and not the largest
        ([3, 4], False, [], []),
        ([0, 1], True, [], []),  # the energy can enlarge this one
        ([2, 3, 4], True, [], []),  # and mend this one
        ([0, 1, 2, 3], True, [], []),
    ],
)
def test_only_a_stuck_clique_is_taught_a_larger_one(chosen, due, raised, lowered):
    instance, knowledge = (
        ar.pad_graph(nx.lollipop_graph(4, 1)),
        ar.make_graph_knowledge_base("clique"),
    )
    logits = 9 * jax.nn.one_hot(np.isin(np.arange(32), chosen).astype(int), 2)
    slopes = jax.grad(lambda x: escape_loss(knowledge, instance, ar.Proposal(x, x[:, 0]), due))
    slope = jax.jit(slopes)(logits)[:, 1]
    assert [np.flatnonzero(side * slope < 0).tolist() for side in (1, -1)] == [raised, lowered]
