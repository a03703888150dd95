"""Find an edge list's header and the columns of its ends, or refuse to guess them."""

import itertools
import re
from typing import NamedTuple

from ablrefl_jax.formats.lines import LineError

Row = tuple[int, list[str]]

NUMBER = re.compile(r"[-+]?[0-9][-+0-9.,eE]*")
_WHOLE = re.compile(r"[0-9]{1,18}(\.0+)?")
_NODE = "(?:node|vertex|id|name|label|person|user|gene|protein)"
_ENDS = (
    (
        f"(source|src){_NODE}*|(from|start|head){_NODE}+|u",
        f"(target|dst|dest|destination){_NODE}*|(to|end|tail){_NODE}+|v",
    ),
    (f"{_NODE}+[1a]", f"{_NODE}+[2b]"),
)
_ENDS_OR_DATES = ("from|start|head", "to|end|tail")
_WEIGHT = re.compile(r"w|weight|value|cost|length|distance|score|count|time(stamp)?")


class Layout(NamedTuple):
    """What the user says of an edge list. None leaves it to the file."""

    header: bool | None = None
    columns: tuple[str, ...] | None = None  # two headings, or else two numbers from 1


def find_header(rows: list[Row], layout: Layout) -> tuple[int, list[str]]:
    """How many of a file's first rows stand above its edges, and the headings, if any."""
    if layout.header is False:
        return 0, []
    names = {x for x in layout.columns or () if not x.isdecimal()}
    for i, (_, fields) in enumerate(rows[:10]):
        indexed = all(len(above) < 3 for _, above in rows[:i]) and _is_indexed(rows[i:])
        if names <= set(fields) if names else named_ends(fields) or indexed:
            for row in rows[:i]:
                if not (layout.header or names) and is_edge(row[1]) and len(row[1]) >= len(fields):
                    raise header_or_edge(*row)
            return i + 1, fields
    if layout.header or names:
        i = next((i for i, (_, fields) in enumerate(rows) if len(fields) > 1), 0)
        return i + 1, rows[i][1]
    count = words_above_numbers(rows, find_ends(rows, 0, [], layout) if layout.columns else (0, 1))
    shaped = [row for row in rows[:count] if is_edge(row[1])]
    if len(shaped) > 1 or any(NUMBER.fullmatch(x) for _, fields in shaped for x in fields):
        return 0, []  # these may be edges, which the rest of the file will show
    return count, rows[count - 1][1] if count and len(rows[count - 1][1]) > 1 else []


def find_ends(
    rows: list[Row], skipped: int, headings: list[str], layout: Layout
) -> tuple[int, int]:
    """The two columns that hold the nodes, from 0."""
    number, below = rows[max(skipped - 1, 0)][0], [fields for _, fields in rows[skipped:]]
    if layout.columns:
        if set(layout.columns) <= set(headings):
            return headings.index(layout.columns[0]), headings.index(layout.columns[1])
        if all(x.isdecimal() and int(x) > 0 for x in layout.columns):
            return int(layout.columns[0]) - 1, int(layout.columns[1]) - 1
        known = (
            f"the headings {', '.join(headings)[:80]}" if headings else "headings under --header"
        )
        raise LineError(number, f"--columns takes two numbers from 1, or two of {known}")
    if ends := named_ends(headings):
        return ends
    if headings and _is_indexed(rows[skipped - 1 :]):
        return 1, 2
    if headings:
        weighted = len(headings) == 3 and _WEIGHT.fullmatch(headings[2].lower())
        if not weighted and any(len(fields) > 2 for fields in below):
            raise LineError(number, "cannot tell which columns are nodes; give --columns A,B")
    elif len(below) == 3 and all(len(x) == 3 and set(x) <= {"0", "1"} for x in below):
        raise LineError(number, "this is a matrix; list its edges, or solve it from Python")
    elif (
        len(below) > 1
        and _rises(below)
        and all(len(x) == 3 and _WHOLE.fullmatch(x[2]) for x in below)
    ):
        raise LineError(
            rows[skipped][0],
            "the first column may number the rows, or the third may be a weight; "
            "give --columns 2,3 or --columns 1,2",
        )
    return 0, 1


def named_ends(headings: list[str]) -> tuple[int, int] | None:
    """The columns that well-known headings name as the ends, unless others may as well be."""
    words = [re.sub(r"[\s_#%.]", "", heading.lower()) for heading in headings]

    def pairs(source: str, target: str) -> list[tuple[int, int]]:
        places = itertools.permutations(range(min(len(words), 100)), 2)
        return [
            (i, j)
            for i, j in places
            if re.fullmatch(source, words[i]) and re.fullmatch(target, words[j])
        ]

    found = [pair for patterns in _ENDS for pair in pairs(*patterns)]
    if not found and sum(bool(x) and not _WEIGHT.fullmatch(x) for x in words) < 4:
        found = pairs(*_ENDS_OR_DATES)
    return found[0] if len(found) == 1 else None


def is_edge(fields: list[str]) -> bool:
    return len(fields) == 2 or (len(fields) == 3 and bool(NUMBER.fullmatch(fields[2] or "0")))


def words_above_numbers(rows: list[Row], ends: tuple[int, int]) -> int:
    """How many rows stand above a table of numbered nodes. None of them is all numbers."""
    pairs = [[fields[i] for i in ends if i < len(fields)] or fields for _, fields in rows]
    numeric = [all(NUMBER.fullmatch(x or "0") for x in pair) for pair in pairs]
    count = numeric.index(True) if any(numeric) else 0
    return count if all(numeric[count:]) else 0


def header_or_edge(number: int, fields: list[str]) -> LineError:
    return LineError(
        number,
        f"{' '.join(fields)[:40]!r} may be a header, a title or an edge; "
        "give --header or --no-header, and put '# ' before a title",
    )


def _is_indexed(rows: list[Row]) -> bool:
    """Whether the first row heads two columns and, as pandas and R do, not the row numbers."""
    (_, headings), *below = rows
    return len(headings) == 3 and not headings[0] and _rises([fields for _, fields in below])


def _rises(table: list[list[str]]) -> bool:
    """Whether the first column could number the rows, of which some may have been dropped."""
    firsts = [float(fields[0]) for fields in table if _WHOLE.fullmatch(fields[0])]
    return len(firsts) == len(table) and all(a < b for a, b in itertools.pairwise(firsts))
