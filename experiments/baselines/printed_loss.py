"""ABL-Refl's objective as its paper prints it: equations 1 to 3, with α = β = 1 and C = 0.8."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

import ablrefl_jax as ar
from ablrefl_jax.networks import Params
from baselines.common import batch_mean

KEEP = 0.8


def printed_loss(
    rules: ar.Rules, network: ar.Network, with_intuition: bool, chunk_size: int
) -> Callable[[Params, ar.Batch, PRNGKeyArray], tuple[Array, dict]]:
    """One draw of the flags, and no baseline. The paper's score function is `with_intuition`."""
    knowledge = ar.make_knowledge_base(rules, bonus="no-duplicates")

    def of_one(params: Params, example: ar.Batch, key: PRNGKeyArray) -> tuple[Array, dict]:
        board, (noise_key, flag_key) = example.instances, jax.random.split(key)
        proposal = network.apply(params, board, noise_key)
        flags = ar.sample_flags(flag_key, proposal.flag_logits, board.open, samples=1)
        reward = ar.consistency_gain(knowledge, board, proposal.intuition, flags)
        consistency = ar.consistency_loss(proposal.flag_logits, flags, reward, board.open, False)
        if with_intuition:
            surest = jax.nn.log_softmax(proposal.logits).max(-1)
            consistency -= reward[0] * jnp.sum(surest, where=board.open)
        # Givens count as kept: the paper's share is of all cells.
        size = ar.size_loss(jnp.where(board.open, proposal.flag_logits, -1e4), board.real, KEEP)
        labelled = ar.labelled_loss(
            proposal.logits, jnp.where(board.open, example.labels, ar.BLANK)
        )
        flagged = jnp.mean(ar.reflect(proposal) & board.open)
        return labelled + consistency + size, {"flagged": flagged, "reward": reward[0]}

    return batch_mean(of_one, chunk_size)
