"""Read graphs in any form that docs/formats.md lists."""

import itertools
import os
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import networkx as nx

from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.cache import download
from ablrefl_jax.formats.edge_list import parse_edge_list
from ablrefl_jax.formats.graph import Graph, as_graph
from ablrefl_jax.formats.graph_benchmarks import (
    PROBLEM_LINE,
    parse_binary_dimacs,
    parse_dimacs,
    parse_metis,
)
from ablrefl_jax.formats.lines import (
    LineError,
    Lines,
    display_name,
    open_bytes,
    reading,
    text_lines,
)
from ablrefl_jax.formats.tu import is_tu, read_tu

TU_SETS = ("COLLAB", "ENZYMES", "IMDB-BINARY", "MUTAG", "PROTEINS")
TU_URL = "https://www.chrsmrrs.com/graphkerneldatasets"
MAX_LINE_LENGTH = 20_000_000
MAX_GRAPH6_LENGTH = 400_000  # 2,191 nodes, which networkx holds in under 1 GB however dense

_GRAPH6 = re.compile(r"(?:>>graph6<<)?([?-~]+)")


def read_graphs(path: str | Path) -> Iterator[Graph]:
    """Each graph of a file, a TU folder or zip, or a public TU set given by its name.

    Raises `InputError`, naming the line, on reaching anything else.
    """
    if str(path) in TU_SETS and not Path(path).exists():
        url = f"{os.environ.get('ABLREFL_TU_URL', TU_URL)}/{path}.zip"
        path = download(url, f"tu/{path}.zip", zipfile.is_zipfile)
    found = False
    with reading(path):
        for graph in read_tu(Path(path)) if is_tu(Path(path)) else _read_file(path):
            found = True
            yield graph
    if not found:
        raise InputError(f"{display_name(path)} holds no graph")


def _read_file(path: str | Path) -> Iterator[Graph]:
    with open_bytes(path) as stream:
        name = stream.name if isinstance(stream, zipfile.ZipExtFile) else str(path)
        ending = Path(re.sub(r"\.(gz|bz2|xz|zst)$", "", name.lower())).suffix
        if ending == ".b" or re.match(rb"\d+\s*\n[cp]\s", stream.peek(32)):
            yield parse_binary_dimacs(stream)
            return
        lines = text_lines(stream, MAX_LINE_LENGTH)
        start = _opening(lines)
        lines = itertools.chain(start, lines)
        content = [line.strip() for _, line in start if line.strip()]
        if not content:
            return
        if content[0].startswith(("%%MatrixMarket", "<", "*Vertices", "graph [", ">>sparse6")):
            raise LineError(1, "load this format with networkx or SciPy, and solve it from Python")
        if content[0].startswith("% bip "):
            raise LineError(1, "the two sides of this bipartite graph share ids; rename one side")
        if ending in (".clq", ".col", ".mis", ".dimacs") or any(map(_is_dimacs, content)):
            yield parse_dimacs(lines)
        elif ending in (".graph", ".metis"):
            yield parse_metis(lines)
        elif ending in (".g6", ".graph6") or all(map(_GRAPH6.fullmatch, content)):
            yield from _parse_graph6(lines)
        elif (graph := parse_edge_list(lines)).names:
            yield graph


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


def _parse_graph6(lines: Lines) -> Iterator[Graph]:
    for number, line in lines:
        if not line.strip() or line.startswith("#"):
            continue
        if len(line) > MAX_GRAPH6_LENGTH:
            raise LineError(number, "graph6 is read up to 2,191 nodes; use an edge list")
        if not (match := _GRAPH6.fullmatch(line.strip())):
            raise LineError(number, f"this is not graph6: {line[:40]!r}")
        try:
            graph = nx.from_graph6_bytes(match[1].encode())
        except (nx.NetworkXError, IndexError):
            raise LineError(number, "this graph6 line is cut short, or too long") from None
        yield as_graph(graph)
