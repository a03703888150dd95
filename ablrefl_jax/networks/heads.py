"""The intuition and reflection heads, which sit on any body."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Float

from ablrefl_jax.arrays import Array
from ablrefl_jax.constants import BLANK
from ablrefl_jax.networks.bodies import State
from ablrefl_jax.networks.proposal import RULED_OUT, doubt_and_rivals, over_values
from ablrefl_jax.rules.consistency import candidates, literals_in_violation, violated_constraints
from ablrefl_jax.rules.types import Instance, Rules

_LEAST_DOUBT = -20.0


class IntuitionHead(nn.Module):
    """A linear layer to each value's logit, held to the givens and the domains."""

    @nn.compact
    def __call__(
        self, rules: Rules, instance: Instance, state: State
    ) -> Float[Array, "variables values"]:
        values_per_slot = rules.num_values // state.shape[1]
        logits = nn.Dense(values_per_slot, name="logits")(state).reshape(rules.domains.shape)
        givens = instance.givens[:, None]
        # A body with a slot for each value has computed those of the candidates alone.
        possible = candidates(rules, instance.givens) if values_per_slot == 1 else rules.domains
        allowed = jnp.where(givens == BLANK, possible, givens == jnp.arange(rules.num_values))
        return jnp.where(allowed, logits, RULED_OUT)


class ReflectionHead(nn.Module):
    """Each variable's flag logit: the intuition's own doubt, plus a learned correction.

    The correction reads the body's state, the constraints that the intuition violates, and how
    doubtful the whole instance is. It starts at zero, so learning starts from plain confidence.
    """

    width: int = 32

    @nn.compact
    def __call__(
        self,
        rules: Rules,
        instance: Instance,
        state: State,
        logits: Float[Array, "variables values"],
    ) -> Float[Array, "variables"]:
        # The reward must not bend the intuition's probabilities in order to move a flag.
        logits = jax.lax.stop_gradient(logits)
        own_doubt, rivals = doubt_and_rivals(logits)
        own_doubt = jnp.maximum(own_doubt, _LEAST_DOUBT)
        intuition = logits.argmax(-1)
        chosen = jax.nn.one_hot(intuition, rules.num_values)
        in_violation = literals_in_violation(rules, intuition)

        def overall(x: Array) -> Array:
            mean = jnp.sum(x, where=instance.open) / jnp.maximum(instance.open.sum(), 1)
            return jnp.full(rules.num_variables, mean)

        evidence = [
            own_doubt / 4,
            over_values(jnp.add, in_violation * chosen),
            over_values(jnp.add, in_violation * rivals),
            jnp.log1p(over_values(jnp.add, in_violation)),
            overall(own_doubt / 4),
            jnp.log(overall(jax.nn.sigmoid(own_doubt)) + 1e-6) / 4,
            jnp.full(rules.num_variables, jnp.log1p(violated_constraints(rules, intuition).sum())),
        ]
        if state.shape[1] == 1:
            views = [state[:, 0]]
        else:
            views = [jnp.einsum("vd,vdw->vw", share, state) for share in (chosen, rivals)]
        features = jnp.concatenate([jnp.stack(evidence, -1), *views], -1)
        hidden = nn.relu(nn.Dense(self.width, name="hidden")(features))
        correction = nn.Dense(1, kernel_init=nn.initializers.zeros, name="correction")(hidden)
        return own_doubt + correction[:, 0]
