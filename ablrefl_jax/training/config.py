"""The settings that decide a training run. Free of JAX, so that `--help` can show them."""

import dataclasses
import math
from collections.abc import Iterable
from dataclasses import dataclass

from ablrefl_jax.errors import InputError

OPTIMISERS = ("adam", "muon")
METHODS = ("similarity", "confidence", "likelihood")


@dataclass(frozen=True, kw_only=True)
class TrainConfig:
    """With the data, these fix the trained parameters."""

    task: str
    seed: int = 0
    labels: int | None = None  # how many examples keep their label; None for all
    body: str = "own"
    width: int = 8
    rounds: int = 12
    steps: int
    batch_size: int
    learning_rate: float
    keep: float = 0.42
    samples: int = 8
    reflection_weight: float = 0.02
    bonus: str = "completable"
    optimiser: str = "adam"
    max_rounds: int | None = None  # to go on for while the intuition breaks a rule
    attempt_rounds: int = 256  # of those, the most that training spends on an example
    restart: bool = False  # after the first attempt, start afresh instead of trying hunches
    distortion: float = 1.0  # of images in training
    pretrain_steps: int = 0  # the first steps train the reader alone, by SimCLR
    ungrounded: bool = False  # the labels of given cells are hidden
    # For learning from results, which uses none of the reflection's settings.
    method: str = "similarity"
    beam: int = 32
    theta: float = 0.96

    @property
    def stages(self) -> int:
        """How many times, at most, the network runs its rounds on an instance."""
        return max((self.max_rounds or 0) // self.rounds, 1)

    @property
    def attempt_stages(self) -> int:
        return min(max(self.attempt_rounds // self.rounds, 1), self.stages)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            expected = float | int if field.type is float else field.type
            if not isinstance(value, expected):  # type: ignore[arg-type]
                raise InputError(f"{field.name} cannot be {value!r}")
        if self.optimiser not in OPTIMISERS:
            raise InputError(f"the optimiser is {' or '.join(OPTIMISERS)}, not {self.optimiser!r}")
        if self.method not in METHODS:
            raise InputError(f"the method is one of {', '.join(METHODS)}, not {self.method!r}")
        ranges = {
            "seed": (0, 2**32 - 1),
            "labels": (0, math.inf),
            "width": (1, 1024),
            "rounds": (1, 4096),
            "max_rounds": (self.rounds, 10**6),
            "attempt_rounds": (1, 10**6),
            "steps": (1, 10**9),
            "pretrain_steps": (0, self.steps - 1),
            "batch_size": (2, 2**16),
            "learning_rate": (1e-9, 10),
            "distortion": (0, 10),
            "beam": (1, 4096),
            "theta": (0, 1),
            "keep": (0, 1),
            "samples": (1, 1024),
            "reflection_weight": (0, 1e6),
        }
        for name, (least, most) in ranges.items():
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                allowed = f"at least {least}" if most == math.inf else f"from {least} to {most:,}"
                raise InputError(f"{name.replace('_', '-')} must be {allowed}, not {value}")


def applicable_settings(caller: str, given: Iterable[str], own: Iterable[str]) -> list[str]:
    """The loop's settings and the caller's `own`. Any other that is `given` would be ignored."""
    names = ["seed", "steps", "batch_size", "learning_rate", "optimiser", *own]
    if foreign := [name for name in given if name not in names]:
        raise InputError(
            f"{foreign[0]} does not apply to this call of {caller}, which takes {', '.join(names)}"
        )
    return ["task", "body", *names]
