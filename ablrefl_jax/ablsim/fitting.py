"""`fit_from_results`: from a plain function and examples to a trained classifier, in one call."""

import warnings
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Int
from numpy.typing import ArrayLike

from ablrefl_jax.ablsim.candidates import UNDECIDED, Abducer, ResultOf
from ablrefl_jax.ablsim.classifiers import RowClassifier
from ablrefl_jax.ablsim.learner import teach_from_results, unused_examples
from ablrefl_jax.arrays import fingerprint
from ablrefl_jax.constants import BLANK
from ablrefl_jax.networks.images import SymbolReader
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.training.config import TrainConfig, applicable_settings
from ablrefl_jax.training.loop import make_optimiser, train_to_the_end
from ablrefl_jax.training.probing import in_this_mode, probe_network
from ablrefl_jax.training.step import init_train_state

DEFAULTS = {"steps": 400, "batch_size": 128, "learning_rate": 0.01, "optimiser": "muon"}
_TOLERABLE_SHARE = 0.05


class Perception(NamedTuple):
    classifier: nn.Module
    params: Params
    unused: dict[str, int]  # of the examples drawn: no_candidate, past_budget, and cut
    shape: tuple[int, ...]  # of one input

    def predict(self, inputs: ArrayLike) -> Int[np.ndarray, "*batch"]:
        """The likeliest symbol of each input."""
        array = np.asarray(inputs, np.float32)
        if array.shape[-len(self.shape) :] != self.shape or not np.isfinite(array).all():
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
    out: str | Path | None = None,
    **settings: Any,
) -> Perception:
    """Learn the `symbols` of `inputs`, shaped (examples, positions, ...), from their `results`.

    `labels` holds the symbols of a few examples, and BLANK for the others. `classifier` maps
    inputs to logits and features; the default is a `RowClassifier` for vectors, and else a
    `SymbolReader`. `settings` and `out` are as for `fit`.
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
    model = classifier or _default_classifier(symbols, array[real])
    abducer = knowledge if isinstance(knowledge, Abducer) else Abducer(knowledge, symbols)
    for row in np.flatnonzero(known[:, 0] != BLANK):
        own = abducer.result_of(tuple(known[row, : sizes[row]].astype(int).tolist()))
        if own is not UNDECIDED and own != results[row]:
            raise ValueError(f"the labels of example {row} give {own!r}, not {results[row]!r}")

    chosen: Any = DEFAULTS | settings
    has_beam = chosen.get("method", "similarity") == "similarity"
    own_settings = ["method", "beam", "theta"] if has_beam else ["method"]
    applicable = applicable_settings("fit_from_results", settings, own_settings)
    config = TrainConfig(task="own", **chosen)
    batch_at, make_step = teach_from_results(
        config,
        lambda params, inputs, _: model.apply({"params": params}, inputs),  # type: ignore[arg-type,return-value]
        abducer,
        array.__getitem__,
        sizes,
        results,
        known.astype(np.int32),
    )
    optimiser = make_optimiser(config)
    history: list[dict[str, Any]] = []
    params = jax.jit(model.init)(jax.random.key(config.seed), array[0])["params"]
    # What the function makes of some symbols stands in for the function.
    probes = np.random.default_rng(0).integers(symbols, size=(256, sizes.max())).tolist()
    answers = [abducer.result_of(tuple(probe)) for probe in probes]
    text = repr([results, [... if x is UNDECIDED else x for x in answers]])
    written = np.frombuffer(text.encode(), np.uint8)
    parts: dict[str, Any] = {}
    if out is not None:  # its limits and forms show in its counts
        parts["abducer"] = abducer.counts(results[:64], sizes[:64].tolist()).tolist()
        parts["classifier"] = (
            "default"
            if classifier is None
            else probe_network(
                lambda key: model.init(key, array[0]),
                lambda params, _: model.apply(params, array[0]),
            )
        )
    description = {
        "source": "given to fit_from_results",
        "examples": count,
        "labelled": int(np.sum(known[:, 0] != BLANK)),
        "sha256": fingerprint((array, sizes, known, written)),
        "settings": applicable,
        "probes": in_this_mode(parts),
    }

    def report(step: int, metrics: dict[str, Any]) -> None:
        history.append({"step": len(history) + 1, **metrics})

    state = init_train_state(params, optimiser)
    params = train_to_the_end(
        config, make_step(optimiser), state, batch_at, out, description, report
    )
    if out is not None and jax.process_index() == 0:
        from ablrefl_jax.training.runs import Run

        history = Run(out).metrics()  # with the steps before any resumption
    unused = unused_examples(history)
    share = (unused["no_candidate"] + unused["past_budget"]) / (config.steps * config.batch_size)
    if share > _TOLERABLE_SHARE:
        warnings.warn(f"{share:.0%} of the examples drawn taught nothing: {unused}", stacklevel=2)
    return Perception(model, params, unused, array.shape[2:])


def _default_classifier(symbols: int, items: np.ndarray) -> nn.Module:
    if items.ndim == 2:
        deviations = np.where(items.std(0) > 0, items.std(0), 1)
        return RowClassifier(symbols, tuple(items.mean(0).tolist()), tuple(deviations.tolist()))
    if items.shape[1:] != (28, 28):
        raise ValueError(f"give a classifier for inputs of the shape {items.shape[1:]}")
    return SymbolReader(symbols)
