"""The training step takes other losses, heads, estimators and optimisers without being copied."""

import itertools
import os
import pty
import subprocess
import sys
from functools import partial
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import saved_run_recipes as recipes
from hypothesis import given
from hypothesis import strategies as st
from saved_run_recipes import INSTANCES, LINEAR, RULES, SOLUTIONS

import ablrefl_jax as ar

pytestmark = pytest.mark.usefixtures("quick_compile")

KNOWLEDGE, KEY = ar.make_knowledge_base(RULES), jax.random.key(0)
BATCH = ar.Batch(INSTANCES, SOLUTIONS)


def forward_of(flag_logits, intuition=(0, 0, 0), copies=1, price=0.0):
    """Of blank instances that all have this proposal."""
    tiled = lambda x: jnp.broadcast_to(x, (copies, *jnp.shape(x)))  # noqa: E731
    blank = tiled(jnp.full(len(intuition), ar.BLANK))
    proposal = ar.Proposal(tiled(jax.nn.one_hot(jnp.array(intuition), 3)), tiled(flag_logits))
    fields = {"params": None, "step": jnp.int32(0), "price": jnp.float32(price), "mesh": None}
    return ar.Forward(
        instances=ar.Instance(blank),
        labels=blank,
        proposal=proposal,
        mask=blank < 0,
        finished=jnp.ones(copies, bool),
        keys=jax.random.split(KEY, copies),
        knowledge=KNOWLEDGE,
        **fields,
    )


def test_the_chained_parts_are_the_default_step():
    optimiser = optax.adam(0.1)
    loss = ar.chain(ar.from_labels, ar.weighted(0.02, ar.within_budget(0.42, ar.reinforce(8))))
    steps = (
        ar.make_train_step(LINEAR.apply, KNOWLEDGE, optimiser),
        ar.make_reflection_step(LINEAR, KNOWLEDGE, optimiser, loss),
    )
    state = ar.init_train_state(LINEAR.init(KEY, None), optimiser)
    jax.tree.map(np.testing.assert_array_equal, *(jax.jit(x)(state, BATCH, KEY) for x in steps))


BASELINES = {
    "the other draws": None,
    "none": lambda forward, rewards: 0.0,
    "a constant": lambda forward, rewards: 5.0,
}


@pytest.mark.parametrize("baseline", BASELINES)
def test_reinforce_is_unbiased_under_any_baseline(baseline):
    logits, copies = jnp.array([0.3, -0.5, 1.0]), 2000
    every = jnp.array(list(itertools.product([False, True], repeat=3)))
    instance = ar.Instance(jnp.full(3, ar.BLANK))
    rewards = ar.consistency_gain(KNOWLEDGE, instance, jnp.zeros(3, int), every)

    def expected(logits):
        return rewards @ jax.nn.sigmoid(jnp.where(every, logits, -logits)).prod(-1)

    term = ar.reinforce(4, BASELINES[baseline], normalise=False)
    estimate = jax.jit(jax.grad(lambda x: -term(forward_of(x, copies=copies))[0]))(logits)
    error = 4 * rewards.max() / 2 / np.sqrt(4 * copies)  # four standard errors at most
    np.testing.assert_allclose(estimate, jax.grad(expected)(logits), atol=error)


def test_a_cold_relaxation_approaches_the_exact_gradient():
    logits, gains, copies = jnp.array([0.3, -0.5, 1.0]), jnp.array([1.0, -2.0, 0.5]), 40_000
    term = ar.relaxation(lambda forward, flags: flags @ gains, temperature=0.1)
    estimate = jax.jit(jax.grad(lambda x: -term(forward_of(x, copies=copies))[0]))(logits)
    exact = jax.grad(lambda x: jax.nn.sigmoid(x) @ gains)(logits)
    np.testing.assert_allclose(estimate, exact, atol=4 * 2 * 2.5 / np.sqrt(copies))


@jax.jit
def share_drawn(logits, keep, slack):
    measure = lambda x: (0.0, {"share": jax.nn.sigmoid(x.proposal.flag_logits).mean()})  # noqa: E731
    return ar.within_budget(keep, measure, slack)(forward_of(logits))[1]["share"]


@given(st.lists(st.floats(-9, 9), min_size=3, max_size=3), st.floats(0.1, 0.9), st.floats(0, 1))
def test_the_draws_stay_within_the_slack_of_the_budget(logits, keep, slack):
    own = np.mean(1 / (1 + np.exp(-np.array(logits))))
    least, most = (1 - keep) * (1 - slack), 1 - keep * (1 - slack)
    share = share_drawn(jnp.float32(jnp.array(logits)), keep, slack)
    assert share == pytest.approx(np.clip(own, least, most), abs=1e-3)


@pytest.mark.slow
def test_a_head_learns_from_its_own_loss_and_reports_its_metric():
    network, seen = ar.make_network(RULES, ar.CandidateBody(4, 1), {"first": nn.Dense(1)}), []

    def guess_the_first(forward):
        guess = forward.proposal.extra["first"].mean((1, 2, 3))
        error = jnp.mean((guess - 3) ** 2)
        return error, {"error": error}

    options = {
        "loss": guess_the_first,
        "learning_rate": 0.1,
        "report": lambda _, x: seen.append(x["error"]),
    }
    solver = ar.fit(RULES, INSTANCES, SOLUTIONS, network=network, steps=60, **options)
    assert seen[-1] < seen[0] / 20
    assert solver.propose(INSTANCES).extra["first"].mean() == pytest.approx(3, abs=0.7)


@pytest.mark.parametrize(
    ("term", "problem"),
    [
        (lambda x: x.proposal.logits.sum(), "one number and a dictionary"),
        (lambda x: (0.0, {"reward": 1.0}), "two terms have a metric named 'reward'"),
        (lambda x: (0.0, {"step": 1.0}), "the metric 'step'"),
        (lambda x: (0.0, {"each": x.finished}), "the metric 'each'"),
    ],
)
def test_a_faulty_term_is_named(term, problem):
    with pytest.raises((TypeError, ValueError), match=problem):
        recipes.fit_own(None, loss=term)


OPTIMISERS = {
    "lbfgs": optax.lbfgs,
    "noisy": lambda: optax.noisy_sgd(0.1, key=jax.random.key(1)),
    "accumulating": lambda: optax.MultiSteps(optax.adam(0.1), 2),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", OPTIMISERS)
def test_any_optax_optimiser_trains_and_resumes_exactly(tmp_path, name):
    def fit(out, **more):
        options = {"network": LINEAR, "optimiser": OPTIMISERS[name](), "steps": 4, "out": out}
        return ar.fit(RULES, INSTANCES, SOLUTIONS, **options, **more).params

    stopped, whole = fit(tmp_path, time_limit=1e-3), fit(None)
    assert not np.array_equal(stopped, whole)
    np.testing.assert_array_equal(fit(tmp_path), whole)


def squares(weight):
    return lambda forward: (weight * jnp.sum(forward.params**2), {})


def ramped(weight):
    return lambda forward: (weight * forward.step * jnp.sum(forward.params**2), {})


CHANGES = {
    "no loss": ({"loss": squares(1e-4)}, {}),
    "a new loss": ({}, {"loss": squares(1e-4)}),
    "estimator": ({"estimator": ar.reinforce(4)}, {"estimator": ar.reinforce(4, lambda *_: 0.0)}),
    "late loss": ({"loss": ramped(0.1)}, {"loss": ramped(100)}),
    "weight decay": ({"optimiser": optax.adam(0.01)}, {"optimiser": optax.adamw(0.01)}),
    "warm start": ({"params": np.ones((9, 12))}, {"params": np.ones((9, 12)) + 1e-6}),
}


@pytest.mark.slow
@pytest.mark.parametrize("change", CHANGES)
def test_a_run_folder_refuses_other_parts(tmp_path, change):
    first, second = CHANGES[change]
    params = recipes.fit_own(tmp_path, **first).params
    with pytest.raises(ar.InputError, match="holds a different run"):
        recipes.fit_own(tmp_path, **second)
    np.testing.assert_array_equal(recipes.fit_own(tmp_path, **first).params, params)


def test_a_run_folder_refuses_another_learner(tmp_path):
    def train(target):
        step = partial(ar.make_step, lambda params, batch, key: ((params - target) ** 2, {}))
        learner = ar.Learner(lambda key: jnp.zeros(()), step, lambda _: np.zeros(2))
        return ar.train(learner, ar.TrainConfig(steps=3, batch_size=2, learning_rate=1), tmp_path)

    assert train(3).params == train(3).params > 0
    with pytest.raises(ar.InputError, match="another step"):
        train(-3)


def test_a_changed_network_is_not_taken_for_the_librarys():
    stock = ar.make_network(RULES, ar.CandidateBody(2, 2))
    params = stock.init(KEY, ar.make_instance(RULES))

    def read(*arguments):
        return stock.read(*arguments)._replace(extra=jnp.int32(7))

    changed = ar.run_until_valid(stock._replace(read=read), KNOWLEDGE.breaks, 2)
    assert (ar.make_solver(RULES, changed, params).propose(INSTANCES).extra == 7).all()
    assert ar.make_solver(RULES, stock, params).config.rounds == 2


def test_under_an_objective_the_figures_include_it():
    rules = ar.make_rules(
        3, 3, [ar.all_different("all", range(3))], objective={(0, 2): 5, (1, 0): 2}
    )
    solver = ar.make_solver(rules, LINEAR, LINEAR.init(KEY, None))
    rows = ar.evaluate(solver, ar.Batch(ar.Instance(np.full((2, 3), ar.BLANK)), None))["methods"]
    assert rows["solver"]["objective"] == 7 >= rows["default"]["objective"]


def test_a_rate_beside_an_optax_optimiser_is_refused():
    with pytest.raises(ar.InputError, match="learning_rate does not apply"):
        recipes.fit_own(None, optimiser=optax.sgd(0.1), learning_rate=0.1)


@pytest.mark.slow
def test_fit_shows_its_progress_on_a_terminal_and_nowhere_else(capfd):
    recipes.fit_own(None)
    assert capfd.readouterr() == ("", "")
    ours, theirs = pty.openpty()
    script = "import saved_run_recipes as recipes; recipes.fit_own(None)"
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    options = {"stderr": theirs, "cwd": Path(__file__).parent, "env": environment}
    with subprocess.Popen([sys.executable, "-c", script], **options):
        os.close(theirs)
        shown = b""
        while b"valid alone" not in shown:  # this raises if the program ends without it
            shown += os.read(ours, 4096) or pytest.fail("no progress was shown")
        os.close(ours)
    assert b"Training" in shown


@pytest.mark.slow
def test_a_whole_run_maps_over_seeds():
    network, optimiser = ar.make_network(RULES, ar.CandidateBody(4, 1)), optax.adam(0.05)
    # Without propagation, the rewards come through the callback.
    step = ar.make_train_step(network, ar.make_knowledge_base(RULES, propagate=False), optimiser)

    def run(key):
        params = network.init(key, ar.Instance(INSTANCES.givens[0]))
        state, keys = ar.init_train_state(params, optimiser), jax.random.split(key, 5)
        state, metrics = jax.lax.scan(lambda state, key: step(state, BATCH, key), state, keys)
        return state.params["intuition"]["logits"]["kernel"], metrics["reward"]

    keys = jax.random.split(KEY, 3)
    together, apart = jax.jit(jax.vmap(run))(keys), jax.jit(lambda x: jax.lax.map(run, x))(keys)
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, atol=1e-3), together, apart)
    assert not np.allclose(together[0][0], together[0][1])


def test_a_repair_of_your_own_runs_under_solve():
    def sort_out(instance, found):
        return found._replace(solution=np.argsort(np.argsort(found.intuition)))

    params = LINEAR.init(KEY, None)
    found = ar.solve(LINEAR, params, KNOWLEDGE, INSTANCES, ar.no_repair.then(sort_out))
    assert (np.sort(found.solution) == [0, 1, 2]).all()
    assert np.array_equal(found.intuition, ar.propose(LINEAR, params, INSTANCES).intuition)


@pytest.mark.parametrize(("restart", "effort"), [(True, (14, 2, 0)), (False, (14, 0, 4))])
def test_a_solution_counts_the_networks_rounds_restarts_and_decimations(restart, effort):
    rules = ar.make_rules(9, 3, [ar.all_different("a pair", range(2))])
    base, blank = ar.make_network(rules, ar.CandidateBody(2, 2)), ar.make_instance(rules)
    zeros = jax.tree.map(np.zeros_like, base.init(KEY, blank))
    # No answer satisfies this, so all seven stages run, four of them past the first attempt.
    network = ar.run_until_valid(base, lambda _, x: (x != ar.BLANK).all(), 7, 3, restart)
    found = ar.solve(network, zeros, ar.make_knowledge_base(rules), blank, ar.one_call)
    assert (found.rounds, found.restarts, found.decimations) == effort
