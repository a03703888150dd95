"""What surrounds the compiled code: starting up, and long files."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from timing import Row, interleaved

import ablrefl_jax as ar

SOLVE = [sys.executable, "-m", "ablrefl_jax", "solve", "sudoku"]


def startup() -> Iterator[Row]:
    """Whole processes, after a first run has filled an empty compilation cache."""
    boards = {
        "by the network": ar.generate_sudoku(1, 0).labels[0],
        "by the solver": np.full(81, -1),
    }
    boards["by the network"][::8] = ar.BLANK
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
