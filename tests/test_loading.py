"""`load` opens the shipped weights and any run without its data, and training goes on from them."""

import json
import shutil
from pathlib import Path

import flax.linen as nn
import jax
import networkx as nx
import numpy as np
import optax
import pytest
import saved_run_recipes as recipes
from saved_run_recipes import INSTANCES, LINEAR, ROWS, RULES, SOLUTIONS

import ablrefl_jax as ar

pytestmark = pytest.mark.usefixtures("quick_compile")

SAVED = Path(__file__).parent / "saved_runs" / "format-1"
TINY = {"steps": 3, "batch_size": 2, "samples": 2}


def same(first, second):
    return jax.tree.all(jax.tree.map(np.array_equal, first, second))


def write_boards(path, givens, labels):
    rows = (
        "".join(map(str, row)) for pair in zip(givens + 1, labels + 1, strict=True) for row in pair
    )
    path.write_text("".join(f"{x},{next(rows)}\n" for x in rows))
    return path


@pytest.mark.slow
def test_the_shipped_sudoku_solves_as_the_command_does(ablrefl, tmp_path):
    givens, labels = ar.generate_sudoku(20, seed=3)
    path, solver = write_boards(tmp_path / "boards.csv", givens, labels), ar.load("sudoku")
    for words, options in (([], {}), (["--once"], {"once": True})):
        lines = ablrefl("solve", "sudoku", path, "--json", *words)[1].splitlines()
        found = solver.solve(ar.Instance(givens), **options)
        assert [json.loads(x)["intuition"] for x in lines] == (found.intuition + 1).tolist()
        assert [json.loads(x)["solver_calls"] for x in lines] == found.solver_calls.tolist()
        assert np.array_equal(found.solution, labels)
    assert (solver.propose(ar.Instance(givens)).intuition == labels).all(-1).mean() >= 0.8


def test_the_shipped_sudoku_takes_other_sizes_and_names_a_wrong_one():
    givens, labels = ar.generate_sudoku(1, seed=0, box=2)
    found = ar.load("sudoku").solve(ar.Instance(givens[0]))
    assert (found.solution.tolist(), found.rounds) == (labels[0].tolist(), 3)
    with pytest.raises(ar.InputError, match="not of 9"):
        ar.load("sudoku").solve(ar.Instance(np.zeros((9, 9), int)))
    with pytest.raises(TypeError, match="expected an Instance"):
        ar.load("sudoku").solve(givens)


@pytest.mark.slow
def test_a_shipped_graph_network_searches_to_the_optimum():
    graph = nx.gnp_random_graph(25, 0.5, seed=1)
    found = ar.load("clique").solve(ar.pad_graph(graph))
    largest = max(map(len, nx.find_cliques(graph)))
    assert (found.status, found.solution.sum(), found.bound) == (
        ar.Status.OPTIMAL,
        largest,
        largest,
    )
    assert nx.density(graph.subgraph(np.flatnonzero(found.solution))) == 1


@pytest.mark.slow
def test_a_fit_opens_with_its_rules_and_names(tmp_path):
    days = [("week", 1), ("week", 2), "holiday"]
    rules = ar.make_rules(days, "abc", [ar.all_different("each once", days)])
    fitted = ar.fit(rules, INSTANCES, SOLUTIONS, out=tmp_path, width=4, rounds=1, **TINY)
    loaded = ar.load(tmp_path)
    assert same(loaded.params, fitted.params)
    assert same(loaded.solve(INSTANCES), fitted.solve(INSTANCES))
    wish = ar.make_instance(loaded.rules, {("week", 1): "c", "holiday": "a"})
    assert ar.named(loaded.rules, loaded.solve(wish).solution)["week", 2] == "b"


@pytest.mark.slow
def test_a_fit_on_rules_that_differ_by_instance_opens(tmp_path):
    each = [ar.make_rules(n, 4, [ar.all_different("all", range(n))]) for n in (2, 3, 4)]
    batch = ar.stack_instances([ar.make_instance(x) for x in each], each)
    ar.fit(batch.rules, batch, out=tmp_path, width=4, rounds=1, max_rounds=None, **TINY)
    assert sorted(ar.load(tmp_path).solve(batch).solution[2]) == [0, 1, 2, 3]


def test_your_own_parts_are_asked_for_by_name(tmp_path, caplog):
    paired = ar.Network(
        lambda *x: (LINEAR.init(*x), [np.zeros(1, np.float32)]),
        lambda params, *x: LINEAR.apply(params[0] + params[1][0], *x),
    )
    fitted = recipes.fit_own(tmp_path, paired)
    with pytest.raises(ar.InputError, match="give load network= and rules="):
        ar.load(tmp_path).solve(INSTANCES)
    loaded = ar.load(tmp_path, paired, RULES)
    assert same(loaded.params, fitted.params)
    assert same(loaded.propose(INSTANCES), fitted.propose(INSTANCES))
    assert not caplog.text
    ar.load(tmp_path, paired._replace(apply=lambda params, *x: LINEAR.apply(2 * params[0], *x)))
    assert "computes something else" in caplog.text


@pytest.mark.slow
def test_a_released_fit_opens_and_gains_its_rules_when_its_call_is_repeated(tmp_path):
    run = shutil.copytree(SAVED / "fit", tmp_path / "fit")
    assert (ar.load(run, rules=RULES).solve(INSTANCES).status == ar.Status.SOLVED).all()
    with pytest.raises(ar.InputError, match=r"give load rules=$"):
        ar.load(run).solve(INSTANCES)
    assert same(recipes.fit(run).solve(INSTANCES), ar.load(run).solve(INSTANCES))


@pytest.mark.parametrize("name", recipes.FITS)
def test_every_released_run_of_a_fit_gives_its_parameters(name):
    saved = json.loads((SAVED / f"{name}.json").read_bytes())
    assert recipes.figures(ar.load(SAVED / name).params) == pytest.approx(saved, rel=1e-6)


@pytest.mark.slow
def test_the_other_fits_open_as_what_they_return(tmp_path):
    perception = recipes.fit_from_results(tmp_path / "results")
    assert same(ar.load(tmp_path / "results").predict(ROWS), perception.predict(ROWS))
    field = recipes.fit_marginals(tmp_path / "field")
    loaded = ar.load(tmp_path / "field", nn.Dense(9))
    assert same(loaded.logits(ROWS[0, 0]), field.logits(ROWS[0, 0]))
    assert loaded.sampler is ar.nelson
    with pytest.raises(ar.InputError, match="network="):
        ar.load(tmp_path / "field").logits(ROWS[0, 0])


@pytest.mark.slow
@pytest.mark.parametrize("labelled", [True, False])
def test_fit_and_the_command_give_the_same_run(ablrefl, tmp_path, labelled):
    givens, labels = ar.generate_sudoku(40, seed=0, box=2)
    settings = {"steps": 6, "batch_size": 4, "width": 4, "rounds": 2, "learning_rate": 0.01}
    settings |= {"keep": 0.4, "samples": 3, "seed": 5, "optimiser": "muon"}
    words = [x for name, value in settings.items() for x in (f"--{name.replace('_', '-')}", value)]
    words += ["--data", write_boards(tmp_path / "boards.csv", givens, labels)]
    words += [] if labelled else ["--labels", 0]
    assert ablrefl("train", "sudoku", *words, "--out", tmp_path / "run")[0] == 0
    examples = ar.Instance(givens), labels if labelled else None
    fitted = ar.fit(ar.sudoku_rules(2), *examples, max_rounds=None, **settings)
    assert same(ar.load(tmp_path / "run").params, fitted.params)


@pytest.mark.slow
def test_a_warm_start_with_an_optax_optimiser_serves_the_commands(ablrefl, tmp_path):
    (givens, labels), shipped = ar.generate_sudoku(8, seed=0, box=2), ar.load("sudoku")
    rules, run = ar.sudoku_rules(2), tmp_path / "run"
    options = {"params": shipped.params, "optimiser": optax.sgd(1e-4), "out": run, **TINY}
    fitted = ar.fit(rules, ar.Instance(givens), labels, **options)
    assert 0 < optax.tree.norm(optax.tree.sub(fitted.params, shipped.params)) < 0.01

    boards = write_boards(tmp_path / "boards.csv", givens, labels)
    lines = ablrefl("solve", "sudoku", boards, "--run", run, "--json")[1].splitlines()
    assert [json.loads(x)["solution"] for x in lines] == (labels + 1).tolist()
    report = json.loads(ablrefl("evaluate", run, "--data", boards, "--json")[1])
    assert report["methods"]["default"]["accuracy"] == 1
    assert ablrefl("report", run, "--data", boards, "--out", tmp_path / "page.html")[0] == 0
    assert "Confidence, same share" in (tmp_path / "page.html").read_text("utf-8")


def test_a_run_on_other_rules_is_not_taken_for_sudoku(ablrefl, tmp_path):
    rows = [ar.all_different(f"row {i}", range(4 * i, 4 * i + 4)) for i in range(4)]
    givens, labels = ar.generate_sudoku(2, seed=0, box=2)
    options = {"width": 2, "rounds": 1, "max_rounds": None, "optimiser": "adam", **TINY}
    ar.fit(ar.make_rules(16, 4, rows), ar.Instance(givens), labels, out=tmp_path, **options)
    code, _, message = ablrefl("evaluate", tmp_path)
    assert (code, "ablrefl_jax.load" in message) == (2, True)


@pytest.mark.slow
def test_a_loaded_network_trains_on_and_opens_again_by_itself(tmp_path):
    first = recipes.fit(tmp_path / "first", steps=2, max_rounds=6, attempt_rounds=2)
    old = ar.load(tmp_path / "first")
    options = {"network": old.network, "params": old.params, "out": tmp_path / "more", **TINY}
    more = ar.fit(RULES, INSTANCES, SOLUTIONS, **options)
    loaded = ar.load(tmp_path / "more")
    assert (loaded.config.max_rounds, loaded.config.rounds) == (6, 1)
    assert same(loaded.propose(INSTANCES), more.propose(INSTANCES))
    assert not same(more.params, first.params)
    assert same(ar.load(tmp_path / "first").params, first.params)


@pytest.mark.slow
def test_the_command_trains_a_finished_run_for_longer(ablrefl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_boards(tmp_path / "boards.csv", *ar.generate_sudoku(4, seed=0, box=2))
    train = "train", "sudoku", "--data", "boards.csv", "--batch-size", 2
    ablrefl(*train, "--steps", 2, "--width", 3, "--rounds", 1, "--seed", 4, "--out", "first")
    code, _, message = ablrefl(*train, "--steps", 4, "--width", 3, "--rounds", 1, "--out", "first")
    assert (code, "--from" in message) == (2, True)
    code, folder, _ = ablrefl(*train, "--steps", 2, "--learning-rate", 1e-5, "--from", "first")
    old, new = ar.load("first"), ar.load(folder.strip())
    assert (code, new.config.width, new.config.seed) == (0, 3, 4)
    assert 0 < optax.tree.norm(optax.tree.sub(new.params, old.params)) < 0.01


def test_parameters_of_another_network_are_refused():
    with pytest.raises(ar.InputError, match="another network"):
        recipes.fit_own(None, params=np.zeros((2, 2)))
