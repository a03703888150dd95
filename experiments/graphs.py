"""Tables 5 and 11: train on four fifths of each TU set, and report on the rest."""

import argparse
import json
import tempfile
from pathlib import Path

from harness import ablrefl, percent, print_table

SETS = ["ENZYMES", "PROTEINS", "IMDB-BINARY", "COLLAB"]
PROBLEMS = ["clique", "independent-set"]


def train_and_evaluate(problem: str, data: Path, options: list[str]) -> dict[str, str]:
    # A new folder each time, so that the time is that of a whole run.
    with tempfile.TemporaryDirectory() as run:
        trained = ablrefl("train", problem, "--data", data, "--out", run, *options)
        report = json.loads(ablrefl("evaluate", run, "--json").output)
    methods = report["methods"]
    default, solver = methods["default"], methods["solver"]
    milliseconds = (1000 * row["seconds"] / report["instances"] for row in (default, solver))
    return {
        **{row["title"]: f"{row['ratio']:.4f}" for row in methods.values()},
        "Network's set valid": percent(methods["network"]["valid"], 1),
        "Nodes flagged": percent(methods["once"]["flagged"], 1),
        "Default / CP-SAT, ms a graph": " / ".join(f"{each:.0f}" for each in milliseconds),
        "Optima not proved": f"{report['unproved']} of {report['instances']:,}",
        "Training": f"{trained.seconds:.0f} s, {trained.peak_megabytes:,.0f} MB",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `train`.")
    parser.add_argument("data", type=Path, help="the folder of graphs, with the sets under tu/")
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=PROBLEMS)
    parser.add_argument("--sets", nargs="+", default=SETS)
    options, training = parser.parse_known_args()
    for problem in options.problems:
        paths = (options.data / "tu" / f"{name}.zip" for name in options.sets)
        columns = [train_and_evaluate(problem, path, training) for path in paths]
        rows = ([title, *(column[title] for column in columns)] for title in columns[0])
        print_table(f"{problem}: mean ratio to the optimum", ["", *options.sets], rows)


if __name__ == "__main__":
    main()
