"""What `solve` finds for one instance."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from ablrefl_jax.solvers.conflicts import Conflict


@dataclass(frozen=True)
class Answer:
    """One instance's result, in the user's terms. docs/commands.md describes the fields."""

    status: str
    solution: list[Any] | None
    intuition: list[Any]
    flagged: list[Any]
    solver_calls: int
    propagations: int | None = None  # on boards: those of the calls that propagation settled
    conflict: Conflict | None = None
    objective: int | None = None
    bound: int | None = None
    symbols: list[str] | None = None  # of a board that is not written in numbers from 1
    reading: list[int] | None = None
    corrected: list[int] | None = None
    unique: bool | None = None
    result: Fraction | bool | None = None
    is_arithmetic: bool = False
    # The input, only for drawing.
    givens: list[int] = field(default_factory=list, repr=False)
    images: Any = field(default=None, repr=False, compare=False)
    graph: Any = field(default=None, repr=False, compare=False)

    @property
    def calls_in_words(self) -> str:
        calls = f"{self.solver_calls:,} solver call{'s' * (self.solver_calls != 1)}"
        if not self.propagations:
            return calls
        some = "" if self.propagations == self.solver_calls else f"{self.propagations:,} "
        return f"{calls}, {some}settled by propagation"

    @property
    def marked(self) -> list[int]:
        """A board's givens that clash, or whose reading was corrected."""
        return list(self.conflict.positions if self.conflict else self.corrected or [])

    def spell(self, digit: int) -> str:
        """A board's digit in the user's symbols; nothing for a blank."""
        return "" if not digit else self.symbols[digit - 1] if self.symbols else str(digit)

    def as_json(self) -> dict[str, Any]:
        names = ("status", "solution", "intuition", "flagged", "solver_calls")
        fields = {name: getattr(self, name) for name in names}
        if self.propagations is not None:
            fields["propagations"] = self.propagations
        if self.conflict:
            fields["conflict"] = self.conflict._asdict()
        if self.symbols:
            fields["symbols"] = self.symbols
        if self.reading is not None:
            fields |= {"reading": self.reading, "corrected": self.corrected, "unique": self.unique}
        if isinstance(self.result, Fraction):
            value = self.result
            fields |= {"result": int(value) if value.denominator == 1 else float(value)}
            fields |= {"fraction": str(value)}
        elif self.is_arithmetic:
            fields["result"] = self.result
        if self.bound is not None:
            fields |= {"objective": self.objective, "bound": self.bound}
        return fields
