"""Matrix Market, through SciPy, which wants an exact banner and reads `0,5` as 0."""

import io
import re
from array import array

import numpy as np
from scipy.io import mmread

from ablrefl_jax.formats.graphs.graph import Graph, as_graph, check_size, miscounted
from ablrefl_jax.formats.lines import LineError, Lines

BANNER = re.compile(r"\s*%+\s*MatrixMarket\b", re.IGNORECASE)
_COUNT = "[0-9]{1,18}"
_VALUE = r"(?:[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|-?inf|nan)"
_SIZE = re.compile(rf"({_COUNT}) ({_COUNT})(?: ({_COUNT}))?")


def parse_matrix_market(lines: Lines) -> Graph:
    """The non-zero entries are the edges, between nodes from 1. The banner may be missing."""
    banner: list[str] = []
    number, line = 1, ""
    for number, line in lines:  # noqa: B007
        banner = line.lower().split() if BANNER.match(line) else banner
        if not _is_comment(line):
            break
    size, dense = _SIZE.fullmatch(" ".join(line.split())), "array" in banner
    if not size or dense == bool(size[3]):
        raise LineError(number, "expected Matrix Market's counts of rows, columns and entries")
    nodes = int(size[1])
    if nodes != int(size[2]):
        raise LineError(number, f"an adjacency matrix is square, not {nodes:,} by {int(size[2]):,}")
    symmetry = next((x for x in banner if x.endswith(("symmetric", "hermitian"))), "general")
    triangle = nodes * (nodes + (-1 if symmetry == "skew-symmetric" else 1)) // 2
    promised = int(size[3] or (nodes**2 if symmetry == "general" else triangle))
    check_size(nodes, promised // 2 if symmetry == "general" else promised, number)

    body, numbers, values = _entries(lines, number, promised, dense)
    field = (
        "pattern" if "pattern" in banner and not dense else ("pattern", "real", "complex")[values]
    )
    # Listed entries need no mirror image: the graph is made undirected anyway.
    form = f"array {field} {symmetry}" if dense else f"coordinate {field} general"
    try:
        matrix = (
            mmread(io.BytesIO(f"%%MatrixMarket matrix {form}\n{size[0]}\n".encode() + body))
            if nodes
            else np.zeros((0, 0))
        )
    except (ValueError, OverflowError) as error:
        if place := re.match(r"Line (\d+): (.*)", str(error)):
            raise LineError(numbers[int(place[1]) - 3], place[2]) from None
        raise LineError(number, str(error)) from None
    return as_graph(matrix)._replace(names=range(1, nodes + 1))


def _entries(lines: Lines, number: int, promised: int, dense: bool) -> tuple[bytes, array, int]:
    """The entries in plain form, the line of each, and how many values each has."""
    form = re.compile(rf"{_VALUE if dense else f'{_COUNT} {_COUNT}'}(?: {_VALUE})*")
    body, numbers, width = io.BytesIO(), array("q"), 0
    for number, line in lines:
        if _is_comment(line):
            continue
        fields = line.split()
        entry, width = " ".join(fields), width or len(fields)
        if not form.fullmatch(entry) or len(fields) != width or width > (2 if dense else 4):
            raise LineError(number, f"expected a matrix entry like the others, not {line[:40]!r}")
        if len(numbers) == promised:
            raise LineError(number, f"more entries than the {promised:,} that the header promises")
        body.write(f"{entry}\n".encode())
        numbers.append(number)
    if len(numbers) < promised:
        raise miscounted(number, len(numbers), promised, "entries")
    return body.getvalue(), numbers, max(width, 1) if dense else max(width - 2, 0)


def _is_comment(line: str) -> bool:
    return line.lstrip()[:1] in ("", "%", "#")
