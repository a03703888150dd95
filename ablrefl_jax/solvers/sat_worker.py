"""A process that answers batches of MiniSAT queries, and the messages that it takes.

It starts as `python -m`, so it imports neither JAX nor the user's script. A message is a list of
plain arrays; nothing is pickled.
"""

import json
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any, cast

import numpy as np

from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.solvers.minisat import Formula, MiniSat, Settings
from ablrefl_jax.solvers.rows import RowAnswer, answer_rows


def send(stream: IO[bytes], arrays: Sequence[np.ndarray]) -> None:
    """A line of the arrays' types and shapes, then their bytes."""
    header = json.dumps([(x.dtype.str, x.shape) for x in arrays])
    stream.write(b"".join([header.encode(), b"\n", *(x.tobytes() for x in arrays)]))
    stream.flush()


def receive(stream: IO[bytes]) -> list[np.ndarray]:
    """Raises `EOFError` if the other side has ended."""
    header = stream.readline()
    if not header.endswith(b"\n"):
        raise EOFError
    arrays = [np.empty(shape, dtype) for dtype, shape in json.loads(header)]
    if any(cast(Any, stream).readinto(x) < x.nbytes for x in arrays if x.size):
        raise EOFError
    return arrays


def serve() -> None:
    """A request is `givens, kept, shares, settings`, and then the formula if that is a new one."""
    solver: Any = None

    def reply(request: list[np.ndarray]) -> None:
        nonlocal solver
        try:
            givens, kept, shares, numbers, *formula = request
            solver = MiniSat(Formula(*formula)) if formula else solver
            conflicts, seconds, *switches = numbers.tolist()
            settings = Settings(conflicts, seconds, *map(bool, switches))

            def answer(row: int, budget: Budget) -> RowAnswer:
                return solver.answer(givens[row], kept[row], budget, settings)

            answers = answer_rows(answer, shares, givens.shape[1], (conflicts, seconds), threads=1)
            send(sys.stdout.buffer, answers)
        except BrokenPipeError:
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)

    # The main thread only listens, so the process ends with its parent even amid a search.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a scheduler's is for the parent, to save first
    searcher = ThreadPoolExecutor(1)
    try:
        while True:
            searcher.submit(reply, receive(sys.stdin.buffer))
    except EOFError:
        os._exit(0)


if __name__ == "__main__":
    serve()
