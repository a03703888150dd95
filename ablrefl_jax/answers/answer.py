"""What the commands need in order to show any task's answers."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rich.text import Text

from ablrefl_jax.arrays import take
from ablrefl_jax.constants import Status, has_solution
from ablrefl_jax.reflection.solution import Solution


class Mark(NamedTuple):
    """A cell, symbol or node."""

    text: Any
    look: str = ""  # the style sheet's classes
    picture: np.ndarray | None = None  # light on dark


class Case(NamedTuple):
    """An instance as panels: the input, the intuition with its flags, and the repairs."""

    remarks: list[str]
    panels: dict[str, list[Mark]]
    box: tuple[int, int] | None = None  # the rows and columns of a board's boxes
    places: list[list[float]] | None = None  # of a graph's nodes, within ±1
    edges: list[tuple[int, int]] | None = None


@dataclass(frozen=True)
class Answer(ABC):
    """One instance's result."""

    found: Any  # a Solution

    @abstractmethod
    def record(self) -> dict[str, Any]:
        """The JSON object that docs/commands.md describes."""

    @abstractmethod
    def text(self, number: int) -> str | Text: ...

    @abstractmethod
    def case(self) -> Case | None:
        """None if it is too large for a page."""

    def save_figure(self, folder: Path, number: int) -> None:
        raise TypeError("only boards are drawn")

    @property
    def status(self) -> str:
        return Status(self.found.status).name.lower()

    @property
    def solved(self) -> bool:
        return bool(has_solution(self.found.status))

    @property
    def calls_in_words(self) -> str:
        count, settled = int(self.found.solver_calls), int(self.found.propagations)
        calls = f"{count:,} solver call{'s' * (count != 1)}"
        if not settled:
            return calls
        return f"{calls}, {'' if settled == count else f'{settled:,} '}settled by propagation"

    def _common_keys(self, solution: list[Any], intuition: list[Any], flagged: list[Any]) -> Any:
        return {
            "status": self.status,
            "solution": solution if self.solved else None,
            "intuition": intuition,
            "flagged": flagged,
            "solver_calls": int(self.found.solver_calls),
        }


@dataclass(frozen=True)
class Answers:
    """A batch's. They stay arrays, as an object for each would set the pace."""

    found: Solution
    make_answer: Callable[[Solution, int], Answer]  # from one row, and its number

    def __getitem__(self, row: int) -> Answer:
        return self.make_answer(take(self.found, row), row)

    def __iter__(self) -> Iterator[Answer]:
        return map(self.__getitem__, range(len(self.found.status)))

    def statuses(self) -> Counter[str]:
        counts = np.bincount(self.found.status).tolist()
        return Counter({Status(i).name.lower(): count for i, count in enumerate(counts) if count})

    def json_lines(self) -> Iterator[str]:
        return map(json_line, self)


def json_line(answer: Answer) -> str:
    return json.dumps(answer.record()) + "\n"
