"""Sample one variable after another, from the choices that the rules can still complete."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Bool, Float, Int, PRNGKeyArray

from ablrefl_jax.arrays import Array
from ablrefl_jax.constants import BLANK, Status, has_solution
from ablrefl_jax.reflection.rectification import is_solution
from ablrefl_jax.rules.types import Assignment, Instance
from ablrefl_jax.sampling.resampling import Drawn
from ablrefl_jax.solvers.abduction import without_cores
from ablrefl_jax.solvers.errors import with_own_errors
from ablrefl_jax.solvers.knowledge import KnowledgeBase

NextLogits = Callable[[Assignment, Int[Array, ""]], Float[Array, "values"]]
"""`(the choices so far, a position)` to the logits of its value."""


class _Attempt(NamedTuple):
    place: Int[Array, ""]  # in the order of preference
    witness: Assignment  # a solution with the choices so far
    settled: Bool[Array, ""]


@with_own_errors
def decode(
    knowledge: KnowledgeBase, instance: Instance, next_logits: NextLogits, key: PRNGKeyArray
) -> Drawn:
    """One valid sample of an autoregressive model, under a mask of the completable choices.

    Values are tried in a random order that makes the first completable one a draw from the masked
    softmax, so most positions cost one call of the solver. A call that runs out of budget masks
    its value. `next_logits` must give a logit for every value.
    """
    abduce = without_cores(knowledge.abduce)
    givens = jnp.asarray(instance.givens, jnp.int32)
    nothing = jnp.full_like(givens, BLANK)
    first = abduce(instance, nothing, 1.0)

    def choose(position: Array, so_far: tuple[Array, Array]) -> tuple[Array, Array]:
        chosen, witness = so_far
        logits = next_logits(chosen, position)
        noise = jax.random.gumbel(jax.random.fold_in(key, position), logits.shape)
        order = jnp.argsort(-logits - noise).astype(jnp.int32)

        def attempt(now: _Attempt) -> _Attempt:
            tried = chosen.at[position].set(order[now.place])
            known = now.witness[position] == tried[position]
            ask = ~now.settled & ~known & ~knowledge.breaks(instance, tried)
            answer = abduce(instance._replace(givens=tried), nothing, ask * 1.0)
            found = ask & has_solution(answer.status)
            witness = jnp.where(found, answer.solution, now.witness)
            return _Attempt(now.place + 1, witness, known | found | (now.place + 1 == len(order)))

        fixed = (givens[position] != BLANK) | ~has_solution(first.status)
        start = _Attempt(jnp.int32(0), witness, fixed)
        witness = jax.lax.while_loop(lambda now: ~now.settled, attempt, start).witness
        return chosen.at[position].set(witness[position]), witness

    chosen, _ = jax.lax.fori_loop(0, len(givens), choose, (givens, first.solution))
    solved = is_solution(knowledge, instance, chosen)
    failure = jnp.where(first.status == Status.INFEASIBLE, first.status, jnp.int32(Status.UNKNOWN))
    return Drawn(
        jnp.where(solved, chosen, BLANK), jnp.where(solved, jnp.int32(Status.SOLVED), failure)
    )
