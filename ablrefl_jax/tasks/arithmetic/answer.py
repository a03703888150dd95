"""The answer for a line of arithmetic."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from ablrefl_jax.answers.answer import Answer, Case, Mark
from ablrefl_jax.formats.images.symbol_sets import OTHER
from ablrefl_jax.tasks.arithmetic.knowledge import Problem
from ablrefl_jax.tasks.arithmetic.reading import is_legible


@dataclass(frozen=True)
class LineAnswer(Answer):
    problem: Problem
    shown: np.ndarray  # which positions hold a symbol
    images: np.ndarray | None

    @property
    def result(self) -> Any:
        return self.problem.result_of(tuple(self.found.solution[self.shown].tolist()))

    def record(self) -> dict[str, Any]:
        found, shown = self.found, self.shown
        first = zip(self._written(found.intuition), is_legible(found.reading[shown]), strict=True)
        intuition = [symbol if legible else OTHER for symbol, legible in first]
        flagged = np.flatnonzero(found.flagged[shown]).tolist()
        fields = self._common_keys(self._written(found.solution), intuition, flagged)
        if not self.solved or self.result is True:
            return fields | {"result": True if self.solved else None}
        value = Fraction(self.result)
        number = int(value) if value.denominator == 1 else float(value)
        return fields | {"result": number, "fraction": str(value)}

    def text(self, number: int) -> str:
        fields = self.record()
        first, last = (
            self.problem.unwritten.join(map(str, fields[x] or []))
            for x in ("intuition", "solution")
        )
        if not self.solved:
            fault = "has a mark that cannot be read" if OTHER in first else self.problem.fault
            return f"{number}: unknown. It looks like {first}, which {fault}.\n"
        value = " is true" if self.result is True else f" = {self.result}"
        repaired = f" (repaired: it looked like {first})" if fields["flagged"] else ""
        return f"{number}: {last}{value}{repaired}\n"

    def case(self) -> Case:
        fields, panels = self.record(), {}

        def panel(symbols: list[Any], if_changed: str) -> list[Mark]:
            return [Mark(x, if_changed * (i in fields["flagged"])) for i, x in enumerate(symbols)]

        if self.images is not None:
            panels["Input"] = [Mark("", picture=image) for image in self.images[self.shown]]
        panels["First reading"] = panel(fields["intuition"], "wrong flagged")
        if not self.solved:
            return Case([], panels)
        panels["Solution"] = panel(fields["solution"], "repaired")
        return Case([f"as read, its result is {self.result}"], panels)

    def _written(self, symbols: np.ndarray) -> list[int | str]:
        return [x if x < 10 else self.problem.alphabet[x] for x in symbols[self.shown].tolist()]
