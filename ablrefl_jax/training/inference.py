"""Run one-instance functions over any number of instances, compiling each only once."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ablrefl_jax.networks.proposal import Apply, Params, Proposal
from ablrefl_jax.reflection.rectification import Rectified, rectify
from ablrefl_jax.rules.types import Instance
from ablrefl_jax.solvers.errors import with_own_errors
from ablrefl_jax.solvers.knowledge import KnowledgeBase

_SOLVER_BATCH = 256
_USUAL_VARIABLES = 100


def over_examples(function: Callable[..., Any], in_turn: bool) -> Callable[..., Any]:
    """`vmap`; or with `in_turn` on a CPU, a loop.

    One example's arrays fit the cache, and one that halts early waits for no other.
    """
    if in_turn and jax.default_backend() == "cpu":
        return lambda *batches: jax.lax.map(lambda example: function(*example), batches)
    return jax.vmap(function)


def in_batches(
    function: Callable[..., Any], most: int, in_turn: bool = False
) -> Callable[..., Any]:
    """Map `function(instance, *arrays)` over leading axes, to NumPy results.

    A call takes up to `most` rows, and fewer of large instances. The last is padded with copies
    of the last instance, and with zeros in the arrays.
    """
    compiled = with_own_errors(jax.jit(over_examples(function, in_turn)))

    def mapped(instances: Instance, *arrays: Any) -> Any:
        count, variables = instances.givens.shape
        size = max(min(most, most * _USUAL_VARIABLES**2 // variables**2), 1)

        def part(start: int) -> Any:
            rows = np.arange(start, start + size)
            own = jax.tree.map(lambda x: np.asarray(x)[np.minimum(rows, count - 1)], instances)
            rest = (_filled(np.asarray(x)[start : start + size], size) for x in arrays)
            return compiled(own._replace(givens=own.givens.astype(np.int32)), *rest)

        parts = list(map(part, range(0, count, size)))
        return jax.tree.map(lambda *each: np.concatenate(each)[:count], *parts)

    return mapped


def _filled(rows: np.ndarray, size: int) -> np.ndarray:
    return np.pad(rows, [(0, size - len(rows))] + [(0, 0)] * (rows.ndim - 1))


def make_proposer(apply: Apply, params: Params) -> Callable[[Instance], Proposal]:
    """The network on a batch. All instances get the same noise, so their order changes nothing."""
    size = 4 if jax.default_backend() == "cpu" else 1024  # padding costs as much as an instance
    return in_batches(lambda instance: apply(params, instance, jax.random.key(0)), size, True)


def make_rectifier(knowledge: KnowledgeBase, once: bool) -> Callable[..., Rectified]:
    """`rectify` on a batch: `(instances, intuitions, flags) -> Rectified`."""

    def repair(instance: Instance, intuition: Any, flags: Any, wanted: Any) -> Rectified:
        def abduce(instance: Instance, kept: Any, budget: Any) -> Any:
            return knowledge.abduce(instance, kept, budget * wanted)  # padding skips the solver

        return rectify(knowledge._replace(abduce=abduce), instance, intuition, flags, once)

    mapped = in_batches(repair, _SOLVER_BATCH)
    return lambda instances, intuitions, flags: mapped(
        instances, intuitions, flags, np.ones(len(flags), bool)
    )
