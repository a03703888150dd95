"""A reader in front of a body and the heads: each variable comes as an image of its given value.

The reader's symbol 0 is a blank, and symbol v + 1 the value v. The network is told no givens, so
any variable may be flagged.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ablrefl_jax.compiling import in_full_precision
from ablrefl_jax.constants import BLANK
from ablrefl_jax.networks.bodies import CandidateBody
from ablrefl_jax.networks.heads import ReflectionHead
from ablrefl_jax.networks.images import Images, SymbolReader
from ablrefl_jax.networks.model import Network
from ablrefl_jax.networks.proposal import Params, Proposal
from ablrefl_jax.rules.graph import variable_adjacency
from ablrefl_jax.rules.types import Instance, Rules

Reading = Float[Array, "variables 1+values"]
"""Log-probabilities of the symbols."""

_FAINTEST = -16.0


def as_instance(images: Images | np.ndarray) -> Instance:
    """An instance, or a batch, from an image for each variable."""
    return Instance(np.full(images.shape[:-2], BLANK, np.int32), images)  # type: ignore[arg-type]


def evidence(reading: Reading) -> Float[Array, "variables values"]:
    """Each value's log-probability, given its image alone. A blank may hide any value."""
    return jnp.logaddexp(reading[:, 1:], reading[:, :1] - jnp.log(reading.shape[-1] - 1))


@in_full_precision
def pencil_marks(rules: Rules, reading: Reading) -> Float[Array, "variables values"]:
    """The log-probability that no variable in a shared constraint shows the value."""
    with jax.ensure_compile_time_eval():
        peers = variable_adjacency(rules).astype(jnp.float32)
    others = ~jnp.eye(reading.shape[-1], dtype=bool)[1:]
    return peers @ jax.nn.logsumexp(jnp.where(others, reading[:, None], -jnp.inf), -1)


class VisualNetwork(nn.Module):
    body: nn.Module

    @nn.compact
    def __call__(self, rules: Rules, instance: Instance, key: PRNGKeyArray | None) -> Proposal:
        # Reading the images again in the backward pass is quicker than storing their patches.
        reader = nn.remat(SymbolReader, prevent_cse=False)(1 + rules.num_values, name="reader")
        logits, _ = reader(jnp.asarray(instance.features))
        reading = jax.nn.log_softmax(logits)
        own = evidence(reading)
        clues = [
            jnp.exp(own),
            jnp.maximum(own, _FAINTEST) / 4,
            jnp.maximum(pencil_marks(rules, reading), _FAINTEST) / 4,
            jnp.broadcast_to(jnp.exp(reading[:, :1]), own.shape),
        ]
        features = jnp.stack(clues, -1)
        state = self.body(rules, instance._replace(features=features), key)
        # A body with one state for the whole variable has learned the clues' places.
        state = jnp.concatenate([state, features.reshape(*state.shape[:2], -1)], -1)
        logits = nn.Dense(rules.num_values // state.shape[1], name="intuition")(state)
        logits = own + 4 * logits.reshape(own.shape)
        flag_logits = ReflectionHead(name="reflection")(rules, instance, state, logits)
        return Proposal(logits, flag_logits, reading)


def make_visual_network(rules: Rules, body: nn.Module | None = None) -> Network:
    """For all-different rules and instances with blank givens and images as features.

    Its proposals have a `reading`.
    """
    module = VisualNetwork(CandidateBody(packs=False) if body is None else body)

    def init(key: PRNGKeyArray, instance: Instance) -> Params:
        return module.init(key, rules, instance, None)["params"]

    def apply(params: Params, instance: Instance, key: PRNGKeyArray) -> Proposal:
        return module.apply({"params": params}, rules, instance, key)  # type: ignore[return-value]

    return Network(jax.jit(init), jax.jit(apply))
