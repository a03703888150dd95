"""`fit_marginals`: learn a constrained Markov random field from example solutions, in one call."""

import warnings
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from numpy.typing import ArrayLike

from ablrefl_jax.arrays import fingerprint, take
from ablrefl_jax.constants import Status
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.rules.consistency import breaks_rules
from ablrefl_jax.rules.types import Rules
from ablrefl_jax.sampling.divergence import contrastive_divergence
from ablrefl_jax.sampling.layouts import Logits
from ablrefl_jax.sampling.resampling import Sampler, corrected_nelson, partial_rejection
from ablrefl_jax.training.config import TrainConfig, applicable_settings
from ablrefl_jax.training.data import step_generator
from ablrefl_jax.training.loop import make_optimiser, train_to_the_end
from ablrefl_jax.training.probing import in_this_mode, probe_network, probe_sampler
from ablrefl_jax.training.step import Metrics, init_train_state, minimising

_PLAIN = {"steps": 400, "batch_size": 256, "samples": 256, "learning_rate": 0.1}
_UNDER_NETWORK = {"steps": 400, "batch_size": 32, "samples": 32, "learning_rate": 0.02}


class Field(NamedTuple):
    params: Params
    logits: Callable[..., Logits]  # of one input, if there is a network
    sampler: Sampler  # the one that it was trained with


def fit_marginals(
    rules: Rules,
    examples: ArrayLike,
    inputs: ArrayLike | None = None,
    *,
    network: nn.Module | None = None,
    sampler: Sampler | None = None,
    out: str | Path | None = None,
    report: Callable[[int, dict[str, Any]], None] = lambda step, metrics: None,
    **settings: Any,
) -> Field:
    """Maximise the likelihood of `examples`, which are solutions, by contrastive divergence.

    `network` maps each example's input to its logits; without one, all share a table. The sampler
    is `partial_rejection` if that finishes on these rules, and else `corrected_nelson`. `settings`
    and `out` are as for `fit`.
    """
    solutions = _checked(rules, examples)
    given = None if inputs is None else np.asarray(inputs)
    if (network is None) != (given is None) or (given is not None and len(given) != len(solutions)):
        raise ValueError("a network needs inputs, one for each example; and inputs need a network")
    chosen: Any = (_PLAIN if network is None else _UNDER_NETWORK) | settings
    applicable = applicable_settings("fit_marginals", settings, ["samples"])
    config = TrainConfig(task="own", **chosen)
    draw, optimiser = sampler or _sampler_for(rules), make_optimiser(config)

    def logits_of(params: Params, one_input: Any = None) -> Logits:
        logits: Any = params["table"] if network is None else network.apply(params, one_input)
        return logits.reshape(rules.domains.shape)

    def divergence(params: Params, seen: Array, one_input: Any, key: PRNGKeyArray) -> Any:
        logits = logits_of(params, one_input)
        drawn = draw(rules, logits, key, config.samples)
        return contrastive_divergence(logits, seen, drawn), jnp.mean(drawn.status == Status.SOLVED)

    def loss(params: Params, batch: Any, key: PRNGKeyArray) -> tuple[Array, Metrics]:
        seen, own = batch
        if network is None:
            value, finished = divergence(params, seen, None, key)
        else:
            keys = jax.random.split(key, len(seen))
            value, finished = jax.vmap(partial(divergence, params))(seen[:, None], own, keys)
        return value.mean(), {"finished": finished.mean()}

    def batch_at(number: int) -> Any:
        generator = step_generator(config.seed, number)
        return take((solutions, given), generator.integers(len(solutions), size=config.batch_size))

    first: Any = {"table": jnp.zeros(rules.domains.shape)}
    if network is not None and given is not None:
        first = jax.jit(network.init)(jax.random.key(config.seed), given[0])
    probes = {} if out is None else probe_sampler(draw, rules)
    if out is not None and network is not None and given is not None:
        one = given[0]
        probes["network"] = probe_network(
            lambda key: network.init(key, one), lambda params, _: network.apply(params, one)
        )
    description = {
        "source": "given to fit_marginals",
        "examples": len(solutions),
        "labelled": len(solutions),
        "sha256": fingerprint((solutions, given, rules)),
        "settings": applicable,
        "probes": in_this_mode(probes),
    }
    state = init_train_state(first, optimiser)
    finished: deque[float] = deque(maxlen=20)

    def watch(number: int, metrics: dict[str, Any]) -> None:
        finished.append(metrics["finished"])
        report(number, metrics)

    step = minimising(loss, optimiser)
    params = train_to_the_end(config, step, state, batch_at, out, description, watch)
    if finished and (share := np.mean(finished)) < 0.5:
        message = f"only {share:.0%} of the last samples finished; give a sampler with more rounds"
        warnings.warn(message, stacklevel=2)
    return Field(params, partial(logits_of, params), draw)


def _checked(rules: Rules, examples: ArrayLike) -> np.ndarray:
    solutions = np.asarray(examples)
    fits = solutions.shape[1:] == (rules.num_variables,) and len(solutions)
    if not fits or not np.isin(solutions, range(rules.num_values)).all():
        raise ValueError(f"examples must be rows of {rules.num_variables} values, counted from 0")
    solutions = solutions.astype(np.int32)
    for row in np.flatnonzero(jax.lax.map(partial(breaks_rules, rules), solutions))[:1]:
        raise ValueError(f"example {row} breaks the rules, so no logits make it likely")
    return solutions


def _sampler_for(rules: Rules) -> Sampler:
    for sampler in (partial_rejection, corrected_nelson):
        trial = jax.jit(partial(sampler, rules, count=64))
        if np.mean(trial(jnp.zeros(rules.domains.shape), jax.random.key(0)).status) >= 0.5:
            return sampler
    raise ValueError(
        "resampling does not finish on these rules; train a model for `decode` instead"
    )
