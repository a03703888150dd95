"""The commands and their options. Imports no JAX, so that `--help` answers at once."""

import argparse
import importlib.metadata
import math
from typing import Any

from ablrefl_jax.tasks.defaults import DEFAULTS, SOLVERS, TAKEN_BY, make_config
from ablrefl_jax.training.config import METHODS, OPTIMISERS

_SETTINGS: dict[str, tuple[type, str]] = {
    "width": (int, "size of the network's state"),
    "rounds": (int, "rounds of message passing"),
    "max_rounds": (int, "go on for up to so many rounds, until the intuition breaks no rule"),
    "attempt_rounds": (int, "of those, the most that training spends on an example"),
    "steps": (int, "optimiser steps"),
    "pretrain_steps": (int, "of those, how many first train the reader by SimCLR, without labels"),
    "batch_size": (int, "examples a step"),
    "learning_rate": (float, "the optimiser's peak rate"),
    "keep": (float, "least share of open positions left unflagged, the paper's C"),
    "samples": (int, "draws of the flags for each example"),
    "reflection_weight": (float, "weight of the consistency and size losses"),
    "distortion": (float, "how strongly images are bent in training"),
    "beam": (int, "arithmetic: labellings kept in the search across examples"),
    "theta": (float, "arithmetic: the weight of similarity against confidence"),
}
TRAIN_OPTIONS = ("seed", "labels", "body", "bonus", "optimiser", "ungrounded", "method", *_SETTINGS)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ablrefl",
        description="Abductive Reflection: a network proposes an answer and flags its own likely "
        "errors, and a solver repairs only those.",
        epilog="Exit codes: 0 every instance answered, 1 some unknown, 2 bad input, 130 Ctrl-C.",
    )
    parser.add_argument(
        "--version", action="version", version=importlib.metadata.version("ablrefl_jax")
    )
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )

    _add_solve(command("solve", "solve each instance in a file"))
    _add_train(command("train", "train a network; repeat the command to resume"))
    _add_evaluate(command("evaluate", "measure a trained network beside the simple controls"))
    for each in commands.choices.values():
        _add_processes(each)
    _add_sample(command("sample", "draw solutions of a formula, in proportion to their weights"))
    _add_report(command("report", "write one HTML page of the runs' curves, figures and examples"))
    parser.set_defaults(coordinator=None, processes=None, process=None)
    return parser


def _add_solve(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task", choices=DEFAULTS)
    add("file", metavar="FILE", help="the instances, compressed or not; - for standard input")
    add("--run", help="a trained run folder (default: the weights in the package)")
    add("--once", action="store_true", help="the paper's inference: at most one solver call")
    add(
        "--solver",
        choices=sorted({name for names in SOLVERS.values() for name in names}),
        help=f"default: {_by_task({task: names[0] for task, names in SOLVERS.items()})}",
    )
    _add_limits(parser)
    add("--draw", metavar="FOLDER", help="boards: save a picture of each in this new folder")
    add("--json", action="store_true", help="print one JSON object an instance")
    _add_layout(parser)


def _add_train(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task", choices=DEFAULTS)
    add(
        "--data",
        metavar="PATH",
        help="the examples, a TU set's name, or the images (default: generated or downloaded)",
    )
    _add_examples(parser)
    _add_layout(parser)
    add("--out", metavar="RUN", help="the run folder (default: under runs/, named by the settings)")
    add("--tensorboard", metavar="FOLDER", help="also write the metrics there, for TensorBoard")
    add("--seed", type=int, metavar="N", help="default: 0")
    add(
        "--labels",
        type=_count_or_all,
        metavar="N",
        help="how many examples have a label, or all (default: all; for graphs and arithmetic 0)",
    )
    note = "The defaults shown are a CPU's. An accelerator takes larger batches of boards."
    add = parser.add_argument_group("model and training", note).add_argument
    add(
        "--body",
        choices=("compact", "paper", "cnn", "dinov2"),
        help="the last two are for arithmetic (default: compact or cnn, whose defaults follow)",
    )
    add("--method", choices=METHODS, help="arithmetic: what chooses labels (default: similarity)")
    add(
        "--bonus",
        choices=("completable", "no-duplicates"),
        help="which kept values earn the reward's bonus (default: completable)",
    )
    add("--ungrounded", action="store_const", const=True, help="hide the given cells' labels")
    default = _by_task({task: make_config(task).optimiser for task in DEFAULTS})
    add("--optimiser", choices=OPTIMISERS, help=f"default: {default}")
    for name, (kind, meaning) in _SETTINGS.items():
        tasks = TAKEN_BY.get(name, DEFAULTS)
        default = _by_task({task: getattr(make_config(task), name) for task in tasks})
        option, metavar = "--" + name.replace("_", "-"), "N" if kind is int else "X"
        add(option, type=kind, metavar=metavar, help=f"{meaning} (default: {default})")


def _add_evaluate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help="a run folder")
    _add_test_data(parser)
    _add_limits(parser)
    add("--json", action="store_true", help="print the figures as one JSON object")


def _add_sample(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="DIMACS CNF, compressed or not; - for standard input")
    add("-n", type=int, default=1, metavar="N", help="how many samples (default: 1)")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--approximate", action="store_true", help="NELSON with a Markov chain: valid, not exact")
    meaning = "for finding a method, and then for each sample (default: 10)"
    add("--time-limit", type=_seconds, default=10.0, metavar="SECONDS", help=meaning)
    add("--json", action="store_true", help="print one JSON object a sample")


def _add_report(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", nargs="+", metavar="RUN", help="a run folder")
    add("--out", metavar="FILE", help="a new file (default: report.html, or the next free number)")
    _add_test_data(parser)
    add("--instances", type=int, default=500, metavar="N", help="the most to test (default: 500)")
    _add_time_limit(parser)


def _add_test_data(parser: argparse.ArgumentParser) -> None:
    meaning = "the test instances (default: those that the run held out, or new ones)"
    parser.add_argument("--data", metavar="PATH", help=meaning)
    _add_examples(parser)
    _add_layout(parser)


def _add_examples(parser: argparse.ArgumentParser) -> None:
    meaning = "image tasks: the puzzles or expressions to draw (default: generated ones)"
    parser.add_argument("--examples", metavar="FILE", help=meaning)


def _add_layout(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("graphs: edge lists that can be read in two ways").add_argument
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row is a header")
    meaning = "the columns of the nodes: two headings, or else two numbers from 1"
    add("--columns", type=_two_columns, metavar="A,B", help=meaning)


def _add_processes(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("several processes, each with the same command").add_argument
    add("--coordinator", metavar="HOST:PORT", help="where process 0 listens")
    add("--processes", type=int, metavar="N", help="how many there are")
    add("--process", type=int, metavar="I", help="this one's number, from 0")


def _add_time_limit(parser: argparse.ArgumentParser) -> None:
    meaning = "for each instance (default: 10)"
    parser.add_argument(
        "--time-limit", type=_seconds, default=10.0, metavar="SECONDS", help=meaning
    )


def _add_limits(parser: argparse.ArgumentParser) -> None:
    _add_time_limit(parser)
    meaning = "boards: send every query to the solver, and settle none by propagation"
    parser.add_argument("--no-propagation", action="store_const", const=True, help=meaning)
    meaning = f"boards: {_SETTINGS['max_rounds'][1]} (default: as trained, or 3)"
    parser.add_argument("--max-rounds", type=int, metavar="N", help=meaning)


def _by_task(values: dict[str, Any]) -> str:
    tasks_of: dict[Any, list[str]] = {}
    for task, value in values.items():
        tasks_of.setdefault(value, []).append(task)
    if len(tasks_of) == 1:
        return str(next(iter(tasks_of)))
    return "; ".join(f"{value} for {', '.join(tasks)}" for value, tasks in tasks_of.items())


def _count_or_all(text: str) -> int | str:
    if text != "all" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is neither a count nor 'all'")
    return text if text == "all" else int(text)


def _two_columns(text: str) -> list[str]:
    columns = [x.strip() for x in text.split(",")]
    if not len(columns) == len(set(columns) - {""}) == 2:
        raise argparse.ArgumentTypeError(f"{text!r} is not two columns, such as 2,3 or from,to")
    return columns


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of seconds")
    return seconds
