"""Choose a sampler that is exact on the rules at hand, and draw from it."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from numbers import Number
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike
from scipy.special import softmax

from ablrefl_jax.constants import Status
from ablrefl_jax.rules.names import Index
from ablrefl_jax.rules.types import Rules
from ablrefl_jax.sampling.by_solver import Projection, Rows
from ablrefl_jax.sampling.extremal import is_extremal
from ablrefl_jax.sampling.timed import Solutions, compile_resampling, compile_sweeps
from ablrefl_jax.solvers.budget import Budget, OutOfTime

_FEW, _MANY = 2_000, 200_000  # solutions to enumerate
_MAX_CELLS = 10**8  # of an enumeration
_TERMS_PER_BLOCK = 2**22
_ROUNDS, _FAIR_ROUNDS = [4**power for power in range(2, 10)], 64
_TRIALS, _MIN_ACCEPTED = 4_096, 8
_MIN_FINISHED = 0.05
_CHAINS = 32

Block = Callable[[int, Budget], Iterable[Rows]]
"""The samples of a numbered block, in pieces as they are found; there may be none."""


class Plan(NamedTuple):
    status: Status  # SOLVED if there is a method; INFEASIBLE is proved
    method: str = ""
    exact: bool = False
    block: Block | None = None

    def draw(self, count: int, time_limit: float) -> Iterator[Rows]:
        """`count` samples, in pieces; or fewer, if the next takes over `time_limit` seconds."""
        if self.block is None or count <= 0:
            return
        budget = Budget(None, time_limit)
        with suppress(OutOfTime):
            for number in itertools.count():
                for rows in filter(len, self.block(number, budget)):
                    yield rows[:count]
                    if (count := count - len(rows)) <= 0:
                        return
                    budget.restart_clock()
                budget.check()


class Samples(NamedTuple):
    status: Status
    samples: Int[np.ndarray, "samples over"]  # fewer than asked for, unless SOLVED
    exact: bool
    method: str


def sample(
    rules: Rules,
    count: int,
    logits: ArrayLike | None = None,
    over: Iterable[Hashable] | None = None,
    seed: int = 0,
    approximate: bool = False,
    time_limit: float = 10.0,
) -> Samples:
    """Solutions in proportion to the product of `exp(logits)` over their values; by default alike.

    With `over`, which names variables, the samples are the assignments to those that are part of a
    solution, each weighed by its own values alone. They are exact, unless `approximate` asks for
    NELSON with Gibbs sweeps. The result is UNKNOWN if finding a method, or then any one sample,
    takes over `time_limit` seconds; it holds the samples drawn by then.
    """
    positions = _positions(rules, over)
    plan = plan_sampling(rules, logits, positions, seed, approximate, time_limit)
    none = np.zeros((0, len(positions)), np.int32)
    rows = np.concatenate([none, *plan.draw(count, time_limit)])
    cut_short = plan.status == Status.SOLVED and len(rows) < count
    return Samples(Status.UNKNOWN if cut_short else plan.status, rows, plan.exact, plan.method)


def _positions(rules: Rules, over: Any) -> Int[np.ndarray, "over"]:
    """Of the variables named. A number is a position only if no variable has a number as a name."""
    if over is None:
        return np.arange(rules.num_variables)
    if isinstance(over, set | frozenset | str):
        raise TypeError("over must be a list of variables, in the order of the samples' columns")
    names = over.tolist() if hasattr(over, "tolist") else list(over)
    if any(isinstance(name, bool | np.bool_) for name in names):
        raise TypeError("over must be a list of variables, not a mask")
    index = Index(rules.variables, "variable")
    if not any(isinstance(name, Number) for name in index):
        by_position = dict(enumerate(index))
        names = [by_position.get(name, name) for name in names]
    positions = [index.find(name, "over") for name in names]
    if len(set(positions)) < len(positions):
        raise ValueError("over must list different variables")
    return np.array(positions, int)


def plan_sampling(
    rules: Rules,
    logits: ArrayLike | None,
    over: Int[np.ndarray, "over"],
    seed: int,
    approximate: bool,
    time_limit: float,
) -> Plan:
    """Each method gets a trial of a fixed size, so the clock matters only if time runs out."""
    methods, budget = _Methods(rules, logits, over, seed), Budget(None, time_limit)
    with suppress(OutOfTime):
        if not methods.projection.is_satisfiable(budget):
            return Plan(Status.INFEASIBLE, exact=True)
        if approximate:
            return Plan(Status.SOLVED, "NELSON with Gibbs sweeps", False, methods.chains(budget))
        extremal = is_extremal(methods.rules, budget.part(0.25))
        trials: list[tuple[str, Callable[[Budget], Block | None]]] = [
            ("NELSON", lambda x: methods.resampling(x, general=False) if extremal else None),
            ("enumeration", functools.partial(methods.enumeration, _FEW)),
            ("partial rejection", functools.partial(methods.resampling, general=True)),
            ("rejection by the solver", methods.rejection),
            ("enumeration", functools.partial(methods.enumeration, _MANY)),
        ]
        for place, (name, trial) in enumerate(trials, 1):
            budget.check()
            with suppress(OutOfTime):
                if block := trial(budget.part(1 if place == len(trials) else 0.5)):
                    return Plan(Status.SOLVED, name, True, block)
    return Plan(Status.UNKNOWN)


class _Methods:
    """Each tries itself out, and gives its blocks if it works here."""

    def __init__(self, rules: Rules, logits: Any, over: Int[np.ndarray, "over"], seed: int) -> None:
        shape, self.over, self.seed = rules.domains.shape, over, seed
        given = np.zeros(shape) if logits is None else np.asarray(logits, float)
        if given.shape != shape or not (given < np.inf).all():
            raise ValueError(f"logits must have the shape {shape}, and be finite or minus infinity")
        self.logits: Any = np.where(np.isin(range(shape[0]), self.over)[:, None], given, 0)
        self.logits = np.where(rules.domains, self.logits, -np.inf)
        # The samplers work in single precision, where a large offset would swamp the differences.
        self.logits -= np.nan_to_num(self.logits.max(-1, keepdims=True), neginf=0)
        self.rules = dataclasses.replace(rules, domains=jax.device_put(self.logits > -np.inf))
        self.projection = Projection(self.rules, self.over)
        size = len(rules.term_weight) + rules.domains.size
        self.size = 32 * int(np.clip(_TERMS_PER_BLOCK // size // 32, 1, 32))

    def enumeration(self, most: int, budget: Budget) -> Block | None:
        rows = self.projection.enumerate(min(most, _MAX_CELLS // (len(self.over) + 1)), budget)
        if rows is None:
            return None
        free = self.projection.free
        shares = softmax([self.logits[self.over, row][~free].sum() for row in rows])

        def block(number: int, _: Budget) -> Iterator[Rows]:
            generator = self._generator(number)
            chosen = generator.choice(rows, self.size, p=shares)
            yield np.where(free, self._independent(generator, self.size), chosen)

        return block

    def resampling(self, budget: Budget, general: bool) -> Block | None:
        """Partial rejection if `general`, and else NELSON."""
        if not self.projection.determines_the_rest(budget):
            return None
        draw = self._tune_rounds(budget, general, patient=not general)
        if draw is None:
            return None
        return lambda number, budget: [draw(number, budget)[:, self.over]]

    def rejection(self, budget: Budget) -> Block | None:
        """Draw the variables apart, and keep what the solver can complete."""

        def block(number: int, budget: Budget) -> Iterator[Rows]:
            rows = self._independent(self._generator(number), _TRIALS * self.size // 1024)
            return self.projection.completable(rows, budget)

        # The trial decides a whole block, so it passes only where hard draws are rare.
        first = list(block(0, budget))
        if len(first) < _MIN_ACCEPTED:
            return None
        return lambda number, budget: block(number, budget) if number else first

    def chains(self, budget: Budget) -> Block:
        draw = self._tune_rounds(budget.part(0.5), general=False, patient=False)
        walk = compile_sweeps(self.rules, self.logits, self.size if draw else _CHAINS)

        def ends(number: int, starts: Solutions, budget: Budget) -> Rows:
            key = jax.random.fold_in(self._key(number), _ROUNDS[-1] + 1)  # that of no round
            return walk(key, starts, budget)[:, self.over]

        def from_solver(number: int, budget: Budget) -> Iterator[Rows]:
            generator, starts, given = self._generator(number), [], 0
            targets = self._independent(generator, _CHAINS)
            for start in self.projection.solutions_near(targets, generator, budget):
                starts.append(start)
                if len(starts) == _CHAINS or budget.spent > 0.25:  # a slow solver still progresses
                    yield ends(number, np.stack(starts), budget)[given:]
                    given = len(starts)

        def from_nelson(number: int, budget: Budget) -> Iterator[Rows]:
            if draw and len(starts := draw(number, budget)):
                yield ends(number, starts, budget)

        return from_nelson if draw else from_solver

    def _tune_rounds(
        self, budget: Budget, general: bool, patient: bool
    ) -> Callable[[int, Budget], Solutions] | None:
        """Resample with ever more rounds, until most samples finish; None if too few do."""
        with budget.paused():
            run = compile_resampling(self.rules, self.logits, self.size, exact=general)
        enough, first = 0, np.zeros((0, self.rules.num_variables), np.int32)
        with suppress(OutOfTime):
            for rounds in _ROUNDS:
                started = budget.elapsed
                enough, first = rounds, run(self._key(0), rounds, budget)
                hopeless = not len(first) and not patient and rounds >= _FAIR_ROUNDS
                too_slow = 4 * (budget.elapsed - started) > budget.seconds_left
                if 2 * len(first) >= self.size or hopeless or too_slow:
                    break
        if len(first) < _MIN_FINISHED * self.size:
            return None
        return lambda number, budget: run(self._key(number), enough, budget) if number else first

    def _independent(self, generator: np.random.Generator, count: int) -> Rows:
        own: Float[np.ndarray, "over values"] = self.logits[self.over]
        return (own + generator.gumbel(size=(count, *own.shape))).argmax(-1)

    def _generator(self, number: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, number])

    def _key(self, number: int) -> Any:
        return jax.random.fold_in(jax.random.key(self.seed), number)
