"""Check that your own network or knowledge base behaves as the losses and `rectify` assume."""

import jax
import jax.numpy as jnp
import numpy as np

from ablrefl_jax.constants import BLANK, Status, has_solution
from ablrefl_jax.networks.proposal import Apply, Params, Proposal
from ablrefl_jax.rules.types import Instance
from ablrefl_jax.solvers.errors import with_own_errors
from ablrefl_jax.solvers.knowledge import KnowledgeBase


class ContractError(AssertionError):
    """A network or knowledge base does not keep its side of the interface."""


def check_network(apply: Apply, params: Params, instances: Instance) -> None:
    """Try `apply` on a small batch of instances. Raises `ContractError`, naming the fault."""
    key, first = jax.random.key(0), jax.tree.map(lambda x: jnp.asarray(x[0]), instances)
    alone, variables = apply(params, first, key), len(first.givens)
    if not isinstance(alone, Proposal):
        raise ContractError(f"apply must return a Proposal, not a {type(alone).__name__}")
    shapes = jnp.shape(alone.logits), jnp.shape(alone.flag_logits)
    if (shapes[0][:-1], shapes[1]) != ((variables,), (variables,)):
        raise ContractError(
            f"for one instance, logits must have the shape ({variables}, values) and flag_logits "
            f"({variables},), not {shapes[0]} and {shapes[1]}"
        )
    batch = jax.jit(jax.vmap(apply, (None, 0, None)))(params, instances, key)
    for name in ("logits", "flag_logits"):
        single, batched = getattr(alone, name), getattr(batch, name)
        if not np.isfinite(batched).all():
            raise ContractError(f"{name} must be finite; rule a value out with -1e4, not -inf")
        if not np.allclose(single, batched[0], rtol=1e-2, atol=1e-2):
            raise ContractError(f"{name} differs under jit and vmap: apply must be pure")

        def total(params: Params, name: str = name) -> jax.Array:
            proposals = jax.vmap(apply, (None, 0, None))(params, instances, key)
            return jax.nn.softplus(getattr(proposals, name)).sum()

        gradients = jax.tree.leaves(jax.jit(jax.grad(total))(params))
        if not all(np.isfinite(x).all() for x in gradients) or not any(x.any() for x in gradients):
            raise ContractError(f"the gradient of {name} is zero or not finite, so it cannot learn")


def check_knowledge_base(
    knowledge: KnowledgeBase, instances: Instance, num_values: int, trials: int = 20
) -> None:
    """Query `knowledge` at random, on a small batch of instances of which some have a solution.

    Raises `ContractError`, with the assignment on which its answers contradict each other.
    """
    givens, is_open = np.asarray(instances.givens, np.int32), np.asarray(instances.open)
    generator = np.random.default_rng(0)
    breaks, score, abduce = (
        with_own_errors(jax.jit(jax.vmap(function, (0, 0, *[None] * extra))))
        for function, extra in ((knowledge.breaks, 0), (knowledge.score, 0), (knowledge.abduce, 1))
    )

    def refuse(faulty: np.ndarray, problem: str, assignments: np.ndarray) -> None:
        for row in np.flatnonzero(faulty)[:1]:
            raise ContractError(
                f"{problem}: instance {row}, assignment {assignments[row].tolist()}"
            )

    def query(kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fixed = np.where(is_open, kept, givens).astype(np.int32)
        kept = np.where(is_open, kept, BLANK).astype(np.int32)
        status, solution, core, *_ = jax.device_get(abduce(instances, kept, 1.0))
        solved, again = has_solution(status), abduce(instances, kept, 1.0)
        refuse((solution != again.solution).any(-1), "the solver's answer varies by call", fixed)
        refuse(
            solved & ((solution < 0) | (solution >= num_values)).any(-1),
            "the solver's answer has a blank or unknown value",
            fixed,
        )
        changed = ((fixed != BLANK) & (solution != fixed)).any(-1)
        refuse(solved & changed, "the solver changed a given or kept value", fixed)
        checked = np.where(solved[:, None], solution, givens)
        refuse(solved & breaks(instances, checked), "the solver's answer breaks a rule", solution)
        refuse(
            solved & breaks(instances, fixed), "a part of a solution is said to break a rule", fixed
        )
        refuse((core & (kept == BLANK)).any(-1), "the core has a position that was not kept", fixed)
        refuse(~np.isfinite(score(instances, fixed)), "the score is not finite", fixed)
        return status, solution

    blank = np.full_like(givens, BLANK)
    status, solutions = query(blank)
    solvable = has_solution(status)
    if not solvable.any():
        raise ContractError(
            "the solver completes none of these instances, so little can be checked"
        )
    skipped = np.asarray(abduce(instances, blank, 0.0).status) == Status.UNKNOWN
    refuse(~skipped, "a budget of 0 must give UNKNOWN", givens)
    for share in np.linspace(0, 1, trials):
        shown, changed = (
            generator.random((2, *givens.shape)) < np.array([share, 0.2])[:, None, None]
        )
        part = np.where(shown, solutions, BLANK)
        refuted = query(part)[0] == Status.INFEASIBLE
        refuse(solvable & refuted, "a part of a solution is called infeasible", part)
        guess = np.where(shown & changed, generator.integers(num_values, size=givens.shape), part)
        refuted, whole = query(guess)[0] == Status.INFEASIBLE, np.where(is_open, guess, givens)
        accepted = (whole != BLANK).all(-1) & ~np.asarray(breaks(instances, whole))
        refuse(
            refuted & accepted, "a full assignment breaks no rule but is called infeasible", whole
        )
