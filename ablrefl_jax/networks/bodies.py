"""Bodies: recurrent message passing over the rules, for one instance.

A body maps `(rules, instance, key, state)` to a new state of shape (variables, slots, width),
with a slot for each value or a single one for the whole variable. A state of None or of
zeros is a fresh start.
"""

from collections.abc import Callable
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ablrefl_jax.networks.exchange import make_exchange
from ablrefl_jax.rules.consistency import candidates
from ablrefl_jax.rules.graph import literal_graph, signed_log, variable_adjacency
from ablrefl_jax.rules.types import Instance, Rules

State = Float[Array, "variables slots width"]


def repeat_round(
    body: nn.Module, one_round: Callable[[nn.Module, Array], Array], state: Array, rounds: int
) -> Array:
    """Apply a round repeatedly, with shared weights."""
    # Recomputing a round in the backward pass beats storing it: its arrays stay in the cache.
    step = nn.remat(lambda module, h, _: (one_round(module, h), None), prevent_cse=False)
    scan = nn.scan(step, variable_broadcast="params", split_rngs={"params": False}, length=rounds)
    return scan(body, state, None)[0]


class CandidateBody(nn.Module):
    """A narrow state for each literal `y[i] == v`, exchanged with the constraints that count it.

    All literals and constraints share the weights, so the body is blind to the names of values
    and to the problem's size. Noise drawn from `key` breaks the ties that this symmetry leaves.
    Only candidates take part: a literal that the givens settle sends nothing, and keeps its state.
    """

    width: int = 8
    rounds: int = 12

    @nn.compact
    def __call__(
        self,
        rules: Rules,
        instance: Instance,
        key: PRNGKeyArray | None = None,
        state: State | None = None,
    ) -> State:
        graph, num_literals = literal_graph(rules, instance.givens), rules.domains.size
        live = (candidates(rules, instance.givens) & instance.real[:, None]).reshape(-1, 1)
        noise = jnp.zeros(live.shape) if key is None else jax.random.uniform(key, live.shape) - 0.5
        described = [graph.nodes[:num_literals, :1], noise]
        if instance.features is not None:
            described.append(instance.features.reshape(num_literals, -1))
        inputs = nn.Dense(self.width, name="embed")(jnp.concatenate(described, -1))

        exchange = make_exchange(rules)
        exactly_one = signed_log(jnp.ones((rules.num_variables, 2)))
        bounds = jnp.concatenate([graph.nodes[num_literals:, 1:], exactly_one])
        bounds = nn.Dense(self.width, name="bounds")(bounds)
        linear = partial(nn.Dense, self.width, use_bias=False)
        gentle = nn.initializers.variance_scaling(0.25, "fan_in", "normal")

        def one_round(_: nn.Module, h: Array) -> Array:
            totals = exchange.to_constraints(nn.relu(h) ** 2 * live)
            hidden = nn.relu(linear(name="total")(signed_log(totals)) + bounds)
            replies = nn.Dense(self.width, kernel_init=gentle, name="reply")(hidden)
            hidden = nn.relu(linear(name="own")(h) + exchange.to_literals(replies))
            total = h + inputs + linear(kernel_init=gentle, name="update")(hidden)
            # Bounds the state as a normalisation would, without a reduction over the short axis.
            return jnp.where(live, total / (1 + abs(total) / 4), h)

        start = jnp.zeros_like(inputs) if state is None else state.reshape(inputs.shape)
        return repeat_round(self, one_round, start, self.rounds).reshape(*rules.domains.shape, -1)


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
