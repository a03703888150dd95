"""Bodies: recurrent message passing over the rules, for one instance.

A body maps `(rules, instance, key, state)` to a new state of shape (variables, slots, width),
with a slot for each value or a single one for the whole variable. A state of None or of
zeros is a fresh start.
"""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Float, PRNGKeyArray

from ablrefl_jax.arrays import Array
from ablrefl_jax.networks.exchange import Exchange, update_candidates
from ablrefl_jax.rules.consistency import candidates
from ablrefl_jax.rules.graph import literal_graph, signed_log, variable_adjacency
from ablrefl_jax.rules.types import Instance, Rules

State = Float[Array, "variables slots width"]
Layer = Callable[[Float[Array, "rows inputs"]], Float[Array, "rows outputs"]]

_HASH_FACTORS = (0x9E3779B9, 0x85EBCA6B, 0xC2B2AE35)


def repeat_round(
    body: nn.Module, one_round: Callable[[nn.Module, Array], Array], state: Array, rounds: int
) -> Array:
    """Apply a round repeatedly, with shared weights."""
    # All but the matrix products are quicker to recompute in the backward pass than to store.
    policy = jax.checkpoint_policies.dots_saveable
    step = nn.remat(lambda own, h, _: (one_round(own, h), None), prevent_cse=False, policy=policy)
    scan = nn.scan(step, variable_broadcast="params", split_rngs={"params": False}, length=rounds)
    return scan(body, state, None)[0]


def quick_noise(key: PRNGKeyArray, count: int) -> Float[Array, "count"]:
    """Uniform within ±0.5, by an integer hash. On a CPU, `jax.random` costs a whole round."""
    words, bits = jax.random.key_data(key), jnp.arange(count, dtype=jnp.uint32)
    for word, factor in zip((words[0], words[-1], jnp.uint32(0)), _HASH_FACTORS, strict=True):
        bits = (bits + word) * jnp.uint32(factor)
        bits ^= bits >> 15
    return (bits >> 8).astype(jnp.float32) / 2**24 - 0.5


class PureDense(nn.Module):
    """The weights of `nn.Dense`, as a plain function that may be called inside `lax.switch`."""

    inputs: int
    outputs: int
    use_bias: bool = True
    gain: float = 1.0

    @nn.compact
    def __call__(self) -> Layer:
        initial = nn.initializers.variance_scaling(self.gain, "fan_in", "truncated_normal")
        kernel = self.param("kernel", initial, (self.inputs, self.outputs), jnp.float32)
        zeros = nn.initializers.zeros
        bias = self.param("bias", zeros, self.outputs, jnp.float32) if self.use_bias else 0
        return lambda x: x @ kernel + bias


class CandidateBody(nn.Module):
    """A narrow state for each literal `y[i] == v`, exchanged with the constraints that count it.

    All literals and constraints share the weights, so the body is blind to the names of values
    and to the problem's size. Noise drawn from `key` breaks the ties that this symmetry leaves.
    Only candidates take part: a literal that the givens settle sends nothing, and keeps its state.
    Where there are never any givens, turning `packs` off saves compiling the smaller layouts.
    """

    width: int = 8
    rounds: int = 12
    packs: bool = True

    @nn.compact
    def __call__(
        self,
        rules: Rules,
        instance: Instance,
        key: PRNGKeyArray | None = None,
        state: State | None = None,
    ) -> State:
        graph, num_literals = literal_graph(rules, instance.givens), rules.domains.size
        live = (candidates(rules, instance.givens) & instance.real[:, None]).ravel()
        noise = (
            jnp.zeros(num_literals, jnp.float32) if key is None else quick_noise(key, num_literals)
        )
        described = jnp.column_stack([graph.nodes[:num_literals, 0], noise])
        if instance.features is not None:
            described = jnp.concatenate(
                [described, instance.features.reshape(num_literals, -1)], -1
            )
        exactly_one = signed_log(jnp.ones((rules.num_variables, 2), jnp.float32))
        bounds = jnp.concatenate([graph.nodes[num_literals:, 1:], exactly_one])

        def layer(name: str, inputs: int = self.width, **options: Any) -> Layer:
            return PureDense(inputs, self.width, name=name, **options)()

        embed, embed_bounds = layer("embed", described.shape[-1]), layer("bounds", 2)
        read_total, own = layer("total", use_bias=False), layer("own", use_bias=False)
        reply, update = layer("reply", gain=0.25), layer("update", use_bias=False, gain=0.25)
        # As wide as the weights and the features, whatever the default float is.
        fresh = jnp.zeros_like(jax.eval_shape(embed, described))
        start = fresh if state is None else state.reshape(fresh.shape)

        def all_rounds(exchange: Exchange) -> Array:
            inputs = embed(exchange.pick_literals(described))
            limits = embed_bounds(exchange.pick_constraints(bounds))

            def one_round(h: Array, _: None) -> tuple[Array, None]:
                totals = exchange.to_constraints(jnp.maximum(h, 0) ** 2)
                replies = reply(nn.relu(read_total(signed_log(totals)) + limits))
                total = h + inputs + update(nn.relu(own(h) + exchange.to_literals(replies)))
                # Bounds the state as a normalisation would, without a reduction over a short axis.
                return total / (1 + abs(total) / 4), None

            # Storing a round's arrays beats recomputing them only while they all fit the cache.
            stores = exchange.packed and self.rounds <= 32
            step: Any = one_round if stores else jax.checkpoint(one_round, prevent_cse=False)
            return jax.lax.scan(step, exchange.pick_literals(start), length=self.rounds)[0]

        state = update_candidates(rules, instance.givens, live, start, all_rounds, self.packs)
        return state.reshape(*rules.domains.shape, -1)


class CellBody(nn.Module):
    """The paper's body (Hu et al. 2025, 4.1): a wide state for each variable.

    An embedding of the givens, then rounds of messages between variables that share a constraint.
    It learns one set of values, so its weights do not carry over to another board size.
    """

    width: int = 128
    rounds: int = 8

    @nn.compact
    def __call__(
        self,
        rules: Rules,
        instance: Instance,
        key: PRNGKeyArray | None = None,
        state: State | None = None,
    ) -> State:
        described = jax.nn.one_hot(instance.givens, rules.num_values)
        if instance.features is not None:
            features = instance.features.reshape(rules.num_variables, -1)
            described = jnp.concatenate([described, features], -1)
        inputs = nn.Dense(self.width, name="embed")(described)
        adjacency = variable_adjacency(rules)
        if instance.mask is not None:
            adjacency &= instance.mask
        spread = adjacency / jnp.sqrt(jnp.maximum(adjacency.sum(-1, keepdims=True), 1))

        def one_round(_: nn.Module, h: Array) -> Array:
            messages = spread @ nn.relu(nn.Dense(self.width, name="message")(h))
            hidden = nn.Dense(self.width, name="mix")(jnp.concatenate([h, messages], -1))
            update = nn.Dense(self.width, name="update")(nn.relu(hidden))
            return nn.LayerNorm(name="norm")(h + inputs + update)

        start = inputs if state is None else jnp.where(state.any(), state[:, 0], inputs)
        return repeat_round(self, one_round, start, self.rounds)[:, None]
