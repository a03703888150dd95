"""`ablrefl solve`."""

import argparse
import json
from collections import Counter
from pathlib import Path

from ablrefl_jax.cli.arithmetic import describe_reading
from ablrefl_jax.cli.boards import draw_board
from ablrefl_jax.cli.interrupts import finishing_first
from ablrefl_jax.cli.main import UNKNOWN
from ablrefl_jax.cli.node_sets import describe_set
from ablrefl_jax.cli.terminal import note, progress_bar, show, write, write_lines, writes_to_file
from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.writing import UNFINISHED
from ablrefl_jax.tasks.answer import Answer
from ablrefl_jax.tasks.board_answers import BoardAnswers
from ablrefl_jax.tasks.defaults import (
    SOLVERS,
    TAKEN_BY,
    in_few_rounds,
    in_one_pass,
    refuse_foreign_options,
    with_max_rounds,
)
from ablrefl_jax.tasks.task import SolveOptions, load_task
from ablrefl_jax.tasks.trained import load_trained


def main(options: argparse.Namespace) -> int:
    refuse_foreign_options(options.task, vars(options))
    if options.draw and any(
        not x.name.startswith(UNFINISHED) for x in Path(options.draw).glob("*")
    ):
        raise InputError(f"{options.draw} is not empty; draw into a new folder")
    solvers = SOLVERS.get(options.task, ("",))
    if options.solver not in (None, *solvers):
        raise InputError(f"{options.task} is solved by {' or '.join(solvers)}")
    config, params, _ = load_trained(options.task, options.run)
    config = with_max_rounds(config, options.max_rounds)
    propagate, halt_early = not options.no_propagation, options.max_rounds is None
    if options.once:
        config = in_one_pass(config)
    elif options.run is None and propagate and halt_early:
        config = in_few_rounds(config)
    solver, seconds = options.solver or solvers[0], options.time_limit
    settings = SolveOptions(options.once, solver, seconds, propagate, halt_early, finishing_first)
    settings = settings._replace(header=options.header, columns=options.columns)
    counts: Counter[str] = Counter()
    with progress_bar("Solving", wanted=writes_to_file()) as bar:
        for found in load_task(config.task).solve(config, params, options.file, settings):
            if isinstance(found, BoardAnswers) and options.json and not options.draw:
                write_lines(found.json_lines())
                counts += found.statuses()
                bar.advance(len(found.givens))
                continue
            for answer in [found] if isinstance(found, Answer) else found:
                counts[answer.status] += 1
                _present(options, counts.total(), answer)
                bar.advance()
    if counts.total() > 1:
        note(", ".join(f"{count:,} {status}" for status, count in counts.most_common()) + ".")
    if counts["unknown"] and (options.once or config.task not in TAKEN_BY["examples"]):
        remedy = "Leave out --once" if options.once else "Raise --time-limit"
        note(f"{remedy} to settle what is unknown.")
    return UNKNOWN if counts["unknown"] else 0


def _present(options: argparse.Namespace, number: int, answer: Answer) -> None:
    if options.json:
        write(json.dumps(answer.as_json()) + "\n")
    elif answer.is_arithmetic:
        write(describe_reading(number, answer, options.task))
    elif answer.givens:
        show(draw_board(number, answer))
    else:
        write(describe_set(number, answer))
    if options.draw:
        _draw(Path(options.draw), number, answer)


def _draw(folder: Path, number: int, answer: Answer) -> None:
    from ablrefl_jax.cli.figures import save_figure  # Pillow would slow every other start

    save_figure(folder / f"board-{number}.png", answer)
