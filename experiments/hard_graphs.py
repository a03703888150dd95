"""The shipped weights on DIMACS, BHOSLIB and Erdős–Rényi graphs, beside the controls."""

import argparse
import csv
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
from harness import print_table

import ablrefl_jax as ar
from ablrefl_jax.arrays import take
from ablrefl_jax.evaluation import NETWORK_ALONE, Predictions
from ablrefl_jax.graphs import graph_methods


def titles() -> dict[str, str]:
    solver = ar.load("clique")
    methods = {"network": NETWORK_ALONE, **graph_methods(solver, solver.pipeline())}
    return {name: method.title for name, method in methods.items()}


def by_size(_: Predictions, results: dict[str, ar.Solution]) -> tuple[dict, dict]:
    """A score that needs no optimum, which these graphs are too hard to prove."""
    return {}, {name: {"size": (np.sum(x.solution == 1), 1)} for name, x in results.items()}


def sizes(problem: str, graph: object, seconds: float) -> list[int]:
    """By each method; 0 for an invalid set."""
    solver = ar.load(problem).with_options(time_limit=seconds)
    batch = ar.Batch(take(ar.pad_graph(graph), None), None)
    report = ar.evaluate(solver, batch, partial(graph_methods, solver), by_size)
    return [int(row["size"]) for row in report["methods"].values()]


def benchmarks(data: Path, seconds: float) -> Iterator[list[object]]:
    found, known = [], []
    for row in csv.DictReader((data / "best-known.csv").read_text("utf-8").splitlines()):
        if row["file"].startswith("dimacs/"):
            found.append(sizes(row["problem"], next(ar.read_graphs(data / row["file"])), seconds))
            known.append([int(row["best_known"])])
            yield [Path(row["file"]).name, *known[-1], *found[-1]]
    yield ["Mean ratio", "", *(f"{x:.4f}" for x in np.mean(np.divide(found, known), 0))]
    yield ahead_of_default(found)


def erdos_renyi(seconds: float) -> Iterator[list[object]]:
    found = []
    for seed, nodes in enumerate(np.random.default_rng(0).integers(700, 801, 32).tolist()):
        found.append(sizes("independent-set", nx.gnp_random_graph(nodes, 0.15, seed), seconds))
        yield [f"seed {seed}", nodes, *found[-1]]
    yield ["Mean size", "", *(f"{x:.2f}" for x in np.mean(found, 0))]
    yield ahead_of_default(found)


def ahead_of_default(found: list[list[int]]) -> list[object]:
    default = np.array(found)[:, [list(titles()).index("default")]]
    return ["Graphs ahead of the default", "", *np.sum(found > default, 0)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with best-known.csv and dimacs/")
    parser.add_argument("--time-limit", type=float, default=10.0)
    parts = ["benchmarks", "random"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    if "benchmarks" in options.parts:
        rows = benchmarks(options.data, options.time_limit)
        print_table("DIMACS and BHOSLIB", ["File", "Best known", *titles().values()], rows)
    if "random" in options.parts:
        header = ["Graph", "Nodes", *titles().values()]
        print_table("Independent sets at p = 0.15", header, erdos_renyi(options.time_limit))


if __name__ == "__main__":
    main()
