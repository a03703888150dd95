"""The formats that networkx parses: GML, GraphML, graph6 and sparse6.

It builds a whole graph of Python objects before we can count it, so the limits are on the text.
"""

import re
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import networkx as nx
from networkx.readwrite.graph6 import data_to_n

from ablrefl_jax.formats.graphs.graph import Graph, as_graph, as_numbers, check_size
from ablrefl_jax.formats.lines import LineError, Lines

MAX_MARKUP_LENGTH = 30_000_000
MAX_GRAPH6_LENGTH = 400_000  # 2,191 nodes, which networkx holds in under 1 GB however dense
MAX_SPARSE6_LENGTH = 2_000_000

GRAPH6 = re.compile(r"(?:>>(?:graph|sparse)6<<)?(:?[?-~]+)")
GML_START = re.compile(r"^\s*graph\s*\[", re.MULTILINE)
_GRAPHML_START = re.compile(r"<(\w+:)?graph[\s>/]")
# On a malformed file, networkx fails wherever it first stumbles.
_MALFORMED = (
    nx.NetworkXError,
    SyntaxError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    RecursionError,
)


def parse_gml(lines: Lines) -> Graph:
    """Nodes go by their labels if each has its own, and else by their ids."""
    # networkx refuses a repeated edge unless the file declares a multigraph.
    text = GML_START.sub(r"\g<0> multigraph 1 ", _whole_text(lines, "GML"), count=1)
    parsed, graph = _parse("GML", partial(nx.parse_gml, label=None), text)
    labels = [str(label) for _, label in parsed.nodes(data="label", default="")]
    if len(set(labels)) == len(labels) and all(x and "\ufffd" not in x for x in labels):
        return graph._replace(names=as_numbers(labels))
    return graph


def parse_graphml(lines: Lines) -> Graph:
    text = _whole_text(lines, "GraphML")
    for second in list(_GRAPHML_START.finditer(text))[1:2]:  # networkx would pass over it
        problem = "a second or nested graph begins here; save each in its own file"
        raise LineError(text.count("\n", 0, second.start()) + 1, problem)
    _, graph = _parse("GraphML", partial(nx.parse_graphml, node_type=_graphml_id), text)
    return graph._replace(names=as_numbers(list(map(str, graph.names))))


def parse_graph6(lines: Lines) -> Iterator[Graph]:
    """One graph a line. Those in sparse6 begin with a colon."""
    for number, line in lines:
        if not line.strip() or line.startswith("#"):
            continue
        if not (match := GRAPH6.fullmatch(line.strip())):
            raise LineError(number, f"this is not graph6 or sparse6: {line[:40]!r}")
        code = match[1].encode()
        try:
            yield as_graph((_from_sparse6 if code[:1] == b":" else _from_graph6)(code, number))
        except (nx.NetworkXError, IndexError):
            raise LineError(number, "this graph6 line is cut short, or too long") from None


def _from_graph6(code: bytes, line: int) -> nx.Graph:
    if len(code) > MAX_GRAPH6_LENGTH:
        raise LineError(line, "graph6 is read up to 2,191 nodes; use an edge list")
    return nx.from_graph6_bytes(code)


def _from_sparse6(code: bytes, line: int) -> nx.Graph:
    if len(code) > MAX_SPARSE6_LENGTH:
        raise _too_long("sparse6", MAX_SPARSE6_LENGTH, line)
    check_size(data_to_n([x - 63 for x in code[1:9]])[0], 0, line)
    return nx.from_sparse6_bytes(code)


def _whole_text(lines: Lines, form: str) -> str:
    parts, length = [], 0
    for number, line in lines:
        parts.append(line)
        length += len(line) + 1
        if length > MAX_MARKUP_LENGTH:
            raise _too_long(form, MAX_MARKUP_LENGTH, number)
    return "\n".join(parts)


def _too_long(form: str, limit: int, line: int) -> LineError:
    return LineError(line, f"{form} is read up to {limit:,} characters; use an edge list")


def _parse(form: str, parser: Callable[[str], nx.Graph], text: str) -> tuple[nx.Graph, Graph]:
    try:
        with warnings.catch_warnings(action="ignore"):  # of ports and types, which do not matter
            parsed = parser(text)
        return parsed, as_graph(parsed)
    except _MALFORMED as error:
        raise LineError(None, f"read as {form}: {str(error)[:200]}") from None


def _graphml_id(name: str | None) -> str:
    if name is None:  # networkx would make a node "None"
        raise ValueError("a node lacks its id, or an edge its source or target")
    if "\ufffd" in name:
        raise ValueError("this is not UTF-8 text; save it as UTF-8")
    return name
