"""A trained network with all that it needs to solve: what `fit` and `load` return."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from ablrefl_jax.networks.proposal import Network, Params, Proposal
from ablrefl_jax.reflection.options import SolveOptions
from ablrefl_jax.reflection.pipeline import (
    REPRODUCIBLE,
    Pipeline,
    make_pipeline,
    settings_of,
    with_architecture,
)
from ablrefl_jax.reflection.repairs import Repair
from ablrefl_jax.reflection.solution import Solution
from ablrefl_jax.reflection.solving import on_numpy, propose, solve
from ablrefl_jax.rules.types import Instance, Rules
from ablrefl_jax.solvers.knowledge import KnowledgeBase
from ablrefl_jax.training.config import TrainConfig

MakePipeline = Callable[[TrainConfig, Params, SolveOptions, Instance | None], Pipeline]
"""For these instances; or, given None, for those of the usual size."""


@dataclasses.dataclass(frozen=True, eq=False)
class ReflectiveSolver:
    """Its methods take one instance or a batch, and the options of `ablrefl solve` by name."""

    config: TrainConfig
    params: Params = dataclasses.field(repr=False)
    make_pipeline: MakePipeline = dataclasses.field(repr=False)
    options: SolveOptions = REPRODUCIBLE
    rules: Rules | None = dataclasses.field(default=None, repr=False)  # those given to `fit`
    trained_on: Mapping[str, Any] = dataclasses.field(default_factory=dict, repr=False)
    quick_rounds: int | None = None  # what `solve` runs, where more would cost more than they spare

    @property
    def network(self) -> Network:
        """As it was trained, and as `propose` runs it."""
        return self.pipeline().network

    @property
    def knowledge(self) -> KnowledgeBase:
        return self.pipeline().knowledge

    def pipeline(self, instances: Instance | None = None, **options: Any) -> Pipeline:
        instances = None if instances is None else on_numpy(instances)
        chosen, config = dataclasses.replace(self.options, **options), self.config
        if chosen.max_rounds is not None:
            config = dataclasses.replace(config, max_rounds=chosen.max_rounds)
        return self.make_pipeline(config, self.params, chosen, instances)

    def propose(self, instances: Instance, max_rounds: int | None = None) -> Proposal:
        network = self.pipeline(instances, max_rounds=max_rounds or self.options.max_rounds).network
        return propose(network, self.params, instances)

    def solve(
        self,
        instances: Instance,
        once: bool | None = None,
        repair: Repair | None = None,
        **options: Any,
    ) -> Solution:
        """Propose, flag and repair: by default until the answer is checked or time runs out."""
        solver = self.with_options(**options, **({} if once is None else {"once": bool(once)}))
        chosen = solver.options
        is_default = not (chosen.once or chosen.max_rounds or repair)
        if self.quick_rounds and chosen.propagation and is_default:
            quick = dataclasses.replace(self.config, rounds=self.quick_rounds, max_rounds=None)
            solver = dataclasses.replace(solver, config=quick)
        network, knowledge, own_repair, flag = solver.pipeline(instances)
        return solve(network, self.params, knowledge, instances, repair or own_repair, flag)

    def with_options(self, **options: Any) -> "ReflectiveSolver":
        return dataclasses.replace(self, options=dataclasses.replace(self.options, **options))


def make_solver(
    rules: Rules | KnowledgeBase,
    network: Network | None,
    params: Params,
    config: TrainConfig | None = None,
) -> ReflectiveSolver:
    """For a network that you have trained yourself.

    Under an objective, `config.keep` is the share left unflagged. For `max_rounds`, a network that
    is not the library's counts `config.rounds` for each `advance`, and by default one.
    """
    config = config or TrainConfig(rounds=1, steps=1, batch_size=2, learning_rate=1)
    if architecture := settings_of(network, rules):  # as `load` would build it
        network, config = None, with_architecture(config, architecture)

    def pipeline(config: TrainConfig, _: Params, options: SolveOptions, __: Any) -> Pipeline:
        return make_pipeline(rules, network, config, options)

    return ReflectiveSolver(
        config, params, pipeline, rules=rules if isinstance(rules, Rules) else None
    )
