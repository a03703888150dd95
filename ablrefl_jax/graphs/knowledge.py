"""The knowledge base of cliques or of independent sets, for instances that carry their graph."""

from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from ablrefl_jax.arrays import Array, take
from ablrefl_jax.constants import BLANK, Status
from ablrefl_jax.graphs.algorithms import Matrix, clashing_nodes, is_valid
from ablrefl_jax.graphs.node_sets import breaks_set, chosen_nodes, is_clique, set_score
from ablrefl_jax.graphs.padding import as_matrix
from ablrefl_jax.graphs.search.largest_set import complete
from ablrefl_jax.rules.types import Assignment, Instance
from ablrefl_jax.solvers.abduction import Abduce
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.solvers.knowledge import KnowledgeBase, wants_completion
from ablrefl_jax.solvers.rows import RowAnswer, answer_rows, check_limits
from ablrefl_jax.solvers.types import Abduction


def make_graph_knowledge_base(
    problem: str, bonus: str = "completable", work: float | None = 1.0, seconds: float | None = None
) -> KnowledgeBase:
    """Abduction keeps the unflagged nodes, in or out, and chooses as many of the rest as it can.

    The score is the paper's, taken after that completion or, with "no-duplicates", of the kept
    nodes alone. `work` (CP-SAT's deterministic time) and `seconds` are one instance's budget.
    """
    is_clique(problem)
    check_limits(work, seconds)
    completes = wants_completion(bonus)

    def solve(instances: Any, kept: np.ndarray, shares: np.ndarray) -> Abduction:
        givens = instances.givens
        givens = givens if instances.mask is None else np.where(instances.mask, givens, 0)

        def answer(row: int, budget: Budget) -> RowAnswer:
            adjacency = as_matrix(take(instances.graph, row), givens.shape[1])
            return _abduce(problem, adjacency, givens[row], kept[row], budget)

        return answer_rows(answer, shares, givens.shape[1], (work, seconds))

    abduce = Abduce(solve, reads=("givens", "mask", "graph"))

    def score(instance: Instance, assignment: Assignment) -> Float[Array, ""]:
        if completes:
            ask = ~breaks_set(problem, instance, assignment) & (assignment == BLANK).any()
            answer = abduce(instance, assignment, ask)
            assignment = jnp.where(answer.solution == BLANK, assignment, answer.solution)
        return set_score(problem, instance, assignment)

    def value(instance: Instance, assignment: Assignment) -> Array:
        return chosen_nodes(instance, assignment).sum()

    return KnowledgeBase(partial(breaks_set, problem), score, abduce, value)


def _abduce(
    problem: str, adjacency: Matrix, givens: np.ndarray, kept: np.ndarray, budget: Budget
) -> RowAnswer:
    values = np.where(givens == BLANK, kept, givens)
    clashing = clashing_nodes(problem, adjacency, values == 1)
    if clashing.any():
        core = clashing & (givens == BLANK) & is_valid(problem, adjacency, givens == 1)
        return Status.INFEASIBLE, BLANK, core
    found = complete(problem, adjacency, values, budget)
    return Status.OPTIMAL if found.proved else Status.SOLVED, found.chosen, []
