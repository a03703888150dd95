"""From rules and settings to the parts that `solve` takes."""

import dataclasses
from functools import partial
from typing import Any, NamedTuple

from ablrefl_jax.arrays import fingerprint
from ablrefl_jax.compiling import built_once
from ablrefl_jax.errors import InputError
from ablrefl_jax.networks.bodies import CandidateBody, CellBody
from ablrefl_jax.networks.model import StandardHeads, make_network
from ablrefl_jax.networks.proposal import Network
from ablrefl_jax.networks.recurrence import UntilValid, run_until_valid
from ablrefl_jax.reflection.options import SolveOptions
from ablrefl_jax.reflection.readings import search_readings, with_reading
from ablrefl_jax.reflection.rectification import Search
from ablrefl_jax.reflection.repairs import Repair, one_call
from ablrefl_jax.reflection.solution import Solution
from ablrefl_jax.reflection.solving import Flag, by_rank, by_sign, default_repair
from ablrefl_jax.rules.types import Instance, Rules
from ablrefl_jax.solvers.knowledge import (
    KnowledgeBase,
    make_knowledge_base,
    rules_judged_by,
    solver_for,
)
from ablrefl_jax.training.config import TrainConfig

BODIES = {"compact": CandidateBody, "paper": CellBody}
REPRODUCIBLE = SolveOptions(time_limit=None)
"""The solver's limit is then on its work, so an answer does not depend on the clock."""


class Pipeline(NamedTuple):
    network: Network
    knowledge: Any  # a KnowledgeBase; None where the repair itself holds what is known
    repair: Repair
    flag: Flag = by_sign


def make_pipeline(
    rules: Rules | KnowledgeBase,
    network: Network | None,
    config: TrainConfig,
    options: SolveOptions = REPRODUCIBLE,
) -> Pipeline:
    """`network` is by default the one that `config` names."""
    if isinstance(rules, KnowledgeBase):
        if options.solver or options.time_limit or not options.propagation:
            raise InputError("your own knowledge base has its own solver and limits")
        knowledge = rules
    else:
        choices = config.bonus, options.solver, options.time_limit, options.propagation
        knowledge = built_once(_knowledge, rules, *choices)
    if network is None:
        if isinstance(rules, KnowledgeBase) or config.body not in BODIES:
            raise ValueError(
                "give a network: the default one needs Rules, and the settings of a run"
            )
        network = built_once(_network, rules, config.body, config.width, config.rounds)
    if config.stages > 1:
        if knowledge.value is not None:
            raise InputError("max-rounds halts at the first valid answer, so it suits no objective")
        schedule = config.stages, config.attempt_stages, config.restart
        network = run_until_valid(network, knowledge.breaks, *schedule)

    repair = default_repair(options.once, halt_early=options.max_rounds is None)
    if knowledge.value is not None:
        return Pipeline(network, knowledge, repair, by_rank(config.keep))
    if isinstance(rules, Rules):  # a solution must also fit what was perceived, if anything was
        search = search_readings(rules, options.time_limit or SolveOptions.time_limit)
        repair = _if_read(one_call.then(with_reading if options.once else search), repair)
    return Pipeline(network, knowledge, repair)


def _if_read(reading: Repair, otherwise: Repair) -> Repair:
    """One of two repairs that begin alike, by whether the network's proposals have a reading."""

    def finish(knowledge: KnowledgeBase, instances: Instance, searches: Search) -> Solution:
        chosen = otherwise if searches.result.reading is None else reading
        return chosen.finish(knowledge, instances, searches)

    return otherwise._replace(finish=finish)


def _knowledge(
    rules: Rules, bonus: str, solver: str | None, seconds: float | None, propagate: bool
) -> KnowledgeBase:
    make = partial(solver_for, name=solver, seconds=seconds) if solver or seconds else None
    return make_knowledge_base(rules, bonus=bonus, make_solver=make, propagate=propagate)


def _network(rules: Rules, body: str, width: int, rounds: int) -> Network:
    return make_network(rules, BODIES[body](width, rounds))


def settings_of(network: Network | None, rules: Rules | KnowledgeBase) -> dict[str, Any]:
    """The settings under which `make_pipeline` builds this very network; none, if it cannot."""
    if network is None or network.train or not isinstance(rules, Rules):
        return {}
    staged = network.apply if isinstance(network.apply, UntilValid) else None
    standard, halves = staged.once if staged else network.apply, staged or network
    names: dict[Any, str] = {kind: name for name, kind in BODIES.items()}
    if not isinstance(standard, StandardHeads) or type(standard.body) not in names:
        return {}
    used = [standard.rules, *([rules_judged_by(staged.breaks)] if staged else [])]
    if (halves.advance, halves.read) != standard.halves or not all(_same(x, rules) for x in used):
        return {}
    width, rounds = standard.body.width, standard.body.rounds
    settings = {"body": names[type(standard.body)], "width": width, "rounds": rounds}
    if staged is None:
        return settings | {"max_rounds": None}
    limits = {"max_rounds": staged.stages * rounds, "attempt_rounds": staged.attempt * rounds}
    return settings | limits | {"restart": staged.restart}


def _same(first: Rules | None, second: Rules) -> bool:
    """Under any stacked rules, each instance brings its own."""
    if first is not None and first.domains.ndim > 2 and second.domains.ndim > 2:
        return True
    return fingerprint(first) == fingerprint(second)


def with_architecture(config: TrainConfig, architecture: dict[str, Any]) -> TrainConfig:
    """The settings of a run that was given one of the library's networks as its own."""
    if config.stages > 1:  # its stages were counted in the rounds of the settings
        rounds = architecture["rounds"]
        architecture = architecture | {
            "max_rounds": config.stages * rounds,
            "attempt_rounds": config.attempt_stages * rounds,
            "restart": config.restart,
        }
    return dataclasses.replace(config, **architecture)
