"""Nested dictionaries of arrays in one small file: shipped weights, and the rules of a run."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.writing import atomic_path
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.training.config import TrainConfig

SHIPPED = Path(__file__).parent.parent / "weights"


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with atomic_path(path) as unfinished:
        np.savez_compressed(unfinished, **flatten_dict(dict(arrays), sep="/"))


def load_arrays(path: Path) -> dict[str, Any]:
    try:
        with np.load(path, allow_pickle=False) as file:
            return unflatten_dict(dict(file), sep="/")
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged") from error


def load_weights(path: Path) -> tuple[TrainConfig, Params]:
    params = load_arrays(path)
    return TrainConfig(**json.loads(str(params.pop("config")))), params
