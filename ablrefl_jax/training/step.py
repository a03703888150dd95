"""A training step, as a pure function of the state."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Float, Int, PRNGKeyArray

from ablrefl_jax.arrays import Array
from ablrefl_jax.networks.proposal import Params


class TrainState(NamedTuple):
    params: Params
    optimiser_state: optax.OptState
    log_price: Float[Array, ""]  # of a flag, in the size loss
    step: Int[Array, ""]
    carried: tuple[Array, ...] = ()  # the examples that a recurrent network is still working on


Metrics = dict[str, Float[Array, ""]]
TrainStep = Callable[[TrainState, Any, PRNGKeyArray], tuple[TrainState, Metrics]]
"""`(state, batch, key)`, where a batch is any pytree of arrays."""


def init_train_state(params: Params, optimiser: optax.GradientTransformation) -> TrainState:
    return TrainState(params, optimiser.init(params), jnp.float32(0), jnp.int32(0))


def make_step(
    loss: Callable[[Params, Any, PRNGKeyArray], tuple[Float[Array, ""], Metrics]],
    optimiser: optax.GradientTransformation,
) -> TrainStep:
    """The step for any `loss(params, batch, key) -> (value, metrics)`. Its value is a metric."""

    def step(state: TrainState, batch: Any, key: PRNGKeyArray) -> tuple[TrainState, Metrics]:
        following, value, metrics = descend(optimiser, state, lambda x: loss(x, batch, key))
        return following, {"loss": value, **metrics}

    return step


def descend(
    optimiser: optax.GradientTransformation,
    state: TrainState,
    loss: Callable[[Params], tuple[Float[Array, ""], Any]],
) -> tuple[TrainState, Float[Array, ""], Any]:
    """The state after one update, and both results of `loss` before it."""
    (value, other), gradients = jax.value_and_grad(loss, has_aux=True)(state.params)
    # Line searches and rates that follow the loss need these.
    more = {"value": value, "grad": gradients, "value_fn": lambda params: loss(params)[0]}
    updates, optimiser_state = optax.with_extra_args_support(optimiser).update(
        gradients, state.optimiser_state, state.params, **more
    )
    params = optax.apply_updates(state.params, updates)
    following = state._replace(params=params, optimiser_state=optimiser_state, step=state.step + 1)
    return following, value, other
