"""An encoder in front of a body and the heads: the givens come as raw inputs, such as images.

Symbol 0 of a reading is a blank, and symbol v + 1 the value v. What is read is no given, so any
variable may be flagged, a misread one too.
"""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Float, PRNGKeyArray

from ablrefl_jax.arrays import Array
from ablrefl_jax.compiling import in_full_precision
from ablrefl_jax.constants import BLANK
from ablrefl_jax.errors import InputError
from ablrefl_jax.networks.bodies import CandidateBody
from ablrefl_jax.networks.encoders import as_encoder
from ablrefl_jax.networks.heads import ReflectionHead
from ablrefl_jax.networks.proposal import RULED_OUT, Network, Params, Proposal, one_pass
from ablrefl_jax.rules.graph import literal_conflicts
from ablrefl_jax.rules.types import Instance, Rules

Reading = Float[Array, "variables symbols"]
"""Log-probabilities of the symbols."""

_FAINTEST = -16.0
_MOST_LITERALS = 4096  # the pencil marks take a matrix of them


def evidence(reading: Reading) -> Float[Array, "variables values"]:
    """Each value's log-probability, given its input alone. A blank may hide any value."""
    return jnp.logaddexp(reading[:, 1:], reading[:, :1] - jnp.log(reading.shape[-1] - 1))


@in_full_precision
def pencil_marks(rules: Rules, reading: Reading) -> Float[Array, "variables values"]:
    """The log-probability that no other variable shows a value that excludes this one."""
    with jax.ensure_compile_time_eval():
        conflicts = literal_conflicts(rules).astype(jnp.float32)
    others = ~jnp.eye(reading.shape[-1], dtype=bool)[1:]
    not_shown = jax.nn.logsumexp(jnp.where(others, reading[:, None], -jnp.inf), -1)
    return (conflicts @ not_shown.ravel()).reshape(not_shown.shape)


class FromReading(nn.Module):
    """The intuition starts from what is read, and the body learns a correction."""

    body: nn.Module

    @nn.compact
    def __call__(
        self, rules: Rules, instance: Instance, reading: Reading, key: PRNGKeyArray | None
    ) -> Proposal:
        own = evidence(reading)
        clues = [
            jnp.exp(own),
            jnp.maximum(own, _FAINTEST) / 4,
            jnp.maximum(pencil_marks(rules, reading), _FAINTEST) / 4,
            jnp.broadcast_to(jnp.exp(reading[:, :1]), own.shape),
        ]
        features = jnp.stack(clues, -1)
        if instance.features is not None:
            features = jnp.concatenate([features, instance.features], -1)
        state = self.body(rules, instance._replace(features=features), key)
        # A body with one state for the whole variable has learned the clues' places.
        state = jnp.concatenate([state, features.reshape(*state.shape[:2], -1)], -1)
        logits = nn.Dense(rules.num_values // state.shape[1], name="intuition")(state)
        logits = jnp.where(rules.domains, own + 4 * logits.reshape(own.shape), RULED_OUT)
        flag_logits = ReflectionHead(name="reflection")(rules, instance, state, logits)
        return Proposal(logits, flag_logits, reading, one_pass(getattr(self.body, "rounds", 1)))


def with_perception(encoder: Any, rules: Rules, body: nn.Module | None = None) -> Network:
    """A network that reads `Instance.inputs`, of which there is usually one for each variable.

    `encoder` is a Flax Linen or NNX module, which gets all of an instance's inputs, or an Equinox
    module, which gets one at a time. For each variable it gives the logits of a blank and then of
    each value; without the first, nothing is blank. Of a tuple of outputs the first counts.

    Dropout is on in training alone. Batch statistics are taken over an instance's inputs, and
    their running means are `params["statistics"]`. The encoder's weights are `params["reader"]`.
    """
    if (literals := rules.num_variables * rules.num_values) > _MOST_LITERALS:
        raise InputError(f"perception takes {_MOST_LITERALS:,} literals, not {literals:,}")
    reader = as_encoder(encoder)
    module = FromReading(CandidateBody(16, packs=False) if body is None else body)

    def init(key: PRNGKeyArray, instance: Instance) -> Params:
        own = instance.own_rules_or(rules)
        unread = jnp.zeros((own.num_variables, 1 + own.num_values))
        params = module.init(key, own, instance, unread, None)["params"]
        params["reader"], kept = reader.init(jax.random.fold_in(key, 1), _inputs(instance))
        # As floats, since they sit among the parameters, and those all get a gradient.
        return params | ({"statistics": jax.tree.map(jnp.float32, kept)} if kept else {})

    def apply(training: bool, params: Params, instance: Instance, key: PRNGKeyArray) -> Proposal:
        own, kept = (
            instance.own_rules_or(rules),
            jax.lax.stop_gradient(params.get("statistics", {})),
        )
        outputs, kept = reader.apply(
            params["reader"], kept, _inputs(instance), jax.random.fold_in(key, 1), training
        )
        logits = outputs[0] if isinstance(outputs, tuple | list) else outputs
        reading = _as_reading(own, instance, logits)
        proposal: Any = module.apply({"params": params}, own, instance, reading, key)
        return proposal._replace(statistics=kept if training and kept else None)

    infer, train = (jax.jit(partial(apply, training)) for training in (False, True))
    return Network(jax.jit(init), infer, train=train)


def _inputs(instance: Instance) -> Array:
    if instance.inputs is None:
        raise ValueError("this network reads Instance.inputs, and this instance has none")
    return instance.inputs


def _as_reading(rules: Rules, instance: Instance, logits: Array) -> Reading:
    """Where an instance does have a given, that is read for certain."""
    variables, values = rules.domains.shape
    if logits.size not in (variables * values, variables * (1 + values)):
        raise ValueError(
            f"the encoder must give {1 + values} logits, a blank's first, for each of {variables} "
            f"variables; its output has the shape {logits.shape}"
        )
    logits = logits.reshape(variables, -1)
    logits = jnp.pad(logits, [(0, 0), (1 + values - logits.shape[1], 0)], constant_values=RULED_OUT)
    givens = jnp.asarray(instance.givens)[:, None]
    certain = jnp.where(givens + 1 == jnp.arange(1 + values), 0, RULED_OUT)
    return jax.nn.log_softmax(jnp.where(givens == BLANK, logits, certain))
