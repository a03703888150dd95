"""The optimisers that a configuration can name."""

from typing import Any, TypeAlias

import jax
import optax

from ablrefl_jax.errors import InputError
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.training.config import OWN, TrainConfig

Optimiser: TypeAlias = str | optax.GradientTransformation | None


def make_optimiser(config: TrainConfig) -> optax.GradientTransformation:
    """Adam or Muon on clipped gradients, with a short warm-up and a cosine decay."""
    if config.optimiser == OWN:
        raise InputError("name the optimiser as adam or muon, or give one of Optax's from Python")
    rate = config.learning_rate
    schedule = optax.warmup_cosine_decay_schedule(
        rate / 50, rate, config.steps // 20, config.steps, rate / 50
    )
    if config.optimiser == "adam":
        descent = optax.adam(schedule)
    else:
        descent = optax.contrib.muon(schedule, adam_b2=0.99, muon_weight_dimension_numbers=_hidden)
    return optax.chain(optax.clip_by_global_norm(1.0), descent)


def _hidden(params: Params) -> Any:
    """Muon is for convolutions, and for square or wide layers; the others are left to Adam."""

    def choice(x: Any) -> Any:
        hidden = x.ndim == 4 or (x.ndim == 2 and (len(x) == x.shape[1] or min(x.shape) >= 64))
        inputs = tuple(range(x.ndim - 1))
        return optax.contrib.MuonDimensionNumbers(inputs, x.ndim - 1) if hidden else None

    return jax.tree.map(choice, params)


def split_optimiser(optimiser: Optimiser, settings: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    """For a `fit`: its settings with the optimiser's name, and the optimiser if it is Optax's."""
    if optimiser is None:
        return settings, None
    if isinstance(optimiser, str):
        return settings | {"optimiser": optimiser}, None
    if not hasattr(optimiser, "update"):
        raise TypeError("an optimiser is a name, or one of Optax's such as optax.adamw(0.01)")
    if "learning_rate" in settings:
        raise InputError("learning_rate does not apply to an Optax optimiser, which has its own")
    return settings | {"optimiser": OWN}, optimiser
