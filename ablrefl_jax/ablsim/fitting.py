"""`fit_from_results`: from a plain function and examples to a trained classifier, in one call."""

import warnings
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import flax.linen as nn
import numpy as np
from jaxtyping import Int
from numpy.typing import ArrayLike

from ablrefl_jax.ablsim.candidates import UNDECIDED, Abducer, ResultOf
from ablrefl_jax.ablsim.classifiers import RowClassifier
from ablrefl_jax.ablsim.learner import learner_from_results, unused_examples
from ablrefl_jax.arrays import fingerprint
from ablrefl_jax.constants import BLANK
from ablrefl_jax.errors import InputError
from ablrefl_jax.networks.images import SymbolReader
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.training.config import ABLSIM_SETTINGS, TrainConfig, applicable_settings
from ablrefl_jax.training.learner import describe
from ablrefl_jax.training.loop import train
from ablrefl_jax.training.optimisers import Optimiser, split_optimiser
from ablrefl_jax.training.probing import probe_module

if TYPE_CHECKING:
    from ablrefl_jax.training.runs import Run

SOURCE = "given to fit_from_results"
DEFAULTS: dict[str, Any] = {
    "steps": 400,
    "batch_size": 128,
    "learning_rate": 0.01,
    "optimiser": "muon",
}
_TOLERABLE_SHARE = 0.05


class Perception(NamedTuple):
    classifier: nn.Module | None  # None if `load` was not given it
    params: Params
    unused: dict[str, int]  # of the examples drawn: no_candidate, past_budget, and cut
    shape: tuple[int, ...]  # of one input

    def predict(self, inputs: ArrayLike) -> Int[np.ndarray, "*batch"]:
        """The likeliest symbol of each input."""
        if self.classifier is None:
            raise InputError("this run has no record of its classifier: give load network=")
        array = np.asarray(inputs, np.float32)
        if (
            array.shape[array.ndim - len(self.shape) :] != self.shape
            or not np.isfinite(array).all()
        ):
            raise ValueError(f"each input must be finite, with the shape {self.shape}")
        logits, _ = self.classifier.apply({"params": self.params}, array)
        return np.asarray(logits).argmax(-1)


def fit_from_results(
    knowledge: ResultOf | Abducer,
    symbols: int,
    inputs: ArrayLike,
    results: Sequence[Hashable],
    *,
    lengths: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    classifier: nn.Module | None = None,
    params: Params = None,
    optimiser: Optimiser = None,
    time_limit: float | None = None,
    out: str | Path | None = None,
    **settings: Any,
) -> Perception:
    """Learn the `symbols` of `inputs`, shaped (examples, positions, ...), from their `results`.

    `labels` holds the symbols of a few examples, and BLANK for the others. `classifier` maps
    inputs to logits and features; the default is a `RowClassifier` for vectors, and else a
    `SymbolReader`. The other arguments are as for `fit`.
    """
    array, results = np.asarray(inputs), list(results)
    if array.ndim < 3 or not 0 < len(array) == len(results) or not np.isfinite(array).all():
        raise ValueError("inputs must be finite, (examples, positions, ...), with a result each")
    if not all(isinstance(result, Hashable) for result in results):
        raise ValueError("each result must be one number, text or tuple, not a list or array")
    count, positions = array.shape[:2]
    sizes = np.broadcast_to(positions if lengths is None else lengths, count).astype(np.int32)
    real = np.arange(positions) < sizes[:, None]
    known = np.where(real, BLANK if labels is None else np.reshape(labels, real.shape), BLANK)
    if sizes.min() < 1 or sizes.max() > positions:
        raise ValueError(f"lengths must be from 1 to {positions}")
    partly = (known != BLANK).any(-1) & ((known != BLANK) != real).any(-1)
    if partly.any() or not np.isin(known, range(BLANK, symbols)).all():
        raise ValueError(f"an example's labels are all BLANK, or all from 0 to {symbols - 1}")
    facts = {} if classifier else _facts_of(symbols, array[real])
    model = classifier or _default_classifier(**facts)
    abducer = knowledge if isinstance(knowledge, Abducer) else Abducer(knowledge, symbols)
    for row in np.flatnonzero(known[:, 0] != BLANK):
        own = abducer.result_of(tuple(known[row, : sizes[row]].astype(int).tolist()))
        if own is not UNDECIDED and own != results[row]:
            raise ValueError(f"the labels of example {row} give {own!r}, not {results[row]!r}")

    settings, descent = split_optimiser(optimiser, settings)
    has_beam = settings.get("method", "similarity") == "similarity"
    own_settings = ABLSIM_SETTINGS if has_beam else ["method"]
    applicable = applicable_settings("fit_from_results", settings, own_settings)
    config = TrainConfig(**DEFAULTS | settings)
    learner = learner_from_results(
        config,
        lambda key: model.init(key, array[0])["params"],
        lambda params, inputs, _: model.apply({"params": params}, inputs),  # type: ignore[arg-type,return-value]
        abducer,
        array.__getitem__,
        sizes,
        results,
        known.astype(np.int32),
    )
    if out is not None:
        digest = fingerprint((array, sizes, known, _behaviour(abducer, symbols, results, sizes)))
        labelled = int(np.sum(known[:, 0] != BLANK))
        learner = learner._replace(
            description=describe(SOURCE, count, labelled, digest, settings=applicable),
            probes={  # an abducer's limits and forms show in its counts
                "abducer": abducer.counts(results[:64], sizes[:64].tolist()).tolist(),
                "classifier": probe_module(model, array[0]) if classifier else "default",
            },
            problem={"shape": array.shape[2:], **({} if classifier else {"default": facts})},
        )
    trained = train(learner, config, out, params=params, optimiser=descent, time_limit=time_limit)
    unused = unused_examples(trained.history)
    share = (unused["no_candidate"] + unused["past_budget"]) / (trained.step * config.batch_size)
    if share > _TOLERABLE_SHARE:
        warnings.warn(f"{share:.0%} of the examples drawn taught nothing: {unused}", stacklevel=2)
    return Perception(model, trained.params, unused, array.shape[2:])


def load_perception(run: "Run", classifier: nn.Module | None) -> Perception:
    problem = run.problem()
    if classifier is None and "default" in problem:
        classifier = _default_classifier(**problem["default"])
    shape = tuple(np.asarray(problem.get("shape", []), int).tolist())
    return Perception(classifier, run.params(), unused_examples(run.metrics()), shape)


def _behaviour(abducer: Abducer, symbols: int, results: list[Any], sizes: np.ndarray) -> np.ndarray:
    """The results, and what the function makes of some symbols, which stands in for it."""
    probes = np.random.default_rng(0).integers(symbols, size=(256, sizes.max())).tolist()
    answers = [abducer.result_of(tuple(probe)) for probe in probes]
    text = repr([results, [... if x is UNDECIDED else x for x in answers]])
    return np.frombuffer(text.encode(), np.uint8)


def _facts_of(symbols: int, items: np.ndarray) -> dict[str, Any]:
    """What the default classifier is built from."""
    if items.ndim == 2:
        deviations = np.where(items.std(0) > 0, items.std(0), 1)
        return {"symbols": symbols, "scale": np.stack([items.mean(0), deviations])}
    if items.shape[1:] != (28, 28):
        raise ValueError(f"give a classifier for inputs of the shape {items.shape[1:]}")
    return {"symbols": symbols}


def _default_classifier(symbols: int, scale: np.ndarray | None = None) -> nn.Module:
    if scale is None:
        return SymbolReader(int(symbols))
    return RowClassifier(int(symbols), *map(tuple, scale.tolist()))
