"""From a network's proposals to readings and their solutions."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ablrefl_jax.constants import Status
from ablrefl_jax.networks.perception import as_instance
from ablrefl_jax.networks.proposal import Apply, Params
from ablrefl_jax.reflection.flags import reflect
from ablrefl_jax.reflection.rectification import Rectified
from ablrefl_jax.reflection.solving import make_proposer, make_rectifier
from ablrefl_jax.rules.types import Rules
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.solvers.knowledge import make_knowledge_base
from ablrefl_jax.solvers.readings import Read, likeliest_reading, reading_of
from ablrefl_jax.solvers.sat import SatSolver
from ablrefl_jax.tasks.answer import Answer
from ablrefl_jax.tasks.task import SolveOptions

MOST_CORRECTIONS = 6


def solve_boards(
    rules: Rules, apply: Apply, params: Params, batches: Iterable[Any], options: SolveOptions
) -> Iterator[Answer]:
    """For batches of (boards, cells, height, width) images."""
    once, seconds = options.once, options.time_limit
    solver, propose = SatSolver(rules, None, seconds), make_proposer(apply, params)
    knowledge = make_knowledge_base(rules, solver, propagate=options.propagate)
    rectify = make_rectifier(knowledge, once=True)
    for images in batches:
        instances = as_instance(images)
        proposal: Any = propose(instances)
        intuitions = proposal.logits.argmax(-1)
        results = rectify(instances._replace(features=None), intuitions, reflect(proposal))
        for row, first in enumerate(map(Rectified, *results)):
            reading = with_empty_cells(proposal.reading[row], images[row])
            if once:
                read = if_credible(reading, _as_read(reading, first))
            else:
                read = settle(solver, reading, first, seconds)
            yield Answer(
                status="unknown" if read.solution is None else "solved",
                solution=None if read.solution is None else (read.solution + 1).tolist(),
                intuition=(intuitions[row] + 1).tolist(),
                flagged=np.flatnonzero(first.flagged).tolist(),
                solver_calls=read.solver_calls,
                propagations=int(first.propagations),
                reading=read.symbols.tolist(),
                corrected=np.flatnonzero(read.symbols != reading.argmax(-1)).tolist(),
                unique=read.unique,
                images=images[row],
                givens=reading.argmax(-1).tolist(),
            )


def _as_read(reading: Any, once: Any) -> Read:
    if once.status != Status.SOLVED:
        return Read(reading.argmax(-1), None, int(once.solver_calls))
    return Read(reading_of(reading, once.solution), once.solution, int(once.solver_calls))


def settle(solver: SatSolver, reading: Any, once: Rectified | None, seconds: float) -> Read:
    """One board's likeliest reading, from the result of the one call if there was one."""
    guess = None if once is None or once.status != Status.SOLVED else np.asarray(once.solution)
    found = likeliest_reading(solver, reading, Budget(None, seconds), guess)
    calls = found.solver_calls + int(once.solver_calls if once else 0)
    return if_credible(reading, found._replace(solver_calls=calls))


def if_credible(reading: Any, read: Read) -> Read:
    """Some reading fits any picture at all. One that needs many corrections is no answer."""
    first = reading.argmax(-1)
    if np.sum(read.symbols != first) > MOST_CORRECTIONS:
        return Read(first, None, read.solver_calls)
    return read


def with_empty_cells(readings: Any, images: Any) -> Any:
    """No doubt of the reader's puts a digit where there is no ink."""
    blank = np.where(np.arange(readings.shape[-1]) == 0, 0, -np.inf)
    return np.where(np.any(images, (-2, -1))[..., None], readings, blank)
