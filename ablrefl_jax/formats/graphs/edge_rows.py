"""Split the lines of an edge list into fields, and leave out its comments."""

import csv
import itertools
import re
from collections.abc import Iterator

from ablrefl_jax.formats.graphs.edge_columns import NUMBER, Row, is_edge, named_ends
from ablrefl_jax.formats.lines import LineError, Lines

LOOK_AHEAD = 100
MISSING = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N"}

_COMMENT = re.compile(r"\s*([#%](?![,;]?\w)|$)")  # or an empty line
_TAG = re.compile(r"\s*[#%][,;]?\w")  # begins a comment, or a name such as a hashtag
_ATTRIBUTES = re.compile(r"[\s,;]\{('.*)?\}$")  # as networkx writes them after the ends
_BRACKETED = re.compile(r"[(\[]+([^()\[\]]*)[)\]]+,?")
_SPACED_WITH_DECIMAL_COMMA = re.compile(r"[^\s,]+ +[^\s,]+ +\d+,\d+")


def split_rows(lines: Lines, tags_are_names: bool) -> tuple[str | None, Iterator[Row]]:
    """The separator that most early lines hold, or None for spaces; and the rows."""
    content = ((number, _bare(line)) for number, line in lines if not _COMMENT.match(line))
    start = list(itertools.islice(content, LOOK_AHEAD))
    probes = [line for _, line in start if not _TAG.match(line)] or [line for _, line in start]
    held = [line.strip() for line in probes if not _SPACED_WITH_DECIMAL_COMMA.fullmatch(line)]
    separator = next((x for x in "\t;," if 2 * sum(x in line for line in held) > len(probes)), None)
    early = [split_fields(line, separator) for line in probes]
    numbered = 2 * sum(all(map(NUMBER.fullmatch, x[:2])) for x in early) > len(early)
    widths = set(map(len, early))
    later_fields = (x for _, line in start for x in split_fields(line, separator)[1:])
    tags_are_names = tags_are_names or any(map(_TAG.match, later_fields))

    def rows() -> Iterator[Row]:
        begun = False
        for number, line in itertools.chain(start, content):
            fields = split_fields(line, separator)
            if separator and line.count('"') % 2 and re.search(rf'(^|{separator}) *"', line):
                raise LineError(number, "the quotes are unbalanced")
            if _TAG.match(line) and fields[0]:
                is_row = len(fields) > 1 and (separator or is_edge(fields) or len(fields) in widths)
                is_header = (
                    not begun and is_row and named_ends(fields) and not _TAG.match(fields[1])
                )
                if not is_row or is_header or (numbered and _is_remark(fields)):
                    continue
                if not tags_are_names:
                    raise LineError(
                        number,
                        f"{line[:40]!r} may be a comment or an edge. Put a space after a comment's "
                        "mark; to read such rows as edges, give --columns",
                    )
            if fields:
                begun = True
                yield number, fields

    return separator, rows()


def split_fields(line: str, separator: str | None) -> list[str]:
    """A mark for a missing value becomes an empty field, unless it is in quotes."""
    if separator is None or (separator == "\t" and separator not in line):
        fields = line.replace(", ", " ").split()
        if '"' in line:
            fields = [x.strip('"') for x in fields]
        if "#" in line:
            ends = (i for i, x in enumerate(fields) if x == "#" or (i > 1 and x.startswith("#")))
            fields = fields[: next(ends, None)]
    else:
        reader = csv.reader([line], delimiter=separator, skipinitialspace=True)
        fields = [x.strip() for x in next(reader)]
        if fields and " #" in fields[-1]:  # a comment can follow a number, but is part of a name
            fields[-1] = re.sub(r"^([-+.\d]+)\s+#.*", r"\1", fields[-1])
    while fields and not fields[-1]:
        fields.pop()
    if MISSING.isdisjoint(fields):
        return fields
    return ["" if x in MISSING and f'"{x}"' not in line else x for x in fields]


def _is_remark(fields: list[str]) -> bool:
    """Among numbered nodes: whether a marked row is words alone, or an edge that was struck out."""
    alike = bool(NUMBER.fullmatch(fields[0][1:])) == bool(NUMBER.fullmatch(fields[1]))
    return alike and not _TAG.match(fields[1])


def _bare(line: str) -> str:
    """Without the brackets and attributes that Python prints. A leading tab is an empty field."""
    line = line.rstrip().lstrip(" ")
    if line[0] in "([" and (inside := _BRACKETED.fullmatch(line)):
        return inside[1]
    return _ATTRIBUTES.sub("", line) if line[-1] == "}" else line
