"""A knowledge base from plain Python functions around any solver."""

import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from ablrefl_jax.arrays import Array
from ablrefl_jax.compiling import jitted
from ablrefl_jax.constants import BLANK, Status, has_solution
from ablrefl_jax.rules.consistency import BONUS
from ablrefl_jax.rules.types import Assignment, Instance
from ablrefl_jax.solvers.abduction import Abduce
from ablrefl_jax.solvers.callback import on_host_if, one_at_a_time
from ablrefl_jax.solvers.errors import with_own_errors
from ablrefl_jax.solvers.knowledge import KnowledgeBase
from ablrefl_jax.solvers.rows import unanswered
from ablrefl_jax.solvers.types import Abduction

HostFunction = Callable[[Instance, np.ndarray], Any]


def knowledge_from_python(
    breaks: HostFunction, complete: HostFunction, value: HostFunction | None = None
) -> KnowledgeBase:
    """Each function takes one instance and one assignment on NumPy, in which BLANK is no value.

    `breaks` says whether the values so far violate a rule. `complete` returns a solution that
    keeps them all (the givens are among them), None if there is none, or `Status.UNKNOWN` if it
    gave up. `value` is an objective to maximise. They are called one at a time, and must be pure.
    """

    def completion(instance: Instance, kept: np.ndarray) -> tuple[Any, Any]:
        fixed = np.where(instance.givens == BLANK, kept, instance.givens)
        found = complete(instance, fixed)
        if found is None or found is Status.UNKNOWN:
            return Status.INFEASIBLE if found is None else Status.UNKNOWN, BLANK
        if np.shape(found) != fixed.shape:
            raise ValueError(f"complete returned the shape {np.shape(found)}, not {fixed.shape}")
        return Status.SOLVED, found

    def solve(instances: Instance, kept: np.ndarray, _: np.ndarray) -> Abduction:
        answers = unanswered(*kept.shape)
        for row, found in enumerate(_each(completion, instances, kept)):
            answers.status[row], answers.solution[row] = found
        refuted = answers.status[:, None] == Status.INFEASIBLE
        return answers._replace(core=(instances.givens == BLANK) & (kept != BLANK) & refuted)

    abduce = Abduce(solve)
    broken = with_own_errors(jitted(_on_host, breaks, np.False_))
    worth = None if value is None else with_own_errors(jitted(_on_host, value, np.float32(0)))

    def score(instance: Instance, assignment: Assignment) -> Float[Array, ""]:
        answer = abduce(instance, assignment, ~broken(instance, assignment))
        solved = has_solution(answer.status)
        if worth is None:
            return BONUS * solved
        # Rising and always positive, so that any solution outranks a failure.
        return BONUS * solved * jnp.exp(jnp.arcsinh(worth(instance, answer.solution, solved)))

    return KnowledgeBase(broken, score, abduce, worth)


def _on_host(
    function: HostFunction, empty: Any, instance: Instance, assignment: Array, ask: Any = True
) -> Array:
    """`function` for each row that asks; `empty` for the others."""

    def on_rows(*rows: Any) -> tuple[list[Any]]:
        return (_each(function, *rows),)

    return on_host_if(jnp.asarray(ask), on_rows, (empty,), instance, jnp.int32(assignment))[0]


@one_at_a_time
def _each(function: HostFunction, instances: Instance, assignments: np.ndarray) -> list[Any]:
    return [
        function(jax.tree.map(operator.itemgetter(row), instances), assignment)
        for row, assignment in enumerate(assignments)
    ]
