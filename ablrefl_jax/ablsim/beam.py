"""Choose a candidate for every example together, so that like images get like labels."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Bool, Float, Int

from ablrefl_jax.ablsim.scores import (
    THETA,
    ClassMoments,
    confidence_score,
    mixed_score,
    similarity_of,
    unit,
)
from ablrefl_jax.arrays import Array
from ablrefl_jax.compiling import in_full_precision
from ablrefl_jax.constants import BLANK


class _Beam(NamedTuple):
    sums: Float[Array, "beam symbols width"]  # of each class's unit features
    moments: ClassMoments
    confidence: Float[Array, "beam"]
    alive: Bool[Array, "beam"]


@partial(jax.jit, static_argnames="width")
@in_full_precision
def beam_search(
    features: Float[Array, "examples positions width"],
    log_probabilities: Float[Array, "examples positions symbols"],
    candidates: Int[Array, "examples candidates positions"],
    width: int = 32,
    theta: float = THETA,
) -> Int[Array, "examples positions"]:
    """The labels with the best `mixed_score` that a beam finds; BLANK without a candidate.

    Examples with the fewest candidates go first, so labelled ones anchor the classes. A step costs
    the same however many examples came before it.
    """
    features, candidates = jnp.asarray(features), jnp.asarray(candidates)
    symbols, choices = log_probabilities.shape[-1], candidates.shape[1]
    valid = candidates[..., 0] != BLANK
    order = jnp.argsort(valid.sum(-1))
    confidences = confidence_score(log_probabilities[:, None], candidates)
    # An example without a candidate takes its first, which labels nothing.
    valid = valid.at[:, 0].set(valid[:, 0] | ~valid.any(-1))

    def extend(beam: _Beam, example: tuple[Array, ...]) -> tuple[_Beam, Array]:
        own, labellings, confidence, allowed = example
        members = jax.nn.one_hot(labellings, symbols)  # candidates, positions, symbols
        own = own * (labellings != BLANK).any(0)[:, None]
        products, to_sums = own @ own.T, beam.sums @ own.T
        to_total = products.sum(-1) + to_sums[0].sum(0)  # every labelling has the same total
        count, square, overlap, own_squares = (x[:, None] for x in beam.moments)
        moments = ClassMoments(
            count + members.sum(1),
            square
            + 2 * sum(to_sums[:, None, :, p] * members[:, p] for p in range(len(own)))
            + jnp.einsum("kps,pq,kqs->ks", members, products, members),
            overlap + to_sums.sum(-1)[:, None] + jnp.einsum("kps,p->ks", members, to_total),
            own_squares + jnp.einsum("kps,pp->ks", members, products),
        )
        confidence = (beam.confidence[:, None] + confidence).ravel()
        alive = (beam.alive[:, None] & allowed).ravel()
        scores = mixed_score(similarity_of(moments).ravel(), confidence, alive, theta)
        _, best = jax.lax.top_k(scores, width)
        parents, chosen = jnp.divmod(best, choices)
        following = _Beam(
            beam.sums[parents] + members[chosen].mT @ own,
            ClassMoments(*(x[parents, chosen] for x in moments)),
            confidence[best],
            alive[best],
        )
        return following, best

    def trace_back(place: Array, best: Array) -> tuple[Array, Array]:
        return jnp.divmod(best[place], choices)

    empty = _Beam(
        jnp.zeros((width, symbols, features.shape[-1])),
        ClassMoments(*jnp.zeros((4, width, symbols))),
        jnp.zeros(width),
        jnp.arange(width) == 0,
    )
    examples = tuple(x[order] for x in (unit(features), candidates, confidences, valid))
    _, steps = jax.lax.scan(extend, empty, examples)
    _, chosen = jax.lax.scan(trace_back, jnp.int32(0), steps, reverse=True)
    return jnp.asarray(candidates)[jnp.arange(len(order)), chosen[jnp.argsort(order)]]
