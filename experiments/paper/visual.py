"""Jobs on visual Sudoku."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from baselines.nasr import train_nasr

import ablrefl_jax as ar
from ablrefl_jax.arrays import take
from ablrefl_jax.evaluation.detectors import by_score, by_search
from ablrefl_jax.evaluation.evaluator import evaluate, with_detector
from ablrefl_jax.reflection.solving import make_rectifier
from ablrefl_jax.tasks.task import Source
from ablrefl_jax.tasks.trained import load_run, load_trained
from ablrefl_jax.tasks.visual.controls import visual_methods
from ablrefl_jax.tasks.visual.learning import network_for
from ablrefl_jax.tasks.visual.task import held_out_boards
from paper.boards import KEEPS, RULES, first_boards, make_probe, puzzles
from paper.jobs import Result
from paper.sizes import Size
from paper.training import prepare, train_task


def source(data: str, part: str) -> Source:
    return Source(str(Path(data, "images", "mnist")), puzzles(data, part))


def reflection(
    folder: Path, data: str, epochs: float | None, seconds: float, **settings: Any
) -> Result:
    config, examples = prepare("visual-sudoku", source(data, "train"), epochs, **settings)
    probe = make_probe(network_for(RULES, config).apply, held_out_boards(source(data, "test")))
    trained, record = train_task(folder, config, examples, probe)
    return record | trained.trial(source(data, "test"), time_limit=seconds).measure(KEEPS)


def shipped(folder: Path, data: str) -> Result:
    """The weights in the package, on boards whose blanks are zeros and on those with empty ones."""
    (config, params, _), rows = load_trained("visual-sudoku"), {}
    knowledge, apply = ar.make_knowledge_base(RULES), network_for(RULES, config).apply
    every = visual_methods(RULES, knowledge, params, 10.0)
    methods = {name: every[name] for name in ("once", "default")}
    for blanks in ("zeros", "empty"):
        boards = held_out_boards(source(data, "test"), blanks == "empty")
        report = evaluate(RULES, knowledge, apply, params, [boards], methods=methods)["methods"]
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
    once = make_rectifier(knowledge, once=True)
    methods = {name: with_detector(name, detect, once) for name, detect in chosen.items()}
    is_brief = steps < Size.nasr_steps or queries < Size.queries
    boards, reports = take(held_out_boards(source(data, "test")), slice(tested)), []
    for run in runs:
        config, params, _ = load_run(folder.parent / run / "run")
        apply = network_for(RULES, config).apply
        report = evaluate(RULES, knowledge, apply, params, [boards], methods=methods)
        reports.append(report | {"seed": config.seed, "cut_short": is_brief})
    return {"each": reports}
