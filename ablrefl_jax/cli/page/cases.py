"""Example instances, laid out for the page: the input, the intuition, its flags and the repairs."""

import io
import itertools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from PIL import Image

from ablrefl_jax.cli.node_sets import size_of
from ablrefl_jax.cli.page.charts import data_address
from ablrefl_jax.formats.sudoku.boxes import BOX_OF
from ablrefl_jax.tasks.answer import Answer

_SHOWN, _LOOKED_AT, _MOST_NODES = 3, 200, 80


class Mark(NamedTuple):
    """A cell, symbol or node."""

    text: Any
    look: str = ""  # the style sheet's classes
    picture: str | None = None


class Case(NamedTuple):
    title: str
    panels: dict[str, list[Mark]]
    box: tuple[int, int] | None = None  # the rows and columns of a board's boxes
    places: list[list[float]] | None = None  # of a graph's nodes, within ±1
    edges: list[tuple[int, int]] | None = None


def choose_cases(answers: Iterable[Answer]) -> list[Case]:
    """Of the first instances that fit a page, the first that needed a repair; or else any."""
    numbered = enumerate(itertools.islice(answers, _LOOKED_AT), 1)
    fitting = [(i, x) for i, x in numbered if not x.graph or 0 < len(x.graph.names) <= _MOST_NODES]
    fitting.sort(key=lambda each: (each[1].solution == each[1].intuition, not each[1].solution))
    return [_case(*each) for each in fitting[:_SHOWN]]


def _case(number: int, answer: Answer) -> Case:
    title = f"Instance {number}: {answer.status}, {answer.calls_in_words}"
    if answer.graph:
        return _graph_case(f"{title}; {size_of(answer.graph)}", answer)
    if answer.is_arithmetic:
        return _line_case(
            title + f"; as read, its result is {answer.result}" * bool(answer.solution), answer
        )
    return _board_case(title, answer)


def _picture(image: np.ndarray) -> Mark:
    file = io.BytesIO()
    Image.fromarray(255 - image).save(file, "PNG")
    return Mark("", picture=data_address("image/png", file.getvalue()))


def _board_case(title: str, answer: Answer) -> Case:
    givens, final = answer.reading or answer.givens, answer.solution or answer.intuition
    changed = np.not_equal(final, answer.intuition)

    def panel(digits: list[int], if_changed: str, flagged: list[int]) -> list[Mark]:
        looks = np.where(changed, if_changed, np.where(givens, "given", ""))
        return [
            Mark(answer.spell(x), looks[i] + " flagged" * (i in flagged))
            for i, x in enumerate(digits)
        ]

    shown = [Mark(answer.spell(digit), "given") for digit in givens]
    shown = shown if answer.images is None else list(map(_picture, answer.images))
    for cell in answer.marked:
        shown[cell] = shown[cell]._replace(look="given marked")
    if answer.conflict:
        title += f"; the outlined givens clash under {', '.join(answer.conflict.rules)}"
    elif answer.marked:
        title += "; the reading of the outlined cells was corrected"
    panels = {
        "Input": shown,
        "Intuition and flags": panel(answer.intuition, "wrong", answer.flagged),
    }
    if answer.solution:
        panels["Solution"] = panel(answer.solution, "repaired", [])
    return Case(title, panels, box=BOX_OF[math.isqrt(len(givens))])


def _line_case(title: str, answer: Answer) -> Case:
    def panel(symbols: list[Any], if_changed: str) -> list[Mark]:
        return [Mark(x, if_changed * (i in answer.flagged)) for i, x in enumerate(symbols)]

    panels = {} if answer.images is None else {"Input": list(map(_picture, answer.images))}
    panels["First reading"] = panel(answer.intuition, "wrong flagged")
    if answer.solution:
        panels["Solution"] = panel(answer.solution, "repaired")
    return Case(title, panels)


def _graph_case(title: str, answer: Answer) -> Case:
    graph, names = nx.from_scipy_sparse_array(answer.graph.adjacency), answer.graph.names
    proposed, flagged, found = set(answer.intuition), set(answer.flagged), answer.solution

    def panel(chosen: set[Any], marked: set[Any], look: str) -> list[Mark]:
        return [Mark(x, "chosen" * (x in chosen) + f" {look}" * (x in marked)) for x in names]

    panels = {f"Intuition ({len(proposed)}) and flags": panel(proposed, flagged, "flagged")}
    if found is not None:
        panels[f"Solution ({len(found)})"] = panel({*found}, proposed ^ {*found}, "repaired")
    lay_out = nx.kamada_kawai_layout if nx.is_connected(graph) else nx.circular_layout
    places = np.array(list(lay_out(graph).values()))
    places -= places.min(0)
    places = 2 * places / places.max(0, initial=1e-9) - 1  # a long chain gets the whole height
    return Case(title, panels, places=places.round(3).tolist(), edges=list(graph.edges))
