"""Recognise a user's network, knowledge base or optimiser by what it gives on a fixed probe.

A run folder keeps these figures, and refuses a call whose parts give others. A traced program
would tell more, but it changes with each release of JAX and shows nothing of a callback.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, PyTree

from ablrefl_jax.arrays import fingerprint
from ablrefl_jax.compiling import in_full_precision
from ablrefl_jax.networks.proposal import RULED_OUT, Params
from ablrefl_jax.solvers.errors import with_own_errors
from ablrefl_jax.training.learner import Learner
from ablrefl_jax.training.step import TrainState, descend, init_train_state

Figures = list[float]

_PROJECTIONS, _MOST_STEPS = 3, 200
_TOLERANCE = 1e-3  # devices round differently


def describe_run(
    learner: Learner,
    steps: int,
    params: Params,
    warm: bool,
    optimiser: optax.GradientTransformation | None,
) -> dict[str, Any]:
    """What a run folder records beside the settings. `params` are the first ones."""
    description = dict(learner.description) or {"sha256": fingerprint(learner.batch_at(1))}
    probes, given = dict(learner.probes), description.get("given", [])
    if not learner.description:
        probes["step"] = _probe_step(learner, params)
    if optimiser is not None:
        probes["optimiser"] = _probe_optimiser(optimiser, params, min(steps, _MOST_STEPS))
    if warm:
        probes["warm start"], given = fingerprint(params), [*given, "warm start"]
    # Random draws differ under x64, so its figures have names of their own.
    suffix = " under x64" if jax.config.values["jax_enable_x64"] else ""
    probes = {part + suffix * isinstance(x, list): x for part, x in probes.items()}
    return description | {name: x for name, x in (("probes", probes), ("given", given)) if x}


@in_full_precision
def _probe_step(learner: Learner, params: Params) -> Figures:
    """Of the first parameters, and of their metrics and gradient on the first batch."""
    plain = optax.sgd(1.0)
    step = with_own_errors(jax.jit(learner.make_step(plain)))
    state, metrics = step(init_train_state(params, plain), learner.batch_at(1), jax.random.key(0))
    return summary((params, state.params, metrics))


@in_full_precision
def _probe_optimiser(
    optimiser: optax.GradientTransformation, params: Params, steps: int
) -> Figures:
    """Of where it takes the parameters, when they are pulled to and fro with varying force.

    It starts from 0, and again from far away, where a weight decay shows.
    """

    def moves(start: Array) -> Array:
        def step(state: TrainState, time: Array) -> tuple[TrainState, None]:
            def pull(params: Params) -> tuple[Array, None]:
                away = ravel_pytree(params)[0] - start
                target = 0.5 + jnp.sin(time + jnp.arange(len(away)))
                return 10 ** (2 * jnp.sin(time / 7)) * jnp.mean((away - target) ** 2), None

            return descend(optimiser, state, pull)[0], None

        first = init_train_state(jax.tree.map(lambda x: jnp.full_like(x, start), params), optimiser)
        last = jax.lax.scan(step, first, jnp.arange(steps, dtype=jnp.float32))[0]
        return jnp.mean(ravel_pytree(last.params)[0] - start)

    near, far = jax.device_get(jax.jit(lambda x: jax.lax.map(moves, x))(jnp.float32([0, 1000])))
    return summary([np.log(abs(near) + 1e-12), far / (abs(near) + 1e-12)])


@in_full_precision
def probe_network(init: Callable[[Any], Params], run: Callable[[Params, Any], PyTree]) -> Figures:
    """Of its first parameters, and of `run(params, key)` on shaken ones: some may start at zero."""
    generator = np.random.default_rng(0)
    first = jax.device_get(jax.jit(init)(jax.random.key(0)))
    shaken = jax.tree.map(lambda x: (x + generator.normal(0, 0.1, x.shape)).astype(x.dtype), first)
    return summary((first, with_own_errors(jax.jit(run))(shaken, jax.random.key(0))))


def probe_module(module: Any, one_input: Any) -> Figures:
    """Of a Flax Linen module."""
    return probe_network(
        lambda key: module.init(key, one_input), lambda own, _: module.apply(own, one_input)
    )


def same_figures(first: Any, second: Any) -> bool:
    if isinstance(first, str) or isinstance(second, str) or len(first) != len(second):
        return bool(first == second)
    return bool(np.allclose(first, second, _TOLERANCE, _TOLERANCE))


def summary(tree: PyTree) -> Figures:
    """A few random projections of each array, on the scale of its entries."""
    generator, figures = np.random.default_rng(0), []
    for leaf in jax.tree.leaves(jax.device_get(tree)):
        entries = np.ravel(leaf).astype(float) if np.size(leaf) else np.zeros(1)
        # Neither values that are ruled out nor a common offset may drown the differences.
        entries[~np.isfinite(entries) | (entries == RULED_OUT)] = 0
        directions = generator.normal(size=(_PROJECTIONS, len(entries))) / len(entries) ** 0.5
        figures += [entries.mean(), *directions @ (entries - entries.mean())]
    return [float(f"{x:.6g}") for x in figures]
