"""Read graphs in any form that docs/formats.md lists."""

import itertools
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.cache import download
from ablrefl_jax.formats.graphs.benchmarks import (
    PROBLEM_LINE,
    parse_binary_dimacs,
    parse_dimacs,
    parse_metis,
)
from ablrefl_jax.formats.graphs.edge_columns import Layout
from ablrefl_jax.formats.graphs.edge_list import parse_edge_list
from ablrefl_jax.formats.graphs.graph import Graph
from ablrefl_jax.formats.graphs.matrix_market import BANNER, parse_matrix_market
from ablrefl_jax.formats.graphs.networkx_formats import (
    GML_START,
    GRAPH6,
    parse_gml,
    parse_graph6,
    parse_graphml,
)
from ablrefl_jax.formats.graphs.tu import is_sound_archive, is_tu, read_tu
from ablrefl_jax.formats.lines import (
    LineError,
    Lines,
    display_name,
    open_bytes,
    reading,
    text_lines,
)

TU_SETS = ("COLLAB", "ENZYMES", "IMDB-BINARY", "MUTAG", "PROTEINS")
TU_URL = "https://www.chrsmrrs.com/graphkerneldatasets"
MAX_LINE_LENGTH = 20_000_000

_BY_ENDING = {
    **dict.fromkeys((".clq", ".col", ".mis", ".dimacs"), "DIMACS"),
    **dict.fromkeys((".graph", ".metis"), "METIS"),
    **dict.fromkeys((".g6", ".graph6", ".s6", ".sparse6"), "graph6"),
    ".mtx": "Matrix Market",
    ".gml": "GML",
    ".graphml": "GraphML",
}
_PARSERS = {
    "DIMACS": parse_dimacs,
    "METIS": parse_metis,
    "Matrix Market": parse_matrix_market,
    "GML": parse_gml,
    "GraphML": parse_graphml,
}


def read_graphs(
    path: str | Path, *, header: bool | None = None, columns: Sequence[str | int] | None = None
) -> Iterator[Graph]:
    """Each graph of a file, a TU folder or zip, or a public TU set given by its name.

    For an edge list, `header` says whether its first row is one, and `columns` names the two that
    hold the nodes: by their headings, or else by their numbers from 1.

    Raises `InputError`, naming the line, on reaching anything else, or anything ambiguous.
    """
    layout = Layout(header, None if columns is None else tuple(map(str, columns)))
    if layout.columns is not None and (
        isinstance(columns, str) or not len(layout.columns) == len(set(layout.columns)) == 2
    ):
        raise InputError(f"columns must be two different headings or numbers, not {columns!r}")
    if str(path) in TU_SETS and not Path(path).exists():
        url = f"{os.environ.get('ABLREFL_TU_URL', TU_URL).rstrip('/')}/{path}.zip"
        path = download(url, f"tu/{path}.zip", is_sound_archive)
    found = False
    with reading(path):
        if in_tu := is_tu(Path(path)):
            _refuse_layout(layout, "a TU set")
        for graph in read_tu(Path(path)) if in_tu else _read_file(path, layout):
            found = True
            yield graph
    if not found:
        raise InputError(f"{display_name(path)} holds no graph")


def _read_file(path: str | Path, layout: Layout) -> Iterator[Graph]:
    with open_bytes(path) as stream:
        name = stream.name if isinstance(stream, zipfile.ZipExtFile) else str(path)
        ending = Path(re.sub(r"\.(gz|bz2|xz|zst)$", "", name.lower())).suffix
        if ending == ".b" or re.match(rb"\d+\s*\n[cp]\s", stream.peek(32)):
            _refuse_layout(layout, "binary DIMACS")
            yield parse_binary_dimacs(stream)
            return
        lines = text_lines(stream, MAX_LINE_LENGTH)
        start = _opening(lines)
        lines = itertools.chain(start, lines)
        content = [line.strip() for _, line in start if line.strip()]
        if not content:
            return
        if form := _form_of(content, ending):
            _refuse_layout(layout, form)
            yield from parse_graph6(lines) if form == "graph6" else [_PARSERS[form](lines)]
        elif (graph := parse_edge_list(lines, layout)).names:
            yield graph


def _form_of(content: list[str], ending: str) -> str | None:
    """By a file's first lines, or else its ending. None for an edge list."""
    if content[0].lower().startswith(("*vertices", "*network")):
        raise LineError(1, "load Pajek's format with networkx, and solve it from Python")
    if content[0].startswith("% bip "):
        raise LineError(1, "the two sides of this bipartite graph share ids; rename one side")
    if any(map(BANNER.match, content)):
        return "Matrix Market"
    if content[0].startswith(("<?xml", "<graphml", "<!")):
        return "GraphML"
    if content[0].startswith('Creator "') or GML_START.search("\n".join(content)):
        return "GML"
    if any(map(_is_dimacs, content)):
        return "DIMACS"
    return _BY_ENDING.get(ending, "graph6" if all(map(GRAPH6.fullmatch, content)) else None)


def _refuse_layout(layout: Layout, form: str) -> None:
    if layout != Layout():
        problem = f"read as {form}: --header, --no-header and --columns are for edge lists"
        raise LineError(None, problem)


def _opening(lines: Lines) -> list[tuple[int, str]]:
    """Any number of comments, and the first few lines after them."""
    start, others = [], 0
    for number, line in lines:
        start.append((number, line))
        others += bool(re.match(r"\s*(?!c(\s|$))[^\s#%]", line))
        if others == 3 or number == 10_000:
            break
    return start


def _is_dimacs(line: str) -> bool:
    return bool(PROBLEM_LINE.fullmatch(line) or re.fullmatch(r"e\s+\d+\s+\d+", line))
