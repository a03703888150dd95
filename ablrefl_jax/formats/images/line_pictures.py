"""Cut the picture of one line of writing into its symbols."""

import numpy as np
from scipy import ndimage

from ablrefl_jax.formats.images.glyphs import Glyphs, as_glyph
from ablrefl_jax.formats.images.pictures import Grey, ink_of, strokes_of

_HEIGHT, _MAX_WIDTH = 128, 8192


def cut_line(grey: Grey) -> Glyphs:
    """The symbols from left to right. A column of paper must lie between any two."""
    height, width = grey.shape
    scale = min(max(_HEIGHT / height, min(1, 4 * _HEIGHT / height)), _MAX_WIDTH / width)
    size = max(round(width * scale), 8), max(round(height * scale), 8)
    ink = ink_of(grey, size, size[1] // 2)
    strokes, boxes = strokes_of(ink)
    sizes = np.ptp(boxes, axis=-1)
    tallest = sizes[:, 0].max()
    firm = np.r_[False, sizes.max(-1) > tallest / 12][strokes]  # without specks
    ink *= ndimage.binary_dilation(firm, iterations=2)
    spans: list[slice] = []
    for (span,) in ndimage.find_objects(ndimage.label(firm.any(0))[0]):
        # Close pieces that are narrow together are one digit, written in two strokes.
        is_close = bool(spans) and span.start - spans[-1].stop < tallest / 16
        is_piece = is_close and span.stop - spans[-1].start < 0.9 * tallest
        spans.append(slice(spans.pop().start, span.stop) if is_piece else span)
    _refuse_other_layouts(firm, spans, tallest)
    return np.stack([as_glyph(ink[:, span]) for span in spans])


def _refuse_other_layouts(firm: np.ndarray, spans: list[slice], tallest: int) -> None:
    """Each of these would otherwise be read as some other line."""
    bands = ndimage.find_objects(ndimage.label(firm.any(1))[0])
    if sum(band.stop - band.start > 0.6 * tallest for (band,) in bands) > 1:
        raise ValueError("the picture has several lines of writing; crop it to one")
    rows = np.array([np.flatnonzero(firm[:, span].any(1))[[0, -1]] for span in spans])
    heights, middles = np.ptp(rows, axis=-1), rows.mean(-1)
    is_tall = heights >= 0.75 * heights.max()
    widths = np.array([span.stop - span.start for span in spans])
    if (widths > 1.5 * heights)[heights >= 0.75 * tallest].any():
        raise ValueError("some symbols touch, or are joined by a line or frame; set them apart")
    is_low = middles > np.median(middles[is_tall]) + 0.33 * tallest
    if (is_low & (np.maximum(heights, widths) < tallest / 2)).any():
        raise ValueError("decimal points and commas are not read")
