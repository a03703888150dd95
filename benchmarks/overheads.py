"""What surrounds the compiled code: the training loop, starting up, and long files."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import jax
import numpy as np
from timing import Row, interleaved

import ablrefl_jax as ar
from ablrefl_jax.tasks.defaults import in_turn, make_config
from ablrefl_jax.tasks.sudoku import TASK, network_for
from ablrefl_jax.tasks.task import Source, initial_state
from ablrefl_jax.training.loop import make_optimiser, train_steps
from ablrefl_jax.training.runs import open_for_training

SOLVE = [sys.executable, "-m", "ablrefl_jax", "solve", "sudoku"]


def training() -> Iterator[Row]:
    """A default run with its checkpoints, less the solver's time and that of the compiled code.

    The latter is timed apart, as one scan of the same step without its callback.
    """
    config, rules, in_solver = make_config("sudoku"), ar.sudoku_rules(), []
    solver, data = ar.SatSolver(rules), TASK.training_data(config, Source(), lambda _: None)

    def timed_solver(*query: np.ndarray) -> Any:
        started, answer = time.perf_counter(), solver(*query)
        in_solver.append(time.perf_counter() - started)
        return answer

    def make_step(bonus: str) -> Any:
        parts = network_for(config, 9).apply, ar.make_knowledge_base(rules, timed_solver, bonus)
        options = {"priced": True, "in_turn": in_turn(config), "mesh": ar.data_mesh()}
        return ar.make_train_step(*parts, make_optimiser(config), **options)

    state, key = initial_state(TASK, config), jax.random.key(0)
    with (
        tempfile.TemporaryDirectory() as out,
        open_for_training(out, config, data.description) as run,
    ):
        steps = train_steps(config, make_step("completable"), state, data.batch_at, run)
        next(islice(steps, 19, None))  # the first call compiles, and runs twenty
        in_solver.clear()
        started, count = time.perf_counter(), sum(1 for _ in steps)
        whole = (time.perf_counter() - started) / count

    batches = jax.tree.map(lambda *x: np.stack(x), *map(data.batch_at, range(200)))
    scan = jax.jit(partial(jax.lax.scan, partial(make_step("no-duplicates"), key=key)))
    timings = interleaved({"scan": lambda: jax.block_until_ready(scan(state, batches))}, turns=3)
    compiled, solving = timings["scan"].median / 200, sum(in_solver) / count
    yield {
        "step ms": 1e3 * whole,
        "compiled ms": 1e3 * compiled,
        "solver ms": 1e3 * solving,
        "outside %": 100 * (1 - (compiled + solving) / whole),
    }


def startup() -> Iterator[Row]:
    """Whole processes, after a first run has filled an empty compilation cache."""
    boards = {
        "by the network": ar.generate_sudoku(1, 0).labels[0],
        "by the solver": np.full(81, -1),
    }
    boards["by the network"][::2] = ar.BLANK
    with tempfile.TemporaryDirectory() as cache:
        options = {"check": True, "capture_output": True, "text": True}
        run = partial(subprocess.run, env=os.environ | {"ABLREFL_CACHE": cache}, **options)
        rivals = {"import jax": partial(run, [sys.executable, "-c", "import jax"])}
        for name, board in boards.items():
            rivals[f"one board, {name}"] = partial(run, [*SOLVE, "-"], input=_line(board))
        timings = interleaved(rivals, turns=5)
    for name, timing in timings.items():
        yield {
            "command": name,
            "first s": timing.first,
            "later s": timing.median,
            "over import jax s": timing.median - timings["import jax"].median,
        }


def scaling(counts: tuple[int, ...] = (100_000, 1_000_000)) -> Iterator[Row]:
    """The whole command with `--json`, on 10,000 generated boards repeated."""
    lines = "".join(map(_line, ar.generate_sudoku(10_000, seed=1).givens))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "boards.txt")
        for count in (10_000, *counts):  # the first fills the compilation cache
            path.write_text(lines * (count // 10_000))
            started = time.perf_counter()
            with subprocess.Popen([*SOLVE, path, "--json"], stdout=subprocess.PIPE) as process:
                solved, peak = 0, 0
                for solved_line in process.stdout:
                    solved += solved_line.startswith(b'{"status": "solved"')
                    if solved % 5_000 == 1:
                        peak = _peak_bytes(process.pid)
            seconds = time.perf_counter() - started
            if count in counts:
                yield {"boards": count, "solved": solved, "s": seconds, "peak MB": peak / 1e6}


def _peak_bytes(process: int) -> int:
    """From Linux's own record: `getrusage` would count this parent's memory too."""
    return 1024 * int(Path(f"/proc/{process}/status").read_text().split("VmHWM:")[1].split()[0])


def _line(board: np.ndarray) -> str:
    return "".join(map(str, board + 1)) + "\n"
