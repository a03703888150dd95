"""Recognise a user's network, knowledge base or sampler by what it gives on a fixed probe.

A run folder keeps these figures, and refuses a call whose parts give others. A traced program
would tell more, but it changes with each release of JAX and shows nothing of a callback.
"""

import importlib.metadata
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from ablrefl_jax.arrays import take
from ablrefl_jax.compiling import in_full_precision
from ablrefl_jax.constants import BLANK
from ablrefl_jax.networks.proposal import RULED_OUT, Params
from ablrefl_jax.rules.types import Instance, Rules
from ablrefl_jax.solvers.errors import with_own_errors
from ablrefl_jax.solvers.knowledge import KnowledgeBase
from ablrefl_jax.training.step import Batch

Figures = list[float]

_PROJECTIONS, _INSTANCES = 3, 8
_SHOWN_SHARES = (0.0, 0.05, 0.2, 0.5, 0.9, 1.0)
_TOLERANCE = 1e-3  # devices round differently


@in_full_precision
def probe_network(init: Callable[[Any], Params], run: Callable[[Params, Any], PyTree]) -> Figures:
    """Of its first parameters, and of `run(params, key)` on shaken ones: some may start at zero."""
    generator = np.random.default_rng(0)
    first = jax.device_get(jax.jit(init)(jax.random.key(0)))
    shaken = jax.tree.map(lambda x: (x + generator.normal(0, 0.1, x.shape)).astype(x.dtype), first)
    return _summary((first, with_own_errors(jax.jit(run))(shaken, jax.random.key(0))))


def probe_knowledge(knowledge: KnowledgeBase, examples: Batch, num_values: int) -> Figures:
    """Of its verdicts and scores, on parts of the labels and on random values.

    Its own solutions would not do, since a solver may choose others the next time.
    """
    (instances, labels), generator = take(examples, slice(_INSTANCES)), np.random.default_rng(0)
    shape = (len(_SHOWN_SHARES), *labels.shape)
    shown = generator.random(shape) < np.reshape(_SHOWN_SHARES, (-1, 1, 1))
    guesses = generator.integers(num_values, size=shape)
    values = np.concatenate([np.where(shown, x, BLANK) for x in (labels, guesses)])
    values = np.where(instances.open, values, instances.givens).astype(np.int32)

    def judge(instance: Instance, assignments: Any) -> Any:
        functions = filter(None, (knowledge.breaks, knowledge.score, knowledge.value))
        return [jax.vmap(partial(function, instance))(assignments) for function in functions]

    return _summary(with_own_errors(jax.jit(jax.vmap(judge, (0, 1))))(instances, values))


def probe_sampler(sampler: Callable[..., Any], rules: Rules) -> dict[str, Any]:
    """The library's own by name. Its draws from one key may change between releases."""
    is_ours = getattr(sampler, "__module__", "").startswith("ablrefl_jax.")
    logits = np.random.default_rng(0).normal(size=rules.domains.shape).astype(np.float32)
    drawn = jax.jit(lambda key: sampler(rules, logits, key, 256))(jax.random.key(0))
    versions = " and ".join(f"{x} {importlib.metadata.version(x)}" for x in ("ablrefl_jax", "jax"))
    return {
        "sampler": sampler.__name__ if is_ours else "own",
        **({} if is_ours else {f"sampler under {versions}": _summary(drawn)}),
    }


def in_this_mode(probes: dict[str, Any]) -> dict[str, Any]:
    """Random draws differ under x64, so its figures have names of their own."""
    suffix = " under x64" if jax.config.values["jax_enable_x64"] else ""
    return {part + suffix: figures for part, figures in probes.items()}


def same_figures(first: Any, second: Any) -> bool:
    if isinstance(first, str) or isinstance(second, str) or len(first) != len(second):
        return bool(first == second)
    return bool(np.allclose(first, second, _TOLERANCE, _TOLERANCE))


def _summary(tree: PyTree) -> Figures:
    """A few random projections of each array, on the scale of its entries."""
    generator, figures = np.random.default_rng(0), []
    for leaf in jax.tree.leaves(jax.device_get(tree)):
        entries = np.ravel(leaf).astype(float) if np.size(leaf) else np.zeros(1)
        # Neither values that are ruled out nor a common offset may drown the differences.
        entries[~np.isfinite(entries) | (entries == RULED_OUT)] = 0
        directions = generator.normal(size=(_PROJECTIONS, len(entries))) / len(entries) ** 0.5
        figures += [entries.mean(), *directions @ (entries - entries.mean())]
    return [float(f"{x:.6g}") for x in figures]
