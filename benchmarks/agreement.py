"""Run every task's commands on the CPU and on the device, and compare what they give."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
from timing import Row

import ablrefl_jax as ar
from ablrefl_jax.tasks import TASKS, tasks_taking

sys.path.append(str(Path(__file__).parent.parent / "experiments"))
from paper.made_up_data import draw_symbols, write_data

# Without an accelerator, its layouts and batching are what there is to check.
SIDES = {"cpu": {"JAX_PLATFORMS": "cpu"}, "device": {"ABLREFL_LAYOUT": "accelerator"}}
_LINES = {"addition": ["37", "90"], "formula": ["3+4", "9-2"], "equation": ["1+2=3", "4+4=8"]}
_LOSS_TOLERANCE = 0.02  # an accelerator multiplies in fewer bits


def check_all(folder: Path, trains: bool, deadline: float) -> list[Row]:
    """A row for each task's answers and, if it `trains`, for its loss on a first step."""
    _write_inputs(folder)
    checks: list[Callable[[], Row]] = [
        partial(_compare, task, what, folder, deadline)
        for what in (("answers", "loss") if trains else ("answers",))
        for task in (*TASKS, "sample")
        if (task, what) != ("sample", "loss")
    ]
    with ThreadPoolExecutor(min(ar.usable_cores(), 8)) as pool:
        return list(pool.map(lambda check: check(), checks))


def _write_inputs(folder: Path) -> None:
    write_data(folder / "data")
    boards = ar.generate_sudoku(64, seed=2).givens + 1
    (folder / "sudoku").write_text("".join("".join(map(str, x)) + "\n" for x in boards))
    np.save(folder / "visual-sudoku.npy", draw_symbols("0123456789")[boards[:4]])
    for task, lines in _LINES.items():
        np.save(folder / f"{task}.npy", np.stack(list(map(draw_symbols, lines))))
    graphs = (nx.gnp_random_graph(10 + seed, 0.3, seed) for seed in range(16))
    (folder / "graphs.g6").write_bytes(
        b"".join(nx.to_graph6_bytes(x, header=False) for x in graphs)
    )
    (folder / "sample").write_text("p cnf 6 3\n1 2 3 0\n-1 4 0\n-4 5 -6 0\n")


def _compare(task: str, what: str, folder: Path, deadline: float) -> Row:
    row: Row = {"task": task, "check": what}
    try:
        find = _answers if what == "answers" else _loss
        cpu, device = (find(task, side, folder, deadline) for side in SIDES)
    except subprocess.SubprocessError as error:
        return row | {
            "agrees": False,
            "error": str(getattr(error, "stderr", None) or error)[-2000:],
        }
    if what == "answers":
        return row | {"agrees": bool(cpu) and cpu == device, "instances": len(cpu)}
    agrees = np.isclose(cpu, device, _LOSS_TOLERANCE, 1e-3)
    return row | {"agrees": bool(agrees), "cpu": cpu, "device": device}


def _answers(task: str, side: str, folder: Path, deadline: float) -> list[Any]:
    """Of a graph, the size: it may have several largest sets."""
    name = task if task in ("sudoku", "sample") else f"{task}.npy"
    path = folder / ("graphs.g6" if task in ("clique", "independent-set") else name)
    words = ["sample", path, "-n", 64] if task == "sample" else ["solve", task, path]
    answers = map(json.loads, _run([*words, "--json"], side, deadline).splitlines())
    return [(x["status"], x.get("objective", x["solution"])) for x in answers]


def _loss(task: str, side: str, folder: Path, deadline: float) -> float:
    out = folder / f"{task}-{side}"
    data = ["--data", folder / "data/images/mnist"] if task in tasks_taking("examples") else []
    _run(["train", task, "--steps", 1, "--batch-size", 8, "--out", out, *data], side, deadline)
    metrics = json.loads((out / "metrics.jsonl").read_bytes())
    return sum(metrics.get(x, 0) for x in ("loss", "labelled_loss", "unlabelled_loss"))


def _run(words: list[Any], side: str, deadline: float) -> str:
    done = subprocess.run(
        [sys.executable, "-m", "ablrefl_jax", *map(str, words)],
        env=os.environ | SIDES[side],
        capture_output=True,
        text=True,
        timeout=max(deadline - time.monotonic(), 0.1),
    )
    if done.returncode and not (done.returncode == 1 and done.stdout):  # 1 is for `unknown`
        done.check_returncode()
    return done.stdout
