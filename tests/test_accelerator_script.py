"""`benchmarks/accelerator.py`, at its smoke size."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from ablrefl_jax.tasks import TASKS

SCRIPT = [sys.executable, Path(__file__).parent.parent / "benchmarks" / "accelerator.py"]


@pytest.mark.slow
@pytest.mark.usefixtures("quick_compile")
def test_every_task_agrees_with_the_cpu_and_the_timings_are_saved(tmp_path):
    command = [*SCRIPT, "--size", "smoke", "--minutes", "30", "--out", tmp_path / "found.json"]
    done = subprocess.run(command, capture_output=True, text=True)
    report = json.loads((tmp_path / "found.json").read_bytes())
    assert done.returncode == 0, (done.stderr, report["checks"])
    assert {x["task"] for x in report["checks"] if x["agrees"]} == {*TASKS, "sample"}
    with_propagation, without = (x["rewards from the host %"] for x in report["training"])
    assert with_propagation < without
    assert [x["same answer %"] for x in report["solving"]] == [100]
    assert "exists" in subprocess.run(command, capture_output=True, text=True).stderr
