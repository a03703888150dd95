"""What an accelerator's batching computes, over what the boards need. It runs on any device."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from solving import CASES, RULES, boards_of
from timing import Row

import ablrefl_jax as ar
from ablrefl_jax.networks.recurrence import Recurrence, deliberate
from ablrefl_jax.solvers.callback import on_host
from ablrefl_jax.tasks.sudoku import network_for
from ablrefl_jax.tasks.trained import load_trained

STAGES = 32


def measure(data: Path | None, scale: float) -> Iterator[Row]:
    """A callback in the network counts its rows. A CPU's batching computes none in vain."""
    config, params, _ = load_trained("sudoku")
    network, knowledge, rows = network_for(config, 9), ar.make_knowledge_base(RULES), []

    def count_rows(first: np.ndarray) -> np.ndarray:
        rows.append(len(first))
        return np.zeros(len(first), np.float32)

    def advance(params: Any, instance: ar.Instance, key: Any, state: Any) -> Any:
        state = network.advance(params, instance, key, state)
        return state + on_host(count_rows, jax.ShapeDtypeStruct((), jnp.float32))(state[0, 0, 0])

    apply = deliberate(Recurrence(advance, network.read, STAGES), knowledge.breaks, STAGES)

    def stages_run(layout: str, boards: np.ndarray, halt_early: bool) -> int:
        rows.clear()
        with mock.patch.dict(os.environ, ABLREFL_LAYOUT=layout):
            ar.make_batch_solver(apply, params, knowledge, halt_early=halt_early)(
                ar.Instance(boards)
            )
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
