"""Abduction on the host: the sequences of symbols that a plain function maps to a given result."""

import enum
import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from ablrefl_jax.constants import BLANK

Symbols = tuple[int, ...]
ResultOf = Callable[[Symbols], Hashable]
"""A knowledge base. None, or a `ZeroDivisionError`, means that the symbols have no result."""

Form = Sequence[Sequence[int]]
"""The symbols that each position may hold."""

UNDECIDED = object()
"""What incomplete rules return where they say nothing. It agrees with every result."""


class Listing(enum.IntEnum):
    WHOLE = 0  # all the candidates, or all within one edit of the nearest
    CUT = 1  # only the likeliest or the nearest of those
    NO_CANDIDATE = 2  # proved
    PAST_BUDGET = 3  # none was found


class Candidates(NamedTuple):
    symbols: Int[Any, "*examples candidates positions"]  # BLANK past an example's end, and last
    listing: Int[Any, "*examples"]

    @property
    def valid(self) -> Any:
        return self.symbols[..., 0] != BLANK


class Abducer:
    """Lists the candidates of `result_of`, over `symbols` symbols that count from 0.

    A length with up to `table_limit` sequences is tabled once. For a longer one, each example
    spends up to `budget` calls on edits of its prediction. `forms(length)` may narrow both to the
    sequences that can have a result; its forms must not overlap.
    """

    def __init__(
        self,
        result_of: ResultOf,
        symbols: int,
        forms: Callable[[int], Sequence[Form]] | None = None,
        table_limit: int = 700_000,
        budget: int = 1_000,
    ) -> None:
        self.result_of, self._budget = _total(result_of), budget
        self._forms = functools.cache(forms or (lambda length: [[range(symbols)] * length]))
        self._table_limit, self._table = table_limit, functools.cache(self._make_table)

    def __call__(
        self,
        results: Sequence[Hashable],
        lengths: Sequence[int] | Int[np.ndarray, "examples"],
        log_probabilities: Float[np.ndarray, "examples positions symbols"],
        most: int = 64,
    ) -> Candidates:
        """Up to `most` candidates of each example, the likeliest if there are more."""
        count, positions, _ = log_probabilities.shape
        listed = Candidates(
            np.full((count, most, positions), BLANK, np.int16), np.zeros(count, np.int32)
        )
        for row, (result, length) in enumerate(zip(results, map(int, lengths), strict=True)):
            own = np.asarray(log_probabilities[row, :length])
            found, listing = self._find(result, own)
            if len(found) > most:
                costs = -own[np.arange(length), found].sum(-1)
                found, listing = found[np.argpartition(costs, most)[:most]], Listing.CUT
            listed.symbols[row, : len(found), :length], listed.listing[row] = found, listing
        return listed

    def counts(
        self, results: Iterable[Hashable], lengths: Iterable[int]
    ) -> Int[np.ndarray, "examples"]:
        """How many candidates each example has; the budget, where there is no table."""

        def count(result: Hashable, length: int) -> int:
            table = self._table(int(length))
            if table is None:
                return self._budget
            return sum(len(table.get(key, ())) for key in (result, UNDECIDED))

        return np.array(list(map(count, results, lengths)))

    def nearest(
        self,
        prediction: Symbols,
        accept: Callable[[Hashable], bool],
        forms: Sequence[Form] | None = None,
    ) -> tuple[Int[np.ndarray, "candidates positions"], Listing]:
        """The accepted sequences nearest to `prediction`, and those one edit further."""
        found: list[Symbols] = []
        left, last = self._budget, len(prediction)
        for distance in range(len(prediction) + 1):
            edits = [
                choices
                for form in forms or self._forms(len(prediction))
                for choices in itertools.islice(_edits(prediction, form, distance), left + 1)
            ]
            left -= sum(math.prod(map(len, choices)) for choices in edits)
            if left < 0:
                break
            sequences = (x for choices in edits for x in itertools.product(*choices))
            found += [x for x in sequences if accept(self.result_of(x))]
            if distance == last:
                break
            last = distance + 1 if found else last
        listings = [[Listing.NO_CANDIDATE, Listing.PAST_BUDGET], [Listing.WHOLE, Listing.CUT]]
        rows = np.array(found, np.int16).reshape(-1, len(prediction))
        return rows, listings[bool(found)][left < 0]

    def _find(self, result: Hashable, log_probabilities: np.ndarray) -> tuple[np.ndarray, Listing]:
        length = len(log_probabilities)
        table = self._table(length)
        if table is None:
            prediction = tuple(log_probabilities.argmax(-1).tolist())
            return self.nearest(prediction, lambda own: own is UNDECIDED or own == result)
        parts = [table[key] for key in (result, UNDECIDED) if key in table]
        if not parts:
            return np.zeros((0, length), np.int16), Listing.NO_CANDIDATE
        return np.concatenate(parts), Listing.WHOLE

    def _make_table(self, length: int) -> dict[Hashable, np.ndarray] | None:
        forms = self._forms(length)
        if sum(math.prod(map(len, form)) for form in forms) > self._table_limit:
            return None
        rows = defaultdict(list)
        for symbols in itertools.chain.from_iterable(itertools.product(*form) for form in forms):
            if (result := self.result_of(symbols)) is not None:
                rows[result].append(symbols)
        return {result: np.array(same, np.int16) for result, same in rows.items()}


def _total(result_of: ResultOf) -> ResultOf:
    def result_or_none(symbols: Symbols) -> Hashable:
        try:
            return result_of(symbols)
        except ZeroDivisionError:
            return None

    return result_or_none


def _edits(prediction: Symbols, form: Form, distance: int) -> Iterator[list[list[int]]]:
    """Each way to change just `distance` positions, as the choices that it leaves to each."""
    others = [
        [x for x in allowed if x != own] for own, allowed in zip(prediction, form, strict=True)
    ]
    forced = {i for i, own in enumerate(prediction) if own not in form[i]}
    free = [i for i, rest in enumerate(others) if rest and i not in forced]
    if distance >= len(forced):
        for chosen in itertools.combinations(free, distance - len(forced)):
            changed = forced.union(chosen)
            yield [others[i] if i in changed else [own] for i, own in enumerate(prediction)]
