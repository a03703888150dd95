"""The answer to a board, in digits or in images."""

import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, Int
from rich.text import Text

from ablrefl_jax.answers.answer import Answer, Answers, Case, Mark, json_line
from ablrefl_jax.answers.board_text import draw_board
from ablrefl_jax.arrays import take
from ablrefl_jax.constants import BLANK, Status
from ablrefl_jax.formats.sudoku.boxes import BOX_OF
from ablrefl_jax.formats.sudoku.reading import cell_name
from ablrefl_jax.solvers.conflicts import Conflict

Board = Int[np.ndarray, "cells"]
Boards = Int[np.ndarray, "boards cells"]

_ARRAYS = ("solution", "intuition", "flagged", "solver_calls", "propagations")


@dataclass(frozen=True)
class BoardAnswer(Answer):
    givens: Board  # of images: as they were first read
    symbols: list[str] | None = None  # of a board that is not written in numbers from 1
    conflict: Conflict | None = None
    images: np.ndarray | None = None

    @property
    def side(self) -> int:
        return math.isqrt(len(self.givens))

    @property
    def final_givens(self) -> Board:
        return self.givens if self.found.givens is None else self.found.givens

    @property
    def corrected(self) -> list[int]:
        return np.flatnonzero(self.final_givens != self.givens).tolist()

    @property
    def repaired(self) -> Bool[np.ndarray, "cells"]:
        return (self.found.solution != self.found.intuition) & self.solved

    def spell(self, value: int) -> str:
        return "" if value == BLANK else self.symbols[value] if self.symbols else str(value + 1)

    def record(self) -> dict[str, Any]:
        found = self.found
        digits = (found.solution + 1).tolist(), (found.intuition + 1).tolist()
        fields = self._common_keys(*digits, np.flatnonzero(found.flagged).tolist())
        fields["propagations"] = int(found.propagations)
        if self.conflict:
            fields["conflict"] = self.conflict._asdict()
        if self.symbols:
            fields["symbols"] = self.symbols
        if self.images is not None:
            fields |= {"reading": (found.givens + 1).tolist(), "corrected": self.corrected}
            fields["unique"] = None if found.unique == BLANK else bool(found.unique)
        return fields

    def text(self, number: int) -> Text:
        cells = [self._cell(position) for position in range(len(self.givens))]
        text = Text(f"Board {number}: {self._headline([look for look, _ in cells])}\n")
        text += draw_board(
            [(look, self.spell(x)) for look, x in cells], len(self.spell(self.side - 1))
        )
        for cell in self.corrected:
            first, last = (
                self.spell(x[cell]) or "a blank" for x in (self.givens, self.final_givens)
            )
            text.append(
                f"\n{cell_name(cell, self.side)} looked like {first}, and is read as {last}."
            )
        if self.found.unique == 0:
            text.append(
                "\nAs read, the puzzle has several solutions: check that no given is missing."
            )
        return text.append("\n")

    def _cell(self, position: int) -> tuple[str, int]:
        """How a cell looks in text, and its value."""
        given, flagged = self.givens[position], self.found.flagged[position]
        if self.conflict:
            clashing = position in self.conflict.positions
            return "clashing" if clashing else "blank" if given == BLANK else "given", given
        if given != self.final_givens[position]:
            return "corrected", self.found.solution[position]
        if given != BLANK and not flagged:
            return "given", given
        if self.repaired[position]:
            return "repaired", self.found.solution[position]
        return "flagged" if flagged else "kept", self.found.intuition[position]

    def _headline(self, looks: list[str]) -> str:
        if self.conflict:
            cells = ", ".join(
                cell_name(position, self.side) for position in self.conflict.positions
            )
            return f"infeasible. The givens {cells} clash under {', '.join(self.conflict.rules)}."
        if not self.solved and self.images is not None:
            return "unknown. Nothing near this reading was solved; the rest is NOT a solution."
        if not self.solved:
            return "unknown. This is the network's proposal, which is NOT a solution."
        if not self.found.solver_calls:
            return "solved by the network alone."
        counts = [f"{self.found.flagged.sum()} flagged", f"{looks.count('repaired')} repaired"]
        if self.corrected:
            counts.append(f"{len(self.corrected)} corrected")
        return f"solved. {', '.join(counts)}, {self.calls_in_words}."

    def case(self) -> Case:
        panels = {"Input": self._input(), "Intuition and flags": self._intuition(with_flags=True)}
        if self.solved:
            panels["Solution"] = self._marks(self.found.solution, "repaired")
        remarks = ["the reading of the outlined cells was corrected"] if self.corrected else []
        if self.conflict:
            remarks = [f"the outlined givens clash under {', '.join(self.conflict.rules)}"]
        return Case(remarks, panels, box=BOX_OF[self.side])

    def save_figure(self, folder: Path, number: int) -> None:
        from ablrefl_jax.answers.board_figure import save_figure  # Pillow would slow every start

        amber = (
            " (amber: clashing)" if self.conflict else " (amber: corrected)" * bool(self.corrected)
        )
        last = "Solution (red: repaired)" if self.solved else self.status.capitalize()
        panels = {
            f"As read{amber}": self._input(),
            "Intuition" + " (red: wrong)" * self.solved: self._intuition(with_flags=False),
            "Flags (blue)": self._intuition(with_flags=True),
            last: self._marks(self.found.solution, "repaired"),
        }
        save_figure(folder / f"board-{number}.png", panels, BOX_OF[self.side])

    def _input(self) -> list[Mark]:
        marked = self.conflict.positions if self.conflict else self.corrected
        looks = ["given marked" if cell in marked else "given" for cell in range(len(self.givens))]
        if self.images is not None:
            return [Mark("", *each) for each in zip(looks, self.images, strict=True)]
        return list(map(Mark, map(self.spell, self.givens), looks))

    def _intuition(self, with_flags: bool) -> list[Mark]:
        marks = zip(self._marks(self.found.intuition, "wrong"), self.found.flagged, strict=True)
        return [
            x._replace(look=f"{x.look} flagged") if flag and with_flags else x for x, flag in marks
        ]

    def _marks(self, values: Board, if_repaired: str) -> list[Mark]:
        looks = np.select([self.repaired, self.final_givens != BLANK], [if_repaired, "given"], "")
        return list(map(Mark, map(self.spell, values), looks.tolist()))


class DigitAnswers(Answers):
    """Of boards in digits, where a run of solved ones is formatted at once."""

    def json_lines(self) -> Iterator[str]:
        solved = np.asarray(self.found.status) == Status.SOLVED
        edges = [0, *(np.flatnonzero(np.diff(solved)) + 1).tolist(), len(solved)]
        for start, stop in itertools.pairwise(edges):
            if solved[start]:
                yield from self._solved_lines(slice(start, stop))
            else:
                yield from (json_line(self[row]) for row in range(start, stop))

    def _solved_lines(self, rows: slice) -> list[str]:
        found: Any = take(self.found, rows)
        cells = np.broadcast_to(np.arange(found.flagged.shape[1]), found.flagged.shape)
        columns = (
            _listed(found.solution + 1),
            _listed(found.intuition + 1),
            _listed(cells, found.flagged),
            found.solver_calls.tolist(),
            found.propagations.tolist(),
        )
        # The first answer gives the keys, and the values that all share.
        fields = self[rows.start].record() | dict.fromkeys(_ARRAYS, "%s")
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
