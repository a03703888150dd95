"""Signals, the addresses and GPUs of several hosts, and the compilation cache."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
from oracles import COMMAND, PUZZLE, SOLUTION
from test_scale import free_address

from ablrefl_jax.cli.hosts import bind_address, own_gpus
from ablrefl_jax.training.runs import Run

pytestmark = pytest.mark.usefixtures("quick_compile")


@pytest.mark.slow
@pytest.mark.parametrize("processes", [1, 2])
def test_sigterm_saves_and_stops_every_process(tmp_path, processes):
    (tmp_path / "boards.csv").write_text(f"{PUZZLE},{SOLUTION}\n")
    tiny = [
        "--steps",
        "1000000",
        "--body",
        "paper",
        "--rounds",
        "1",
        "--width",
        "4",
        "--batch-size",
        "2",
    ]
    command = [*COMMAND, "train", "sudoku", "--data", "boards.csv", "--out", "run", *tiny]
    together = ["--coordinator", free_address(), "--processes", "2", "--process"]
    commands = [command] if processes == 1 else [[*command, *together, x] for x in "01"]
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "text": True}
    jobs = [subprocess.Popen(each, **options) for each in commands]
    try:
        next(line for line in jobs[-1].stderr if line.startswith("step 100"))
        jobs[-1].terminate()
        notes = [job.communicate(timeout=120)[1] for job in jobs]
    finally:
        for job in jobs:
            job.kill()
    step = Run(tmp_path / "run").latest_step()
    assert (jobs[-1].returncode, step > 100) == (143, True)
    assert all(f"Stopped and saved at step {step:,}" in each for each in notes)


FIT = """
import signal, sys, saved_run_recipes as recipes, ablrefl_jax as ar
signal.signal(signal.SIGINT, signal.default_int_handler)
def report(step, _):
    if step == 130:
        signal.raise_signal(int(sys.argv[2]))
ar.fit(recipes.RULES, recipes.INSTANCES, recipes.SOLUTIONS, network=recipes.LINEAR, steps=9999,
       out=sys.argv[1], report=report)
"""


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_fit_saves_before_a_signal_has_its_usual_effect(tmp_path, number):
    command = [sys.executable, "-c", FIT, tmp_path, str(int(number))]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True)
    assert (done.returncode, Run(tmp_path).latest_step()) == (-number, 160)


def test_the_coordinator_binds_to_an_address_but_never_to_a_hosts_name():
    for address in ("127.0.0.1:4567", "[::1]:4567", "localhost:4567"):
        assert bind_address(address) == address
    assert bind_address("host0:4567") is None


@pytest.mark.parametrize(
    ("tasks", "node", "visible", "on_node", "expected"),
    [
        ("4(x2)", 1, "0,1,2,3", 4, [[0], [1], [2], [3]]),
        ("4,2", 1, "4,5,6,7", 4, [[0, 1], [2, 3]]),
        ("2", 0, None, 2, [[0], [1]]),
        ("3", 0, "0,1", 2, [[0], [1], [0]]),
        ("1(x4)", 3, "0,1,2,3", 4, [None]),
        ("2", 0, "3", 2, [None, None]),  # SLURM has bound them
        ("2", 0, None, 0, [None, None]),
    ],
)
def test_slurms_tasks_share_their_nodes_gpus(tasks, node, visible, on_node, expected):
    common = {"SLURM_STEP_TASKS_PER_NODE": tasks, "SLURM_NODEID": str(node)}
    common |= {"SLURM_GPUS_ON_NODE": str(on_node)} | (
        {"CUDA_VISIBLE_DEVICES": visible} if visible else {}
    )
    assert [own_gpus(common | {"SLURM_LOCALID": str(x)}) for x in range(len(expected))] == expected
    assert own_gpus(common) is None


COMPILE = """
import sys, jax, numpy as np
from ablrefl_jax.cli.startup import cache_compilations
cache_compilations()
for size in sys.argv[1:]:
    jax.jit(lambda x: x + 1)(np.ones(int(size)))
"""


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["lost", "cut"])
def test_a_damaged_compilation_cache_heals(cache, damage):
    def entries_after(*sizes):
        done = subprocess.run([sys.executable, "-c", COMPILE, *sizes], capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        return {path.name: path.stat().st_size for path in cache.glob("compiled/*-cache")}

    (name,) = entries_after("1")
    if damage == "lost":
        next(cache.glob("compiled/*-atime")).unlink()
    else:
        (cache / "compiled" / name).write_bytes(b"x")
    entries_after("2", "1")
    healed = entries_after("1", "2")
    assert len(healed) == 2 and min(healed.values()) > 1
