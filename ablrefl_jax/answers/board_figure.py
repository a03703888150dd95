"""Draw a board's way from its input to its solution, like Figure 5 of Hu et al. 2025."""

import math
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from ablrefl_jax.answers.answer import Mark
from ablrefl_jax.formats.writing import atomic_path

_CELL, _GAP = 36, 28
_INK, _GUESS, _WRONG = "#111111", "#555555", "#d21f1f"
_COLOURS = {"given": _INK, "wrong": _WRONG, "repaired": _WRONG}
_SHADES = {"flagged": "#bcd9fb", "marked": "#ffd98a"}


def save_figure(path: Path, panels: dict[str, list[Mark]], box: tuple[int, int]) -> None:
    width = math.prod(box) * _CELL + _GAP
    figure = Image.new("RGB", (len(panels) * width + _GAP, width + 2 * _GAP), "white")
    for place, (title, marks) in enumerate(panels.items()):
        _draw_panel(figure, _GAP + place * width, title, marks, box)
    with atomic_path(path, replace=False) as unfinished:
        figure.save(unfinished, "PNG")


def _draw_panel(
    figure: Image.Image, left: int, title: str, marks: list[Mark], box: tuple[int, int]
) -> None:
    pen, side, top = ImageDraw.Draw(figure), math.prod(box), 2 * _GAP
    font = ImageFont.load_default(21)
    pen.text((left, top - 12), title, _INK, ImageFont.load_default(17), anchor="ls")
    for cell, (text, look, picture) in enumerate(marks):
        x, y, looks = left + cell % side * _CELL, top + cell // side * _CELL, look.split(" ")
        pen.rectangle((x, y, x + _CELL, y + _CELL), _SHADES.get(looks[-1]), "#bbbbbb")
        colour = _COLOURS.get(looks[0], _GUESS)
        pen.text((x + _CELL / 2, y + _CELL / 2), text, colour, font, anchor="mm")
        if picture is not None:
            figure.paste(_INK, (x + 4, y + 4), Image.fromarray(picture))
    for step in range(0, side * _CELL + 1, box[1] * _CELL):
        pen.line((left + step, top, left + step, top + side * _CELL), _INK, 2)
    for step in range(0, side * _CELL + 1, box[0] * _CELL):
        pen.line((left, top + step, left + side * _CELL, top + step), _INK, 2)
