"""`fit_marginals`: learn a constrained Markov random field from example solutions, in one call."""

import importlib.metadata
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray
from numpy.typing import ArrayLike

from ablrefl_jax.arrays import Array, fingerprint, take
from ablrefl_jax.constants import Status
from ablrefl_jax.errors import InputError
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.progress import ignore
from ablrefl_jax.rules.consistency import breaks_rules
from ablrefl_jax.rules.types import Rules
from ablrefl_jax.sampling import resampling
from ablrefl_jax.sampling.divergence import contrastive_divergence
from ablrefl_jax.sampling.layouts import Logits
from ablrefl_jax.sampling.resampling import Sampler, corrected_nelson, partial_rejection
from ablrefl_jax.training.config import TrainConfig, applicable_settings
from ablrefl_jax.training.data import step_generator
from ablrefl_jax.training.learner import Learner, describe
from ablrefl_jax.training.loop import Report, train
from ablrefl_jax.training.optimisers import Optimiser, split_optimiser
from ablrefl_jax.training.probing import probe_module, summary
from ablrefl_jax.training.step import Metrics, make_step

if TYPE_CHECKING:
    from ablrefl_jax.training.runs import Run

SOURCE = "given to fit_marginals"
_PLAIN: Any = {"steps": 400, "batch_size": 256, "samples": 256, "learning_rate": 0.1}
_UNDER_NETWORK: Any = {"steps": 400, "batch_size": 32, "samples": 32, "learning_rate": 0.02}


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
    params: Params = None,
    optimiser: Optimiser = None,
    time_limit: float | None = None,
    out: str | Path | None = None,
    report: Report = ignore,
    **settings: Any,
) -> Field:
    """Maximise the likelihood of `examples`, which are solutions, by contrastive divergence.

    `network` maps each example's input to its logits; without one, all share a table. The sampler
    is `partial_rejection` if that finishes on these rules, and else `corrected_nelson`. The other
    arguments are as for `fit`.
    """
    solutions = _checked(rules, examples)
    given = None if inputs is None else np.asarray(inputs)
    if (network is None) != (given is None) or (given is not None and len(given) != len(solutions)):
        raise ValueError("a network needs inputs, one for each example; and inputs need a network")
    settings, optimiser = split_optimiser(optimiser, settings)
    applicable = applicable_settings("fit_marginals", settings, ["samples"])
    config = TrainConfig(**(_PLAIN if network is None else _UNDER_NETWORK) | settings)
    draw, logits_of = sampler or _sampler_for(rules), partial(_logits, network, rules.domains.shape)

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

    def init(key: PRNGKeyArray) -> Params:
        if network is None:
            return {"table": jnp.zeros(rules.domains.shape)}
        return network.init(key, take(given, 0))

    learner, count = Learner(init, partial(make_step, loss), batch_at), len(solutions)
    if out is not None:
        digest, probes = fingerprint((solutions, given, rules)), _probe_sampler(draw, rules)
        if network is not None:
            probes["network"] = probe_module(network, take(given, 0))
        learner = learner._replace(
            description=describe(SOURCE, count, count, digest, settings=applicable),
            probes=probes,
            problem={"shape": rules.domains.shape},
        )
    options: Any = {"optimiser": optimiser, "time_limit": time_limit, "report": report}
    params, _, history = train(learner, config, out, params=params, **options)
    if history and (share := history[-1]["finished"]) < 0.5:
        message = f"only {share:.0%} of the last samples finished; give a sampler with more rounds"
        warnings.warn(message, stacklevel=2)
    return Field(params, partial(logits_of, params), draw)


def load_field(run: "Run", network: nn.Module | None, rules: Any) -> Field:
    """Its `sampler` is None unless the run names one of the library's."""
    params, shape = run.params(), run.problem().get("shape", rules and rules.domains.shape)
    sampler: Any = getattr(resampling, run.data.get("probes", {}).get("sampler", ""), None)
    return Field(params, partial(_logits, network, shape, params), sampler)


def _logits(network: nn.Module | None, shape: Any, params: Params, one_input: Any = None) -> Logits:
    if network is None and "table" not in params:
        raise InputError("this run was trained with your own network: give load network=")
    logits: Any = params["table"] if network is None else network.apply(params, one_input)
    return logits if shape is None else logits.reshape(shape)


def _probe_sampler(sampler: Sampler, rules: Rules) -> dict[str, Any]:
    """The library's own by name. Another's draws from one key may change between releases."""
    if getattr(sampler, "__module__", "").startswith("ablrefl_jax."):
        return {"sampler": sampler.__name__}
    logits: Any = np.random.default_rng(0).normal(size=rules.domains.shape).astype(np.float32)
    drawn = jax.jit(lambda key: sampler(rules, logits, key, 256))(jax.random.key(0))
    versions = " and ".join(f"{x} {importlib.metadata.version(x)}" for x in ("ablrefl_jax", "jax"))
    return {"sampler": "own", f"sampler under {versions}": summary(drawn)}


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
