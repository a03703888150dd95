"""The settings that decide a training run. Free of JAX, so that `--help` can show them."""

import math
from collections.abc import Iterable
from dataclasses import MISSING, dataclass

from ablrefl_jax.errors import InputError
from ablrefl_jax.options import check_allowed, check_options, option

OWN = "own"
"""The task, body or optimiser of a run for which the caller gave their own."""

METHODS = ("similarity", "confidence", "likelihood")

LOOP_SETTINGS = ("seed", "steps", "batch_size", "learning_rate", "optimiser")
REFLECTION_SETTINGS = ("keep", "samples", "reflection_weight")
RECURRENCE_SETTINGS = ("max_rounds", "attempt_rounds", "restart")
ABLSIM_SETTINGS = ("method", "beam", "theta")


def _count_or_all(text: str) -> int | str:
    if text != "all" and not text.isdecimal():
        raise InputError(f"{text!r} is neither a count nor 'all'")
    return text if text == "all" else int(text)


@dataclass(frozen=True, kw_only=True)
class TrainConfig:
    """With the data, these fix the trained parameters.

    Its `repr` names the default run folder, so a new or moved field would lose users their runs.
    """

    task: str = OWN
    seed: int = option(0, "of the first parameters and the batches", (0, 2**32 - 1))
    labels: int | None = option(
        None, "how many examples keep their label, or all", (0, math.inf), _count_or_all
    )
    body: str = option(OWN, "compact or paper; for arithmetic, cnn or dinov2", metavar="NAME")
    width: int = option(8, "size of the network's state", (1, 1024))
    rounds: int = option(12, "rounds of message passing", (1, 4096))
    steps: int = option(MISSING, "optimiser steps", (1, 10**9))
    batch_size: int = option(MISSING, "examples a step", (2, 2**16))
    learning_rate: float = option(MISSING, "the optimiser's peak rate", (1e-9, 10))
    keep: float = option(0.42, "share of open positions left unflagged, the paper's C", (0, 1))
    samples: int = option(8, "draws of the flags for each example", (1, 1024))
    reflection_weight: float = option(0.02, "weight of the consistency and size losses", (0, 1e6))
    bonus: str = option(
        "completable", "which kept values earn the bonus", ("completable", "no-duplicates")
    )
    optimiser: str = option("adam", "adam or muon", metavar="NAME")
    max_rounds: int | None = option(None, "go on for up to so many rounds, until no rule is broken")
    attempt_rounds: int = option(256, "of those, the most spent on a training example", (1, 10**6))
    restart: bool = option(False, "after an attempt, start afresh instead of decimating")
    distortion: float = option(1.0, "how strongly images are bent in training", (0, 10))
    pretrain_steps: int = option(0, "how many of the steps first train the reader, by SimCLR")
    ungrounded: bool = option(False, "hide the labels of the given cells")
    method: str = option("similarity", "what chooses among an example's labellings", METHODS)
    beam: int = option(32, "labellings kept in the search across examples", (1, 4096))
    theta: float = option(0.96, "the weight of similarity against confidence", (0, 1))

    @property
    def stages(self) -> int:
        """How many times, at most, the network runs its rounds on an instance."""
        return max((self.max_rounds or 0) // self.rounds, 1)

    @property
    def attempt_stages(self) -> int:
        return min(max(self.attempt_rounds // self.rounds, 1), self.stages)

    def __post_init__(self) -> None:
        check_options(self)
        check_allowed("pretrain_steps", self.pretrain_steps, (0, self.steps - 1))
        if self.max_rounds is not None:
            check_allowed("max_rounds", self.max_rounds, (self.rounds, 10**6))
        if self.optimiser != OWN:
            check_allowed("optimiser", self.optimiser, ("adam", "muon"))


def applicable_settings(caller: str, given: Iterable[str], own: Iterable[str]) -> list[str]:
    """The loop's settings and the caller's `own`. Any other that is `given` would be ignored."""
    names = [*LOOP_SETTINGS, *own]
    if foreign := [name for name in given if name not in names]:
        raise InputError(
            f"{foreign[0]} does not apply to this call of {caller}, which takes {', '.join(names)}"
        )
    return ["task", "body", *names]
