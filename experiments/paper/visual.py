"""Jobs on visual Sudoku."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from baselines.nasr import train_nasr

import ablrefl_jax as ar
from ablrefl_jax.arrays import take
from ablrefl_jax.evaluation import by_score, by_search, with_detector
from ablrefl_jax.tasks import Source
from ablrefl_jax.tasks.visual import held_out_boards, visual_methods
from paper.boards import RULES, figures, first_boards, make_probe, puzzles
from paper.jobs import Result
from paper.sizes import Size
from paper.training import prepare, train_task


def source(data: str, part: str) -> Source:
    return Source(str(Path(data, "images", "mnist")), puzzles(data, part))


def reflection(
    folder: Path, data: str, epochs: float | None, seconds: float, **settings: Any
) -> Result:
    config, learner = prepare("visual-sudoku", source(data, "train"), epochs, **settings)
    probe = make_probe(config, held_out_boards(source(data, "test")))
    solver, record = train_task(folder, config, learner, probe)
    return record | figures(solver.with_options(time_limit=seconds), source(data, "test"))


def shipped(folder: Path, data: str) -> Result:
    """The weights in the package, on boards whose blanks are zeros and on those with empty ones."""
    solver, rows = ar.load("visual-sudoku"), {}
    every = visual_methods(solver, solver.pipeline())
    methods = {name: every[name] for name in ("once", "default")}
    for blanks in ("zeros", "empty"):
        boards = held_out_boards(source(data, "test"), blanks == "empty")
        report = ar.evaluate(solver, boards, lambda _: methods)["methods"]
        rows |= {f"{blanks} {name}": row for name, row in report.items()}
    return {"methods": rows}


def detectors(
    folder: Path, data: str, tested: int, runs: Sequence[str], steps: int, queries: int
) -> Result:
    """NASR and the zeroth-order search, in front of each of the networks in `runs`."""
    knowledge = ar.make_knowledge_base(RULES)
    nasr = train_nasr(first_boards(data, "train", 20_000).labels, steps)
    chosen = {
        "nasr": by_score(nasr),
        "nasr at 0.8": by_score(nasr, 0.8),
        "search at 0.6": by_search(RULES, knowledge, 0.6, queries),
    }
    methods = {name: with_detector(name, detect, knowledge) for name, detect in chosen.items()}
    is_brief = steps < Size.nasr_steps or queries < Size.queries
    boards, reports = take(held_out_boards(source(data, "test")), slice(tested)), []
    for run in runs:
        solver = ar.load(folder.parent / run / "run")
        report = ar.evaluate(solver, boards, lambda _: methods)
        reports.append(report | {"seed": solver.config.seed, "cut_short": is_brief})
    return {"each": reports}
