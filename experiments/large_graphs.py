"""Time and peak memory of solving a large sparse graph, and of reading a large TU set."""

import argparse
import json
import tempfile
from pathlib import Path

from harness import ablrefl, measure, print_table

import ablrefl_jax as ar
from ablrefl_jax.graphs import greedy

GRAPHS = {
    "uniform": "gnm_random_graph(100_000, 1_000_000, seed=0)",
    "scale-free": "powerlaw_cluster_graph(100_000, 10, 0.5, seed=0)",
}


def solve(kind: str, path: Path, problem: str) -> list[object]:
    solved = ablrefl("solve", problem, path, "--json")
    answer = json.loads(solved.output)
    by_greedy = greedy(problem, next(ar.read_graphs(path)).adjacency).sum()
    sizes = (f"{size:,}" for size in (by_greedy, answer["objective"], answer["bound"]))
    return [kind, problem, *sizes, f"{solved.seconds:.0f}", f"{solved.peak_megabytes:,.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tu_set", nargs="?", help="a TU set to read, such as COLLAB.zip")
    tu_set, rows = parser.parse_args().tu_set, []
    if tu_set:
        count = "import sys, ablrefl_jax as ar; print(len(list(ar.read_graphs(sys.argv[1]))))"
        read = measure("-c", count, tu_set)
        print(f"{read.output.strip()} graphs: {read.seconds:.0f} s, {read.peak_megabytes:.0f} MB")
    with tempfile.TemporaryDirectory() as folder:
        for kind, recipe in GRAPHS.items():
            # In a process of its own: a child's peak memory starts from its parent's.
            path = Path(folder, "edges.txt")
            write = (
                f"import sys, networkx as nx; nx.write_edgelist(nx.{recipe}, sys.argv[1]); print()"
            )
            measure("-c", write, path)
            rows += [solve(kind, path, problem) for problem in ("clique", "independent-set")]
    header = ["Graph", "Problem", "Greedy", "Default", "Bound", "Seconds", "Peak MB"]
    print_table("100,000 nodes and a million edges; the whole command", header, rows)


if __name__ == "__main__":
    main()
