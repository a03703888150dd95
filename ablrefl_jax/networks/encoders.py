"""One form for the encoders of Flax Linen, Flax NNX and Equinox."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Num, PRNGKeyArray

from ablrefl_jax.arrays import Array
from ablrefl_jax.networks.proposal import Params

Inputs = Num[Array, "items ..."]
Statistics = dict[str, Any]


class Encoder(NamedTuple):
    """`apply(params, statistics, inputs, key, training)` gives the outputs and new statistics."""

    init: Callable[[PRNGKeyArray, Inputs], tuple[Params, Statistics]]
    apply: Callable[[Params, Statistics, Inputs, PRNGKeyArray, bool], tuple[Any, Statistics]]


def as_encoder(module: Any) -> Encoder:
    """An Equinox module that has a state comes as the pair from `eqx.nn.make_with_state`."""
    if isinstance(module, Encoder):
        return module
    if isinstance(module, nn.Module):
        return _from_linen(module)
    model, state = module if isinstance(module, tuple) else (module, None)
    # By name, so that a library is imported only for those who use it.
    origins = [kind.__module__ for kind in type(model).__mro__]
    if any(origin.startswith("flax.nnx") for origin in origins):
        return _from_nnx(model)
    if any(origin.startswith("equinox") for origin in origins):
        return _from_equinox(model, state)
    raise TypeError(f"an encoder is a Flax or Equinox module, not a {type(model).__name__}")


def _taken(module: Any, **offered: Any) -> dict[str, Any]:
    names = inspect.signature(module.__call__).parameters
    return {name: value for name, value in offered.items() if name in names}


def _mode(module: Any, training: bool) -> dict[str, bool]:
    """Flax leaves the name of this argument to each module. These are the usual ones."""
    on = dict.fromkeys(("train", "training", "is_training"), training)
    return _taken(module, **on, deterministic=not training, use_running_average=not training)


def _from_linen(module: nn.Module) -> Encoder:
    def init(key: PRNGKeyArray, inputs: Inputs) -> tuple[Params, Statistics]:
        variables = dict(module.init(key, inputs, **_mode(module, False)))  # type: ignore[arg-type]
        return variables.pop("params", {}), variables

    def apply(params: Params, kept: Any, inputs: Inputs, key: PRNGKeyArray, training: bool) -> Any:
        # Every random stream, such as dropout's, falls back on this one.
        options: Any = _mode(module, training) | {"rngs": {"params": key} if training else None}
        return module.apply({"params": params, **kept}, inputs, mutable=list(kept), **options)

    return Encoder(init, apply)


def _from_nnx(module: Any) -> Encoder:
    from flax import nnx

    parts: Any = nnx.split(module, nnx.Param, nnx.RngKey, nnx.RngCount, ...)
    graph, weights, keys, counts, rest = parts

    def apply(params: Params, kept: Any, inputs: Inputs, key: PRNGKeyArray, training: bool) -> Any:
        fresh = jax.tree.map(lambda old: jax.random.split(key, old.shape), keys)
        own = nnx.merge(
            graph, _filled(weights, params), fresh, counts, _filled(rest, kept), copy=True
        )
        (own.train if training else own.eval)()
        outputs = own(inputs, **_mode(own, training))
        return outputs, _by_path(nnx.state(own, nnx.Not(nnx.Any(nnx.Param, nnx.RngState))))

    return Encoder(lambda *_: (_by_path(weights), _by_path(rest)), apply)


def _from_equinox(model: Any, state: Any) -> Encoder:
    import equinox as eqx

    weights, rest = eqx.partition(model, eqx.is_inexact_array)

    def apply(params: Params, kept: Any, inputs: Inputs, key: PRNGKeyArray, training: bool) -> Any:
        own = eqx.nn.inference_mode(eqx.combine(_filled(weights, params), rest), not training)

        def one(item: Array, key: PRNGKeyArray) -> Any:
            if state is None:
                return own(item, **_taken(own, key=key)), None
            return own(item, _filled(state, kept), **_taken(own, key=key))

        each = jax.vmap(one, out_axes=(0, None), axis_name="batch")
        outputs, following = each(inputs, jax.random.split(key, len(inputs)))
        return outputs, _by_path(following)

    return Encoder(lambda *_: (_by_path(weights), _by_path(state)), apply)


def _by_path(tree: Any) -> dict[str, Array]:
    """A plain dictionary, which a run folder gives back without the module."""
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def _filled(like: Any, arrays: dict[str, Array]) -> Any:
    return jax.tree.map_with_path(lambda path, x: jnp.asarray(arrays[_name(path)], x.dtype), like)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="-")
