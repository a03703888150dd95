"""From rules and example instances to a trained reflective solver, in one call."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from ablrefl_jax.arrays import fingerprint
from ablrefl_jax.constants import BLANK
from ablrefl_jax.networks.bodies import CandidateBody
from ablrefl_jax.networks.model import Network, make_network
from ablrefl_jax.networks.proposal import Params, Proposal
from ablrefl_jax.reflection.flags import reflect, top_flags
from ablrefl_jax.reflection.rectification import Rectified
from ablrefl_jax.reflection.solving import make_batch_solver, make_proposer
from ablrefl_jax.reflection.targets import solver_labelled_loss
from ablrefl_jax.rules.energy import rules_energy
from ablrefl_jax.rules.types import Instance, Rules
from ablrefl_jax.solvers.knowledge import KnowledgeBase, make_knowledge_base
from ablrefl_jax.training.config import TrainConfig, applicable_settings
from ablrefl_jax.training.data import batch_sampler, is_labelled
from ablrefl_jax.training.devices import data_mesh
from ablrefl_jax.training.loop import make_optimiser, train_to_the_end
from ablrefl_jax.training.probing import Figures, in_this_mode, probe_knowledge, probe_network
from ablrefl_jax.training.stages import for_inference, for_training
from ablrefl_jax.training.step import (
    Batch,
    UnlabelledLoss,
    init_train_state,
    make_train_step,
)

DEFAULTS = {
    "width": 16,
    "rounds": 8,
    "steps": 1800,
    "batch_size": 8,
    "learning_rate": 0.01,
    "keep": 0.5,
    "samples": 4,
}
# For the default network. The first valid intuition is not the best, so an objective has no use
# for `max_rounds`.
_COMPACT = {"optimiser": "muon", "max_rounds": 4096, "attempt_rounds": 128, "restart": True}
_COMPACT_UNDER_OBJECTIVE = {"optimiser": "muon", "rounds": 16}
_SHARE_WITHOUT_SOLVER = 0.3
_ENERGY_WEIGHT = 4.0  # at 1, the scatter of the solver's targets undoes what colouring has learned


class ReflectiveSolver:
    """A trained network with its knowledge base. Methods take one instance, or a batch."""

    def __init__(
        self, network: Network, knowledge: KnowledgeBase, params: Params, config: TrainConfig
    ) -> None:
        self.network, self.knowledge, self.params = network, knowledge, params
        self.apply = for_inference(network, knowledge, config)

        def flag(instance: Instance, proposal: Proposal) -> Array:
            if knowledge.value is None:
                return reflect(proposal)
            return top_flags(proposal.flag_logits, instance.open, config.keep)

        self._propose = make_proposer(self.apply, params)
        self._solve = [
            make_batch_solver(self.apply, params, knowledge, x, flag) for x in (False, True)
        ]

    def propose(self, instances: Instance) -> Proposal:
        return _on_batch(self._propose, instances)

    def solve(self, instances: Instance, once: bool = False) -> Rectified:
        """Propose, reflect and `rectify`. Under an objective the answer is not proved best."""
        return _on_batch(self._solve[bool(once)], instances)[1]


def _on_batch(function: Callable[[Instance], Any], instances: Instance) -> Any:
    instances = jax.tree.map(np.asarray, instances)
    if instances.givens.ndim > 1:
        return function(instances)
    return jax.tree.map(lambda x: x[0], function(jax.tree.map(lambda x: x[None], instances)))


def fit(
    rules: Rules | KnowledgeBase,
    instances: Instance,
    labels: Int[np.ndarray, "batch variables"] | None = None,
    *,
    network: Network | None = None,
    out: str | Path | None = None,
    report: Callable[[int, dict[str, Any]], None] = lambda step, metrics: None,
    **settings: Any,
) -> ReflectiveSolver:
    """Train on a batch of instances. Those without a label are solver-labelled.

    `rules` are the instances' shared rules, their stacked `instances.rules`, or your own knowledge
    base, which needs your own `network` too. `settings` are those of `ablrefl train`, such as
    `steps`, `seed`, `width` and `rounds`. One that does not apply is refused. With `out`, a run
    folder is kept, and the same call resumes it or loads it; another network or knowledge base is
    refused there.
    """
    instances = jax.tree.map(np.asarray, instances)
    if instances.givens.ndim != 2 or not len(instances.givens):
        raise ValueError("fit takes a batch of instances; see stack_instances")
    targets: Any = np.full(instances.givens.shape, BLANK) if labels is None else np.asarray(labels)
    if targets.shape != instances.givens.shape:
        raise ValueError(f"labels have the shape {targets.shape}, not {instances.givens.shape}")
    examples = Batch(instances, targets)
    if isinstance(rules, KnowledgeBase):
        described, has_objective = None, rules.value is not None
    else:
        described, has_objective = rules, bool(np.any(rules.objective))
    compact: Any = _COMPACT_UNDER_OBJECTIVE if has_objective else _COMPACT
    chosen: Any = DEFAULTS | (compact if network is None else {}) | settings
    applicable = applicable_settings("fit", settings, _own_settings(described, network, chosen))
    config = TrainConfig(task="own", body="compact" if network is None else "own", **chosen)
    if isinstance(rules, KnowledgeBase):
        knowledge = rules
    else:
        knowledge = make_knowledge_base(rules, bonus=config.bonus)
    if network is None:
        if described is None:
            raise ValueError(
                "the default network reads Rules; with a knowledge base, give a network"
            )
        network = make_network(described, CandidateBody(config.width, config.rounds))

    first, key = jax.tree.map(lambda x: x[0], instances), jax.random.key(config.seed)
    params = jax.jit(network.init)(key, first)
    num_values = jax.eval_shape(network.apply, params, first, key).logits.shape[-1]
    _check_values(examples, num_values)

    optimiser = make_optimiser(config)
    step = make_train_step(
        for_training(network, knowledge, config),
        knowledge,
        optimiser,
        config.keep,
        config.samples,
        config.reflection_weight,
        None if is_labelled(examples).all() else _unlabelled_loss(knowledge, described, config),
        in_turn=1,
        mesh=data_mesh(),
    )
    probes = {}
    if out is not None and config.body == "own":
        probes["network"] = _probe(network, first)
    if out is not None and described is None:
        probes["knowledge base"] = probe_knowledge(knowledge, examples, num_values)
    description = {
        "source": "given to fit",
        "examples": len(examples.labels),
        "labelled": int(is_labelled(examples).sum()),
        "sha256": fingerprint((examples, described)),
        "settings": applicable,
        "probes": in_this_mode(probes),
    }
    state = init_train_state(params, optimiser)
    batch_at = batch_sampler(examples, config.batch_size, config.seed)
    params = train_to_the_end(config, step, state, batch_at, out, description, report)
    return ReflectiveSolver(network, knowledge, params, config)


def _own_settings(
    rules: Rules | None, network: Network | None, chosen: dict[str, Any]
) -> list[str]:
    names, goes_on = (
        ["keep", "samples", "reflection_weight", "max_rounds"],
        chosen.get("max_rounds"),
    )
    if rules is not None:
        names += ["bonus"]
    if network is None:
        names += ["width"]
    if network is None or goes_on:
        names += ["rounds"]
    if goes_on:
        names += ["attempt_rounds", "restart"]
    return names


def _check_values(examples: Batch, num_values: int) -> None:
    for name, values in (("givens", examples.instances.givens), ("labels", examples.labels)):
        for row, place in np.argwhere(~np.isin(values, range(BLANK, num_values)))[:1]:
            raise ValueError(
                f"{name} count from 0 to {num_values - 1}, with BLANK (−1) for none, but example "
                f"{row} has {values[row, place]} at position {place}"
            )
    features = examples.instances.features
    if not all(np.isfinite(x).all() for x in jax.tree.leaves(features)):
        raise ValueError("the instances' features must be finite")


def _probe(network: Network, instance: Instance) -> Figures:
    def run(params: Params, key: Any) -> list[Proposal]:
        proposals = [network.apply(params, instance, key)]
        if network.advance is not None and network.read is not None:
            state = network.advance(params, instance, key, None)
            proposals.append(
                network.read(params, instance, network.advance(params, instance, key, state))
            )
        return proposals

    return probe_network(lambda key: network.init(key, instance), run)


def _unlabelled_loss(
    knowledge: KnowledgeBase, rules: Rules | None, config: TrainConfig
) -> UnlabelledLoss:
    def loss(instance: Instance, proposal: Proposal, step: Array) -> Array:
        def by_solver() -> Array:
            return solver_labelled_loss(knowledge, instance, proposal)

        if rules is None or knowledge.value is not None:
            return by_solver()
        # Until the network breaks the rules' symmetry, the nearest solution is a random one.
        begun = step >= _SHARE_WITHOUT_SOLVER * config.steps
        energy = rules_energy(instance.own_rules_or(rules), proposal.logits)
        return _ENERGY_WEIGHT * energy + jax.lax.cond(
            begun, by_solver, lambda: jnp.zeros_like(energy)
        )

    return loss
