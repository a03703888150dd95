"""What the experiments and benchmarks need, users need: few modules, and all in the manual."""

import ast
import importlib
import re
from collections import defaultdict
from pathlib import Path

import ablrefl_jax as ar

ROOT = Path(__file__).parent.parent
NODES = [
    node
    for folder in ("experiments", "benchmarks")
    for path in (ROOT / folder).rglob("*.py")
    for node in ast.walk(ast.parse(path.read_bytes()))
]


def internal_imports():
    """The names taken from each module below the top level."""
    found = defaultdict(set)
    for node in NODES:
        if isinstance(node, ast.ImportFrom):
            found[node.module or ""].update(alias.name for alias in node.names)
        elif isinstance(node, ast.Import):
            for alias in node.names:
                found[alias.name].update()
    prefix = "ablrefl_jax."
    return {x.removeprefix(prefix): names for x, names in found.items() if x.startswith(prefix)}


def further_parts():
    table = (ROOT / "docs" / "api.md").read_text("utf-8").split("## Further parts")[1]
    rows = re.findall(r"^\| `([\w.]+)` \| (.*?) \|", table, re.MULTILINE)
    return {module: set(re.findall(r"`(\w+)`", names)) for module, names in rows}


def test_they_import_at_most_fifteen_internal_modules():
    assert 0 < len(internal_imports()) <= 15, sorted(internal_imports())


def test_each_module_and_name_is_in_the_manual():
    listed = further_parts()
    for module, names in internal_imports().items():
        assert module in listed
        assert names <= listed[module], module


def test_a_package_exports_just_what_the_manual_lists():
    for module, names in further_parts().items():
        found = importlib.import_module(f"ablrefl_jax.{module}")
        assert all(hasattr(found, name) for name in names), module
        assert set(getattr(found, "__all__", names)) == names, module


def test_no_module_is_reached_by_another_way():
    for node in NODES:
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "ar":
            assert node.attr in ar.__all__
        elif isinstance(node, ast.ImportFrom) and node.module == "ablrefl_jax":
            assert {alias.name for alias in node.names} <= set(ar.__all__)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            assert not node.value.startswith("ablrefl_jax.")
