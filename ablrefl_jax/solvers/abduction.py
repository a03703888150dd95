"""A knowledge base's `abduce`: propagation on the device, then a solver on the host."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int

from ablrefl_jax.arrays import Array
from ablrefl_jax.compiling import jitted
from ablrefl_jax.constants import BLANK, Status
from ablrefl_jax.rules.propagation import propagate
from ablrefl_jax.rules.types import Assignment, Instance, Rules
from ablrefl_jax.solvers.callback import on_host_if
from ablrefl_jax.solvers.errors import with_own_errors
from ablrefl_jax.solvers.rows import unanswered
from ablrefl_jax.solvers.types import Abduction

# A solver follows a longer chain of implications in linear time, where each round here takes that.
_MAX_ROUNDS = 256

HostSolver = Callable[
    [Instance, Int[np.ndarray, "batch variables"], Float[np.ndarray, "batch"]], Abduction
]
"""`(instances, kept, budget) -> Abduction` on NumPy batches. It must be thread-safe."""


@dataclass(frozen=True)
class Abduce:
    """`abduce(instance, kept, budget)`, in two halves that a batched driver may run apart."""

    on_host: HostSolver
    reads: tuple[str, ...] = Instance._fields  # what `on_host` needs of an instance
    rules: Rules | None = None  # unless an instance has its own
    propagates: bool = False
    needs_core: bool = True

    @with_own_errors
    def __call__(
        self, instance: Instance, kept: Assignment, budget: Array | float = 1.0
    ) -> Abduction:
        shape = jnp.shape(instance.givens)[-1:]
        if self.rules is not None:
            shape = (instance.own_rules_or(self.rules).num_variables,)
        if jnp.shape(instance.givens) != shape or jnp.shape(kept) != shape:
            raise ValueError(
                f"abduce takes one instance of shape {shape}, not {jnp.shape(instance.givens)} "
                f"with kept values of shape {jnp.shape(kept)}; use jax.vmap for a batch"
            )
        instance = self.needed_of(instance)._replace(givens=jnp.int32(instance.givens))
        query = instance, jnp.int32(kept), jnp.float32(budget)
        return jitted(Abduce._both_halves, self)(*query)

    def _both_halves(self, instance: Instance, kept: Assignment, budget: Array) -> Abduction:
        answer = self.on_device(instance, kept, budget)
        undecided = (budget > 0) & ~answer.propagated
        return on_host_if(undecided, self.on_host, answer, instance, kept, budget)

    def on_device(self, instance: Instance, kept: Assignment, budget: Array) -> Abduction:
        """Propagation's answer, which is UNKNOWN where it takes the host."""
        if self.rules is None or not self.propagates:
            return jax.tree.map(lambda x: jnp.asarray(x[0]), unanswered(1, len(kept)))
        rules = instance.own_rules_or(self.rules)
        return _by_propagation(rules, instance.givens, kept, budget > 0, self.needs_core)

    def needed_of(self, instance: Instance) -> Instance:
        """An instance or a batch, without what only a network reads."""
        return Instance(**{name: getattr(instance, name) for name in self.reads})


def without_cores(abduce: Callable[..., Abduction]) -> Callable[..., Abduction]:
    """For a caller that needs only the verdict, which propagation can more often give."""
    return dataclasses.replace(abduce, needs_core=False) if isinstance(abduce, Abduce) else abduce


def _by_propagation(
    rules: Rules, givens: Assignment, kept: Assignment, asked: Bool[Array, ""], needs_core: bool
) -> Abduction:
    guessed = (givens == BLANK) & (kept != BLANK)
    fixed = jnp.where(guessed, kept, givens)
    queries = jnp.stack([fixed, givens] if needs_core else [fixed])
    # A value beyond the domains ends a row's propagation in its first round.
    queries = jnp.where(asked, queries, rules.num_values)
    found = jax.vmap(lambda query: propagate(rules, query, _MAX_ROUNDS))(queries)

    solved, refuted = found.status[0] == Status.SOLVED, found.status[0] == Status.INFEASIBLE
    core = guessed
    if needs_core:  # the kept values that the givens alone rule out; the host can find other cores
        hopeless = found.status[1] == Status.INFEASIBLE
        survives = (found.possible[1] & (kept[:, None] == jnp.arange(rules.num_values))).any(-1)
        core = guessed & ~survives & ~hopeless
        refuted = hopeless | core.any()
    solved, refuted = solved & asked, refuted & asked
    best = jnp.where(rules.objective.any(), Status.OPTIMAL, Status.SOLVED)  # it is the only one
    status = jnp.select([solved, refuted], [best, Status.INFEASIBLE], Status.UNKNOWN)
    solution = jnp.where(solved, found.assignment[0], BLANK)
    return Abduction(
        status.astype(jnp.int32), solution, core & refuted, jnp.float32(0), solved | refuted
    )
