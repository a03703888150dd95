import itertools
import json
import signal
import subprocess
import time

import networkx as nx
import pytest
from hypothesis import given, settings
from oracles import COMMAND, graphs, is_valid_set, json_lines, largest_size

import ablrefl_jax as ar
from ablrefl_jax.formats.graphs.graph import as_graph
from ablrefl_jax.graphs.algorithms import greedy

pytestmark = pytest.mark.usefixtures("quick_compile")

SOLVE = {"clique": ar.maximum_clique, "independent-set": ar.maximum_independent_set}
HARD = nx.gnp_random_graph(250, 0.1, seed=0)
both = pytest.mark.parametrize("problem", SOLVE)


def write_graph6(path, *each):
    path.write_bytes(b"".join(nx.to_graph6_bytes(graph, header=False) for graph in each))
    return path


@both
@settings(max_examples=25)
@given(graph=graphs(30))
def test_small_graphs_are_solved_and_proved_in_their_own_names(problem, graph):
    graph = nx.relabel_nodes(graph, lambda node: ("node", -node))
    answer = SOLVE[problem](graph)
    assert answer.status == "optimal"
    assert is_valid_set(problem, graph, answer.solution)
    assert len(answer.solution) == answer.objective == answer.bound == largest_size(problem, graph)


@both
@settings(max_examples=15)
@given(graph=graphs(30))
def test_one_call_changes_only_what_it_flags(problem, graph):
    answer = SOLVE[problem](graph, once=True)
    assert answer.solver_calls <= 1
    assert len(answer.flagged) <= len(graph) / 5
    assert answer.bound >= largest_size(problem, graph)
    if answer.status == "unknown":
        assert not is_valid_set(problem, graph, list(set(answer.intuition) - set(answer.flagged)))
    else:
        assert is_valid_set(problem, graph, answer.solution)
        assert set(answer.solution) ^ set(answer.intuition) <= set(answer.flagged)


@pytest.mark.parametrize("seconds", [1e-9, 1.0])
def test_a_hard_graph_is_not_called_optimal_and_never_loses_to_greedy(seconds):
    answer = ar.maximum_independent_set(nx.to_scipy_sparse_array(HARD), time_limit=seconds)
    assert answer.status == "solved"
    assert is_valid_set("independent-set", HARD, answer.solution)
    assert (
        answer.bound > answer.objective >= greedy("independent-set", as_graph(HARD).adjacency).sum()
    )


@pytest.mark.slow
def test_a_large_sparse_graph_never_becomes_dense(monkeypatch):
    graph = nx.random_labeled_tree(20_000, seed=0)
    monkeypatch.setattr("scipy.sparse.csr_array.toarray", None)
    matching = nx.bipartite.maximum_matching(graph)
    answer = ar.maximum_independent_set(graph, time_limit=600)
    assert (answer.status, answer.objective) == ("optimal", 20_000 - len(matching) // 2)
    graph.add_edges_from(itertools.combinations(range(0, 20_000, 3000), 2))
    monkeypatch.undo()
    answer = ar.maximum_clique(graph, time_limit=600)
    assert (answer.status, answer.solution) == ("optimal", list(range(0, 20_000, 3000)))


def test_a_nearly_complete_graph_is_proved_through_its_complement():
    missing = nx.random_labeled_tree(700, seed=0)
    answer = ar.maximum_clique(nx.to_numpy_array(missing) == 0, time_limit=600)
    expected = 700 - len(nx.bipartite.maximum_matching(missing)) // 2
    assert (answer.status, answer.objective) == ("optimal", expected)


def test_the_output_names_the_files_own_nodes(ablrefl, tmp_path):
    (tmp_path / "g.csv").write_text("source,target\nAnn Lee,[b]\n[b],c\nc,Ann Lee\nc,d\nd,d\n")
    code, output, _ = ablrefl("solve", "clique", tmp_path / "g.csv", "--json")
    answer = json.loads(output)
    assert (code, answer["status"], answer["solution"]) == (0, "optimal", ["Ann Lee", "[b]", "c"])
    assert list(answer)[2:] == ["intuition", "flagged", "solver_calls", "objective", "bound"]
    headline, _, nodes = ablrefl("solve", "clique", tmp_path / "g.csv")[1].splitlines()
    assert headline == "Graph 1 (4 nodes, 4 edges): optimal, 3 nodes."
    assert nodes == "'Ann Lee' [b] c"


@pytest.mark.slow
def test_ctrl_c_prints_the_best_so_far(tmp_path):
    path = write_graph6(tmp_path / "g.g6", nx.path_graph(3), HARD, HARD)
    command = [*COMMAND, "solve", "independent-set", path, "--json", "--time-limit", "900"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as job:
        assert json.loads(job.stdout.readline())["solution"] == [0, 2]
        time.sleep(3)
        job.send_signal(signal.SIGINT)
        (answer,), notes = json_lines(job.stdout.read()), job.stderr.read()
    assert (job.returncode, answer["status"], notes) == (130, "solved", "")
    assert is_valid_set("independent-set", HARD, answer["solution"])


@pytest.mark.slow
def test_a_run_is_evaluated_on_the_graphs_that_it_held_out(ablrefl, tmp_path):
    data = write_graph6(tmp_path / "g.g6", *(nx.gnp_random_graph(12, 0.4, i) for i in range(10)))
    tiny = ["--body", "paper", "--steps", 2, "--rounds", 1, "--width", 4, "--labels", "all"]
    run = tmp_path / "run"
    assert ablrefl("train", "clique", "--data", data, "--out", run, *tiny)[0] == 0
    about = json.loads((run / "run.json").read_text())["data"]
    assert (about["examples"], about["labelled"], about["proved"]) == (8, 8, 8)
    report = json.loads(ablrefl("evaluate", run, "--json")[1])
    assert (report["instances"], report["unproved"]) == (2, 0)
    assert report["methods"]["default"]["ratio"] == report["methods"]["solver"]["ratio"] == 1
    assert report["methods"]["once"]["flagged"] == 2 / 12
    table = ablrefl("evaluate", run, "--data", data)[1]
    assert "the fifth held out" in table
    assert all(method["title"] in table for method in report["methods"].values())
    code, _, error = ablrefl("solve", "independent-set", data, "--run", run)
    assert code == 2
    assert "trained for clique" in error


@pytest.mark.parametrize("function", [*SOLVE.values(), ar.pad_graph])
def test_networkx_node_weights_are_not_ignored(function):
    graph = nx.path_graph(3)
    graph.nodes[1]["weight"] = 9
    with pytest.raises(ar.InputError, match="weighted nodes"):
        function(graph)


def test_options_settle_an_ambiguous_table(ablrefl, tmp_path):
    table = tmp_path / "g.csv"
    table.write_text("0,1\n0,2\n1,2\n")
    code, _, error = ablrefl("solve", "clique", table)
    assert (code, "--header or --no-header" in error) == (2, True)
    for option, size in {"--header": 2, "--no-header": 3}.items():
        assert (
            json.loads(ablrefl("solve", "clique", table, option, "--json")[1])["objective"] == size
        )
    assert "--no-header is for clique" in ablrefl("solve", "sudoku", table, "--no-header")[2]
    assert "--columns is for clique" in ablrefl("train", "addition", "--columns", "1,2")[2]
    assert "the file of --data" in ablrefl("train", "clique", "--header")[2]


@pytest.mark.slow
@pytest.mark.usefixtures("quick_compile")
def test_a_run_remembers_how_its_table_is_read(ablrefl, tmp_path):
    table, other, run = tmp_path / "g.csv", tmp_path / "other.csv", tmp_path / "run"
    for path in (table, other):
        path.write_text("1,10,20\n2,20,30\n3,30,10\n")
    tiny = ["--body", "paper", "--steps", 2, "--rounds", 1, "--width", 4]
    assert (
        ablrefl("train", "clique", "--data", table, "--columns", "2,3", "--out", run, *tiny)[0] == 0
    )
    assert "its own training data" in ablrefl("evaluate", run, "--data", table, "--json")[1]
    assert "--columns 2,3" in ablrefl("evaluate", run, "--data", other)[2]
    for command in ("evaluate", "report"):
        assert "line 1: an end" in ablrefl(command, run, "--data", table, "--columns", "3,4")[2]
