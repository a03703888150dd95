"""Run folders, through the command line."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import filelock
import networkx as nx
import pytest
from oracles import COMMAND, PUZZLE, SOLUTION, is_sudoku_solution, json_lines

import ablrefl_jax as ar
from ablrefl_jax.arrays import fingerprint
from ablrefl_jax.training.runs import FORMAT_VERSION, Run

SAVED_RUNS = Path(__file__).parent / "saved_runs"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "boards.csv"
    path.write_text(f"{PUZZLE},{SOLUTION}\n{PUZZLE[::-1]},{SOLUTION[::-1]}\n")
    return path


@pytest.fixture(scope="module")
def train(data):
    tiny = [
        "--steps",
        "300",
        "--rounds",
        "1",
        "--width",
        "4",
        "--batch-size",
        "2",
        "--samples",
        "2",
    ]
    return ["train", "sudoku", "--data", str(data), *tiny, "--out"]


@pytest.fixture(scope="module")
def finished(train, tmp_path_factory):
    path = tmp_path_factory.mktemp("runs") / "finished"
    subprocess.run([*COMMAND, *train, path], check=True, capture_output=True)
    return path


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path: path.read_bytes() for path in files}


@pytest.mark.slow
def test_training_survives_ctrl_c_and_kill_with_the_same_parameters(train, finished, tmp_path):
    command = [*COMMAND, *train, tmp_path / "run"]
    for number, code in [(signal.SIGINT, 130), (signal.SIGKILL, -9)]:
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            next(line for line in process.stderr if line.startswith("step"))
            process.send_signal(number)
            assert "Traceback" not in process.stderr.read()
        assert process.returncode == code
        assert 100 <= Run(tmp_path / "run").latest_step() < 300
    assert "Resuming" in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert fingerprint(ar.load(tmp_path / "run").params) == fingerprint(ar.load(finished).params)
    steps = [row["step"] for row in Run(tmp_path / "run").metrics()]
    assert steps == sorted({*steps, 100, 200, 300})


def test_a_finished_run_is_left_as_it_is(ablrefl, train, run):
    before = contents(run)
    code, output, notes = ablrefl(*train, run)
    assert (code, output) == (0, f"{run}\n")
    assert "already trained" in notes
    assert contents(run) == before


def test_other_settings_or_data_are_refused(ablrefl, train, run, tmp_path):
    before, other = contents(run), tmp_path / "other.csv"
    other.write_text(f"{PUZZLE},{SOLUTION}\n")
    for change, reason in [(["--seed", 1], "seed is 0 there"), (["--data", other], "other data")]:
        code, _, message = ablrefl(*train, run, *change)
        assert code == 2
        assert reason in message
    assert contents(run) == before


def test_a_folder_of_other_files_is_not_taken_over(ablrefl, train, tmp_path):
    (tmp_path / "thesis.tex").touch()
    assert "is not a run folder" in ablrefl(*train, tmp_path)[2]
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_lost_metrics_are_reported(ablrefl, train, run):
    (run / "metrics.jsonl").write_text("")
    assert "metrics.jsonl is damaged" in ablrefl(*train, run)[2]


def test_two_runs_cannot_share_a_folder(ablrefl, train, run):
    with filelock.FileLock(run / ".lock"):
        assert "another process is training" in ablrefl(*train, run)[2]


def edit_description(change):
    def edit(run):
        description = json.loads((run / "run.json").read_text())
        change(description)
        (run / "run.json").write_text(json.dumps(description))

    return edit


def truncate_arrays(run):
    for path in (run / "checkpoints" / "300").rglob("d/*"):
        path.write_bytes(path.read_bytes()[:20])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "there is no run folder"),
        (lambda run: (run / "run.json").unlink(), "is not a run folder"),
        (lambda run: (run / "run.json").write_text("{"), "run.json is damaged"),
        (lambda run: shutil.rmtree(run / "checkpoints"), "no checkpoint yet"),
        (edit_description(lambda x: x.update(format=99)), "upgrade ablrefl_jax"),
        (edit_description(lambda x: x["config"].update(width=5)), "does not match"),
        (edit_description(lambda x: x["config"].update(body="huge")), "no body 'huge'"),
        (edit_description(lambda x: x["config"].update(task="chess")), "no task 'chess'"),
        (edit_description(lambda x: x["config"].update(rounds=5)), "does not match"),
        (truncate_arrays, "300 is damaged"),
    ],
)
def test_a_damaged_or_newer_run_gets_one_clear_line(ablrefl, run, damage, message):
    damage(run)
    code, output, error = ablrefl("evaluate", run)
    assert (code, output) == (2, "")
    assert message in error


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_run_of_every_format_still_opens_whole(ablrefl, data, version):
    """The folders were saved by the release of each format, and must never be made anew."""
    saved = SAVED_RUNS / f"format-{version}" / "sudoku"
    code, output, _ = ablrefl("solve", "sudoku", data, "--run", saved, "--json")
    answer = json_lines(output)[0]
    assert code == 0
    assert is_sudoku_solution(answer["solution"], PUZZLE)
    assert answer["intuition"] == answer["solution"]  # so the weights still mean the same
    assert Run(saved).metrics()[-1]["step"] == Run(saved).config.steps


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_graph_run_of_every_format_still_proposes_as_it_did(version):
    saved = SAVED_RUNS / f"format-{version}" / "clique"
    assert ar.maximum_clique(nx.lollipop_graph(5, 9), run=saved).intuition == list(range(5))
