"""Jobs on Sudoku in digits."""

import dataclasses
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from baselines.minisat import minisat_renewed
from baselines.printed_loss import printed_loss

import ablrefl_jax as ar
from ablrefl_jax.arrays import take
from ablrefl_jax.evaluation.evaluator import evaluate, standard_methods
from ablrefl_jax.networks.proposal import Apply, Params
from ablrefl_jax.tasks.defaults import in_turn
from ablrefl_jax.tasks.sudoku import SOLVERS, as_batch, network_for
from ablrefl_jax.tasks.task import Source
from ablrefl_jax.tasks.trained import load_run
from ablrefl_jax.training.step import minimising
from paper.jobs import Result
from paper.training import Probe, prepare, train_task

RULES = ar.sudoku_rules()
KEEPS = (0.6, 0.7, 0.8, 0.9)
_PROBED, _REPEATS = 250, 3


def puzzles(data: str, part: str) -> str:
    return str(Path(data, "sudoku", f"kaggle-{part}.csv.gz"))


def first_boards(data: str, part: str, count: int) -> ar.Batch:
    return as_batch(next(ar.read_sudoku(puzzles(data, part), count)))


def make_probe(apply: Apply, test: ar.Batch) -> Probe:
    """Of a few test boards: the shares right alone and after one call, and of the cells flagged."""
    knowledge, (boards, labels) = ar.make_knowledge_base(RULES), take(test, slice(_PROBED))

    def repair(board: ar.Instance, proposal: ar.Proposal) -> Any:
        return ar.rectify(knowledge, board, proposal.intuition, ar.reflect(proposal), once=True)

    @jax.jit
    def probe(params: Params) -> dict[str, Any]:
        proposals = jax.lax.map(lambda board: apply(params, board, jax.random.key(0)), boards)
        results = jax.vmap(repair)(boards._replace(features=None), proposals)
        return {
            "alone": (proposals.intuition == labels).all(-1).mean(),
            "accuracy": (results.solution == labels).all(-1).mean(),
            "flagged": results.flagged.mean(),
        }

    return probe


def reflection(
    folder: Path, data: str, tested: int, epochs: float | None, loss: str, **settings: Any
) -> Result:
    """`loss` is "ours", "printed", or "flags": the printed one, scoring the flags alone."""
    config, examples = prepare("sudoku", Source(puzzles(data, "train")), epochs, **settings)
    apply = network_for(config, 9).apply
    if loss != "ours":
        own = printed_loss(RULES, apply, loss == "printed", in_turn(config))
        examples = examples._replace(make_step=lambda optimiser: minimising(own, optimiser))
    probe = make_probe(apply, first_boards(data, "test", tested))
    trained, record = train_task(folder, config, examples, probe)
    return record | trained.trial(Source(puzzles(data, "test")), most=tested).measure(KEEPS)


def timing(folder: Path, data: str, tested: int, run: str, solvers: Sequence[str]) -> Result:
    """Seconds for `tested` boards, as the mean of a few passes."""
    config, params, _ = load_run(folder.parent / run / "run")
    boards, rows = first_boards(data, "test", tested), {}
    for solver in solvers:
        knowledge = ar.make_knowledge_base(RULES, SOLVERS[solver](RULES), propagate=False)
        methods = standard_methods(RULES, knowledge, KEEPS).items()
        chosen = {x: row for x, row in methods if x in ("solver", "once") or "Reflection at" in x}
        apply, passes = network_for(config, 9).apply, [boards] * _REPEATS
        report = evaluate(RULES, knowledge, apply, params, passes, methods=chosen)["methods"]
        for name, row in report.items():
            seconds = {x: row[x] / _REPEATS for x in ("network_seconds", "solver_seconds")}
            rows[f"{solver} {name}"] = row | seconds
    started = time.perf_counter()
    found = [minisat_renewed(boards.instances.givens) for _ in range(_REPEATS)]
    rows["minisat persistent"] = {
        "solver_seconds": (time.perf_counter() - started) / _REPEATS,
        "network_seconds": 0.0,
        "accuracy": float(np.mean((found[0] == boards.labels).all(-1))),
        "flagged": float(np.mean(boards.instances.open)),
    }
    return {"config": dataclasses.asdict(config), "instances": tested, "methods": rows}
