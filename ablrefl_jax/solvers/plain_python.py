"""A knowledge base from plain Python functions around any solver."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ablrefl_jax.rules.consistency import BONUS
from ablrefl_jax.rules.types import BLANK, Assignment, Instance
from ablrefl_jax.solvers.callback import on_host
from ablrefl_jax.solvers.knowledge import KnowledgeBase
from ablrefl_jax.solvers.types import Abduction, Status, has_solution

HostFunction = Callable[[Instance, np.ndarray], Any]


def knowledge_from_python(
    breaks: HostFunction, complete: HostFunction, value: HostFunction | None = None
) -> KnowledgeBase:
    """Each function takes one instance and one assignment on NumPy, in which BLANK is no value.

    `breaks` says whether the values so far violate a rule. `complete` returns a solution that
    keeps them all (the givens are among them), None if there is none, or `Status.UNKNOWN` if it
    gave up. `value` is an objective to maximise. They are called one at a time, and must be pure.
    """

    def completion(instance: Instance, fixed: np.ndarray) -> tuple[Any, Any]:
        found = complete(instance, fixed)
        if found is None or found is Status.UNKNOWN:
            return Status.INFEASIBLE if found is None else Status.UNKNOWN, BLANK
        if np.shape(found) != fixed.shape:
            raise ValueError(f"complete returned the shape {np.shape(found)}, not {fixed.shape}")
        return Status.SOLVED, found

    def abduce(instance: Instance, kept: Assignment, budget: Array | float = 1.0) -> Abduction:
        free = instance.givens == BLANK
        empty = np.int32(Status.UNKNOWN), np.full(len(kept), BLANK, np.int32)
        fixed = jnp.where(free, kept, instance.givens)
        status, solution = _each(completion, empty, instance, fixed, jnp.asarray(budget) > 0)
        core = free & (kept != BLANK) & (status == Status.INFEASIBLE)
        return Abduction(status, solution, core, jnp.float32(0))

    def lifted(function: HostFunction, empty: Any) -> Callable[..., Array]:
        def call(instance: Instance, assignment: Assignment, ask: Any = True) -> Array:
            return _each(lambda *row: (function(*row),), (empty,), instance, assignment, ask)[0]

        return call

    broken = lifted(breaks, np.False_)
    worth = None if value is None else lifted(value, np.float32(0))

    def score(instance: Instance, assignment: Assignment) -> Float[Array, ""]:
        answer = abduce(instance, assignment, ~broken(instance, assignment))
        solved = has_solution(answer.status)
        if worth is None:
            return BONUS * solved
        # Rising and always positive, so that any solution outranks a failure.
        return BONUS * solved * jnp.exp(jnp.arcsinh(worth(instance, answer.solution, solved)))

    return KnowledgeBase(broken, score, abduce, worth)


def _each(
    function: HostFunction, empty: tuple[Any, ...], instance: Instance, assignment: Array, ask: Any
) -> Any:
    """`function` on the host for each row that asks; `empty` for the others."""
    leaves, structure = jax.tree.flatten(instance)

    def batched(asks: np.ndarray, assignments: np.ndarray, *arrays: np.ndarray) -> Any:
        results = tuple(np.repeat(np.asarray(x)[None], len(asks), 0) for x in empty)
        for row in np.flatnonzero(asks):
            one = jax.tree.unflatten(structure, [array[row] for array in arrays])
            for result, part in zip(results, function(one, assignments[row]), strict=True):
                result[row] = part
        return results

    shapes = tuple(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in empty)
    return on_host(batched, shapes)(ask, jnp.int32(assignment), *leaves)
