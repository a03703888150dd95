"""Learn the logits of a constrained Markov random field."""

import jax
import jax.numpy as jnp
from jaxtyping import Float, Int

from ablrefl_jax.arrays import Array
from ablrefl_jax.constants import Status
from ablrefl_jax.sampling.layouts import Logits
from ablrefl_jax.sampling.resampling import Drawn


def contrastive_divergence(
    logits: Logits, examples: Int[Array, "examples variables"], drawn: Drawn
) -> Float[Array, ""]:
    """A loss whose gradient estimates that of minus the examples' mean log-likelihood.

    `drawn` must come from the same logits, and the estimate is unbiased if its sampler is exact.
    Unfinished samples are left out; if none finished, the gradient is 0.
    """
    values, finished = logits.shape[-1], jnp.sum(drawn.status == Status.SOLVED)
    expected = jax.nn.one_hot(drawn.samples, values).sum(0) / jnp.maximum(finished, 1)
    excess = (expected - jax.nn.one_hot(examples, values).mean(0)) * (finished > 0)
    return jnp.sum(excess * jnp.where(excess == 0, 0, logits))  # a logit may be minus infinity
