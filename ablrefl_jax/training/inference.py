"""Run one-instance functions over any number of instances, compiling each only once."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from ablrefl_jax.networks.proposal import Apply, Params, Proposal
from ablrefl_jax.reflection.rectification import Rectified, rectify
from ablrefl_jax.rules.types import Instance
from ablrefl_jax.solvers.knowledge import KnowledgeBase

_SOLVER_BATCH = 256
_OUT_OF_DOMAIN = np.iinfo(np.int32).max


def in_batches(function: Callable[..., Any], size: int) -> Callable[..., Any]:
    """Map `function(instance, *arrays)` over leading axes, `size` rows a call, to NumPy results.

    The last call is padded with instances whose givens break the rules, so that they never reach
    a solver.
    """
    compiled = jax.jit(jax.vmap(function))

    def mapped(instances: Instance, *arrays: Any) -> Any:
        count = len(instances.givens)
        padded, *rest = jax.tree.map(
            lambda x: np.pad(x, [(0, -count % size)] + [(0, 0)] * (x.ndim - 1)),
            (instances._replace(givens=instances.givens.astype(np.int32)), *arrays),
        )
        padded.givens[count:] = _OUT_OF_DOMAIN
        parts = [
            compiled(*jax.tree.map(lambda x, i=start: x[i : i + size], (padded, *rest)))
            for start in range(0, count, size)
        ]
        return jax.tree.map(lambda *each: np.concatenate(each)[:count], *parts)

    return mapped


def make_proposer(apply: Apply, params: Params) -> Callable[[Instance], Proposal]:
    """The network on a batch. All instances get the same noise, so their order changes nothing."""
    size = 16 if jax.default_backend() == "cpu" else 1024  # a CPU is fastest within its cache
    return in_batches(lambda instance: apply(params, instance, jax.random.key(0)), size)


def make_rectifier(knowledge: KnowledgeBase, once: bool) -> Callable[..., Rectified]:
    """`rectify` on a batch: `(instances, intuitions, flags) -> Rectified`."""
    return in_batches(partial(rectify, knowledge, once=once), _SOLVER_BATCH)
