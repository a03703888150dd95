"""The manual's examples run, and it covers the public names."""

import gzip
import importlib
import re
import shlex
from pathlib import Path

import pytest
from drawing import board_picture, line_picture, write_idx
from oracles import PUZZLE, SOLUTION

import ablrefl_jax

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


def examples():
    """Each page's, and those of a released manual that today's does not repeat."""
    found = {page.name: python_of(page) for page in PAGES if python_of(page)}
    for path in sorted((ROOT / "tests" / "released_examples").glob("*/*.txt")):
        if not any(source.startswith(path.read_text("utf-8")) for source in found.values()):
            found[f"{path.parent.name}-{path.stem}"] = path.read_text("utf-8")
    return found


@pytest.mark.slow
@pytest.mark.usefixtures("named_files")
@pytest.mark.parametrize("name", examples())
def test_the_examples_print_what_their_comments_say(name, capsys, request):
    if name == "composing.md":  # it compiles much and computes little
        request.getfixturevalue("quick_compile")
    source = examples()[name]
    exec(compile(source, name, "exec"), {"__name__": "example"})
    promised = re.findall(r"print\(.*\)  # (.*)", source)
    assert promised
    assert capsys.readouterr().out.splitlines() == promised


def commands_of(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    commands = map(shlex.split, re.split(r"\n|&&", "\n".join(blocks)))
    return [words[1:] for words in commands if words[:1] == ["ablrefl"]]


@pytest.fixture
def named_files(tmp_path, monkeypatch):
    """Small stand-ins for the files that the manual's commands name, and for the downloads."""
    monkeypatch.chdir(tmp_path)
    texts = {
        "puzzles.txt": PUZZLE,
        "graph.clq": "p edge 3 2\ne 1 2\ne 2 3",
        "edges.csv": "source,target\na,b\nb,c",
        "formula.cnf": "p cnf 2 1\n1 2 0",
        **dict.fromkeys(("puzzles.csv", "other-puzzles.csv"), f"{PUZZLE},{SOLUTION}"),
    }
    for name, text in texts.items():
        Path(name).write_text(text + "\n")
    board_picture(list(map(int, PUZZLE))).save("board.jpg")
    line_picture("1+2", tmp_path).rename("formula.jpg")
    for path in list(write_idx(tmp_path / "mnist").iterdir()):
        Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes()))
    monkeypatch.setenv("ABLREFL_MNIST_URL", (tmp_path / "mnist").as_uri())
    monkeypatch.setattr("ablrefl_jax.tasks.sudoku.GENERATED_FOR_TESTING", 4)


@pytest.mark.slow
@pytest.mark.usefixtures("named_files", "quick_compile")
@pytest.mark.parametrize("page", [x for x in PAGES if commands_of(x)], ids=lambda page: page.name)
def test_the_commands_run_when_cut_short(page, ablrefl):
    briefly = {
        "train": ["--steps", 2, "--batch-size", 2],
        "evaluate": ["--time-limit", 0.02],
        "report": ["--time-limit", 0.02, "--instances", 2],
    }
    for words in commands_of(page):
        code, output, notes = ablrefl(*words, *briefly.get(words[0], []))
        assert (code, bool(output)) == (0, True), (words, notes)


def test_the_public_names_are_those_that_the_manual_teaches():
    reference = (ROOT / "docs" / "api.md").read_text("utf-8").split("## Further parts")[0]
    taught = "".join(python_of(x) if x.name == "api.md" else x.read_text("utf-8") for x in PAGES)
    assert set(re.findall(r"\bar\.(\w+)", taught)) <= set(ablrefl_jax.__all__)
    for name in ablrefl_jax.__all__:
        assert getattr(ablrefl_jax, name) is not None
        assert re.search(rf"`{name}\b", reference), name
        assert re.search(rf"(`|ar\.){name}\b", taught), name


def test_the_further_parts_are_where_the_manual_says():
    table = (ROOT / "docs" / "api.md").read_text("utf-8").split("## Further parts")[1]
    rows = re.findall(r"^\| `([\w.]+)` \| (.*?) \|", table, re.MULTILINE)
    assert rows
    for module, names in rows:
        found = dir(importlib.import_module(f"ablrefl_jax.{module}"))
        assert set(re.findall(r"`(\w+)", names)) <= set(found), module


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
