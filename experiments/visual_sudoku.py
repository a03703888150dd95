"""Visual Sudoku in three regimes, and the error detectors over one network (Tables 4, 6 and 10).

Runs are kept in `--runs`, so that the command resumes.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from baselines.nasr import train_nasr
from harness import ablrefl, percent, print_table

import ablrefl_jax as ar
from ablrefl_jax.tasks.task import Source
from ablrefl_jax.tasks.trained import Trained, load_run, load_trained
from ablrefl_jax.tasks.visual.learning import network_for
from ablrefl_jax.tasks.visual.solving import visual_methods
from ablrefl_jax.tasks.visual.task import held_out_boards
from ablrefl_jax.training.evaluation import Method, evaluate, with_detector
from ablrefl_jax.training.inference import make_rectifier
from ablrefl_jax.training.runs import Run

REGIMES = {"scratch": [], "pretrained": ["--pretrain-steps", 500], "ungrounded": ["--ungrounded"]}
KEEPS = (0.6, 0.7, 0.8, 0.9)
RULES = ar.sudoku_rules()
KNOWLEDGE = ar.make_knowledge_base(RULES)


def train(data: Path, runs: Path, regime: str, seed: int) -> Trained:
    run, puzzles = runs / f"{regime}-{seed}", data / "sudoku" / "kaggle-train.csv.gz"
    sources = "--data", data / "images" / "mnist", "--examples", puzzles
    ablrefl("train", "visual-sudoku", *sources, "--out", run, "--seed", seed, *REGIMES[regime])
    print(f"\n{run.name}: trained in {Run(run).metrics()[-1]['seconds']:.0f} s")
    return load_run(run)


def measure(trained: Trained, boards: ar.Batch, methods: dict[str, Method] | None = None) -> dict:
    methods = methods or visual_methods(RULES, KNOWLEDGE, trained.params, 10.0)
    apply = network_for(RULES, trained.config).apply
    return evaluate(RULES, KNOWLEDGE, apply, trained.params, [boards], methods=methods)["methods"]


def detectors(nasr: Any, queries: int) -> dict[str, Method]:
    """At the share that the reflection chooses, and then at each C."""
    chosen = {
        "Reflection": ar.by_reflection,
        "Confidence, same share": ar.by_confidence(),
        "Confidence, same count on each board": ar.by_confidence(per_instance=True),
        "NASR, same share": ar.by_score(nasr),
        "Zeroth-order search, half of each board": ar.by_search(RULES, KNOWLEDGE, 0.5, queries),
        "Broken rules": ar.by_broken_rules(RULES),
    }
    for keep in KEEPS:
        chosen |= {
            f"C = {keep}: reflection": ar.by_score(lambda x: x.proposal.flag_logits, keep),
            f"C = {keep}: confidence": ar.by_confidence(keep),
            f"C = {keep}: confidence, each board": ar.by_confidence(keep, per_instance=True),
            f"C = {keep}: NASR": ar.by_score(nasr, keep),
            f"C = {keep}: zeroth-order search": ar.by_search(RULES, KNOWLEDGE, keep, queries),
        }
    once = make_rectifier(KNOWLEDGE, once=True)
    return {title: with_detector(title, detect, once) for title, detect in chosen.items()}


def show(title: str, reports: list[dict]) -> None:
    """Means over the seeds, and each seed's accuracy."""

    def row(name: str) -> list[str]:
        def mean(figure: str) -> float:
            return float(np.mean([report[name][figure] or 0 for report in reports]))

        each = " / ".join(f"{100 * report[name]['accuracy']:.1f}" for report in reports)
        shares = [percent(mean(x), 1) for x in ("flagged", "recall", "precision")]
        right = percent(mean("accuracy"), 1) + f" ({each})" * (len(reports) > 1)
        seconds = f"{mean('network_seconds'):.1f} + {mean('solver_seconds'):.1f}"
        return [reports[0][name]["title"], right, *shares, f"{mean('solver_calls'):.2f}", seconds]

    header = ["Method", "Right", "Flagged", "Recall", "Precision", "Calls", "Seconds"]
    print_table(title, header, map(row, reports[0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with sudoku/ and images/mnist/")
    parser.add_argument("--runs", type=Path, default=Path("runs/visual-sudoku"))
    parts = [*REGIMES, "detectors", "shipped"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seeds", type=int, default=3, help="for scratch and detectors")
    parser.add_argument("--queries", type=int, default=100, help="of the zeroth-order search")
    options = parser.parse_args()
    puzzles = options.data / "sudoku"
    test = Source(str(options.data / "images" / "mnist"), str(puzzles / "kaggle-test.csv.gz"))
    boards, trained = held_out_boards(test), {}

    def runs_of(regime: str) -> list[Trained]:
        seeds = range(options.seeds if regime == "scratch" else 1)
        if regime not in trained:
            trained[regime] = [train(options.data, options.runs, regime, seed) for seed in seeds]
        return trained[regime]

    for part in options.parts:
        if part == "shipped":
            shipped = load_trained("visual-sudoku")
            show("The package's weights", [measure(shipped, boards)])
            show("The same, with empty blanks", [measure(shipped, held_out_boards(test, True))])
        elif part == "detectors":
            solutions = next(ar.read_sudoku(puzzles / "kaggle-train.csv.gz", 20_000)).labels
            methods = detectors(train_nasr(solutions, 1500), options.queries)
            show(part, [measure(each, boards, methods) for each in runs_of("scratch")])
        else:
            show(part, [measure(each, boards) for each in runs_of(part)])


if __name__ == "__main__":
    main()
