"""What reflection replaces: a search for flags that knows only how the knowledge base replies."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Bool, Float, Int, PRNGKeyArray

from ablrefl_jax.arrays import Array
from ablrefl_jax.constants import has_solution
from ablrefl_jax.reflection.flags import blank_flagged, flags_allowed
from ablrefl_jax.rules.consistency import violated_constraints
from ablrefl_jax.rules.types import Assignment, Instance, Mask, Rules
from ablrefl_jax.solvers.abduction import without_cores
from ablrefl_jax.solvers.knowledge import KnowledgeBase

_REDRAWN = 4


class _Best(NamedTuple):
    tries: Int[Array, ""]
    ranks: Float[Array, "variables"]  # the highest are flagged
    violations: Float[Array, ""]
    completable: Bool[Array, ""]
    solver_calls: Int[Array, ""]


def search_flags(
    rules: Rules,
    knowledge: KnowledgeBase,
    key: PRNGKeyArray,
    keep: float,
    queries: int,
    instance: Instance,
    intuition: Assignment,
    mask: Mask,
) -> tuple[Mask, Int[Array, ""]]:
    """Flags within `mask` that leave the share `keep` of all positions, and the solver's calls.

    Each try redraws a few positions of the best flags so far, and stands unless it violates more
    constraints. One that violates none goes to the solver, and a completion ends the search.
    """
    count = int(flags_allowed(keep, len(mask)))

    def flags_of(ranks: Array) -> Mask:
        _, chosen = jax.lax.top_k(jnp.where(mask, ranks, -1), count)
        return jnp.zeros_like(mask).at[chosen].set(True) & mask

    def one_try(best: _Best) -> _Best:
        where, drawn = jax.random.uniform(jax.random.fold_in(key, best.tries), (2, len(mask)))
        ranks = jnp.where((where < _REDRAWN / len(mask)) | (best.tries == 0), drawn, best.ranks)
        flags = flags_of(ranks)
        kept = blank_flagged(intuition, flags)
        violations = violated_constraints(instance.own_rules_or(rules), kept).sum(dtype=float)
        is_new = (flags != flags_of(best.ranks)).any() | (best.tries == 0)
        ask = (violations == 0) & is_new & ~best.completable & mask.any()
        answer = without_cores(knowledge.abduce)(
            instance._replace(givens=kept), jnp.full_like(kept, -1), ask * 1.0
        )
        return _Best(
            best.tries + 1,
            jnp.where(violations <= best.violations, ranks, best.ranks),
            jnp.minimum(violations, best.violations),
            ask & has_solution(answer.status),
            best.solver_calls + ask,
        )

    none = jnp.int32(0)
    best = jax.lax.while_loop(
        lambda best: (best.tries < queries) & ~best.completable & mask.any(),
        one_try,
        _Best(none, jnp.zeros(len(mask)), jnp.float32(jnp.inf), jnp.bool(False), none),
    )
    return flags_of(best.ranks), best.solver_calls
