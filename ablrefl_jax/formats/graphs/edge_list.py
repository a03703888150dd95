"""Edge lists: two nodes a line, as SNAP, networkx, pandas and spreadsheets write them.

networkx's own reader passes over short lines and takes a header for an edge, both silently.
"""

import itertools
import re
import unicodedata
from array import array
from collections.abc import Iterable, Iterator

import numpy as np

from ablrefl_jax.formats.graphs.edge_columns import (
    NUMBER,
    Layout,
    Row,
    find_ends,
    find_header,
    header_or_edge,
    is_edge,
    named_ends,
    words_above_numbers,
)
from ablrefl_jax.formats.graphs.edge_rows import LOOK_AHEAD, split_fields, split_rows
from ablrefl_jax.formats.graphs.graph import (
    MAX_EDGES,
    MAX_NODES,
    Graph,
    as_numbers,
    check_size,
    make_graph,
    miscounted,
)
from ablrefl_jax.formats.lines import LineError, Lines

_DECIMAL = re.compile(r"-?[0-9]{1,15}(\.0+|(\.[0-9]+)?[eE]\+(0[0-9]|1[0-4]))")
_SNAP_COUNTS = re.compile(r"#\s*Nodes:\s*(?P<nodes>\d{1,18}),?\s+Edges:\s*(?P<edges>\d{1,18})")
_KONECT_COUNTS = re.compile(r"% (?P<edges>\d{1,18}) (?P<nodes>\d{1,18}) (?P=nodes)\s*$")
_PLACEHOLDER = re.compile(r"\W+|na|n/a|nan|null|none|missing|unknown|-?inf|total", re.IGNORECASE)


def parse_edge_list(lines: Lines, layout: Layout) -> Graph:
    """Nodes keep their names, as integers if all are. Other columns are unused."""
    opening = list(itertools.islice(lines, LOOK_AHEAD))
    comments = [(number, line) for number, line in opening if line.startswith(("#", "%"))]
    if re.match(r"% a?sym ", opening[0][1]):  # KONECT adds a weight and a time
        layout = Layout(bool(layout.header), layout.columns or ("1", "2"))
    separator, rows = split_rows(itertools.chain(opening, lines), bool(layout.columns))
    start = list(itertools.islice(rows, LOOK_AHEAD))
    skipped, headings = find_header(start, layout) if start else (0, [])
    if not (body := start[skipped:]):
        return make_graph([], [])
    columns = find_ends(start, skipped, headings, layout)
    if not headings and not layout.columns:
        _refuse_header_in_comment(comments, separator, body[0][1])
    edges = _edges(itertools.chain(body, rows), columns, headings, layout)
    names, ends = _number_nodes(edges)
    graph = make_graph(as_numbers(names), ends)
    if headings and words_above_numbers(body, columns) and _is_isolated(body[0][1], columns, graph):
        problem = f"{' '.join(body[0][1])[:40]!r} may be a second header, or an edge"
        raise LineError(body[0][0], f"{problem}; put '# ' before it, or move it further down")
    if layout.header is None and all(x.isdecimal() for x in layout.columns or ()):
        # Between spaces, and in SNAP's files, `0 1` is the usual first edge.
        from_pandas = separator is not None and not (separator == "\t" and comments)
        _refuse_doubtful_start(start, skipped, headings, columns, from_pandas, graph)
    if (counts := _as_counts(start[0][1], graph, ends[0 if skipped else 2 :])) and skipped:
        _check_counts(start[0][0], counts, len(names), len(ends) // 2)
    elif counts and layout.header is None:
        problem = f"{' '.join(start[0][1])!r} may be an edge, or the counts of nodes and edges"
        raise LineError(start[0][0], f"{problem}; give --no-header or --header")
    for number, line in comments:
        if match := _SNAP_COUNTS.match(line) or _KONECT_COUNTS.match(line):
            counts = int(match["nodes"]), int(match["edges"])
            _check_counts(number, counts, len(names), len(ends) // 2)
    return graph


def _edges(
    rows: Iterable[Row], columns: tuple[int, int], headings: list[str], layout: Layout
) -> Iterator[Row]:
    """The two names in each row."""
    source, target = columns
    # R's row names have no heading, so numbered columns may reach one further.
    width = len(headings) + bool(layout.columns and not set(layout.columns) <= set(headings))
    repeated = None if all(NUMBER.fullmatch(x or "0") for x in headings) else headings
    last, plain = max(columns), not headings and not layout.columns
    for number, fields in rows:
        if plain and not is_edge(fields):
            raise LineError(
                number,
                f"expected two nodes and perhaps a weight, not {' '.join(fields)[:40]!r}. Choose "
                "among more columns with --columns A,B, write a lone node as an edge to itself, "
                "and give a METIS file the ending .graph",
            )
        if headings and len(fields) > width:
            raise LineError(
                number,
                f"{len(fields)} columns, but the header has {len(headings)}; "
                "if one has no heading, give --columns by number",
            )
        if last >= len(fields) or not (fields[source] and fields[target]):
            raise LineError(
                number, 'an end of this edge is missing. A node named like "NA" needs quotes'
            )
        if fields != repeated:  # as in files that were joined end to end
            yield number, [fields[source], fields[target]]


def _number_nodes(edges: Iterable[Row]) -> tuple[list[str], array]:
    """The names in order of appearance, and the edges' ends as places among them."""
    index: dict[str, int] = {}
    ends, placeholders = array("i"), []
    for number, names in edges:
        for name in names:
            if name not in index:
                name = _normalise(name, number)
                index.setdefault(name, len(index))
                if _PLACEHOLDER.fullmatch(name):
                    placeholders.append((number, name))
            ends.append(index[name])
        if len(index) > MAX_NODES or len(ends) > 4 * MAX_EDGES:
            check_size(len(index), len(ends) // 2, number)
    if placeholders and 0 < len(index) - len(placeholders) == sum(x.isdecimal() for x in index):
        number, name = placeholders[0]
        raise LineError(number, f"an end of this edge is missing: {name!r} is among numbered nodes")
    return list(index), ends


def _normalise(name: str, line: int) -> str:
    if "\ufffd" in name:
        raise LineError(line, "this is not UTF-8 text; save it as UTF-8 text or CSV")
    if _DECIMAL.fullmatch(name) and float(name).is_integer():  # from a column of floats
        name = str(int(float(name)))
    return unicodedata.normalize("NFC", name)


def _refuse_doubtful_start(
    rows: list[Row],
    skipped: int,
    headings: list[str],
    columns: tuple[int, int],
    from_pandas: bool,
    graph: Graph,
) -> None:
    """Refuse a header that may be an edge, and a first edge that may be a header."""
    number, first = rows[skipped]
    if headings:
        words = [x for i, x in enumerate(headings) if i in columns and not NUMBER.fullmatch(x)]
        # `node1,node2` may be an edge above `node3,node4`, and `u v` above `x y`.
        spelling = _stem if len(set(map(_stem, words))) == 1 else str
        nodes = (x for x in graph.names if isinstance(x, str) and not x.isdecimal())
        if not set(map(spelling, words)).isdisjoint(map(spelling, nodes)):
            raise header_or_edge(*rows[skipped - 1])
        return
    if from_pandas and first == [str(i) for i in range(len(first))]:
        raise header_or_edge(number, first)  # pandas numbers the columns that have no names
    if len(rows) == 1 or first[columns[0]] == first[columns[1]]:
        return
    has_weight = len(first) == len(rows[-1][1]) == 3 and NUMBER.fullmatch(first[2])
    if _is_isolated(first, columns, graph) and not (has_weight and columns == (0, 1)):
        raise header_or_edge(number, first)


def _is_isolated(first: list[str], columns: tuple[int, int], graph: Graph) -> bool:
    """Whether the first edge has words at its ends, none of which has another neighbour."""
    nodes = 0, int(first[columns[0]] != first[columns[1]])
    degrees = np.diff(graph.adjacency.indptr[:3]).take(nodes, mode="clip")
    worded = [x for x, i in zip(degrees, columns, strict=True) if not NUMBER.fullmatch(first[i])]
    return bool(worded) and max(worded) <= nodes[1]


def _stem(name: str) -> str:
    return re.sub(r"\d+$|.$", "", name)


def _refuse_header_in_comment(
    comments: list[tuple[int, str]], separator: str | None, first: list[str]
) -> None:
    """NumPy, for one, writes its header as a comment."""
    for number, line in comments:
        headings = split_fields(line.lstrip("#% "), separator)
        if len(headings) == len(first) and max(named_ends(headings) or (0, 1)) > 1:
            raise LineError(number, "cannot tell which columns are nodes; give --columns by number")


def _as_counts(fields: list[str], graph: Graph, ends: array) -> tuple[int, int] | None:
    """The nodes and edges, if a first row fits the rest as `5 7`, or as Matrix Market's `5 5 7`."""
    if not (ends and 1 < len(fields) < 4 and all(x.isdecimal() and len(x) < 19 for x in fields)):
        return None
    *sides, edges = map(int, fields)
    if len(set(sides)) > 1 or len(ends) // 2 not in (edges, 2 * edges):
        return None
    names = [graph.names[i] for i in set(ends)]
    return (sides[0], edges) if all(isinstance(x, int) and x <= sides[0] for x in names) else None


def _check_counts(line: int, promised: tuple[int, int], nodes: int, edges: int) -> None:
    if edges < promised[1]:
        raise miscounted(line, edges, promised[1], "edges")
    if nodes < promised[0]:
        raise LineError(
            line,
            f"the file names {nodes:,} nodes, but promises {promised[0]:,}. Write each isolated "
            "node as an edge to itself, or remove this line to leave them out",
        )
