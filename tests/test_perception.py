"""An encoder from any of three libraries, in front of any rules."""

import itertools

import equinox as eqx
import flax.linen as nn
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ablrefl_jax as ar
from ablrefl_jax.rules.graph import literal_conflicts

pytestmark = pytest.mark.usefixtures("quick_compile")

KEY, OFFSET = jax.random.key(0), 5.0
RULES = ar.make_rules(3, 3, [ar.all_different("all", range(3))])


def puzzles(count, seed):
    """Permutations with one place hidden. Each symbol comes as a noisy one-hot row, off centre."""
    generator = np.random.default_rng(seed)
    labels = generator.permuted(np.tile(np.arange(3), (count, 1)), axis=1)
    symbols = np.where(generator.integers(3, size=(count, 1)) == np.arange(3), 0, labels + 1)
    inputs = np.eye(4)[symbols] + 0.05 * generator.normal(size=(count, 3, 4)) + OFFSET
    return ar.Instance(np.full((count, 3), ar.BLANK), inputs=np.float32(inputs)), labels


class Linen(nn.Module):
    @nn.compact
    def __call__(self, x, train):
        x = nn.BatchNorm(use_running_average=not train, momentum=0.8)(x)
        return nn.Dense(4)(nn.Dropout(0.1, deterministic=not train)(nn.Dense(16)(x)))


def in_nnx():
    # Flax's NNX does not import under every release of JAX.
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)
    rngs = nnx.Rngs(0)
    layers = nnx.BatchNorm(4, momentum=0.8, rngs=rngs), nnx.Linear(4, 16, rngs=rngs)
    return nnx.Sequential(*layers, nnx.Dropout(0.1, rngs=rngs), nnx.Linear(16, 4, rngs=rngs))


def in_equinox():
    first, second = jax.random.split(KEY)
    norm = eqx.nn.BatchNorm(4, "batch", momentum=0.8, mode="batch")
    layers = [
        eqx.nn.Linear(4, 16, key=first),
        eqx.nn.Dropout(0.1),
        eqx.nn.Linear(16, 4, key=second),
    ]
    model = eqx.nn.Sequential([norm, *layers])
    return model, eqx.nn.State(model)


ENCODERS = {"linen": Linen, "nnx": in_nnx, "equinox": in_equinox}


@pytest.mark.slow
@pytest.mark.parametrize("library", ENCODERS)
def test_an_encoder_learns_with_dropout_and_batch_statistics(library, tmp_path):
    def make():
        return ar.with_perception(ENCODERS[library](), RULES, ar.CandidateBody(4, 1))

    solver = ar.fit(RULES, *puzzles(200, 0), network=make(), steps=150, out=tmp_path)
    unseen, labels = puzzles(30, 1)
    assert np.array_equal(solver.solve(unseen).solution, labels)
    means = [x.mean() for x in jax.tree.leaves(solver.params["statistics"])]
    assert min(abs(np.array(means) - OFFSET - 0.25)) < 0.1

    one, network = jax.tree.map(lambda x: x[0], unseen), solver.network
    for function, differs in ((network.apply, False), (network.train, True)):
        first, second = (function(solver.params, one, jax.random.key(x)).reading for x in (1, 2))
        assert np.array_equal(first, second) != differs
    reopened = ar.load(tmp_path, make()).propose(unseen)
    np.testing.assert_array_equal(reopened.logits, solver.propose(unseen).logits)


def transparent(rules):
    """A solver whose reading is the softmax of its inputs."""
    network = ar.with_perception(eqx.nn.Identity(), rules, ar.CandidateBody(2, 1))
    inputs = np.zeros((rules.num_variables, 1 + rules.num_values), np.float32)
    blank = ar.make_instance(
        jax.tree.map(lambda x: x[0], rules) if rules.domains.ndim > 2 else rules
    )
    own = jax.tree.map(lambda x: x[0], rules) if rules.domains.ndim > 2 else None
    return ar.make_solver(
        rules, network, network.init(KEY, blank._replace(inputs=inputs, rules=own))
    )


def test_the_answer_completes_the_likeliest_reading_that_the_rules_allow():
    inputs = np.float32(3 * np.random.default_rng(0).normal(size=(20, 3, 4)))
    givens = np.where(np.arange(60).reshape(20, 3) % 6 == 0, 1, ar.BLANK)
    found = transparent(RULES).solve(ar.Instance(givens, inputs=inputs))
    for logits, known, read, solution in zip(
        inputs, givens, found.givens, found.solution, strict=True
    ):
        allowed = [
            x
            for x in map(np.array, itertools.product(range(-1, 3), repeat=3))
            if len(set(x[x >= 0])) == np.sum(x >= 0) and ((known == x) | (known < 0)).all()
        ]
        best = max(allowed, key=lambda x: logits[range(3), x + 1].sum())
        assert read.tolist() == best.tolist()
        assert sorted(solution) == [0, 1, 2] and ((solution == read) | (read < 0)).all()


def test_a_given_that_is_no_value_is_not_read_away():
    instance = ar.Instance(np.array([3, ar.BLANK, ar.BLANK]), inputs=np.zeros((3, 4), np.float32))
    assert transparent(RULES).solve(instance).status == ar.Status.INFEASIBLE


def test_each_instance_may_have_its_own_rules():
    each = [ar.make_rules(n, 3, [ar.all_different("all", range(n))]) for n in (2, 3)]
    shown = [9 * np.eye(4, dtype=np.float32)[x] for x in ([3, 1], [2, 0, 1])]
    instances = [ar.make_instance(x)._replace(inputs=y) for x, y in zip(each, shown, strict=True)]
    batch = ar.stack_instances(instances, each)
    solution = transparent(batch.rules).solve(batch).solution
    assert (solution[0, :2].tolist(), solution[1].tolist()) == ([2, 0], [1, 2, 0])


@given(st.lists(st.integers(-3, 4), min_size=4, max_size=4), st.integers(0, 4))
def test_two_literals_said_to_conflict_are_in_no_solution_together(weights, most):
    literals = [(variable, 1) for variable in range(4)]
    if not any(weights):
        return
    conflicts = np.asarray(
        literal_conflicts(ar.make_rules(4, 2, [ar.at_most("r", most, literals, weights)]))
    )
    for values in map(np.array, itertools.product(range(2), repeat=4)):
        held = 2 * np.arange(4) + values
        assert values @ weights > most or not conflicts[np.ix_(held, held)].any()


def test_sudokus_conflicts_are_the_same_digit_in_a_peer():
    assert (np.asarray(literal_conflicts(ar.sudoku_rules())).sum(-1) == 20).all()


def test_faults_are_named():
    with pytest.raises(TypeError, match="Flax or Equinox"):
        ar.with_perception(lambda x: x, RULES)
    with pytest.raises(ar.InputError, match="4,096 literals"):
        ar.with_perception(nn.Dense(4), ar.sudoku_rules(5))
    with pytest.raises(ValueError, match="must give 4 logits"):
        ar.fit(RULES, *puzzles(4, 0), network=ar.with_perception(nn.Dense(7), RULES))
    with pytest.raises(ValueError, match=r"reads Instance\.inputs"):
        ar.with_perception(nn.Dense(4), RULES).init(KEY, ar.make_instance(RULES))
