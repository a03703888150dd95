import functools
import itertools
import threading

import jax
import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import graphs, is_valid_set, largest_size, problems

import ablrefl_jax as ar
from ablrefl_jax.formats.graphs.graph import as_graph
from ablrefl_jax.graphs import algorithms as graph_algorithms
from ablrefl_jax.graphs.controls import cpsat_alone
from ablrefl_jax.graphs.node_sets import PROBLEMS, set_energy, set_score
from ablrefl_jax.graphs.search import largest_set
from ablrefl_jax.graphs.search.local import _chain_burst, _sweep_burst, make_burst
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.solvers.cpsat import optimise

both = pytest.mark.parametrize("problem", PROBLEMS)
layouts = pytest.mark.parametrize("dense", [True, False], ids=["matrix", "edges"])


def members(chosen):
    return np.flatnonzero(np.asarray(chosen) == 1).tolist()


def unlimited():
    return Budget(None, None)


@given(problems(objective=True))
def test_cpsat_finds_what_brute_force_finds(problem):
    found, solutions = optimise(problem.rules(), unlimited()), problem.completions()
    assert found.status == (ar.Status.OPTIMAL if solutions else ar.Status.INFEASIBLE)
    if solutions:
        assert found.solution.tolist() in solutions
        assert problem.value(found.solution) == found.bound == max(map(problem.value, solutions))


@both
@given(graph=graphs(30))
def test_the_exact_solvers_agree_with_networkx(problem, graph):
    adjacency, expected = as_graph(graph).adjacency, largest_size(problem, graph)
    start = graph_algorithms.greedy(problem, adjacency)
    results = [largest_set.largest_set(problem, adjacency, unlimited(), x) for x in (None, start)]
    if problem == "clique" and graph:
        results.append(largest_set._clique_by_neighbourhoods(adjacency, unlimited(), start & False))
    for found in results:
        assert is_valid_set(problem, graph, members(found.chosen))
        assert found.chosen.sum() == found.bound == expected
    assert len(members(cpsat_alone(problem, adjacency, unlimited()))) == expected


@both
@pytest.mark.parametrize("work", [0, 1e-4, 1e-2])
def test_a_spent_budget_still_gives_a_valid_set_and_a_true_bound(problem, work):
    graph = nx.gnp_random_graph(70, 0.5, seed=0)
    found = largest_set.largest_set(problem, as_graph(graph).adjacency, Budget(work, None))
    assert is_valid_set(problem, graph, members(found.chosen))
    assert found.bound >= largest_size(problem, graph)


def test_a_stopped_meter_ends_a_hopeless_search():
    adjacency, stop = as_graph(nx.gnp_random_graph(400, 0.1, seed=0)).adjacency, threading.Event()
    threading.Timer(0.5, stop.set).start()
    assert not largest_set.largest_set(
        "independent-set", adjacency, Budget(None, None, stop)
    ).proved


@both
@given(graph=graphs(20))
def test_greedy_takes_a_least_conflicting_node_each_time(problem, graph):
    chosen = set(members(graph_algorithms.greedy(problem, as_graph(graph).adjacency)))
    assert is_valid_set(problem, graph, list(chosen))

    def can_be_greedy(left):
        least = min((degree for _, degree in left.degree), default=0)
        return not left or any(
            can_be_greedy(left.subgraph(set(left) - {x, *left[x]}))
            for x in chosen & set(left)
            if left.degree[x] == least
        )

    assert can_be_greedy(nx.complement(graph) if problem == "clique" else graph)


@pytest.mark.parametrize("size", [40, 900])
def test_triangles_cores_and_the_degeneracy_order_match_networkx(size, monkeypatch):
    monkeypatch.setattr(graph_algorithms, "_ENTRIES_AT_ONCE", 1000)
    graph = nx.powerlaw_cluster_graph(size, 4, 0.6, seed=0)
    adjacency = as_graph(graph).adjacency
    assert graph_algorithms.triangles(adjacency).tolist() == list(nx.triangles(graph).values())
    assert graph_algorithms.core_estimates(adjacency, 99).tolist() == list(
        nx.core_number(graph).values()
    )
    later = graph_algorithms.oriented(adjacency, graph_algorithms.degeneracy_order(adjacency))
    assert later.nnz == graph.number_of_edges()
    assert np.diff(later.indptr).max() <= 2.3 * max(nx.core_number(graph).values())


@functools.cache
def rectifier(problem, once):
    return jax.jit(functools.partial(ar.rectify, ar.make_graph_knowledge_base(problem), once=once))


@pytest.mark.slow
@both
@layouts
@given(graph=graphs(9), seed=st.integers(0, 999))
def test_one_call_keeps_the_unflagged_and_optimises_the_rest(problem, dense, graph, seed):
    instance = ar.pad_graph(graph, dense)
    draws = np.random.default_rng(seed).random((2, len(instance.givens)))
    intuition, flags = (draws[0] < 0.3) & instance.mask, (draws[1] < 0.6) & instance.mask
    kept, free = members(intuition & ~flags), members(flags)
    subsets = (x for size in range(len(free) + 1) for x in itertools.combinations(free, size))
    valid = [sorted([*kept, *x]) for x in subsets if is_valid_set(problem, graph, [*kept, *x])]

    once = rectifier(problem, True)(instance, np.int32(intuition), flags)
    if not valid:
        assert once.status == ar.Status.UNKNOWN
    else:
        assert members(once.solution) in valid
        assert len(members(once.solution)) == len(valid[-1])
        whole = bool(free) and len(free) == len(graph)
        assert once.status == (ar.Status.OPTIMAL if whole else ar.Status.SOLVED)
    default = rectifier(problem, False)(instance, np.int32(intuition), flags)
    assert default.status in (ar.Status.SOLVED, ar.Status.OPTIMAL)
    assert is_valid_set(problem, graph, members(default.solution))


@both
@layouts
def test_the_score_and_the_energy_match_enumeration(problem, dense):
    graph = nx.gnp_random_graph(6, 0.5, seed=3)
    instance = ar.pad_graph(graph, dense)
    logits = np.random.default_rng(0).normal(size=(len(instance.givens), 2))
    shares, energy = np.asarray(jax.nn.softmax(logits)), 0.0
    score = jax.jit(functools.partial(set_score, problem, instance))
    for values in itertools.product([0, 1], repeat=6):
        nodes, chance = members(values), shares[range(6), values].prod()
        pairs = [is_valid_set(problem, graph, x) for x in itertools.combinations(nodes, 2)]
        padded = np.pad(values, (0, len(logits) - 6), constant_values=1)
        assert score(padded) == sum(pairs) + 10 * len(nodes) * all(pairs)
        energy += chance * (1.4 * pairs.count(False) - len(nodes) + 0.2 * np.log(chance))
    assert set_energy(problem, instance, logits, 0.2) == pytest.approx(energy, abs=1e-4)


@both
@settings(max_examples=8)
@given(graph=graphs(40).filter(len))
def test_the_chains_reach_the_optimum_of_small_graphs(problem, graph):
    found = _chain_burst(problem, as_graph(graph).adjacency, unlimited())(
        np.zeros(len(graph), bool)
    )
    assert is_valid_set(problem, graph, members(found))
    assert found.sum() == largest_size(problem, graph)


def test_sweeps_stay_valid_and_pass_greedy():
    graph = nx.random_regular_graph(6, 2000, seed=0)
    adjacency = as_graph(graph).adjacency
    burst, sets = _sweep_burst(adjacency, unlimited()), [np.zeros(2000, bool)]
    for _ in range(30):
        sets.append(burst(sets[-1]))
        assert sets[-1].sum() >= sets[-2].sum()
        assert not graph.subgraph(members(sets[-1])).edges
    assert sets[-1].sum() > graph_algorithms.greedy("independent-set", adjacency).sum()


def test_the_chains_find_a_clique_in_the_core_of_a_large_graph():
    graph = nx.gnm_random_graph(6000, 12_000, seed=0)
    graph.add_edges_from(itertools.combinations(range(100, 6000, 500), 2))
    burst = make_burst("clique", as_graph(graph).adjacency, unlimited())
    found = [burst(np.zeros(6000, bool)) for _ in range(20)]
    assert members(found[-1]) == list(range(100, 6000, 500))
