"""`experiments/reproduce.py`, at its smoke size."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import filelock
import numpy as np
import pytest
from baselines.common import Baseline
from paper.jobs import Job
from paper.tables import Table, figure
from paper.training import train_baseline

import ablrefl_jax as ar

pytestmark = pytest.mark.usefixtures("quick_compile")

SCRIPT = [sys.executable, Path(__file__).parent.parent / "experiments" / "reproduce.py"]
SMOKE = [*SCRIPT, "--size", "smoke", "--out"]


def run(*command):
    return subprocess.run(command, capture_output=True, encoding="utf-8")


def results(out):
    return {path: path.read_bytes() for path in out.glob("jobs/*/result.json")}


@pytest.mark.slow
def test_the_smoke_size_makes_every_table_and_resumes(tmp_path):
    with subprocess.Popen([*SMOKE, tmp_path], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.endswith(" s\n"))
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().endswith("Stopped. Repeat the command to resume.\n")
    early = results(tmp_path)
    assert (process.returncode, bool(early)) == (130, True)

    whole = run(*SMOKE, tmp_path)
    assert whole.returncode == 0, whole.stderr
    titles = " ".join(line for line in whole.stdout.splitlines() if line.startswith("### Table"))
    assert {word.strip(":") for word in titles.split()} >= {str(x) for x in range(1, 12)}
    assert all(
        x in whole.stdout for x in ("As printed", "DeepProbLog", "| addition |", "Corrected")
    )
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert early.items() <= (finished := results(tmp_path)).items()
    saved = json.loads((tmp_path / "jobs" / "rrn-digits-0" / "result.json").read_bytes())
    assert saved["settings"]["seed"] == 0
    assert all(saved["made_on"][name] for name in ("jax", "processor", "devices", "cores"))

    again = run(*SMOKE, tmp_path, "2")
    assert again.stdout.split("\n\nA ±")[0] in whole.stdout
    assert results(tmp_path) == finished
    with filelock.FileLock(tmp_path / ".lock"):
        assert "another process" in run(*SMOKE, tmp_path, "2").stderr
    other = run(*SCRIPT, "nelson", "--data", tmp_path, "--out", tmp_path)
    assert (other.returncode, "other settings or data" in other.stderr) == (2, True)


@pytest.mark.parametrize(("size", "seeds"), [("two-core", 1), ("paper", 5)])
def test_each_size_plans_its_seeds(tmp_path, size, seeds):
    jobs = run(*SCRIPT, "--size", size, "--data", tmp_path, "--out", tmp_path, "--list").stdout
    assert jobs.count("rrn-digits-") - jobs.count("rrn-digits-small") == seeds
    assert jobs.count("scratch-") == 5
    assert not list(tmp_path.iterdir())


def test_missing_data_is_named_before_anything_runs(tmp_path):
    refused = run(*SCRIPT, "4", "--data", tmp_path, "--out", tmp_path / "out")
    assert (refused.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "kaggle-test.csv.gz" in refused.stderr and "mnist" in refused.stderr


def test_a_folder_of_other_files_is_not_taken_over(tmp_path):
    (tmp_path / "table-1.md").write_text("my own")
    assert "holds other files" in run(*SMOKE, tmp_path).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["my own"]


def test_a_row_gives_the_spread_and_marks_a_run_that_was_cut_short():
    jobs = [Job(name, "", {}) for name in "ab"]
    found = {
        name: {"methods": {"once": {"accuracy": share}}, "cut_short": name == "b"}
        for name, share in (("a", 0.5), ("b", 0.7))
    }
    rows = [[figure(some, "once", "accuracy")] for some in (jobs, jobs[:1])]
    text = Table("T", ["Right"], rows).markdown(lambda job: found[job.name])
    assert "| 60.00 ± 14.14 † |\n| 50.00 |" in text
    assert "not the method's best" in text


@pytest.mark.slow
def test_a_spent_budget_ends_a_run_for_good_and_probing_is_not_charged(tmp_path):
    method = Baseline(lambda *_: {"x": np.float32(1)}, lambda x, *_: x["x"] ** 2, None, 2, 1e-3)
    batch = ar.Batch(ar.Instance(np.zeros((2, 1), int)), np.zeros((2, 1), int))

    def probe(params):
        time.sleep(0.2)
        return params

    def train():
        about = {"examples": 2, "sha256": ""}
        return train_baseline(tmp_path, method, lambda _: batch, about, 0, 10**8, 1 / 60, probe)

    first, last, record = train()
    assert record["cut_short"] and last["x"] < first["x"]
    assert record["minutes"] >= 1 / 60 - 1e-3
    assert (last, record) == train()[1:]
