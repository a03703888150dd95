import errno
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from oracles import COMMAND, PUZZLE, SOLUTION, is_sudoku_solution, json_lines

from ablrefl_jax.formats.writing import atomic_path

pytestmark = pytest.mark.usefixtures("quick_compile")

EMPTY = "0" * 81
CLASH = "55" + EMPTY[2:]
# No digit repeats, but the top left cell has none left.
DEAD_END = "012345678" + EMPTY[:27] + "9" + EMPTY[:44]


@pytest.fixture
def boards(tmp_path):
    def write(*lines):
        (tmp_path / "boards.txt").write_text("".join(line + "\n" for line in lines))
        return tmp_path / "boards.txt"

    return write


def test_help_answers_without_jax():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "train", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--labels" in result.stdout
    assert " jax" not in result.stderr


@pytest.mark.slow
def test_json_answers_each_board_in_order(ablrefl, boards):
    puzzles = [PUZZLE, CLASH, EMPTY, DEAD_END, SOLUTION]
    code, output, _ = ablrefl("solve", "sudoku", boards(*puzzles), "--json")
    answers = json_lines(output)
    assert code == 0
    assert [x["status"] for x in answers] == ["solved", "infeasible"] * 2 + ["solved"]
    for answer, puzzle in zip(answers[::2], puzzles[::2], strict=True):
        assert list(answer) == [
            "status",
            "solution",
            "intuition",
            "flagged",
            "solver_calls",
            "propagations",
        ]
        assert is_sudoku_solution(answer["solution"], puzzle)
        assert all(puzzle[cell] == "0" for cell in answer["flagged"])
    assert answers[0]["solver_calls"] == answers[0]["propagations"]  # the host had no part in it
    assert answers[2]["solver_calls"] > answers[2]["propagations"]
    assert answers[1]["solution"] is None
    assert answers[1]["conflict"] == {"positions": [0, 1], "rules": ["row 1", "box 1"]}
    assert 36 in answers[3]["conflict"]["positions"]
    assert answers[3]["conflict"]["rules"] == ["row 1", "column 1"]


def test_what_the_budget_leaves_open_is_unknown_and_exits_1(ablrefl, boards):
    code, output, notes = ablrefl("solve", "sudoku", boards(EMPTY), "--json", "--time-limit", 1e-9)
    assert code == 1
    assert json.loads(output)["status"] == "unknown"
    assert json.loads(output)["solution"] is None
    assert "--time-limit" in notes


@pytest.mark.slow
def test_the_board_marks_givens_flags_and_repairs(ablrefl, boards):
    path = boards("1" + EMPTY[1:], CLASH)
    answer = json_lines(ablrefl("solve", "sudoku", path, "--json")[1])[0]
    _, output, _ = ablrefl("solve", "sudoku", path)
    rows = "".join([line for line in output.splitlines() if line.startswith("|")][:9])
    assert [int(x) for x in rows if x.isdigit()] == answer["solution"]
    repairs = {i for i in range(81) if answer["solution"][i] != answer["intuition"][i]}
    assert rows.count("!") == len(repairs) > 0
    assert rows.count("?") == len(set(answer["flagged"]) - repairs)
    assert rows.count("[") == 1
    assert "r1c1, r1c2 clash under row 1, box 1" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["solve", "sudoku", "missing.txt"], "cannot read missing.txt"),
        (["solve", "sudoku", "x", "--time-limit", "nan"], "not a positive number"),
        (["solve", "sudoku", "x", "--run", "missing"], "there is no run folder"),
        (["train", "sudoku", "--keep", "2"], "keep must be from 0 to 1"),
        (["train", "sudoku", "--data", "missing.csv"], "cannot read missing.csv"),
        (["evaluate", "missing"], "there is no run folder"),
    ],
)
def test_bad_usage_exits_2_and_creates_nothing(ablrefl, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    code, output, error = ablrefl(*arguments)
    assert (code, output) == (2, "")
    assert message in error
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_training_needs_no_data_and_its_run_evaluates(ablrefl, boards, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, output, _ = ablrefl("train", "sudoku", "--steps", 2, "--body", "paper", "--labels", 5)
    run = output.strip()
    assert code == 0
    assert json.loads((tmp_path / run / "run.json").read_text())["data"]["labelled"] == 5
    report = json.loads(ablrefl("evaluate", run, "--data", boards(PUZZLE, CLASH), "--json")[1])
    assert report["instances"] == 2
    assert report["methods"]["network"]["accuracy"] == 0
    assert report["methods"]["default"]["accuracy"] == 0.5
    table = ablrefl("evaluate", run, "--data", boards(PUZZLE))[1]
    assert all(method["title"] in table for method in report["methods"].values())


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "code"), [("interrupt", 130), ("close", 141)])
def test_ctrl_c_and_a_closed_pipe_end_quietly(boards, ending, code):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with (
        boards(*[PUZZLE] * 50_000).open() as source,
        subprocess.Popen(
            [*COMMAND, "solve", "sudoku", "-", "--json"], stdin=source, **pipes
        ) as job,
    ):
        assert json.loads(job.stdout.readline())["status"] == "solved"
        if ending == "interrupt":
            job.send_signal(signal.SIGINT)
            assert all(answer["status"] == "solved" for answer in json_lines(job.stdout.read()))
        job.stdout.close()
        assert job.stderr.read() == ""
    assert job.returncode == code


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_gets_one_clear_line(tmp_path):
    (tmp_path / "a.cnf").write_text("p cnf 1 1\n1 0\n")
    with Path("/dev/full").open("w") as full:
        command = [*COMMAND, "sample", tmp_path / "a.cnf"]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 2
    assert result.stderr.endswith("ablrefl: cannot write the output: No space left on device\n")


def test_a_write_that_fails_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match="/a'"), atomic_path(tmp_path / "a") as partial:
        partial.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
