"""What an accelerator's batching computes, over what the boards need. It runs on any device."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np
from solving import CASES, boards_of
from timing import Row

import ablrefl_jax as ar

STAGES = 32


def measure(data: Path | None, scale: float) -> Iterator[Row]:
    """A callback in the network counts its rows. A CPU's batching computes none in vain."""
    solver, rows = ar.load("sudoku"), []
    network, knowledge, config = solver.network, solver.knowledge, solver.config

    def count_rows(first: np.ndarray) -> np.ndarray:
        rows.append(first.size)
        return np.zeros(first.shape, first.dtype)

    def advance(params: Any, instance: ar.Instance, key: Any, state: Any) -> Any:
        state = network.advance(params, instance, key, state)
        first = state[0, 0, 0]
        return state + jax.pure_callback(count_rows, first, first, vmap_method="expand_dims")

    counted = ar.run_until_valid(network._replace(advance=advance), knowledge.breaks, STAGES)

    def stages_run(layout: str, boards: np.ndarray, halt_early: bool) -> int:
        rows.clear()
        repair = ar.release_cores if halt_early else ar.release_cores._replace(shortcut=None)
        with mock.patch.dict(os.environ, ABLREFL_LAYOUT=layout):
            ar.solve(counted, solver.params, knowledge, ar.Instance(boards), repair)
        return sum(rows)

    for name, *_ in CASES[:2] if data else CASES[:1]:
        for count in dict.fromkeys(math.ceil(scale * x) for x in (1, 100, 1024, 5000)):
            boards = boards_of(data, name, count)
            for halt_early in (True, False):
                needed, computed = (
                    stages_run(x, boards, halt_early) for x in ("cpu", "accelerator")
                )
                yield {
                    "set": name.split(".")[0] if data else "generated",
                    "boards": count,
                    "halting early": halt_early,
                    "rounds needed": needed * config.rounds,
                    "computed": computed * config.rounds,
                    "ratio": computed / needed,
                }
