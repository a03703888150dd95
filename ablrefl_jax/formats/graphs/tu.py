"""TUDatasets (Morris et al. 2020): many graphs in one list of edges, in a folder or a zip."""

import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Int

from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.graphs.graph import Graph, check_size, make_graph
from ablrefl_jax.formats.lines import LineError, as_text, open_member, reading, zip_members

EDGES, OWNERS = "_A.txt", "_graph_indicator.txt"
MAX_LINES = 50_000_000
_CHUNK = 2**22


def is_tu(path: Path) -> bool:
    if path.suffix.lower() == ".zip" and path.is_file():
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith(EDGES) for name in zip_members(archive))
    return path.is_dir() or (path.name.endswith(EDGES) and Path(_owners_of(str(path))).exists())


def is_sound_archive(path: Path) -> bool:
    """Whether this is a zip of a TU set, whose members match their checksums."""
    try:
        with reading(path), zipfile.ZipFile(path) as archive:
            return any(x.endswith(EDGES) for x in zip_members(archive)) and not archive.testzip()
    except InputError:
        return False


def read_tu(path: Path) -> Iterator[Graph]:
    """The graphs in the order of their ids. Nodes keep the ids that run through the whole set."""
    if path.suffix.lower() == ".zip" and path.is_file():
        with zipfile.ZipFile(path) as archive:
            return _read(path, zip_members(archive), partial(open_member, archive))
    files = [*path.glob("*"), *path.glob("*/*")] if path.is_dir() else [path]
    files += [] if path.is_dir() else [Path(_owners_of(str(path)))]
    return _read(path, [str(file) for file in files], lambda name: Path(name).open("rb"))


def _owners_of(edges_name: str) -> str:
    return edges_name.removesuffix(EDGES) + OWNERS


def _read(path: Path, names: list[str], open_file: Callable[[str], Any]) -> Iterator[Graph]:
    found = [name for name in names if name.endswith(EDGES) and _owners_of(name) in names]
    if len(found) != 1:
        raise InputError(
            f"{path} holds {len(found)} TU sets, each a NAME{EDGES} with its NAME{OWNERS}; "
            "name one set, or one graph file"
        )
    with reading(_owners_of(found[0])), open_file(_owners_of(found[0])) as stream:
        owner = _integers(stream, 1, MAX_LINES)[:, 0]
    with reading(found[0]), open_file(found[0]) as stream:
        ends = _integers(stream, 2, len(owner))
        ends -= 1
        owner_of_edge = owner[ends[:, 0]]
        for row in np.flatnonzero(owner_of_edge != owner[ends[:, 1]])[:1]:
            raise LineError(row + 1, "this edge joins two different graphs")
    if np.any(owner_of_edge[1:] < owner_of_edge[:-1]):
        order = np.argsort(owner_of_edge, kind="stable")
        ends, owner_of_edge = ends[order], owner_of_edge[order]

    by_owner = np.argsort(owner, kind="stable")
    ids, starts = np.unique(owner[by_owner], return_index=True)
    members = np.split(by_owner, starts[1:]) if len(ids) else []
    edges = np.split(ends, np.searchsorted(owner_of_edge, ids[1:]))[: len(ids)]
    if _looks_cut_short(members, edges):
        raise InputError(
            f"{found[0]} looks cut short: the last graphs have no edges, or one-way edges"
        )
    return map(_graph, members, edges)


def _graph(members: Int[np.ndarray, "nodes"], ends: Int[np.ndarray, "edges 2"]) -> Graph:
    check_size(len(members), len(ends) // 2)
    return make_graph((members + 1).tolist(), np.searchsorted(members, ends))


def _looks_cut_short(members: list[np.ndarray], edges: list[np.ndarray]) -> bool:
    """The format has no counts, but a cut leaves bare graphs, or edges without their reverse."""

    def two_way(ends: np.ndarray) -> bool:
        return np.array_equal(np.unique(ends, axis=0), np.unique(ends[:, ::-1], axis=0))

    joined = [i for i, ends in enumerate(edges) if len(ends)]
    bare = sum(len(nodes) > 1 for nodes in members[max(joined, default=-1) + 1 :])
    return bare > 1 or (len(joined) > 1 and two_way(edges[joined[0]]) > two_way(edges[joined[-1]]))


def _integers(stream: Any, columns: int, most: int) -> Int[np.ndarray, "rows columns"]:
    """A table of ids from 1 to `most`, parsed a chunk at a time."""
    text, parts, done = as_text(stream), [np.empty((0, columns), np.int32)], 0
    while chunk := text.read(_CHUNK) + text.readline(100):
        lines = chunk.splitlines()
        try:
            with warnings.catch_warnings(action="ignore"):  # of a chunk that is all empty lines
                table = np.loadtxt(lines, np.int32, delimiter=",", ndmin=2)
            if table.size and (table.shape[1] != columns or table.min() < 1 or table.max() > most):
                raise ValueError
        except ValueError:
            raise _first_fault(lines, done, columns, most) from None
        parts.append(table.reshape(-1, columns))
        done += len(lines)
        if done > MAX_LINES:
            raise LineError(done, f"longer than the limit of {MAX_LINES:,} lines")
    return np.concatenate(parts)


def _first_fault(lines: list[str], before: int, columns: int, most: int) -> LineError:
    def is_sound(line: str) -> bool:
        ids = [re.fullmatch(r"\s*([0-9]{1,9})\s*", field) for field in line.split(",")]
        return not line or (len(ids) == columns and all(x and 1 <= int(x[1]) <= most for x in ids))

    index = next((i for i, line in enumerate(lines) if not is_sound(line)), 0)
    expected = "a graph's id, from 1" if columns == 1 else f"'u, v' with nodes from 1 to {most:,}"
    return LineError(before + index + 1, f"expected {expected}, not {lines[index][:40]!r}")
