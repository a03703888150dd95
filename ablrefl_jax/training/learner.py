"""What the loop needs in order to train anything."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import optax
from jaxtyping import PRNGKeyArray, PyTree

from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.training.step import TrainStep

Row = dict[str, float]
"""Means of the metrics over some steps."""


def _every_metric(row: Row) -> str:
    return ", ".join(
        f"{name} {x:.3g}" for name, x in row.items() if name not in ("step", "seconds")
    )


class Learner(NamedTuple):
    init: Callable[[PRNGKeyArray], Params]
    make_step: Callable[[optax.GradientTransformation], TrainStep]
    batch_at: Callable[[int], PyTree]  # from the step's number alone, so that a run can resume
    description: Mapping[str, Any] = {}  # of the data, for the run folder; see `describe`
    summarise: Callable[[Row], str] = _every_metric  # for the progress bar
    closing_note: Callable[[list[Row]], str] = lambda rows: ""
    # These two serve a run folder. The first tells the caller's own parts from others; the second
    # is what `load` will need in place of the data.
    probes: Mapping[str, Any] = {}
    problem: Mapping[str, Any] = {}


def describe(source: str, examples: int, labelled: int, digest: str, **more: Any) -> dict[str, Any]:
    """Two calls train on the same data if their `digest` is the same."""
    return {"source": source, "examples": examples, "labelled": labelled, "sha256": digest, **more}
