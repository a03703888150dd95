"""Trained parameters with their configuration in one small file, as the package ships them."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from ablrefl_jax.formats.writing import atomic_path
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.training.config import TrainConfig

SHIPPED = Path(__file__).parent.parent / "weights"


def save_weights(path: Path, config: TrainConfig, params: Params) -> None:
    arrays: dict[str, Any] = flatten_dict(params, sep="/")
    with atomic_path(path) as partial:
        np.savez(partial, config=json.dumps(dataclasses.asdict(config)), **arrays)


def load_weights(path: Path) -> tuple[TrainConfig, Params]:
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    config = TrainConfig(**json.loads(str(arrays.pop("config"))))
    return config, unflatten_dict(arrays, sep="/")
