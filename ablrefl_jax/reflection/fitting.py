"""From rules and example instances to a trained reflective solver, in one call."""

from pathlib import Path
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from ablrefl_jax.arrays import fingerprint, take
from ablrefl_jax.constants import BLANK
from ablrefl_jax.networks.proposal import Network, Params
from ablrefl_jax.progress import ignore
from ablrefl_jax.reflection.learner import from_reading, from_solver, reflective_learner
from ablrefl_jax.reflection.pipeline import make_pipeline, settings_of
from ablrefl_jax.reflection.records import probe_parts, problem_arrays
from ablrefl_jax.reflection.solver import ReflectiveSolver, make_solver
from ablrefl_jax.reflection.solving import on_numpy
from ablrefl_jax.reflection.terms import Term, chain
from ablrefl_jax.rules.types import Instance, Rules
from ablrefl_jax.solvers.knowledge import KnowledgeBase
from ablrefl_jax.training.config import (
    OWN,
    RECURRENCE_SETTINGS,
    REFLECTION_SETTINGS,
    TrainConfig,
    applicable_settings,
)
from ablrefl_jax.training.data import Batch, batch_sampler, is_labelled, shuffled
from ablrefl_jax.training.learner import describe
from ablrefl_jax.training.loop import Report, train
from ablrefl_jax.training.optimisers import Optimiser, split_optimiser

SOURCE = "given to fit"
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


def fit(
    rules: Rules | KnowledgeBase,
    instances: Instance,
    labels: ArrayLike | None = None,
    *,
    network: Network | None = None,
    params: Params = None,
    optimiser: Optimiser = None,
    loss: Term | None = None,
    estimator: Term | None = None,
    time_limit: float | None = None,
    out: str | Path | None = None,
    report: Report = ignore,
    **settings: Any,
) -> ReflectiveSolver:
    """Train on a batch of instances. Those without a label are solver-labelled.

    `rules` are the instances' shared rules, their stacked `instances.rules`, or your own knowledge
    base, which needs your own `network` too. `settings` are those of `ablrefl train`, such as
    `steps`, `seed`, `width` and `rounds`. One that does not apply is refused. `optimiser` is a name
    or one of Optax's, `loss` is one more term, and `estimator` replaces `reinforce`.
    `params`, `time_limit` and `out` are as for `train`; a run folder refuses other parts.
    """
    examples = _examples(instances, labels)
    settings, optimiser = split_optimiser(optimiser, settings)
    config, applicable = _configure(rules, network, params, estimator, settings)
    staged, knowledge, *_ = make_pipeline(rules, network, config)
    described = rules if isinstance(rules, Rules) else None
    first = take(examples.instances, 0)
    num_values = described.num_values if described else _count_values(staged, first)
    _check_values(examples, num_values)

    learner = reflective_learner(
        config,
        staged,
        knowledge,
        batch_sampler(shuffled(examples, config.seed), config.batch_size, config.seed),
        from_solver(config, described, examples),
        from_reading(described),
        loss or chain(),
        estimator=estimator,
    )
    if out is not None:
        terms = {name: x for name, x in (("loss", loss), ("estimator", estimator)) if x is not None}
        description = describe(
            SOURCE,
            len(examples.labels),
            int(is_labelled(examples).sum()),
            fingerprint((examples, described)),
            settings=applicable,
            given=list(terms),
            network=settings_of(network, rules),
        )
        learner = learner._replace(
            description=description,
            probes=probe_parts(
                network, staged, rules, knowledge, terms, examples, num_values, config.steps
            ),
            problem=problem_arrays(described, first),
        )
    options: Any = {"optimiser": optimiser, "time_limit": time_limit, "report": report}
    params = train(learner, config, out, params=params, **options).params
    return make_solver(rules, network, params, config)


def _examples(instances: Instance, labels: ArrayLike | None) -> Batch:
    instances = on_numpy(instances)
    if instances.givens.ndim != 2 or not len(instances.givens):
        raise ValueError("fit takes a batch of instances; see stack_instances")
    targets: Any = np.full(instances.givens.shape, BLANK) if labels is None else np.asarray(labels)
    if targets.shape != instances.givens.shape:
        raise ValueError(f"labels have the shape {targets.shape}, not {instances.givens.shape}")
    return Batch(instances, targets)


def _configure(
    rules: Rules | KnowledgeBase,
    network: Network | None,
    params: Params,
    estimator: Term | None,
    settings: dict[str, Any],
) -> tuple[TrainConfig, list[str]]:
    """The configuration, and the names of the settings that apply to this call."""
    defaults: dict[str, Any] = dict(DEFAULTS)
    names = [x for x in (*REFLECTION_SETTINGS, "max_rounds") if x != "samples" or not estimator]
    if isinstance(rules, Rules):
        names += ["bonus"]
    if network is None:
        has_objective = isinstance(rules, Rules) and np.any(rules.objective)
        defaults |= _COMPACT_UNDER_OBJECTIVE if has_objective else _COMPACT
        defaults |= _width_of(params)
        names += ["width", "rounds"]
    if (defaults | settings).get("max_rounds"):
        names += ["rounds", *RECURRENCE_SETTINGS]
    applicable = applicable_settings("fit", settings, dict.fromkeys(names))
    return TrainConfig(body=OWN if network else "compact", **defaults | settings), applicable


def _width_of(params: Params) -> dict[str, int]:
    try:
        return {"width": np.shape(params["body"]["embed"]["kernel"])[-1]}
    except (TypeError, KeyError, IndexError):
        return {}  # there are none, or `train` will refuse them as another network's


def _count_values(network: Network, instance: Instance) -> int:
    def logits(key: Any) -> Any:
        return network.apply(network.init(key, instance), instance, key).logits

    return jax.eval_shape(logits, jax.random.key(0)).shape[-1]


def _check_values(examples: Batch, num_values: int) -> None:
    instances = examples.instances
    for name, values in (("givens", instances.givens), ("labels", examples.labels)):
        for row, place in np.argwhere(~np.isin(values, range(BLANK, num_values)))[:1]:
            raise ValueError(
                f"{name} count from 0 to {num_values - 1}, with BLANK (−1) for none, but example "
                f"{row} has {values[row, place]} at position {place}"
            )
    if not all(
        np.isfinite(x).all() for x in jax.tree.leaves((instances.features, instances.inputs))
    ):
        raise ValueError("the instances' features and inputs must be finite")
