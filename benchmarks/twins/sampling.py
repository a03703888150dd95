"""NELSON at even odds in PyTorch, with the same packing of 32 samples to a word."""

from collections.abc import Callable
from functools import reduce

import numpy as np
import torch


def make_nelson(variables: int, clauses: list[list[int]], count: int) -> Callable[[], np.ndarray]:
    signed = np.array(clauses)
    literals = torch.from_numpy((2 * (abs(signed) - 1) + (signed > 0)).T.copy())
    holding = [np.flatnonzero((abs(signed) == x + 1).any(-1)) for x in range(variables)]
    most = max(map(len, holding))
    padded = [np.pad(x, (0, most - len(x)), constant_values=len(clauses)) for x in holding]
    members, shifts = torch.from_numpy(np.transpose(padded).copy()), torch.arange(32).int()

    def draw() -> torch.Tensor:
        return (
            torch.empty(variables, count // 64, dtype=torch.int64)
            .random_(-(2**63), None)
            .view(torch.int32)
        )

    def gather(rows: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
        return reduce(torch.Tensor.bitwise_or_, (rows.index_select(0, x) for x in table))

    def sample() -> np.ndarray:
        state = draw()
        while (broken := ~gather(torch.stack([~state, state], 1).flatten(0, 1), literals)).any():
            redrawn = gather(torch.nn.functional.pad(broken, (0, 0, 0, 1)), members)
            state = state ^ (redrawn & draw())
        return (
            (state.T.contiguous()[:, None] >> shifts[:, None]).bitwise_and_(1).flatten(0, 1).numpy()
        )

    return sample
