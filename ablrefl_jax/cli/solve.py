"""`ablrefl solve`."""

import argparse
from collections import Counter
from pathlib import Path

from ablrefl_jax.answers.answer import Answer, json_line
from ablrefl_jax.cli.main import UNKNOWN
from ablrefl_jax.cli.options import given, refuse_foreign_options
from ablrefl_jax.cli.terminal import note, show, write, write_lines, writes_to_file
from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.writing import UNFINISHED
from ablrefl_jax.progress import progress_bar
from ablrefl_jax.reflection.options import SolveOptions
from ablrefl_jax.tasks.defaults import TASKS, Source
from ablrefl_jax.tasks.loading import load_for_task
from ablrefl_jax.tasks.task import load_task


def main(options: argparse.Namespace) -> int:
    refuse_foreign_options([options.task], options)
    if options.draw and any(
        not x.name.startswith(UNFINISHED) for x in Path(options.draw).glob("*")
    ):
        raise InputError(f"{options.draw} is not empty; draw into a new folder")
    if options.solver not in (None, *TASKS[options.task].solvers):
        raise InputError(f"{options.task} is solved by {' or '.join(TASKS[options.task].solvers)}")
    solver = load_for_task(options.task, options.run).with_options(**given(SolveOptions, options))
    task, counts = load_task(options.task), Counter[str]()
    with progress_bar("Solving", wanted=writes_to_file()) as bar:
        for answers in task.solve_file(solver, Source(**given(Source, options))):
            if options.json and not options.draw:
                write_lines(answers.json_lines())
            else:
                for number, answer in enumerate(answers, counts.total() + 1):
                    _present(options, number, answer)
            counts += answers.statuses()
            bar.advance(len(answers.found.status))
    if counts.total() > 1:
        note(", ".join(f"{count:,} {status}" for status, count in counts.most_common()) + ".")
    if counts["unknown"] and (options.once or task.needs_time):
        remedy = "Leave out --once" if options.once else "Raise --time-limit"
        note(f"{remedy} to settle what is unknown.")
    return UNKNOWN if counts["unknown"] else 0


def _present(options: argparse.Namespace, number: int, answer: Answer) -> None:
    text = json_line(answer) if options.json else answer.text(number)
    if isinstance(text, str):
        write(text)
    else:
        show(text)
    if options.draw:
        answer.save_figure(Path(options.draw), number)
