"""The ways to turn a proposal and its flags into an answer."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, PyTree

from ablrefl_jax.arrays import stacked, take
from ablrefl_jax.compiling import built_once
from ablrefl_jax.constants import BLANK, Status
from ablrefl_jax.networks.proposal import Proposal
from ablrefl_jax.reflection.batched import BatchedRectifier
from ablrefl_jax.reflection.rectification import Search, begin_search
from ablrefl_jax.reflection.solution import Solution
from ablrefl_jax.rules.types import Instance, Mask
from ablrefl_jax.solvers.cancelling import raise_if_cancelled
from ablrefl_jax.solvers.knowledge import KnowledgeBase


class Repair(NamedTuple):
    """`init` is pure JAX for one instance, and is compiled with the network.

    The others take batches on NumPy, as solvers do, and several threads may call them at once.
    `shortcut` goes as far as propagation does and says which rows are then done, so that a network
    that runs until it is valid can halt sooner.
    """

    init: Callable[[KnowledgeBase, Instance, Proposal, Mask], PyTree]
    finish: Callable[[KnowledgeBase, Instance, PyTree], Solution]
    shortcut: Callable[[KnowledgeBase, Instance, PyTree], Bool[np.ndarray, "batch"]] | None = None

    def then(self, revise: Callable[[Instance, Solution], Solution]) -> "Repair":
        """This repair, and after it `revise(instance, solution)` on each row, in plain Python."""

        def finish(knowledge: KnowledgeBase, instances: Instance, states: PyTree) -> Solution:
            found, revised = self.finish(knowledge, instances, states), []
            for row in range(len(found.status)):
                raise_if_cancelled()
                revised.append(revise(*take((instances, found), row)))
            return stacked(revised)

        return self._replace(finish=finish)


def _begin(knowledge: KnowledgeBase, instance: Instance, proposal: Proposal, flags: Mask) -> Search:
    search = begin_search(knowledge, instance, proposal.intuition, flags)
    return search._replace(result=search.result._replace(reading=proposal.reading))


def _begin_from_givens(knowledge: KnowledgeBase, instance: Instance, *_: Any) -> Search:
    return begin_search(knowledge, instance, instance.givens, instance.open)


def _finish(once: bool, knowledge: KnowledgeBase, instances: Instance, states: Search) -> Solution:
    return built_once(BatchedRectifier, knowledge, once).finish(instances, states)


def _propagate(knowledge: KnowledgeBase, instances: Instance, states: Search) -> np.ndarray:
    return built_once(BatchedRectifier, knowledge, False).propagate(instances, states).budget <= 0


def _as_proposed(_: KnowledgeBase, instance: Instance, proposal: Proposal, flags: Mask) -> Solution:
    intuition, none = proposal.intuition, jnp.int32(0)
    unsolved = jnp.int32(Status.UNKNOWN), jnp.full_like(intuition, BLANK)
    return Solution(
        *unsolved, flags & instance.open, none, none, intuition, reading=proposal.reading
    )


one_call = Repair(_begin, partial(_finish, True))
"""The paper's: the solver fills the flagged positions, once. It is `rectify` with `once`."""

release_cores = Repair(_begin, partial(_finish, False), _propagate)
"""`rectify`: kept values that cannot be completed are released, and the solver is asked again."""

solver_alone = one_call._replace(init=_begin_from_givens)
"""The control that ignores the proposal."""

no_repair = Repair(_as_proposed, lambda knowledge, instances, found: found)
"""The intuition and its flags with the status UNKNOWN: a start for `then`."""
