"""One step of learning from final results, as a pure function."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh
from jaxtyping import Float, Int, PRNGKeyArray

from ablrefl_jax.ablsim.candidates import Abducer, Candidates, Listing
from ablrefl_jax.ablsim.targets import Targets, similar_labels
from ablrefl_jax.arrays import Array
from ablrefl_jax.constants import BLANK
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.solvers.callback import on_host, one_at_a_time
from ablrefl_jax.training.devices import over_examples
from ablrefl_jax.training.step import Metrics, TrainStep, make_step

Classify = Callable[
    [Params, Any, PRNGKeyArray],
    tuple[Float[Array, "positions symbols"], Float[Array, "positions width"]],
]
"""For one example's inputs: their logits, and the features whose similarity counts."""


class WeakBatch(NamedTuple):
    inputs: Any  # (examples, positions, ...)
    lengths: Int[Any, "examples"]
    results: Int[Any, "examples"]  # places in the list of results that the step was made with
    # All BLANK, but for an example that anchors. One past the last symbol teaches even doubt.
    labels: Int[Any, "examples positions"]


def make_weak_step(
    classify: Classify,
    abducer: Abducer,
    results: Sequence[Hashable],
    optimiser: optax.GradientTransformation,
    targets: Targets = similar_labels,
    most: int = 64,
    chunk_size: int = 0,
    mesh: Mesh | None = None,
) -> TrainStep:
    """Build `step(state, batch, key)`: abduce up to `most` candidates, and learn their `targets`.

    The metrics count the examples that taught nothing, as `no_candidate` and `past_budget`.
    """

    def on_numpy(places: np.ndarray, lengths: np.ndarray, log_probabilities: np.ndarray) -> Any:
        return abducer([results[place] for place in places], lengths, log_probabilities, most)

    def abduce(place: Array, length: Array, labels: Array, log_probabilities: Array) -> Candidates:
        shapes = Candidates(
            jax.ShapeDtypeStruct((most, len(labels)), jnp.int16),
            jax.ShapeDtypeStruct((), jnp.int32),
        )
        listed = on_host(one_at_a_time(on_numpy), shapes)(place, length, log_probabilities)
        known = Candidates(jnp.where(jnp.arange(most)[:, None] == 0, labels, BLANK), Listing.WHOLE)
        return jax.tree.map(lambda *each: jnp.where(labels[0] != BLANK, *each), known, listed)

    def loss(params: Params, batch: WeakBatch, key: PRNGKeyArray) -> tuple[Array, Metrics]:
        keys = jax.random.split(key, len(batch.lengths))
        logits, features = over_examples(classify, chunk_size, mesh, (params,))(batch.inputs, keys)
        log_probabilities = jax.nn.log_softmax(logits)
        features, fixed = jax.lax.stop_gradient((features, log_probabilities))
        listed = over_examples(abduce, 0, mesh)(batch.results, batch.lengths, batch.labels, fixed)
        wanted, symbols = targets(features, fixed, listed.symbols), logits.shape[-1]
        wanted = jnp.where(batch.labels[..., None] == symbols, 1 / symbols, wanted)
        value = -jnp.sum(wanted * log_probabilities) / jnp.maximum(wanted.sum(), 1)
        agrees = (listed.symbols == fixed.argmax(-1)[:, None]) | (listed.symbols == BLANK)
        return value, {
            "consistent": (agrees.all(-1) & listed.valid).any(-1).mean(),
            "cut": jnp.sum(listed.listing == Listing.CUT, dtype=jnp.float32),
            "no_candidate": jnp.sum(listed.listing == Listing.NO_CANDIDATE, dtype=jnp.float32),
            "past_budget": jnp.sum(listed.listing == Listing.PAST_BUDGET, dtype=jnp.float32),
        }

    return make_step(loss, optimiser)
