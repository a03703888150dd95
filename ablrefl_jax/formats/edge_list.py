"""Edge lists: two nodes a line, as SNAP, networkx and spreadsheets write them.

networkx's own reader passes over short lines and takes a header for an edge, both silently.
"""

import csv
import itertools
import re
from array import array
from collections.abc import Hashable, Iterator

from ablrefl_jax.formats.graph import MAX_EDGES, MAX_NODES, Graph, check_size, make_graph
from ablrefl_jax.formats.lines import LineError, Lines

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_NUMBER = re.compile(r"[-+]?[0-9][-+0-9.,eE]*")
_WHOLE_DECIMAL = re.compile(r"(-?[0-9]+)\.0+")
_SNAP_COUNTS = re.compile(r"#\s*Nodes:\s*\d+\s+Edges:\s*(\d{1,18})")
_SOURCE = re.compile(r"(source|src|from|start|head)(node)?(id)?|(node|vertex|id)(id)?[1a]")
_TARGET = re.compile(r"(target|dst|dest|to|end|tail)(node)?(id)?|(node|vertex|id)(id)?[2b]")
_LOOK_AHEAD = 100

Row = tuple[int, list[str]]


def parse_edge_list(lines: Lines) -> Graph:
    """Nodes keep their names, as integers if all are. A third column is a weight, and unused."""
    start = list(itertools.islice(lines, _LOOK_AHEAD))
    counts = next(filter(None, (_SNAP_COUNTS.match(line) for _, line in start)), None)
    rows, (source, target), width = _find_columns(_split(itertools.chain(start, lines)))
    index: dict[str, int] = {}
    ends, first, number = array("i"), 1, 1
    for number, fields in rows:
        if width is None and not (len(fields) == 2 or (len(fields) == 3 and _is_weight(fields[2]))):
            raise LineError(
                number,
                f"expected two nodes and perhaps a weight, not {' '.join(fields)[:40]!r}. Write a "
                "lone node as an edge to itself, and give a METIS file the ending .graph",
            )
        if max(source, target) >= len(fields) or not (fields[source] and fields[target]):
            raise LineError(number, "an end of this edge is missing")
        first = first if ends else number
        for name in (fields[source], fields[target]):
            if name not in index and "\ufffd" in name:
                raise LineError(number, "this is not UTF-8 text; save it as UTF-8 text or CSV")
            name = whole[1] if "." in name and (whole := _WHOLE_DECIMAL.fullmatch(name)) else name
            ends.append(index.setdefault(name, len(index)))
        if len(index) > MAX_NODES or len(ends) > 4 * MAX_EDGES:
            check_size(len(index), len(ends) // 2, number)
    if counts and len(ends) // 2 < int(counts[1]):
        found = f"{len(ends) // 2:,} edges, but promises {int(counts[1]):,}"
        raise LineError(number, f"the file has {found}. Is it cut short?")
    names: list[Hashable] = list(index)
    if all(map(_INTEGER.fullmatch, index)):
        numbers = [int(name) for name in index]
        _refuse_counts_as_edge(numbers, ends, first)
        names = list(numbers)
    return make_graph(names, ends)


def _split(lines: Lines) -> Iterator[Row]:
    """The fields of each line that has any, at the separator that most early lines hold."""
    content = ((number, line.strip()) for number, line in lines)
    # networkx writes an edge's attributes as a dictionary after its ends.
    content = ((n, x.partition("{")[0] if x.endswith("}") else x) for n, x in content)
    content = ((n, x.partition(" #")[0]) for n, x in content if x and x[0] not in "#%")
    start = list(itertools.islice(content, _LOOK_AHEAD))
    common = (x for x in "\t;," if 2 * sum(x in line for _, line in start) > len(start))
    separator = next(common, None)
    for number, line in itertools.chain(start, content):
        if separator is None or separator not in line:
            fields = line.replace(", ", " ").split()
        else:
            try:
                fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            except csv.Error as error:
                raise LineError(number, str(error)) from None
            fields = [field.strip() for field in fields]
        while fields and not fields[-1]:
            fields.pop()
        if fields:
            yield number, fields


def _find_columns(rows: Iterator[Row]) -> tuple[Iterator[Row], tuple[int, int], int | None]:
    """The rows after any titles and header, the columns of the two ends, and a header's width."""
    start = list(itertools.islice(rows, _LOOK_AHEAD))
    for i, (_, fields) in enumerate(start[:10]):
        words = [re.sub(r"[\s_]", "", field.lower()) for field in fields]
        sources = [column for column, word in enumerate(words) if _SOURCE.fullmatch(word)]
        targets = [column for column, word in enumerate(words) if _TARGET.fullmatch(word)]
        if len(sources) == len(targets) == 1 and (i == 0 or len(start[0][1]) != len(fields)):
            return itertools.chain(start[i + 1 :], rows), (sources[0], targets[0]), len(fields)
    numeric = [len(fields) > 1 and all(map(_NUMBER.fullmatch, fields[:2])) for _, fields in start]
    titles = numeric.index(True) if any(numeric) else 0
    # Words above numbered nodes are a title or a header; a number among them makes them an edge.
    if all(numeric[titles:]) and not any(_NUMBER.fullmatch(x[0]) for _, x in start[:titles]):
        start = start[titles:]
    return itertools.chain(start, rows), (0, 1), None


def _is_weight(field: str) -> bool:
    return bool(_NUMBER.fullmatch(field))


def _refuse_counts_as_edge(names: list[int], ends: array, line: int) -> None:
    if len(ends) > 2:
        nodes, edges = names[ends[0]], names[ends[1]]
        if edges == len(ends) // 2 - 1 and nodes >= max(names[end] for end in ends[2:]):
            raise LineError(
                line,
                f"'{nodes} {edges}' may be an edge, or the counts of nodes and edges. Write counts "
                f"as 'p edge {nodes} {edges}', with nodes from 1; move an edge further down",
            )
