"""Draw a board's way from its input to its solution, like Figure 5 of Hu et al. 2025."""

import math
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from ablrefl_jax.formats.sudoku.boxes import BOX_OF
from ablrefl_jax.formats.writing import atomic_path
from ablrefl_jax.tasks.answer import Answer

_CELL, _GAP = 36, 28
_INK, _GUESS, _WRONG, _FLAG, _MISREAD = "#111111", "#555555", "#d21f1f", "#bcd9fb", "#ffd98a"

Cell = tuple[int, str, str | None]
"""The digit or 0, its colour, and that behind it."""


def save_figure(path: Path, answer: Answer) -> None:
    with atomic_path(path, replace=False) as partial:
        draw_figure(answer).save(partial, "PNG")


def draw_figure(answer: Answer) -> Image.Image:
    givens, flagged = answer.reading or answer.givens, set(answer.flagged)
    marked = set(answer.marked)
    cells, final = range(len(givens)), answer.solution or answer.intuition

    def colour(cell: int) -> str:
        return _WRONG if final[cell] != answer.intuition[cell] else _INK if givens[cell] else _GUESS

    def panel(digits: list[int], shaded: set[int], shade: str) -> list[Cell]:
        return [(digits[x], colour(x), shade if x in shaded else None) for x in cells]

    shown = [0] * len(givens) if answer.images is not None else givens
    legend = "clashing" if answer.conflict else "corrected"
    panels = {
        "As read" + f" (amber: {legend})" * bool(marked): [
            (shown[x], _INK, _MISREAD if x in marked else None) for x in cells
        ],
        "Intuition" + " (red: wrong)" * bool(answer.solution): panel(answer.intuition, set(), ""),
        "Flags (blue)": panel(answer.intuition, flagged, _FLAG),
        "Solution (red: repaired)" if answer.solution else answer.status.capitalize(): panel(
            answer.solution or [0] * len(givens), set(), ""
        ),
    }
    width = math.isqrt(len(givens)) * _CELL + _GAP
    figure = Image.new("RGB", (len(panels) * width + _GAP, width + 2 * _GAP), "white")
    for place, (title, contents) in enumerate(panels.items()):
        _draw_panel(figure, _GAP + place * width, title, contents, answer, with_images=place == 0)
    return figure


def _draw_panel(
    figure: Image.Image, left: int, title: str, cells: list[Cell], answer: Answer, with_images: bool
) -> None:
    pen, side, top = ImageDraw.Draw(figure), math.isqrt(len(cells)), 2 * _GAP
    font = ImageFont.load_default(21)
    pen.text((left, top - 12), title, _INK, ImageFont.load_default(17), anchor="ls")
    for cell, (digit, colour, shade) in enumerate(cells):
        x, y = left + cell % side * _CELL, top + cell // side * _CELL
        pen.rectangle((x, y, x + _CELL, y + _CELL), shade, "#bbbbbb")
        pen.text((x + _CELL / 2, y + _CELL / 2), answer.spell(digit), colour, font, anchor="mm")
        if with_images and answer.images is not None:
            figure.paste(_INK, (x + 4, y + 4), Image.fromarray(answer.images[cell]))
    box_rows, box_columns = BOX_OF[side]
    for step in range(0, side * _CELL + 1, box_columns * _CELL):
        pen.line((left + step, top, left + step, top + side * _CELL), _INK, 2)
    for step in range(0, side * _CELL + 1, box_rows * _CELL):
        pen.line((left, top + step, left + side * _CELL, top + step), _INK, 2)
