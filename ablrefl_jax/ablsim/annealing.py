"""A second way to the most similar labelling, for where a beam commits to a wrong one too soon."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int

from ablrefl_jax.ablsim.scores import unit
from ablrefl_jax.arrays import Array
from ablrefl_jax.compiling import in_full_precision
from ablrefl_jax.constants import BLANK

_COLDNESS = np.geomspace(2, 32, 24, dtype=np.float32)


@in_full_precision
def anneal(
    features: Float[Array, "examples positions width"],
    candidates: Int[Array, "examples candidates positions"],
    symbols: int,
) -> Int[Array, "examples positions"]:
    """Soft k-means in which an example's labels must form a candidate, cooled until it is hard.

    All candidates start alike, so the first class means come from the knowledge base alone.
    """
    count, choices, _ = candidates.shape
    members = jax.nn.one_hot(candidates, symbols).reshape(count, choices, -1)
    allowed = jnp.where(candidates[..., 0] != BLANK, 0, -1e30)
    images = unit(features).reshape(-1, features.shape[-1])

    def refine(scores: Array, coldness: Array) -> tuple[Array, None]:
        shares = jnp.einsum("ek,ekm->em", jax.nn.softmax(scores), members).reshape(-1, symbols)
        means = shares.T @ images / (shares.sum(0)[:, None] + 1e-6)
        nearness = (images @ means.T - jnp.sum(means**2, -1) / 2).reshape(count, -1)
        return allowed + coldness * jnp.einsum("ekm,em->ek", members, nearness), None

    scores, _ = jax.lax.scan(refine, allowed, jnp.asarray(_COLDNESS))
    return jnp.asarray(candidates)[jnp.arange(count), scores.argmax(-1)]
