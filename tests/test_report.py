"""`ablrefl report`, and the metrics in TensorBoard."""

import base64
import shutil
from collections import defaultdict
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
from oracles import PUZZLE, SOLUTION, is_sudoku_solution
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ablrefl_jax as ar
from ablrefl_jax.cli.curves import curve_rows
from ablrefl_jax.training.runs import Run

pytestmark = pytest.mark.usefixtures("quick_compile")

SAVED = Path(__file__).parent / "saved_runs" / "format-1"
MARKUP = "a<script>$x_{$[b]&lt"


class Page(HTMLParser):
    """The attributes of each kind of element, with the text that follows its start."""

    def __init__(self, path):
        super().__init__()
        self.elements, self.last = defaultdict(list), {"text": ""}
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.last = dict(attributes, text="")
        self.elements[tag].append(self.last)

    def handle_data(self, text):
        self.last["text"] += text.strip()

    def texts(self, tag):
        return [element["text"] for element in self.elements[tag]]

    def chart(self, title):
        (image,) = (x for x in self.elements["img"] if x["alt"].startswith(title))
        return set(ElementTree.fromstring(base64.b64decode(image["src"].split(",")[1])).itertext())


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_a_page_of_boards_is_whole_and_true(ablrefl):
    hard = "1" + "0" * 80
    Path("boards.txt").write_text(f"{PUZZLE}\n{hard}\n{PUZZLE}\n")
    Path("report.html").write_text("an earlier page")
    run = shutil.copytree(SAVED / "sudoku", MARKUP)
    code, output, _ = ablrefl("report", run, "--data", "boards.txt", "--instances", 2)
    assert (code, output) == (0, "report-2.html\n")
    assert Path("report.html").read_text() == "an earlier page"

    page = Page("report-2.html")
    assert not page.elements["script"] and not page.elements["link"]
    assert all(image["src"].startswith("data:") for image in page.elements["img"])
    assert MARKUP in page.texts("h2")
    assert "On 2 instances" in page.texts("h3")
    assert {"Reflection, by C", "Confidence, by C", "Network alone"} <= page.chart("Each detector")
    assert {"network", "solver or search", "Solver alone"} <= page.chart("Where the time")
    assert "step" in page.chart("Labelled loss")
    cells = [cell for cell in page.elements["td"] if "class" in cell]
    shown, intuition, solution = np.reshape(cells[: 3 * 81], (3, 81))
    assert "".join(cell["text"] or "0" for cell in shown) == hard  # it needed a repair
    assert is_sudoku_solution([int(cell["text"]) for cell in solution], hard)
    changed = [a["text"] != b["text"] for a, b in zip(intuition, solution, strict=True)]
    assert any(changed)
    assert ["repaired" in cell["class"] for cell in solution] == changed


def test_a_page_of_a_graph_keeps_its_names_as_text(ablrefl):
    graph = nx.relabel_nodes(nx.lollipop_graph(5, 9), {0: MARKUP})
    nx.write_edgelist(graph, "edges.txt", data=False)
    assert ablrefl("report", SAVED / "clique", "--data", "edges.txt", "--out", "a/b.html")[0] == 0
    page = Page("a/b.html")
    nodes = zip(page.texts("title")[-14:], page.elements["circle"][-14:], strict=True)
    assert {name for name, node in nodes if "chosen" in node["class"]} == {MARKUP, *"1234"}
    assert not page.elements["script"]
    assert "Confidence, by C" in page.chart("Each detector")


def test_boards_keep_their_symbols_and_all_are_counted(ablrefl):
    Path("boards.txt").write_text("AA..............\n12343412........\nABCDCDAB........\n")
    assert ablrefl("report", SAVED / "sudoku", "--data", "boards.txt")[0] == 0
    page = Page("report.html")
    assert "On 3 instances" in page.texts("h3")
    assert [x["text"] for x in page.elements["td"] if "marked" in x.get("class", "")] == ["A", "A"]


def test_each_phase_keeps_its_own_metrics():
    saved = [
        {"step": step, "seconds": 1, "contrastive_loss": 2, "flagged": 0.1, "finished": 0.5}
        for step in (100, 200, 300)
    ]
    run = SimpleNamespace(metrics=lambda: saved, config=SimpleNamespace(pretrain_steps=150))
    found = [(row.get("contrastive_loss"), row.get("flagged")) for row in curve_rows(run)]
    assert found == [(2, None), (None, None), (None, 0.2)]


def test_a_run_from_python_gets_its_curves(ablrefl):
    rules = ar.make_rules(2, 2, [ar.at_most("one", 1, [(0, 1), (1, 1)])])
    ar.fit_marginals(rules, [[0, 1], [1, 0]], sampler=ar.nelson, out="own", steps=2, samples=4)
    assert ablrefl("report", "own")[0] == 0
    assert "step" in Page("report.html").chart("Loss")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "there is no run folder"),
        ([SAVED / "sudoku", "."], "is not a run folder"),
        ([SAVED / "sudoku", "--out", "empty"], "empty exists"),
        ([SAVED / "sudoku", "--data", "empty"], "empty"),
        ([SAVED / "sudoku", "--instances", 0], "at least 1"),
    ],
)
def test_bad_usage_writes_no_page(ablrefl, arguments, message):
    Path("empty").touch()
    code, output, error = ablrefl("report", *arguments)
    assert (code, output, message in error) == (2, "", True)
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("empty", "")]


@pytest.mark.slow
def test_tensorboard_reads_each_row_once(ablrefl):
    Path("boards.csv").write_text(f"{PUZZLE},{SOLUTION}\n")
    tiny = ["--body", "paper", "--width", 4, "--rounds", 1, "--batch-size", 2, "--steps", 120]
    for _ in range(2):
        command = ["train", "sudoku", "--data", "boards.csv", *tiny, "--out", "run"]
        assert ablrefl(*command, "--tensorboard", "events")[0] == 0
    (folder,) = Path("events").glob("run-*")
    found = EventAccumulator(str(folder)).Reload().Scalars("labelled_loss")
    assert [x.step for x in found] == [100, 120]
    expected = [row["labelled_loss"] for row in Run("run").metrics()]
    assert [x.value for x in found] == pytest.approx(expected)
