"""The likeliest reading of uncertain givens that the rules allow.

Symbol 0 is a blank, and symbol v + 1 the value v. Each reading that fails names changes of which
any better one must make one: to a position in the solver's core, or against two solutions that
both complete it. Trying the cheapest first is therefore exact.
"""

import heapq
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from ablrefl_jax.compiling import built_once
from ablrefl_jax.constants import BLANK, Status, has_solution
from ablrefl_jax.networks.proposal import RULED_OUT
from ablrefl_jax.reflection.solution import Solution
from ablrefl_jax.rules.types import Instance, Rules
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.solvers.minisat import Row
from ablrefl_jax.solvers.sat import SatSolver

Symbols = Int[np.ndarray, "variables"]
Changes = Bool[np.ndarray, "variables symbols"]


def search_readings(
    rules: Rules, seconds: float | None, ambiguity: float = 0.0
) -> Callable[[Instance, Solution], Solution]:
    """For `Repair.then`: go on from a first repair, if any, to the likeliest reading.

    `ambiguity` is what several solutions cost a reading, in nats.
    """

    def revise(instance: Instance, first: Solution) -> Solution:
        if first.status == Status.INFEASIBLE:  # whatever is read
            return with_reading(instance, first)
        is_shared = instance.rules is None
        solver = (
            built_once(SatSolver, rules) if is_shared else SatSolver(instance.own_rules_or(rules))
        )
        return likeliest_reading(solver, first, Budget(None, seconds), ambiguity)

    return revise


def with_reading(_: Instance, found: Solution) -> Solution:
    """For `Repair.then`: add the likeliest givens that the solution completes, if there is one."""
    reading: Any = found.reading
    solved = has_solution(found.status)
    symbols = reading_of(reading, found.solution) if solved else reading.argmax(-1)
    return found._replace(givens=symbols - 1, unique=np.int32(BLANK))


def reading_of(log_probabilities: Float[np.ndarray, "variables symbols"], solution: Row) -> Symbols:
    """The likeliest reading that `solution` completes."""
    shown = log_probabilities[np.arange(len(solution)), solution + 1]
    return np.where(shown > log_probabilities[:, 0], solution + 1, 0)


def likeliest_reading(
    solver: SatSolver, guess: Solution, budget: Budget, ambiguity: float = 0.0
) -> Solution:
    """The best reading of `guess.reading`, or the best that was found when `budget` ran out.

    If `guess` is solved, its reading bounds the search from the start, and it stands if that
    reading has several solutions and nothing is better.
    """
    log_probabilities = np.where(np.less(guess.reading, RULED_OUT / 2), -np.inf, guess.reading)  # type: ignore[arg-type]
    first, places = log_probabilities.argmax(-1), np.arange(len(log_probabilities))
    costs = (log_probabilities.max(-1, keepdims=True) - log_probabilities).astype(float)
    best, bound, calls = guess._replace(givens=first - 1, unique=np.int32(BLANK)), np.inf, 0
    # Each entry is the cheapest untried change to one failed reading, and the rest in order.
    pending: list[tuple[float, int, Symbols, Iterator[Symbols]]] = []
    order, seen = itertools.count(), set()

    def cost_of(symbols: Symbols) -> float:
        return float(costs[places, symbols].sum())

    def offer(readings: Iterator[Symbols]) -> None:
        for symbols in itertools.islice(readings, 1):
            heapq.heappush(pending, (cost_of(symbols), next(order), symbols, readings))

    def examine(symbols: Symbols) -> None:
        nonlocal best, bound, calls
        seen.add(symbols.tobytes())
        solutions, needed = _judge(solver, symbols, costs.shape[-1], budget)
        calls += 1 if solutions else 2  # the second is for the core
        total = cost_of(symbols) + ambiguity * (len(solutions) > 1)
        if solutions and total < bound:
            best = best._replace(status=np.int32(Status.SOLVED), solution=solutions[0])
            unique = np.int32(len(solutions) == 1)
            best, bound = best._replace(givens=symbols - 1, unique=unique), total
        offer(_changed(symbols, needed & (symbols == first)[:, None], costs))

    if has_solution(guess.status):
        guessed = reading_of(log_probabilities, guess.solution)
        examine(guessed)
        best = best._replace(solution=guess.solution, givens=guessed - 1)
        bound = min(bound, cost_of(guessed) + ambiguity)
    offer(iter([first]))
    while pending and pending[0][0] < bound and not budget.exhausted:
        _, _, symbols, others = heapq.heappop(pending)
        offer(others)
        if symbols.tobytes() not in seen:
            examine(symbols)
    return best._replace(solver_calls=guess.solver_calls + calls)


def _judge(
    solver: SatSolver, symbols: Symbols, count: int, budget: Budget
) -> tuple[list[Row], Changes]:
    """Up to two solutions, and the changes of which a reading with just one needs some."""
    nothing, every = np.full_like(symbols, BLANK), np.arange(count)
    status, solutions, _ = solver.complete(symbols - 1, nothing, budget, most=2)
    needed = np.zeros((len(symbols), count), bool)
    if status == Status.INFEASIBLE:
        core = solver.complete(nothing, symbols - 1, budget)[2]
        needed[core] = every != symbols[core, None]
    elif len(solutions) > 1:
        common = np.where(solutions[0] == solutions[1], solutions[0] + 1, 0)
        needed = (every != common[:, None]) & (every > 0)
    return solutions if status == Status.SOLVED else [], needed


def _changed(
    symbols: Symbols, changes: Changes, costs: Float[np.ndarray, "variables symbols"]
) -> Iterator[Symbols]:
    """`symbols` with each of `changes` in turn, the cheapest first."""
    for place, symbol in np.argwhere(changes).astype(np.int16)[np.argsort(costs[changes])]:
        following = symbols.copy()
        following[place] = symbol
        yield following
