"""The commands and their options. Imports no JAX, so that `--help` answers at once."""

import argparse
import importlib.metadata
from typing import Any

from ablrefl_jax.cli.options import add_options, explaining
from ablrefl_jax.options import seconds
from ablrefl_jax.reflection.options import SolveOptions
from ablrefl_jax.tasks.defaults import TASKS, Source, make_config
from ablrefl_jax.training.config import TrainConfig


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
    add("task", choices=TASKS)
    add("data", metavar="FILE", help="the instances, compressed or not; - for standard input")
    add("--run", help="a trained run folder (default: the weights in the package)")
    add_options(parser, SolveOptions, default_of=_solving_default)
    add("--draw", metavar="FOLDER", help="boards: save a picture of each in this new folder")
    add("--json", action="store_true", help="print one JSON object an instance")
    add_options(parser, Source, ("header", "columns"))


def _solving_default(task: str, name: str) -> Any:
    return TASKS[task].solvers[0] if name == "solver" else getattr(SolveOptions, name)


def _add_train(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task", choices=TASKS)
    add("--out", metavar="RUN", help="the run folder (default: under runs/, named by the settings)")
    meaning = "start from this run's parameters and settings; a task's name gives the package's"
    add("--from", dest="start", metavar="RUN", help=meaning)
    add("--tensorboard", metavar="FOLDER", help="also write the metrics there, for TensorBoard")
    add_options(
        parser.add_argument_group("data", "By default it is generated or downloaded."), Source
    )
    note = "These defaults are a CPU's, for each task's first body. An accelerator has its own."
    group = parser.add_argument_group("model and training", note)
    add_options(group, TrainConfig, default_of=_training_default)


def _training_default(task: str, name: str) -> Any:
    default = getattr(make_config(task), name)
    return "all" if name == "labels" and default is None else default


def _add_evaluate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help="a run folder")
    add_options(parser, SolveOptions, ("time_limit", "propagation", "max_rounds"))
    add("--json", action="store_true", help="print the figures as one JSON object")
    _add_test_data(parser)


def _add_sample(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="DIMACS CNF, compressed or not; - for standard input")
    add("-n", type=int, default=1, metavar="N", help="how many samples (default: 1)")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--approximate", action="store_true", help="NELSON with a Markov chain: valid, not exact")
    meaning = "for finding a method, and then for each sample (default: 10)"
    add("--time-limit", type=explaining(seconds), default=10.0, metavar="SECONDS", help=meaning)
    add("--json", action="store_true", help="print one JSON object a sample")


def _add_report(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", nargs="+", metavar="RUN", help="a run folder")
    add("--out", metavar="FILE", help="a new file (default: report.html, or the next free number)")
    add("--instances", type=int, default=500, metavar="N", help="the most to test (default: 500)")
    add_options(parser, SolveOptions, ("time_limit",))
    _add_test_data(parser)


def _add_test_data(parser: argparse.ArgumentParser) -> None:
    note = "By default, the instances that the run held out, or new ones."
    add_options(parser.add_argument_group("test data", note), Source)


def _add_processes(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("several processes, each with the same command").add_argument
    add("--coordinator", metavar="HOST:PORT", help="where process 0 listens")
    add("--processes", type=int, metavar="N", help="how many there are")
    add("--process", type=int, metavar="I", help="this one's number, from 0")
