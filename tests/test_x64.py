"""`jax_enable_x64` widens default integers, floats and random bits. No answer may suffer."""

import json

import jax
import networkx as nx
import numpy as np
import pytest
from drawing import glyphs, write_idx
from oracles import PUZZLE, SOLUTION, is_sudoku_solution, is_valid_set, json_lines, largest_size

import ablrefl_jax as ar
from ablrefl_jax.formats.graphs.graph import as_graph
from ablrefl_jax.graphs.search.local import make_burst
from ablrefl_jax.solvers.budget import Budget

pytestmark = pytest.mark.usefixtures("quick_compile")


@pytest.fixture(autouse=True)
def x64(quick_compile):
    """For all threads, unlike `jax.enable_x64`."""
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", before)


def solve(ablrefl, task, path):
    code, output, notes = ablrefl("solve", task, path, "--json")
    assert code == 0, notes
    return json_lines(output)


@pytest.mark.parametrize(
    ("problem", "graph"),
    [
        ("clique", nx.gnp_random_graph(40, 0.5, seed=0)),
        ("independent-set", nx.random_regular_graph(3, 2000, seed=0)),
    ],
)
def test_the_local_search_finds_the_same_set_at_either_width(problem, graph):
    def search():
        burst = make_burst(problem, as_graph(graph).adjacency, Budget(None, None))
        return np.flatnonzero(burst(np.zeros(len(graph), bool))).tolist()

    wide = search()
    jax.config.update("jax_enable_x64", False)
    assert wide == search()
    assert len(wide) > 4 and is_valid_set(problem, graph, wide)


@pytest.mark.slow
def test_sudoku_is_solved(ablrefl, tmp_path):
    puzzles = [PUZZLE, "0" * 81]
    (tmp_path / "boards.txt").write_text("\n".join([*puzzles, "55" + "0" * 79]))
    *answers, clash = solve(ablrefl, "sudoku", tmp_path / "boards.txt")
    assert all(map(is_sudoku_solution, (x["solution"] for x in answers), puzzles))
    assert clash["status"] == "infeasible"


def test_visual_sudoku_is_solved(ablrefl, tmp_path):
    np.save(tmp_path / "board.npy", glyphs(PUZZLE.replace("0", " "))[None])
    (answer,) = solve(ablrefl, "visual-sudoku", tmp_path / "board.npy")
    assert answer["solution"] == list(map(int, SOLUTION))


@pytest.mark.parametrize("problem", ["clique", "independent-set"])
def test_graphs_are_solved(ablrefl, tmp_path, problem):
    graph = nx.gnp_random_graph(30, 0.4, seed=1)
    nx.write_graph6(graph, tmp_path / "graph.g6", header=False)
    (answer,) = solve(ablrefl, problem, tmp_path / "graph.g6")
    assert is_valid_set(problem, graph, answer["solution"])
    assert len(answer["solution"]) == largest_size(problem, graph)


@pytest.mark.parametrize(
    ("task", "text", "result"),
    [("addition", "47", 11), ("formula", "2+3-1", 4), ("equation", "1+2=3", True)],
)
def test_arithmetic_is_read(ablrefl, tmp_path, task, text, result):
    np.save(tmp_path / "symbols.npy", glyphs(text)[None])
    assert solve(ablrefl, task, tmp_path / "symbols.npy")[0]["result"] == result


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("sudoku", "--width 4 --rounds 2 --labels 5"),
        ("visual-sudoku", "--width 4 --rounds 2 --pretrain-steps 1"),
        ("clique", "--width 4 --rounds 2"),
        ("addition", ""),
    ],
)
def test_training_takes_two_steps(ablrefl, tmp_path, task, options):
    command = ["train", task, "--steps", 2, "--batch-size", 2, "--out", tmp_path / "run"]
    if task in ("visual-sudoku", "addition"):
        command += ["--data", write_idx(tmp_path / "digits")]
    if task.endswith("sudoku"):
        (tmp_path / "boards.csv").write_text(f"{PUZZLE},{SOLUTION}\n" * 10)
        command += ["--data" if task == "sudoku" else "--examples", tmp_path / "boards.csv"]
    code, _, notes = ablrefl(*command, *options.split())
    assert code == 0, notes
    metrics = json.loads((tmp_path / "run" / "metrics.jsonl").read_text().splitlines()[-1])
    assert np.isfinite(list(metrics.values())).all()


@pytest.mark.slow
def test_fit_learns_from_the_rules_alone():
    rules, boards = ar.sudoku_rules(2), ar.generate_sudoku(8, seed=0, box=2)
    solver = ar.fit(rules, ar.Instance(boards.givens), steps=2, width=4, rounds=2)
    assert np.array_equal(solver.solve(ar.Instance(boards.givens)).solution, boards[1])
