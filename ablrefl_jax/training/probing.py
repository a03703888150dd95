"""Recognise a user's network, knowledge base or sampler by what it gives on a fixed probe.

A run folder keeps these figures, and refuses a call whose parts give others. A traced program
would tell more, but it changes with each release of JAX and shows nothing of a callback.
"""

import importlib.metadata
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from ablrefl_jax.compiling import in_full_precision
from ablrefl_jax.constants import BLANK
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.rules.types import Instance, Rules
from ablrefl_jax.solvers.errors import with_own_errors
from ablrefl_jax.solvers.knowledge import KnowledgeBase
from ablrefl_jax.training.arrays import take

Figures = list[float]

_PROJECTIONS, _INSTANCES = 3, 8
_SHOWN_SHARES = (0.05, 0.2, 0.5, 0.9, 1.0)
_TOLERANCE = 1e-3  # devices round differently
_LARGEST = 1e3  # so that a value that is ruled out does not drown the others


@in_full_precision
def probe_network(init: Callable[[Any], Params], run: Callable[[Params, Any], PyTree]) -> Figures:
    """Of its first parameters, and of `run(params, key)` on shaken ones: some may start at zero."""
    generator = np.random.default_rng(0)
    with jax.enable_x64(False):
        first = jax.device_get(jax.jit(init)(jax.random.key(0)))
        shaken = jax.tree.map(
            lambda x: (x + generator.normal(0, 0.1, x.shape)).astype(x.dtype), first
        )
        return _summary((first, jax.jit(run)(shaken, jax.random.key(0))))


def probe_knowledge(knowledge: KnowledgeBase, instances: Instance, num_values: int) -> Figures:
    """Of its verdicts and scores, on parts of solutions and on random values."""
    instances, generator = take(instances, slice(_INSTANCES)), np.random.default_rng(0)
    shape = (len(_SHOWN_SHARES), *instances.givens.shape)
    shown = generator.random(shape) < np.reshape(_SHOWN_SHARES, (-1, 1, 1))
    guesses = generator.integers(num_values, size=shape, dtype=np.int32)

    def judge(instance: Instance, shown: Any, guesses: Any) -> Any:
        solution = knowledge.abduce(instance, jnp.full(len(instance.givens), BLANK), 1.0).solution
        values = jnp.concatenate([jnp.where(shown, x, BLANK) for x in (solution, guesses)])
        values = jnp.where(instance.open, values, instance.givens)
        functions = filter(None, (knowledge.breaks, knowledge.score, knowledge.value))
        return [jax.vmap(partial(function, instance))(values) for function in functions]

    return _summary(with_own_errors(jax.jit(jax.vmap(judge, (0, 1, 1))))(instances, shown, guesses))


def probe_sampler(sampler: Callable[..., Any], rules: Rules) -> dict[str, Any]:
    """The library's own by name. Its draws from one key may change between releases."""
    is_ours = getattr(sampler, "__module__", "").startswith("ablrefl_jax.")
    logits = np.random.default_rng(0).normal(size=rules.domains.shape).astype(np.float32)
    with jax.enable_x64(False):
        drawn = jax.jit(lambda key: sampler(rules, logits, key, 256))(jax.random.key(0))
    versions = " and ".join(f"{x} {importlib.metadata.version(x)}" for x in ("ablrefl_jax", "jax"))
    return {
        "sampler": sampler.__name__ if is_ours else "own",
        **({} if is_ours else {f"sampler under {versions}": _summary(drawn)}),
    }


def same_figures(first: Any, second: Any) -> bool:
    if isinstance(first, str) or isinstance(second, str) or len(first) != len(second):
        return bool(first == second)
    return bool(np.allclose(first, second, _TOLERANCE, _TOLERANCE))


def _summary(tree: PyTree) -> Figures:
    """A few random projections of each array, on the scale of its entries."""
    generator, figures = np.random.default_rng(0), []
    for leaf in jax.tree.leaves(jax.device_get(tree)):
        entries = np.clip(np.nan_to_num(np.ravel(leaf).astype(float)), -_LARGEST, _LARGEST)
        for _ in range(_PROJECTIONS):
            figures.append(
                entries @ generator.normal(size=len(entries)) / max(len(entries), 1) ** 0.5
            )
    return [float(f"{x:.6g}") for x in figures]
