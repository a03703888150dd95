"""Runs that the releases saved open whole, and a run is never taken for another."""

import json
import logging
import shutil
from functools import partial
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import saved_run_recipes as recipes
from saved_run_recipes import INSTANCES, LINEAR, RULES, SOLUTIONS, figures

import ablrefl_jax as ar
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.runs import Run, open_for_training

pytestmark = pytest.mark.usefixtures("quick_compile")

SAVED = Path(__file__).parent / "saved_runs" / "format-1"


def as_saved(name):
    return pytest.approx(json.loads((SAVED / f"{name}.json").read_bytes()), rel=1e-6)


@pytest.mark.parametrize("name", recipes.TASKS)
def test_a_run_of_each_task_opens_with_its_parameters(name):
    assert figures(ar.load(SAVED / name).params) == as_saved(name)


@pytest.mark.parametrize("name", recipes.FITS)
def test_the_same_call_opens_a_run_of_each_fit(name, tmp_path):
    run = shutil.copytree(SAVED / name, tmp_path / name)
    assert figures(recipes.FITS[name](run).params) == as_saved(name)


@pytest.mark.slow
@pytest.mark.parametrize("name", recipes.UNFINISHED)
def test_an_unfinished_run_resumes_with_its_optimiser(name, tmp_path, caplog):
    run, steps = shutil.copytree(SAVED / name, tmp_path / name), []
    params = recipes.fit(run, report=lambda step, _: steps.append(step)).params
    assert steps == list(range(recipes.STOPPED_AT + 1, recipes.STEPS + 1))
    assert "fresh optimiser" not in caplog.text
    expected = json.loads((SAVED / f"{name}.json").read_bytes())
    assert figures(params) == pytest.approx(expected, rel=0.2, abs=0.02)


def test_an_optimiser_that_no_longer_fits_starts_afresh_on_its_schedule(tmp_path, caplog):
    config, params = TrainConfig(task="own", steps=9, batch_size=2, learning_rate=1), jnp.ones(2)
    rate = optax.linear_schedule(1.0, 0.0, 10)
    with open_for_training(tmp_path, config, {"sha256": ""}, {}) as run:
        saved = ar.init_train_state(3 * params, optax.adam(rate))._replace(step=np.int32(5))
        run.save(saved, [{"step": 5}])
        with caplog.at_level(logging.WARNING):
            state = run.restore(ar.init_train_state(params, optax.sgd(rate)))
    assert "fresh optimiser" in caplog.text
    assert (state.step, state.params.tolist()) == (5, [3, 3])
    assert optax.sgd(rate).update(params, state.optimiser_state)[0].tolist() == [-0.5, -0.5]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["thesis [2027]", "back\\slash", "a*b?{c} #1 100%", "ünï:code"])
def test_any_path_holds_its_whole_run(tmp_path, name):
    first = recipes.fit_own(tmp_path / name).params
    assert np.array_equal(recipes.fit_own(tmp_path / name, report=pytest.fail).params, first)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_saving_keeps_two_checkpoints_and_a_users_own_copies(tmp_path):
    config = TrainConfig(task="own", steps=9, batch_size=2, learning_rate=1)
    state = ar.init_train_state(jnp.ones(2), optax.sgd(1))
    with open_for_training(tmp_path, config, {"sha256": ""}, {}) as run:
        (tmp_path / "checkpoints" / "1.best").mkdir(parents=True)
        (tmp_path / "checkpoints" / "2.tar.gz").touch()
        for step in (1, 2, 3):
            run.save(state._replace(step=np.int32(step)), [{"step": step}])
    assert {x.name for x in tmp_path.glob("checkpoints/*")} == {"1.best", "2.tar.gz", "2", "3"}


def test_a_save_that_does_not_read_back_does_not_count(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.copyfile", lambda _, target: Path(target).touch())
    with pytest.raises(OSError, match="does not read back"):
        recipes.fit_own(tmp_path)
    assert Run(tmp_path).latest_step() is None


@pytest.mark.parametrize("option", ["--out", "--tensorboard"])
def test_a_url_is_refused(ablrefl, tmp_path, monkeypatch, option):
    monkeypatch.chdir(tmp_path)
    code, _, message = ablrefl("train", "sudoku", "--steps", 1, option, "gs://bucket/run")
    assert (code, "is a URL" in message) == (2, True)
    with pytest.raises(ar.InputError, match="is a URL"):
        recipes.fit_own(Path("s3://bucket/run"))
    assert not list(tmp_path.glob("*:"))


def squashed(params, instance, key):
    return recipes.linear(jnp.tanh(3 * params), instance, key)


class Classifier(nn.Module):
    slope: float

    @nn.compact
    def __call__(self, x):
        return nn.Dense(3)(nn.leaky_relu(nn.Dense(8)(x), self.slope)), x


class Table(nn.Module):
    scale: float

    @nn.compact
    def __call__(self, x):
        return self.scale * nn.Dense(9, kernel_init=nn.initializers.zeros)(x)


def no_bonus():
    knowledge = ar.make_knowledge_base(RULES)
    return knowledge._replace(score=lambda *query: knowledge.score(*query) % 10)


def scoring(score):
    return ar.make_knowledge_base(RULES)._replace(score=lambda _, values: score(values))


def narrow():
    return ar.Abducer(sum, 3, lambda length: [[range(3), range(1, 3)]])


CHANGES = {
    "network": (recipes.fit_own, lambda: {"network": LINEAR._replace(apply=squashed)}),
    "network, by its start": (
        recipes.fit_own,
        lambda: {"network": LINEAR._replace(init=lambda *x: 2 * LINEAR.init(*x))},
    ),
    "knowledge base": (recipes.fit_own, lambda: {"knowledge": no_bonus()}),
    "knowledge base, above a large offset": (
        partial(recipes.fit_own, knowledge=scoring(lambda values: 5000.0 + values.sum())),
        lambda: {"knowledge": scoring(lambda values: 5000.0 - values.sum())},
    ),
    "sampler": (recipes.fit_marginals, lambda: {"sampler": ar.partial_rejection}),
    "sampler, by its draws": (
        partial(recipes.fit_marginals, sampler=partial(ar.nelson, max_rounds=50)),
        lambda: {"sampler": partial(ar.nelson, max_rounds=2)},
    ),
    "network, starting at zero": (
        partial(recipes.fit_marginals, network=Table(1.0)),
        lambda: {"network": Table(2.0)},
    ),
    "classifier": (
        partial(recipes.fit_from_results, classifier=Classifier(0.1)),
        lambda: {"classifier": Classifier(0.3)},
    ),
    "abducer": (recipes.fit_from_results, lambda: {"knowledge": narrow()}),
}


@pytest.mark.slow
@pytest.mark.parametrize("part", CHANGES)
def test_another_computation_is_refused_and_the_same_one_is_not(tmp_path, part):
    fit, change = CHANGES[part]
    first = fit(tmp_path).params
    with pytest.raises(ar.InputError, match=f"another {part.split(',')[0]}"):
        fit(tmp_path, **change())
    assert jax.tree.all(jax.tree.map(np.array_equal, fit(tmp_path).params, first))


@pytest.mark.parametrize(
    "call",
    [
        lambda: recipes.fit(None, beam=5),
        lambda: recipes.fit(None, max_rounds=None, restart=False),
        lambda: recipes.fit_own(None, width=64),
        lambda: recipes.fit_own(None, bonus="no-duplicates"),
        lambda: ar.fit_marginals(RULES, SOLUTIONS, keep=0.5),
        lambda: recipes.fit_from_results(None, samples=3),
        lambda: recipes.fit_from_results(None, method="confidence", theta=0.5),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(call):
    with pytest.raises(ar.InputError, match="does not apply"):
        call()


@pytest.mark.parametrize("labels", [SOLUTIONS + 1, SOLUTIONS - 2, SOLUTIONS / 2])
def test_labels_that_are_no_values_are_refused(labels):
    with pytest.raises(ValueError, match="labels count from 0 to 2"):
        ar.fit(RULES, INSTANCES, labels, network=LINEAR)
