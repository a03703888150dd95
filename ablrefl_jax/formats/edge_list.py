"""Edge lists: two nodes a line, as SNAP, networkx, pandas and spreadsheets write them.

networkx's own reader passes over short lines and takes a header for an edge, both silently.
"""

import csv
import itertools
import re
import unicodedata
from array import array
from collections.abc import Hashable, Iterator

from ablrefl_jax.formats.edge_columns import Row, find_columns, is_edge
from ablrefl_jax.formats.graph import MAX_EDGES, MAX_NODES, Graph, check_size, make_graph
from ablrefl_jax.formats.lines import LineError, Lines

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_DECIMAL = re.compile(r"-?[0-9]{1,15}\.(0+|[0-9]+[eE]\+(0[0-9]|1[0-4]))")
_SNAP_COUNTS = re.compile(r"#\s*Nodes:\s*\d+\s+Edges:\s*(\d{1,18})")
_ATTRIBUTES = re.compile(r"[\s,;]\{('.*)?\}$")  # as networkx writes them after the ends
_BRACKETED = re.compile(r"[(\[]+([^()\[\]]*)[)\]]+,?")
_SPACED_WITH_DECIMAL_COMMA = re.compile(r"[^\s,]+ +[^\s,]+ +\d+,\d+")
_LOOK_AHEAD = 100


def parse_edge_list(lines: Lines) -> Graph:
    """Nodes keep their names, as integers if all are. A third column is a weight, and unused."""
    opening = list(itertools.islice(lines, _LOOK_AHEAD))
    counts = next(filter(None, (_SNAP_COUNTS.match(line) for _, line in opening)), None)
    rows = _split(itertools.chain(opening, lines))
    start = list(itertools.islice(rows, _LOOK_AHEAD))
    skipped, (source, target), width = find_columns(start)
    if re.match(r"% a?sym ", opening[0][1]):  # KONECT adds a weight and a time
        width = 4
    index: dict[str, int] = {}
    ends, number = array("i"), 1
    for number, fields in itertools.chain(start[skipped:], rows):
        if width is None and not is_edge(fields):
            raise LineError(
                number,
                f"expected two nodes and perhaps a weight, not {' '.join(fields)[:40]!r}. Write a "
                "lone node as an edge to itself, and give a METIS file the ending .graph",
            )
        if width is not None and len(fields) > width:
            raise LineError(number, f"{len(fields)} columns, but the header has {width}")
        if max(source, target) >= len(fields) or not (fields[source] and fields[target]):
            raise LineError(number, "an end of this edge is missing")
        for name in (fields[source], fields[target]):
            ends.append(index[name] if name in index else _new_node(index, name, number))
        if len(index) > MAX_NODES or len(ends) > 4 * MAX_EDGES:
            check_size(len(index), len(ends) // 2, number)
    if counts and len(ends) // 2 < int(counts[1]):
        found = f"{len(ends) // 2:,} edges, but promises {int(counts[1]):,}"
        raise LineError(number, f"the file has {found}. Is it cut short?")
    names: list[Hashable] = list(index)
    if ends and all(map(_INTEGER.fullmatch, index)):
        numbers = [int(name) for name in index]
        if width is None:
            _refuse_counts_as_edge(numbers, ends, start[skipped][0])
        names = list(numbers)
    return make_graph(names, ends)


def _new_node(index: dict[str, int], name: str, line: int) -> int:
    if "\ufffd" in name:
        raise LineError(line, "this is not UTF-8 text; save it as UTF-8 text or CSV")
    if _DECIMAL.fullmatch(name) and float(name).is_integer():  # from a column of floats
        name = str(int(float(name)))
    return index.setdefault(unicodedata.normalize("NFC", name), len(index))


def _split(lines: Lines) -> Iterator[Row]:
    """The fields of each line that has any, at the separator that most early lines hold."""
    content = ((number, _bare(line)) for number, line in lines if not _is_comment(line.strip()))
    start = list(itertools.islice(content, _LOOK_AHEAD))
    probes = [line.strip() for _, line in start if not _SPACED_WITH_DECIMAL_COMMA.fullmatch(line)]
    common = (x for x in "\t;," if 2 * sum(x in line for line in probes) > len(start))
    separator = next(common, None)
    for number, line in itertools.chain(start, content):
        if separator is None or separator not in line:
            fields = [x.strip('"') for x in line.partition(" #")[0].replace(", ", " ").split()]
        else:
            try:
                reader = csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True)
                fields = [field.strip() for field in next(reader)]
            except csv.Error as error:
                raise LineError(number, f"the quotes are unbalanced ({error})") from None
            if " #" in fields[-1]:  # a comment can follow a number, but is part of a name
                fields[-1] = re.sub(r"^([-+.\d]+)\s+#.*", r"\1", fields[-1])
        while fields and not fields[-1]:
            fields.pop()
        if fields:
            yield number, fields


def _is_comment(line: str) -> bool:
    """Or empty. A hashtag as the first field of a table is a name."""
    return not line or (line[0] in "#%" and not re.match(r"#\w+[,;]\S", line))


def _bare(line: str) -> str:
    """Without the brackets and attributes that Python prints. A leading tab is an empty field."""
    line = line.rstrip().lstrip(" ")
    if line[0] in "([" and (inside := _BRACKETED.fullmatch(line)):
        return inside[1]
    return _ATTRIBUTES.sub("", line) if line[-1] == "}" else line


def _refuse_counts_as_edge(names: list[int], ends: array, line: int) -> None:
    nodes, edges, others = names[ends[0]], names[ends[1]], len(ends) // 2 - 1
    if others and others in (edges, 2 * edges) and nodes >= max(names[end] for end in ends[2:]):
        raise LineError(
            line,
            f"'{nodes} {edges}' may be an edge, or the counts of nodes and edges. Write counts "
            f"as 'p edge {nodes} {edges}', with nodes from 1; move an edge further down",
        )
