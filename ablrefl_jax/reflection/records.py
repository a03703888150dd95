"""What the run folder of a `fit` records of its problem and of the caller's own parts."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from ablrefl_jax.arrays import take
from ablrefl_jax.constants import BLANK
from ablrefl_jax.networks.proposal import Network, Params
from ablrefl_jax.reflection.step import run_forward
from ablrefl_jax.reflection.terms import Term, chain
from ablrefl_jax.rules.saving import rules_from_arrays, rules_to_arrays
from ablrefl_jax.rules.types import Instance, Rules
from ablrefl_jax.solvers.errors import with_own_errors
from ablrefl_jax.solvers.knowledge import KnowledgeBase
from ablrefl_jax.training.data import Batch
from ablrefl_jax.training.probing import Figures, probe_network, summary
from ablrefl_jax.training.step import init_train_state

_INSTANCES = 8
_SHOWN_SHARES = (0.0, 0.05, 0.2, 0.5, 0.9, 1.0)


def problem_arrays(rules: Rules | None, example: Instance) -> dict[str, Any]:
    """The rules, and one instance if it is of plain arrays. Of stacked rules, the first will do."""
    fields = {k: x for k, x in example._asdict().items() if x is not None and k != "rules"}
    arrays = {"instance": fields} if all(isinstance(x, np.ndarray) for x in fields.values()) else {}
    if rules is not None:
        arrays["rules"] = rules_to_arrays(
            take(rules, slice(1)) if rules.domains.ndim > 2 else rules
        )
    return arrays


def saved_problem(arrays: dict[str, Any]) -> tuple[Rules | None, Instance | None]:
    rules = rules_from_arrays(arrays["rules"]) if "rules" in arrays else None
    example = Instance(**arrays["instance"]) if "instance" in arrays else None
    if example is not None and rules is not None and rules.domains.ndim > 2:
        example = example._replace(rules=take(rules, 0))
    return rules, example


def probe_parts(
    own_network: Network | None,
    network: Network,
    rules: Rules | KnowledgeBase,
    knowledge: KnowledgeBase,
    terms: dict[str, Term],
    examples: Batch,
    num_values: int,
    steps: int,
) -> dict[str, Figures]:
    examples = take(examples, slice(_INSTANCES))
    probes = {
        name: _probe_term(chain(x), network, knowledge, examples, steps)
        for name, x in terms.items()
    }
    if own_network is not None:
        probes["network"] = probe_own_network(own_network, take(examples.instances, 0))
    if rules is knowledge:
        probes["knowledge base"] = _probe_knowledge(knowledge, examples, num_values)
    return probes


def probe_own_network(network: Network, instance: Instance) -> Figures:
    def run(params: Params, key: Any) -> list[Any]:
        proposals = [network.apply(params, instance, key)]
        if network.train is not None:
            proposals.append(network.train(params, instance, key))
        if network.advance is not None and network.read is not None:
            state = network.advance(params, instance, key, None)
            state = network.advance(params, instance, key, state)
            proposals.append(network.read(params, instance, state))
        return [proposal._replace(effort=None) for proposal in proposals]

    return probe_network(lambda key: network.init(key, instance), run)


def _probe_term(
    term: Term, network: Network, knowledge: KnowledgeBase, batch: Batch, steps: int
) -> Figures:
    """Of its loss through the run, on a scale at which a small weight shows too."""

    def run(params: Params, key: Any) -> Any:
        state = init_train_state(params, optax.identity())
        forward = run_forward(network, knowledge, state, batch, key)[0]
        forward = forward._replace(mask=batch.instances.open)
        times = jnp.linspace(0, steps - 1, 5).astype(jnp.int32)
        losses = jax.lax.map(lambda step: term(forward._replace(step=step))[0], times)
        return list(jnp.arcsinh(1e4 * losses))

    return probe_network(lambda key: network.init(key, take(batch.instances, 0)), run)


def _probe_knowledge(knowledge: KnowledgeBase, examples: Batch, num_values: int) -> Figures:
    """Of its verdicts and scores, on parts of the labels and on random values.

    Its own solutions would not do, since a solver may choose others the next time.
    """
    (instances, labels), generator = examples, np.random.default_rng(0)
    shape = (len(_SHOWN_SHARES), *labels.shape)
    shown = generator.random(shape) < np.reshape(_SHOWN_SHARES, (-1, 1, 1))
    guesses = generator.integers(num_values, size=shape)
    values = np.concatenate([np.where(shown, x, BLANK) for x in (labels, guesses)])
    values = np.where(instances.open, values, instances.givens).astype(np.int32)

    def judge(instance: Instance, assignments: Any) -> Any:
        functions = filter(None, (knowledge.breaks, knowledge.score, knowledge.value))
        return [jax.vmap(partial(function, instance))(assignments) for function in functions]

    return summary(with_own_errors(jax.jit(jax.vmap(judge, (0, 1))))(instances, values))
