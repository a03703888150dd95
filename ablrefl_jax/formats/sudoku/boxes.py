"""The sizes of Sudoku boards, and the cells of their rows, columns and boxes."""

from typing import Any

import numpy as np
from jaxtyping import Int

Box = int | tuple[int, int]
"""A square box's side, or a box's rows and columns."""

BOX_OF = {4: (2, 2), 6: (2, 3), 9: (3, 3), 12: (3, 4), 16: (4, 4), 25: (5, 5)}
"""The box of each size of board that files may hold."""

SIDES = tuple(BOX_OF)
OBLONG_SIDES = tuple(side for side, (rows, columns) in BOX_OF.items() if rows != columns)


def box_shape(box: Box) -> tuple[int, int]:
    shape: Any = np.asarray(box)
    if shape.dtype.kind not in "iu" or shape.shape not in ((), (2,)):
        raise ValueError(f"box must be a whole number or a pair (rows, columns), not {box!r}")
    if shape.min() < 1:
        raise ValueError(f"box must be at least 1, not {box}")
    rows, columns = np.broadcast_to(shape, 2).tolist()
    return rows, columns


def sudoku_units(box: Box) -> dict[str, Int[np.ndarray, "side"]]:
    """The cells of each row, column and box, by name."""
    height, width = box_shape(box)
    side = height * width
    rows = np.arange(side * side).reshape(side, side)
    boxes = rows.reshape(width, height, height, width).swapaxes(1, 2).reshape(side, side)
    kinds = {"row": rows, "column": rows.T, "box": boxes}
    return {f"{kind} {i + 1}": each[i] for kind, each in kinds.items() for i in range(side)}
