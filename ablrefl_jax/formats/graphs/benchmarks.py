"""The formats whose header counts the nodes and edges: DIMACS, PACE and METIS."""

import io
import re
from array import array
from typing import Any

import numpy as np

from ablrefl_jax.formats.graphs.graph import (
    Graph,
    check_size,
    check_unweighted,
    make_graph,
    miscounted,
)
from ablrefl_jax.formats.lines import LineError, Lines, text_lines

PROBLEM_LINE = re.compile(r"\s*p\s+(\S+)\s+(\d+)\s+(\d+)\s*")
_MAX_PREAMBLE = 2**20


def parse_dimacs(lines: Lines) -> Graph:
    """A `p` line, then `e u v` for each edge; PACE leaves out the `e`."""
    nodes, promised, number = _problem_line(lines)
    ends, weighted = array("i"), []
    for number, line in lines:
        fields = line.split()
        if not fields or fields[0][0] in "c#%":
            continue
        if fields[0] == "n":
            weighted.append((number, line))
            if len(weighted) > nodes:
                raise LineError(number, f"more weights than the {nodes:,} nodes")
            continue
        pair = fields[1:3] if fields[0] == "e" and len(fields) <= 4 else fields
        if len(pair) != 2:
            raise LineError(number, f"expected an edge such as 'e 1 2', not {line[:40]!r}")
        ends.extend(_node_ids(pair, nodes, number))
        if len(ends) > 4 * promised:
            raise LineError(number, f"more edges than the {promised:,} that the p line promises")
    _check_weight_lines(weighted, nodes)
    graph, found = make_graph(range(1, nodes + 1), ends), len(ends) // 2
    # Johnson's files count each edge twice. They end on the last node, as half a file would not.
    doubled = 2 * found == promised > 0 and ends[-2] == nodes - 1 > ends[0]
    if promised not in (found, graph.adjacency.nnz // 2) and not doubled:
        raise miscounted(number, found, promised, "edges")
    return graph


def parse_binary_dimacs(stream: Any) -> Graph:
    """The preamble's length, the preamble, then a bit for each pair, row by row."""
    length = stream.readline(20).strip()
    if not length.isdigit() or int(length) > _MAX_PREAMBLE:
        raise LineError(1, "binary DIMACS starts with the length of its preamble")
    preamble = text_lines(io.BytesIO(stream.read(int(length))), _MAX_PREAMBLE)
    lines = ((number + 1, line) for number, line in preamble)
    nodes, _, number = _problem_line(lines)
    _check_weight_lines([row for row in lines if row[1].split()[:1] == ["n"]], nodes)
    ends = array("i")
    for row in range(nodes):
        packed = stream.read(row // 8 + 1)
        if len(packed) <= row // 8:
            raise miscounted(number, row, nodes, "rows")
        columns = np.unpackbits(np.frombuffer(packed, np.uint8))[:row].nonzero()[0]
        ends.frombytes(np.stack(np.broadcast_arrays(row, columns), -1).astype(np.intc).tobytes())
        check_size(nodes, len(ends) // 2, number)
    if stream.read(16).strip():
        raise LineError(number, f"the file goes on after the rows of these {nodes:,} nodes")
    return make_graph(range(1, nodes + 1), ends)


def parse_metis(lines: Lines) -> Graph:
    """`nodes edges [format]`, then a line of neighbours for each node, after its weights."""
    rows = ((number, line.split()) for number, line in lines if not line.lstrip().startswith("%"))
    number, header = next((row for row in rows if row[1]), (1, []))
    if not 2 <= len(header) <= 4 or not all(x.isdecimal() and len(x) < 19 for x in header):
        raise LineError(number, "a METIS file starts with its counts of nodes and edges")
    nodes, promised, kind, weights_per_node = [*map(int, header), *(0, 1)[len(header) - 2 :]]
    check_size(nodes, promised, number)
    sizes, weights = int(kind // 100 > 0), set[str]()
    skipped = sizes + (kind // 10 % 10 > 0) * max(weights_per_node, 1)
    stride, ends = 1 + (kind % 10 > 0), array("i")
    for node, (number, fields) in enumerate(rows):
        if fields and node >= nodes:
            raise LineError(number, f"more than the {nodes:,} nodes that the header promises")
        if skipped > sizes and node < nodes:
            weights.update(fields[sizes:skipped] or ["none"])
            check_unweighted(weights, number)
        for neighbour in _node_ids(fields[skipped::stride], nodes, number):
            ends.extend((node, neighbour))
        if len(ends) > 8 * promised:
            raise LineError(number, f"more edges than the {promised:,} that the header promises")
    graph = make_graph(range(1, nodes + 1), ends)
    # Editors strip the empty lines of isolated nodes from the end, so only the edges are counted.
    if len(ends) != 4 * promised and not len(ends) // 2 >= graph.adjacency.nnz == 2 * promised:
        raise miscounted(number, len(ends) // 4, promised, "edges listed at both ends")
    return graph


def _problem_line(lines: Lines) -> tuple[int, int, int]:
    """The counts of nodes and edges, and the line that gives them."""
    number = 1
    for number, line in lines:
        if match := PROBLEM_LINE.fullmatch(line):
            if match[1] in ("cnf", "wcnf", "sp", "hs"):
                raise LineError(number, f"'p {match[1]}' is not an undirected graph")
            nodes, edges = int(match[2][:30]), int(match[3][:30])
            check_size(nodes, edges, number)
            return nodes, edges, number
        if re.match(r"\s*(p|e)\s", line):
            break
    raise LineError(number, "expected a line such as 'p edge 5 7' before the edges")


def _check_weight_lines(lines: list[tuple[int, str]], nodes: int) -> None:
    """Lines of the form `n node weight`. A node without one weighs 1."""
    named, weights = set(), set()
    for number, line in lines:
        if len(fields := line.split()) != 3:
            raise LineError(number, f"expected a weight such as 'n 1 5', not {line[:40]!r}")
        named.update(_node_ids(fields[1:2], nodes, number))
        weights.add(fields[2])
        check_unweighted(weights, number)
    if lines and len(named) < nodes:
        check_unweighted(weights | {"1"}, lines[0][0])


def _node_ids(fields: list[str], nodes: int, number: int) -> list[int]:
    for field in fields:
        if not (field.isdecimal() and len(field) < 19 and 1 <= int(field) <= nodes):
            raise LineError(number, f"{field[:20]!r} is not a node from 1 to {nodes:,}")
    return [int(field) - 1 for field in fields]
