"""The weights of a formula's literals, as the model counters write them."""

from collections.abc import Collection
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
from jaxtyping import Float

from ablrefl_jax.formats.lines import LineError

_UNWEIGHTED = Decimal(-1)  # Cachet's mark on a variable


@dataclass
class Weights:
    given: dict[int, tuple[int, Decimal]] = field(default_factory=dict)  # by literal, with a line
    listed: int = 0
    list_line: int = 0

    def add(self, line: int, literal: int, word: str, cachet: bool = False) -> None:
        try:
            top, _, bottom = word.partition("/")
            weight = Decimal(top) / Decimal(bottom or 1)  # a float would round some to 0 or 1
        except ArithmeticError:
            weight = Decimal("NaN")
        unweighted = cachet and literal > 0 and weight == _UNWEIGHTED
        if not unweighted and (not weight.is_finite() or weight < 0):
            raise LineError(line, f"the weight {word[:20]!r} is not a number of at least 0")
        self.given[literal] = line, weight

    def add_list(self, line: int, words: list[str]) -> None:
        """miniC2D's weights of 1, -1, 2, -2 and so on, which may go on over several lines."""
        for place, word in enumerate(words, self.listed):
            self.add(line, (place // 2 + 1) * (-1) ** (place % 2), word)
        self.listed, self.list_line = self.listed + len(words), line

    def check_list(self, variables: int) -> None:
        if self.listed not in (0, 2 * variables):
            problem = f"'c weights' needs {2 * variables:,} numbers, two a variable"
            raise LineError(self.list_line, f"{problem}, but has {self.listed:,}")

    def logits(
        self, variables: int, fixed: Collection[int], complements: bool
    ) -> Float[np.ndarray, "variables 2"]:
        """With `complements`, a lone weight p gives the other literal 1 − p."""
        logits = np.zeros((variables, 2))
        for literal, (line, weight) in self.given.items():
            if weight == _UNWEIGHTED:
                continue
            if -literal in self.given:
                other = self.given[-literal][1]
                if other == _UNWEIGHTED:
                    raise LineError(line, f"{-literal} is marked as unweighted, with -1")
            elif complements and weight <= 1:
                other = 1 - weight
            elif abs(literal) in fixed:  # the counters differ on the other, but it cannot matter
                other = Decimal(1)
            else:
                which = "above 1" if complements else "under 'p wcnf'"
                raise LineError(line, f"a weight {which} needs one for {-literal} too")
            if weight == other == 0:
                raise LineError(line, f"both {literal} and {-literal} have the weight 0")
            pair = (other, weight) if literal > 0 else (weight, other)
            logits[abs(literal) - 1] = [float(x.ln()) for x in pair]
        return logits
