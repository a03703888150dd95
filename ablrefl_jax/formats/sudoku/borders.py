"""Tell whether a grid is drawn with other boxes than those of its size.

A joint is what stands between two neighbouring cells, or between two rows.
"""

import itertools
import re
from collections.abc import Hashable, Sequence

from ablrefl_jax.formats.sudoku.boxes import BOX_OF

BARS = re.compile(r"[|\u2502\u2503\u2551]")

_CELL_CHARACTER = r"[\w.*?~-]"
_NOT_A_MARK = re.compile(r"[^|!+:\u2500-\u257f]")


def shows_other_boxes(lines: list[str], between_rows: list[str]) -> bool:
    """Whether bars, spaces or borders group the cells in another way than `BOX_OF` does."""
    side = len(lines)
    height, width = BOX_OF[side]
    # One row's odd spacing may be a slip, or a number of two digits.
    spaced_in = set.intersection(*(_spacings(line, side) for line in lines))
    barred_inside = any(len(_inside(_bars(line, side), width)) > 1 for line in lines)
    return barred_inside or bool(spaced_in - {width} or _group_sizes(between_rows) - {height})


def _inside(joints: Sequence[Hashable], size: int) -> set[Hashable]:
    """The kinds of joint inside groups of that size."""
    return {joint for place, joint in enumerate(joints, 1) if place % size}


def _group_sizes(joints: Sequence[Hashable]) -> set[int]:
    """The sizes of equal groups that are parted by other joints than those inside them."""
    count = len(joints) + 1
    sizes = (size for size in range(2, count) if count % size == 0)
    return {x for x in sizes if _inside(joints, x).isdisjoint(joints[x - 1 :: x])}


def _neighbours(line: str, side: int) -> list[tuple[re.Match[str], re.Match[str]]]:
    """The pairs of cells, be they words or characters. None if some cells are left empty."""
    for cell in (_CELL_CHARACTER + "+", _CELL_CHARACTER):
        if len(cells := list(re.finditer(cell, line))) == side:
            return list(itertools.pairwise(cells))
    return []


def _bars(line: str, side: int) -> list[str]:
    if len(bars := BARS.findall(line)) == side + 1 and "||" not in line:
        return bars[1:-1]
    return [_NOT_A_MARK.sub("", line[a.end() : b.start()]) for a, b in _neighbours(line, side)]


def _spacings(line: str, side: int) -> set[int]:
    """The sizes of group that spacing shows, with numbers unpadded or aligned either way."""
    pairs = _neighbours(line, side)
    return (
        _group_sizes([line[a.end() : b.start()] for a, b in pairs])
        | _group_sizes([b.start() - a.start() for a, b in pairs])
        | _group_sizes([b.end() - a.end() for a, b in pairs])
        | _group_sizes(["\t" in line[a.end() : b.start()] for a, b in pairs])
    )
