"""Draw arithmetic signs as a pen would, for sets of images that have only digits."""

import numpy as np
from PIL import Image, ImageDraw

from ablrefl_jax.formats.images.glyphs import Glyphs, as_glyph

_LEVEL = ((-1, 0), (1, 0))
# Each sign's strokes, from one point to another.
_STROKES = {
    "+": [_LEVEL, ((0, -1), (0, 1))],
    "-": [_LEVEL],
    "*": [((-0.8, -0.8), (0.8, 0.8)), ((-0.8, 0.8), (0.8, -0.8))],
    "/": [_LEVEL, ((-0.05, -0.7), (0.05, -0.65)), ((-0.05, 0.65), (0.05, 0.7))],
    "=": [((-1, -0.35), (1, -0.35)), ((-1, 0.35), (1, 0.35))],
}


def draw_signs(sign: str, count: int, generator: np.random.Generator) -> Glyphs:
    return np.stack([_draw(np.array(_STROKES[sign]), generator) for _ in range(count)])


def _draw(strokes: np.ndarray, generator: np.random.Generator) -> Glyphs:
    picture, along = Image.new("L", (96, 96)), np.linspace(0, 1, 6)[:, None]
    slant, pen = np.eye(2) + generator.normal(0, 0.1, (2, 2)), int(generator.integers(3, 10))
    for stroke in strokes:
        shake = 0.02 + 0.04 * np.ptp(stroke, axis=0).max()
        start, end, bow = np.array([*stroke, (0, 0)]) + generator.normal(0, shake, (3, 2))
        points = 48 + 28 * (start + along * (end - start) + 3 * along * (1 - along) * bow) @ slant
        draw = ImageDraw.Draw(picture)
        draw.line(points.ravel().tolist(), 255, pen, "curve")
        for point in points[[0, -1]]:
            draw.ellipse([*(point - pen / 2), *(point + pen / 2)], 255)
    return as_glyph(np.asarray(picture) / 255)
