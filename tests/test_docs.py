"""The manual's examples run, and it covers the public names."""

import re
from pathlib import Path

import pytest

import ablrefl_jax

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


@pytest.mark.parametrize("page", [x for x in PAGES if python_of(x)], ids=lambda page: page.name)
def test_the_examples_print_what_their_comments_say(page, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = python_of(page)
    exec(compile(source, str(page), "exec"), {"__name__": "example"})
    promised = re.findall(r"print\(.*\)  # (.*)", source)
    assert promised
    assert capsys.readouterr().out.splitlines() == promised


def test_every_public_name_loads_and_is_documented():
    manual = (ROOT / "docs" / "api.md").read_text("utf-8")
    for name in ablrefl_jax.__all__:
        assert getattr(ablrefl_jax, name) is not None
        assert re.search(rf"`{name}\b", manual), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
