"""Choose a sampler that is exact on the rules at hand, and draw from it."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike
from scipy.special import softmax

from ablrefl_jax.constants import Status
from ablrefl_jax.rules.types import Rules
from ablrefl_jax.sampling.by_solver import OutOfTime, Projection, Rows
from ablrefl_jax.sampling.extremal import is_extremal
from ablrefl_jax.sampling.resampling import corrected_nelson, gibbs, nelson, partial_rejection
from ablrefl_jax.solvers.budget import Meter

_FEW, _MANY = 2_000, 200_000  # solutions to enumerate
_MOST_CELLS = 10**8  # of an enumeration
_TERMS_A_BLOCK = 2**22
_ROUNDS, _FAIR_ROUNDS = [4**power for power in range(2, 10)], 64
_TRIALS, _LEAST_ACCEPTED = 4_096, 8
_LEAST_FINISHED = 0.05
_CHAINS = 32

Block = Callable[[int], Rows]
"""The samples of a numbered block; there may be none."""


class Plan(NamedTuple):
    status: Status  # SOLVED if there is a method; INFEASIBLE is proved
    method: str = ""
    exact: bool = False
    block: Block | None = None

    def draw(self, count: int) -> Iterator[Rows]:
        """`count` samples, a block at a time."""
        for number in itertools.count():
            if self.block is None or count <= 0:
                return
            rows = self.block(number)[:count]
            count -= len(rows)
            yield rows


class Samples(NamedTuple):
    status: Status
    samples: Int[np.ndarray, "samples over"]  # none unless SOLVED
    exact: bool
    method: str


def sample(
    rules: Rules,
    count: int,
    logits: ArrayLike | None = None,
    over: ArrayLike | None = None,
    seed: int = 0,
    approximate: bool = False,
    time_limit: float = 10.0,
) -> Samples:
    """Solutions in proportion to the product of `exp(logits)` over their values; by default alike.

    With `over`, the samples are the assignments to those variables that are part of a solution,
    each weighed by its own values alone. The result is exact, or else UNKNOWN if no exact method
    is found in `time_limit` seconds. `approximate` uses `corrected_nelson` instead.
    """
    plan = plan_sampling(rules, logits, over, seed, approximate, time_limit)
    none = np.zeros((0, rules.num_variables if over is None else np.size(over)), np.int32)
    return Samples(plan.status, np.concatenate([none, *plan.draw(count)]), plan.exact, plan.method)


def plan_sampling(
    rules: Rules,
    logits: ArrayLike | None,
    over: ArrayLike | None,
    seed: int,
    approximate: bool,
    time_limit: float,
) -> Plan:
    """Each method gets a trial of a fixed size, so the clock matters only if time runs out."""
    methods, meter = _Methods(rules, logits, over, seed), Meter(None, time_limit)
    with suppress(OutOfTime):
        if not methods.projection.is_satisfiable(meter):
            return Plan(Status.INFEASIBLE, exact=True)
        if approximate:
            return Plan(Status.SOLVED, "NELSON with Gibbs sweeps", False, methods.chains(meter))
        extremal = is_extremal(methods.rules, meter.part(0.25))
        trials: list[tuple[str, Callable[[Meter], Block | None]]] = [
            ("NELSON", lambda x: methods.resampling(nelson, x) if extremal else None),
            ("enumeration", functools.partial(methods.enumeration, _FEW)),
            ("partial rejection", functools.partial(methods.resampling, partial_rejection)),
            ("rejection by the solver", methods.rejection),
            ("enumeration", functools.partial(methods.enumeration, _MANY)),
        ]
        for place, (name, trial) in enumerate(trials, 1):
            with suppress(OutOfTime):
                if block := trial(meter.part(1 if place == len(trials) else 0.5)):
                    return Plan(Status.SOLVED, name, True, block)
    return Plan(Status.UNKNOWN)


class _Methods:
    """Each tries itself out, and gives its blocks if it works here."""

    def __init__(self, rules: Rules, logits: Any, over: Any, seed: int) -> None:
        shape, self.seed = rules.domains.shape, seed
        given = np.zeros(shape) if logits is None else np.asarray(logits, float)
        self.over = np.arange(shape[0]) if over is None else np.asarray(over, int)
        if given.shape != shape or not (given < np.inf).all():
            raise ValueError(f"logits must have the shape {shape}, and be finite or minus infinity")
        if self.over.shape != np.intersect1d(self.over, range(shape[0])).shape:
            raise ValueError(f"over must list different variables, from 0 to {shape[0] - 1}")
        self.logits: Any = np.where(np.isin(range(shape[0]), self.over)[:, None], given, 0)
        self.logits = np.where(rules.domains, self.logits, -np.inf)
        # The samplers work in single precision, where a large offset would swamp the differences.
        self.logits -= np.nan_to_num(self.logits.max(-1, keepdims=True), neginf=0)
        self.rules = dataclasses.replace(rules, domains=jax.device_put(self.logits > -np.inf))
        self.projection = Projection(self.rules, self.over)
        size = len(rules.term_weight) + rules.domains.size
        self.size = 32 * int(np.clip(_TERMS_A_BLOCK // size // 32, 1, 32))

    def enumeration(self, most: int, meter: Meter) -> Block | None:
        rows = self.projection.enumerate(min(most, _MOST_CELLS // (len(self.over) + 1)), meter)
        if rows is None:
            return None
        free = self.projection.free
        shares = softmax([self.logits[self.over, row][~free].sum() for row in rows])

        def block(number: int) -> Rows:
            generator = self._generator(number)
            chosen = generator.choice(rows, self.size, p=shares)
            return np.where(free, self._independent(generator, self.size), chosen)

        return block

    def resampling(self, sampler: Any, meter: Meter) -> Block | None:
        if not self.projection.determines_the_rest(meter):
            return None
        return self._tried(sampler, meter, patient=sampler is nelson)

    def rejection(self, meter: Meter) -> Block | None:
        """Draw the variables apart, and keep what the solver can complete."""

        @functools.lru_cache(1)
        def block(number: int) -> Rows:
            rows = self._independent(self._generator(number), _TRIALS * self.size // 1024)
            return self.projection.completable(rows, Meter(None, None) if number else meter)

        return block if len(block(0)) >= _LEAST_ACCEPTED else None

    def chains(self, meter: Meter) -> Block:
        if resampled := self._tried(corrected_nelson, meter.part(0.5), patient=False):
            return resampled
        walk = jax.jit(functools.partial(gibbs, self.rules))

        def block(number: int) -> Rows:
            generator = self._generator(number)
            wishes = self._independent(generator, _CHAINS)
            starts: Any = self.projection.solutions_near(wishes, generator)
            return np.asarray(walk(self.logits, self._key(number), starts).samples)[:, self.over]

        return block

    def _tried(self, sampler: Any, meter: Meter, patient: bool) -> Block | None:
        """With ever more rounds, until most samples finish; None if too few do."""

        def draw(logits: Any, key: Any, rounds: Any) -> Any:
            return sampler(self.rules, logits, key, self.size, rounds)

        with meter.paused():
            compiled = jax.jit(draw).lower(self.logits, self._key(0), 0).compile()

        @functools.lru_cache(1)
        def block(rounds: int, number: int) -> Rows:
            samples, status = jax.device_get(compiled(self.logits, self._key(number), rounds))
            return samples[status == Status.SOLVED][:, self.over]

        for rounds in _ROUNDS:
            started = meter.elapsed
            finished = len(block(rounds, 0)) / self.size
            hopeless = not finished and not patient and rounds >= _FAIR_ROUNDS
            if finished >= 0.5 or hopeless or 4 * (meter.elapsed - started) > meter.seconds_left:
                break
        return functools.partial(block, rounds) if finished >= _LEAST_FINISHED else None

    def _independent(self, generator: np.random.Generator, count: int) -> Rows:
        own: Float[np.ndarray, "over values"] = self.logits[self.over]
        return (own + generator.gumbel(size=(count, *own.shape))).argmax(-1)

    def _generator(self, number: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, number])

    def _key(self, number: int) -> Any:
        return jax.random.fold_in(jax.random.key(self.seed), number)
