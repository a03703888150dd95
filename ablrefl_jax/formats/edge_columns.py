"""Tell an edge list's titles and header from its edges, and find the columns of the ends."""

import re
from typing import NamedTuple

from ablrefl_jax.formats.lines import LineError

Row = tuple[int, list[str]]

NUMBER = re.compile(r"[-+]?[0-9][-+0-9.,eE]*")
_SOURCE = re.compile(r"(source|src|from|start|head)(node)?(id|label|name)?|u")
_TARGET = re.compile(r"(target|dst|dest|to|end|tail)(node)?(id|label|name)?|v")
_WEIGHT = re.compile(r"w|weight|value|cost|length|distance|score|count|time(stamp)?")


class Columns(NamedTuple):
    skipped: int  # rows above the first edge
    ends: tuple[int, int] = (0, 1)
    width: int | None = None  # of a header; without one a row is two nodes and perhaps a weight


def find_columns(rows: list[Row]) -> Columns:
    """From the first rows of a file. Raises `LineError` where they can be read in two ways."""
    for i, (_, fields) in enumerate(rows[:10]):
        could_head = all(len(above) < len(fields) or not is_edge(above) for _, above in rows[:i])
        if could_head and (ends := _named_ends(fields, rows[i + 1 :])):
            return _under_header(rows, i, ends)
    if len(rows) == 3 and all(len(x) == 3 and set(x) <= {"0", "1"} for _, x in rows):
        raise LineError(rows[0][0], "this is a matrix; list its edges, or solve it from Python")
    titles = _words_above_numbers(rows, (0, 1))
    for number, fields in rows[:titles]:
        if is_edge(fields) and any(map(NUMBER.fullmatch, fields[:2])):
            raise _title_or_edge(number, fields)
    if titles and len(rows[titles][1]) > 2:
        number, headings = rows[titles - 1]
        named_weight = len(headings) == 3 and _WEIGHT.fullmatch(headings[2].lower())
        if (len(headings) == 3 and not named_weight) or (
            len(headings) == 2 and _is_indexed(rows[titles:])
        ):
            raise LineError(number, "cannot tell which columns are nodes; head them source, target")
    return Columns(titles)


def is_edge(fields: list[str]) -> bool:
    return len(fields) == 2 or (len(fields) == 3 and bool(NUMBER.fullmatch(fields[2])))


def _named_ends(headings: list[str], below: list[Row]) -> tuple[int, int] | None:
    """The columns that a header names as the ends; None if the row is not a header."""
    if len(headings) == 3 and not headings[0] and _is_indexed(below):
        return 1, 2
    words = [_plain(heading) for heading in headings]
    sources = [i for i, word in enumerate(words) if _SOURCE.fullmatch(word)]
    targets = [i for i, word in enumerate(words) if _TARGET.fullmatch(word)]
    pairs = [(sources[0], targets[0])] if len(sources) == len(targets) == 1 else []
    for i, word in enumerate(words):  # such as person1 and person2, or gene_a and gene_b
        if (match := re.fullmatch(r"([a-z]+)([1a])", word)) and (
            twin := match[1] + chr(ord(match[2]) + 1)
        ) in words:
            pairs.append((i, words.index(twin)))
    # A word is a node after all if nodes below have its name, or differ only in their ending.
    stems = {_stem(field) for _, fields in below for field in fields if not NUMBER.fullmatch(field)}
    names = {field for _, fields in below for field in fields}
    nodes = {i for i, x in enumerate(headings) if x in names or (len(x) < 8 and _stem(x) in stems)}
    return next((pair for pair in pairs if nodes.isdisjoint(pair)), None)


def _plain(heading: str) -> str:
    return re.sub(r"[\s_#]", "", heading.lower())


def _stem(name: str) -> str:
    return re.sub(r"\d+$|.$", "", _plain(name))


def _under_header(rows: list[Row], header: int, ends: tuple[int, int]) -> Columns:
    width, below = len(rows[header][1]), rows[header + 1 :]
    # R and pandas may write a column of row numbers that has no heading.
    if below and len(below[0][1]) == width + 1 and _is_indexed(below):
        width, ends = width + 1, (ends[0] + 1, ends[1] + 1)
    if _words_above_numbers(below, ends):
        raise _title_or_edge(*below[0])
    return Columns(header + 1, ends, width)


def _is_indexed(rows: list[Row]) -> bool:
    firsts = [fields[0] for _, fields in rows]
    return any(firsts == [str(start + i) for i in range(len(rows))] for start in (0, 1))


def _words_above_numbers(rows: list[Row], ends: tuple[int, int]) -> int:
    """How many rows of words stand above numbered nodes; 0 if a word recurs, as a node's does."""
    pairs = [[fields[i] for i in ends if i < len(fields)] for _, fields in rows]
    numeric = [len(pair) == 2 and all(map(NUMBER.fullmatch, pair)) for pair in pairs]
    count = numeric.index(True) if any(numeric) else 0
    shaped = (
        pair for pair, (_, fields) in zip(pairs[:count], rows, strict=False) if is_edge(fields)
    )
    words = [word for pair in shaped for word in set(pair) if not NUMBER.fullmatch(word)]
    lone_number = any(len(pair) == 1 and NUMBER.fullmatch(pair[0]) for pair in pairs[:count])
    return (
        count if all(numeric[count:]) and len(set(words)) == len(words) and not lone_number else 0
    )


def _title_or_edge(number: int, fields: list[str]) -> LineError:
    return LineError(
        number,
        f"{' '.join(fields)[:40]!r} may be a title or an edge; "
        "put '# ' before a title, and move an edge further down",
    )
