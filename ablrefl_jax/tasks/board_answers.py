"""The answers to a batch of boards. They stay arrays, as an object for each would set the pace."""

import itertools
import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool, Int

from ablrefl_jax.arrays import take
from ablrefl_jax.constants import Status
from ablrefl_jax.reflection.rectification import Rectified
from ablrefl_jax.solvers.conflicts import Conflict
from ablrefl_jax.tasks.answer import Answer

Boards = Int[np.ndarray, "boards cells"]

_ARRAYS = ("solution", "intuition", "flagged", "solver_calls", "propagations")


@dataclass(frozen=True)
class BoardAnswers:
    givens: Boards
    intuitions: Boards
    results: Rectified
    symbols: list[str] | None
    explain: Callable[[Int[np.ndarray, "cells"]], Conflict]

    def __iter__(self) -> Iterator[Answer]:
        return map(self._answer, range(len(self.givens)))

    def _answer(self, row: int) -> Answer:
        result = take(self.results, row)
        status = Status(result.status)
        return Answer(
            status=status.name.lower(),
            solution=(result.solution + 1).tolist() if status == Status.SOLVED else None,
            intuition=(self.intuitions[row] + 1).tolist(),
            flagged=np.flatnonzero(result.flagged).tolist(),
            solver_calls=int(result.solver_calls),
            propagations=int(result.propagations),
            conflict=self.explain(self.givens[row]) if status == Status.INFEASIBLE else None,
            symbols=self.symbols,
            givens=(self.givens[row] + 1).tolist(),
        )

    def statuses(self) -> Counter[str]:
        counts = np.bincount(self.results.status).tolist()
        return Counter({Status(i).name.lower(): count for i, count in enumerate(counts) if count})

    def json_lines(self) -> Iterator[str]:
        """The text of each answer's `as_json`, with a run of solved boards formatted at once."""
        solved = np.asarray(self.results.status) == Status.SOLVED
        edges = [0, *(np.flatnonzero(np.diff(solved)) + 1).tolist(), len(solved)]
        for start, stop in itertools.pairwise(edges):
            if solved[start]:
                yield from self._solved_lines(slice(start, stop))
            else:
                yield from (
                    json.dumps(self._answer(x).as_json()) + "\n" for x in range(start, stop)
                )

    def _solved_lines(self, rows: slice) -> list[str]:
        result: Any = take(self.results, rows)
        cells = np.broadcast_to(np.arange(self.givens.shape[1]), result.flagged.shape)
        columns = (
            _listed(result.solution + 1),
            _listed(self.intuitions[rows] + 1),
            _listed(cells, result.flagged),
            result.solver_calls.tolist(),
            result.propagations.tolist(),
        )
        # The first answer gives the keys, and the values that all share.
        fields = self._answer(rows.start).as_json() | dict.fromkeys(_ARRAYS, "%s")
        template = json.dumps(fields).replace('"%s"', "%s") + "\n"
        return [template % values for values in zip(*columns, strict=True)]


def _listed(numbers: Boards, wanted: Bool[np.ndarray, "boards cells"] | bool = True) -> list[str]:
    """Each row's wanted numbers as a JSON list."""
    texts = [f"{x}, " for x in range(numbers.max() + 1)]
    # As integers, the words are looked up several times as fast. Zero bytes are dropped.
    size = 4 if len(texts[-1]) <= 4 else 8
    words = np.array([*texts, "\n"], f"S{size}").view(f"u{size}")
    chosen = words.take(numbers) * wanted
    rows = np.column_stack([chosen, np.full(len(chosen), words[-1])])
    return [f"[{row[:-2]}]" for row in rows.tobytes().translate(None, b"\0").decode().splitlines()]
