"""Run steps in compiled blocks, since a call costs as much as half a step."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.sharding import NamedSharding, PartitionSpec
from jaxtyping import Float, Int, PyTree

from ablrefl_jax.arrays import Array, shapes_of, stacked
from ablrefl_jax.solvers.errors import postponing_errors, with_own_errors
from ablrefl_jax.training.devices import data_mesh
from ablrefl_jax.training.learner import Row
from ablrefl_jax.training.step import TrainState, TrainStep

BLOCK_STEPS = 20


class Blocks:
    """A step's batch and key follow from its number, so a resumed run takes the very same steps."""

    def __init__(self, step: TrainStep, batch_at: Callable[[int], PyTree], seed: int) -> None:
        mesh = data_mesh()
        everywhere = NamedSharding(mesh, PartitionSpec()) if mesh else None
        steps = functools.partial(_several_steps, step, seed)
        self._run = with_own_errors(
            jax.jit(steps, in_shardings=everywhere, out_shardings=everywhere)
        )
        self._batch_at = functools.lru_cache(1)(batch_at)
        self._place = everywhere or jax.local_devices()[0]

    def placed(self, state: TrainState) -> TrainState:
        """Restored and fresh states then share one compiled program."""
        return jax.device_put(jax.device_get(state), self._place)

    def __call__(self, state: TrainState, last: int) -> tuple[TrainState, list[Row]]:
        """Go towards step `last`, while the batches keep their shape. Gives each step's metrics."""
        done = int(state.step)
        numbers = range(done + 1, min(last, done - done % BLOCK_STEPS + BLOCK_STEPS) + 1)
        batches = list(next(itertools.groupby(map(self._batch_at, numbers), shapes_of))[1])
        padded = stacked(batches + batches[-1:] * (BLOCK_STEPS - len(batches)))
        with postponing_errors():
            state, metrics = self._run(state, padded, len(batches))
        metrics = jax.device_get(metrics)
        return state, [{name: x[i] for name, x in metrics.items()} for i in range(len(batches))]


def _several_steps(
    step: TrainStep, seed: int, state: TrainState, batches: PyTree, count: Int[Array, ""]
) -> tuple[TrainState, dict[str, Float[Array, "steps"]]]:
    def one(state: TrainState, index: Any) -> Any:
        batch = jax.tree.map(lambda x: x[index], batches)
        return step(state, batch, jax.random.fold_in(jax.random.key(seed), state.step))

    def record(index: Array, so_far: Any) -> Any:
        state, metrics = one(so_far[0], index)
        return state, {name: so_far[1][name].at[index].set(x) for name, x in metrics.items()}

    shapes = jax.eval_shape(one, state, 0)[1]
    for name, shape in shapes.items():
        if shape.shape or name in ("step", "seconds"):
            raise ValueError(f"the metric {name!r} must be one number, and not step or seconds")
    empty = {name: jnp.zeros(BLOCK_STEPS) for name in shapes}
    return jax.lax.fori_loop(0, count, record, (state, empty))
