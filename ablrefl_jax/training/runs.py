"""Run folders: the configuration, the metrics and Orbax checkpoints. See docs/formats.md."""

import dataclasses
import importlib.metadata
import json
import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import filelock
import jax
import numpy as np
from flax.traverse_util import unflatten_dict

from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.writing import UNFINISHED, atomic_path, local_path, write_whole
from ablrefl_jax.networks.proposal import Params
from ablrefl_jax.options import spelled
from ablrefl_jax.training.archives import load_arrays, save_arrays
from ablrefl_jax.training.checkpoints import (
    Arrays,
    Unreadable,
    read_checkpoint,
    without_keys,
    write_checkpoint,
)
from ablrefl_jax.training.config import TrainConfig
from ablrefl_jax.training.devices import refusing_together
from ablrefl_jax.training.migration import at_step, restored_part
from ablrefl_jax.training.probing import same_figures
from ablrefl_jax.training.step import TrainState

FORMAT_VERSION = 1

_DESCRIPTION, _METRICS, _CHECKPOINTS, _LOCK = "run.json", "metrics.jsonl", "checkpoints", ".lock"
_PROBLEM = "problem.npz"
_log = logging.getLogger(__name__)


class Run:
    """An existing run folder, open for reading."""

    def __init__(self, path: str | Path) -> None:
        self.path = local_path(path)
        if not self.path.is_dir():
            raise InputError(f"there is no run folder at {self.path}")
        if not (self.path / _DESCRIPTION).exists():
            raise InputError(f"{self.path} is not a run folder: it has no {_DESCRIPTION}")
        try:
            description = json.loads((self.path / _DESCRIPTION).read_bytes())
            newer = description["format"] > FORMAT_VERSION
            if not newer:
                self.config = TrainConfig(**description["config"])
                self._settings = json.dumps(description["config"], sort_keys=True).encode()
                self.data: dict[str, Any] = description["data"]
                self.data_digest: str = self.data["sha256"]
                self.made_with = {"device": description["device"], **description["versions"]}
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self.path / _DESCRIPTION} is damaged: {error!r}") from error
        if newer:
            raise InputError(
                f"{self.path} has format {description['format']}, but this release reads up to "
                f"format {FORMAT_VERSION}: upgrade ablrefl_jax"
            )

    def latest_step(self) -> int | None:
        """The step of the newest complete checkpoint."""
        folders = (self.path / _CHECKPOINTS).glob("*")
        return max((int(x.name) for x in folders if x.name.isdecimal()), default=None)

    def params(self, like: Params = None) -> Params:
        """The newest parameters, in the structure of `like`, or else as dictionaries and lists."""
        arrays = self._newest()
        if like is not None:
            return self._params(arrays, like)
        named = {name: x for name, x in arrays.items() if name[0] == "params"}
        return _with_lists(unflatten_dict(named)["params"])

    def problem(self) -> dict[str, Any]:
        """What a `fit` has kept of its problem; nothing, for a task or a run of version 0.1."""
        return load_arrays(self.path / _PROBLEM) if (self.path / _PROBLEM).exists() else {}

    def restore(self, fresh: TrainState) -> TrainState:
        """The newest saved state, in the structure and types of an untrained one."""
        arrays = self._newest()
        params, step = self._params(arrays, fresh.params), arrays["step",].astype(np.int32)
        optimiser_state = restored_part(arrays, "optimiser_state", fresh.optimiser_state)
        if optimiser_state is None:
            _log.warning(
                f"The optimiser's state in {self.path} does not fit this version of Optax. "
                "Training goes on from its parameters with a fresh optimiser."
            )
            optimiser_state = at_step(fresh.optimiser_state, int(step))
        log_price = restored_part(arrays, "log_price", fresh.log_price)
        carried = tuple(array for name, array in arrays.items() if name[0] == "carried")
        return TrainState(params, optimiser_state, log_price, step, carried)  # type: ignore[arg-type]

    def _newest(self) -> Arrays:
        step = self.latest_step()
        if step is None:
            raise InputError(f"{self.path} has no checkpoint yet")
        folder = self.path / _CHECKPOINTS / str(step)
        try:
            return read_checkpoint(folder, self._settings)
        except Unreadable as error:
            raise InputError(
                f"{folder} is damaged, or does not match {_DESCRIPTION}. "
                "Move it away to go back to the checkpoint before it"
            ) from error

    def _params(self, arrays: Arrays, like: Params) -> Params:
        params = restored_part(arrays, "params", like)
        if params is None:
            raise InputError(f"{self.path} holds a different run: its network has other parameters")
        return params

    def metrics(self) -> list[dict[str, float]]:
        """The rows up to the newest checkpoint: means over the steps between."""
        latest = self.latest_step()
        if latest is None:
            return []
        try:
            rows = map(json.loads, (self.path / _METRICS).read_bytes().splitlines())
            reached = [row for row in rows if row["step"] <= latest]
            if not reached:
                raise ValueError("it has no row for the checkpoints")
            return reached
        except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self.path / _METRICS} is damaged: {error!r}") from error


def _with_lists(tree: Any) -> Any:
    """A checkpoint names the items of a list or tuple by their places."""
    if not isinstance(tree, dict):
        return tree
    items = {name: _with_lists(x) for name, x in tree.items()}
    return list(items.values()) if list(items) == list(map(str, range(len(items)))) else items


class WritableRun(Run):
    """A run folder whose lock this process holds."""

    def save(self, state: TrainState, new_rows: list[dict[str, float]]) -> None:
        """Add rows of metrics and a checkpoint; a crash at any point leaves a usable run.

        A checkpoint takes its place only once it has been read back.
        """
        state, folder = jax.device_get(without_keys(state)), self.path / _CHECKPOINTS
        step, before = int(state.step), self.latest_step()
        if before is not None and before >= step:
            raise InputError(f"{self.path} already has a checkpoint at or after step {step}")
        rows = [*self.metrics(), *new_rows]
        write_whole(self.path / _METRICS, "".join(json.dumps(row) + "\n" for row in rows))
        with atomic_path(folder / str(step)) as unfinished:
            write_checkpoint(unfinished, state, self._settings)
            try:
                read_checkpoint(unfinished, self._settings)
            except Unreadable as error:
                raise OSError(
                    f"a checkpoint for {self.path} does not read back: {error}"
                ) from error
        for old in folder.iterdir():  # with what a killed writer has left
            is_ours = old.name.isdecimal() or old.name.startswith(UNFINISHED)
            if is_ours and old.is_dir() and old.name not in (str(step), str(before)):
                shutil.rmtree(old)


@contextmanager
def open_for_training(
    path: str | Path, config: TrainConfig, data: dict[str, Any], problem: Mapping[str, Any]
) -> Iterator[WritableRun | None]:
    """Start a run in a new or empty folder, or reopen one with the same settings and data.

    `data` describes the examples, and identifies them by its "sha256". It may also name the
    "settings" that apply and the optional parts that were "given", and hold "probes" of the
    caller's own parts. Of several processes the first keeps the folder, and the others get None.
    """
    with ExitStack() as stack:
        with refusing_together():
            run = (
                None
                if jax.process_index()
                else stack.enter_context(_locked(local_path(path), config, data))
            )
            if run and problem and not (run.path / _PROBLEM).exists():
                save_arrays(run.path / _PROBLEM, problem)
        yield run


@contextmanager
def _locked(path: Path, config: TrainConfig, data: dict[str, Any]) -> Iterator[WritableRun]:
    is_free = not path.exists() or (path.is_dir() and all(map(_is_left_over, path.iterdir())))
    if not is_free and not (path / _DESCRIPTION).exists():
        raise InputError(f"{path} exists and is not a run folder; choose a new or empty one")
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(path / _LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"another process is training in {path}") from None
    with lock:
        if not (path / _DESCRIPTION).exists():
            packages = ("ablrefl_jax", "jax", "flax", "optax", "orbax-checkpoint", "python-sat")
            description = {
                "format": FORMAT_VERSION,
                "config": dataclasses.asdict(config),
                "data": data,
                "versions": {name: importlib.metadata.version(name) for name in packages},
                "device": jax.devices()[0].device_kind,
            }
            write_whole(path / _DESCRIPTION, json.dumps(description, indent=2) + "\n")
        run = WritableRun(path)
        _refuse_changes(run, config, data)
        yield run


def _is_left_over(entry: Path) -> bool:
    return entry.name == _LOCK or entry.name.startswith(UNFINISHED)


def _refuse_changes(run: Run, config: TrainConfig, data: dict[str, Any]) -> None:
    changes = [
        f"{spelled(name)} is {old} there, not {getattr(config, name)}"
        for name, old in dataclasses.asdict(run.config).items()
        if old != getattr(config, name) and name in data.get("settings", [name])
    ]
    if not changes and run.data_digest != data["sha256"]:
        changes = [f"it was trained on other data ({run.data.get('source')})"]
    was_given, given = set(run.data.get("given", [])), set(data.get("given", []))
    changes += [f"it had its own {part}" for part in was_given - given]
    changes += [f"it had no {part} of yours" for part in given - was_given]
    saved, probes = run.data.get("probes", {}), data.get("probes", {})
    changes = changes or [
        f"it was trained with another {part}"
        for part in probes
        if part in saved and not same_figures(saved[part], probes[part])
    ]
    if not changes and (unknown := [part for part in probes if part not in saved]):
        _log.warning(f"{run.path} has no record of its {unknown[0]}; it is taken to be this one.")
    if changes:
        raise InputError(
            f"{run.path} holds a different run: {'; '.join(changes)}. "
            "Repeat its settings to resume it, or choose another folder. To train it for longer "
            "in that one, give its parameters: --from, or params= in Python"
        )
