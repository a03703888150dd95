"""Bodies: recurrent message passing over the rules, for one instance.

A body maps `(rules, instance, key, state)` to a new state of shape (variables, slots, width),
with a slot for each value or a single one for the whole variable.
"""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ablrefl_jax.rules.graph import literal_graph, signed_log, variable_adjacency
from ablrefl_jax.rules.types import BLANK, Instance, Rules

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
        graph = literal_graph(rules)
        shape, num_literals = (*rules.domains.shape, self.width), rules.domains.size
        literal, constraint, weight = graph.senders, graph.receivers - num_literals, graph.edges
        objective = graph.nodes[:num_literals, 0].reshape(rules.domains.shape)
        inputs = nn.Dense(self.width, name="embed")(_describe(rules, instance, objective, key))
        # Each variable acts as one more constraint: exactly one of its literals holds.
        exactly_one = signed_log(jnp.ones((rules.num_variables, 2)))
        bounds = jnp.concatenate([graph.nodes[num_literals:, 1:], exactly_one])
        bounds = nn.Dense(self.width, use_bias=False, name="bounds")(bounds)

        def one_round(_: nn.Module, h: State) -> State:
            belief = nn.relu(h) ** 2
            terms = belief.reshape(num_literals, -1)[literal] * weight
            totals = jax.ops.segment_sum(terms, constraint, rules.num_constraints)
            totals = jnp.concatenate([signed_log(totals), jnp.log1p(belief.sum(1))])
            hidden = nn.relu(nn.Dense(self.width, name="total")(totals) + bounds)
            replies = nn.Dense(self.width, name="reply")(hidden)
            messages = jax.ops.segment_sum(replies[constraint] * weight, literal, num_literals)
            messages = messages.reshape(shape) + replies[rules.num_constraints :, None]
            hidden = nn.relu(nn.Dense(self.width, name="own")(h) + messages)
            update = nn.Dense(self.width, name="update")(hidden)
            return nn.RMSNorm(name="norm")(h + inputs + update)

        return repeat_round(self, one_round, inputs if state is None else state, self.rounds)


def _describe(
    rules: Rules,
    instance: Instance,
    objective: Float[Array, "variables values"],
    key: PRNGKeyArray | None,
) -> Float[Array, "variables values features"]:
    givens = instance.givens[:, None]
    true = givens == jnp.arange(rules.num_values)
    false = ~true & (givens != BLANK) | ~rules.domains
    if instance.mask is not None:
        false |= ~instance.mask[:, None]
    noise = jnp.zeros(true.shape) if key is None else jax.random.uniform(key, true.shape) - 0.5
    described = jnp.stack([true, false, objective, noise], -1)
    if instance.features is None:
        return described
    return jnp.concatenate([described, instance.features], -1)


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

        start = inputs if state is None else state[:, 0]
        return repeat_round(self, one_round, start, self.rounds)[:, None]
