"""The loop of `rectify` on a batch, run from the host so that it leaves out the finished rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool

from ablrefl_jax.arrays import Array, put, take
from ablrefl_jax.constants import Status
from ablrefl_jax.driver.batching import in_batches
from ablrefl_jax.reflection.rectification import (
    Search,
    abduce_for,
    call_budget,
    take_answer,
)
from ablrefl_jax.reflection.solution import Solution
from ablrefl_jax.rules.types import Instance
from ablrefl_jax.solvers.abduction import Abduce, without_cores
from ablrefl_jax.solvers.knowledge import KnowledgeBase, propagates
from ablrefl_jax.solvers.rows import unanswered
from ablrefl_jax.solvers.types import Abduction


class BatchedRectifier:
    """Its methods take batches on NumPy, and may change the searches in place.

    The library's own knowledge bases are asked without a callback: JAX never takes a program that
    has one from the compilation cache.
    """

    def __init__(self, knowledge: KnowledgeBase, once: bool) -> None:
        self._knowledge, self._once, self._abduce = knowledge, once, abduce_for(knowledge, once)
        self._propagates = propagates(knowledge)
        self._update = in_batches(partial(take_answer, knowledge, once=once))
        self._for_verdict, self._for_core = (
            in_batches(partial(self._by_propagation, with_core), costly=False)
            for with_core in (False, True)
        )
        self._call_back = in_batches(self._abduce, costly=False)

    def finish(self, instances: Instance, searches: Search) -> Solution:
        while len(rows := np.flatnonzero(self.propagate(instances, searches).budget > 0)):
            unfinished = take((instances, searches), rows)
            put(searches, rows, self._update(*unfinished, self._ask_solver(*unfinished)))
        return searches.result

    def propagate(self, instances: Instance, searches: Search) -> Search:
        """Take each search as far as it gets without the host's solver."""
        rows = np.flatnonzero((searches.budget > 0) & self._propagates)
        while len(rows):
            settled, refuted = self._advance(self._for_verdict, instances, searches, rows)
            # A core takes a second propagation, which few rows need.
            if (again := refuted & ~settled).any():
                settled[again] = self._advance(self._for_core, instances, searches, rows[again])[0]
            rows = rows[settled & (searches.budget[rows] > 0)]
        return searches

    def _advance(
        self, program: Callable[..., Any], instances: Instance, searches: Search, rows: np.ndarray
    ) -> tuple[Bool[np.ndarray, "rows"], Bool[np.ndarray, "rows"]]:
        settled, refuted, following = program(*take((instances, searches), rows))
        put(searches, rows, following)
        return settled, refuted

    def _by_propagation(
        self, with_core: bool, instance: Instance, search: Search
    ) -> tuple[Bool[Array, ""], Bool[Array, ""], Search]:
        """Whether it settles the next call, whether it refutes that, and the search after it."""
        abduce: Any = self._abduce if with_core else without_cores(self._abduce)
        answer = abduce.on_device(instance, search.kept, search.budget)
        lacks_core = answer.core.any() & (not with_core and not self._once)
        settled = answer.propagated & ~lacks_core
        following = take_answer(self._knowledge, instance, search, answer, self._once)
        following = jax.tree.map(partial(jnp.where, settled), following, search)
        return settled, answer.status == Status.INFEASIBLE, following

    def _ask_solver(self, instances: Instance, searches: Search) -> Abduction:
        instances = instances._replace(givens=instances.givens.astype(np.int32))
        kept, budget = (
            np.asarray(searches.kept),
            call_budget(searches, self._once).astype(np.float32),
        )
        if not isinstance(self._abduce, Abduce):
            return self._call_back(instances, kept, budget)
        instances = self._abduce.needed_of(instances)
        answers = unanswered(*kept.shape)  # in fixed types, whatever a user's solver returns
        put(answers, slice(None), self._abduce.on_host(instances, kept, budget))
        return answers
