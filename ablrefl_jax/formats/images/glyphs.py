"""Bring images of single symbols into MNIST's form: light on black, 20 pixels large, centred."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt8
from PIL import Image
from scipy import ndimage

SIDE, _GLYPH = 28, 20
MIN_CONTRAST = 24
"""Of 255. Anything fainter is taken for paper."""

Glyphs = UInt8[np.ndarray, "*batch 28 28"]


class Labelled(NamedTuple):
    """Images, or their features, and the symbol that each shows."""

    images: Any
    symbols: Int[np.ndarray, "images"]


def tidy(images: UInt8[np.ndarray, "*batch height width"]) -> Glyphs:
    """Images of any size, dark on light or light on dark. MNIST's own stay as they are."""
    images = in_grey(images)
    flat = images.reshape(-1, *images.shape[-2:])
    glyphs = np.zeros((len(flat), SIDE, SIDE), np.uint8)
    for start in range(0, len(flat), 4096):
        part, tidied = flat[start : start + 4096], glyphs[start : start + 4096]
        done = np.zeros(len(part), bool)
        if part.shape[1:] == (SIDE, SIDE):
            inverted = np.median(_rim(part), -1) == 255
            tidied[:] = np.where(inverted[:, None, None], 255 - part, part)
            done = _in_form(tidied)
        for row in np.flatnonzero(~done):
            tidied[row] = as_glyph(_ink_of(part[row]))
    return glyphs.reshape(*images.shape[:-2], SIDE, SIDE)


def in_grey(images: np.ndarray) -> UInt8[np.ndarray, "*batch height width"]:
    """Five axes are instances, positions and an image in RGB."""
    if images.ndim < 5:
        return images
    return (images @ np.array([0.299, 0.587, 0.114], np.float32)).round().astype(np.uint8)


def as_glyph(ink: Float[np.ndarray, "height width"]) -> Glyphs:
    """Scale and centre one symbol, whose paper is 0 and whose full ink is 1."""
    glyph = np.zeros((3 * SIDE, 3 * SIDE), np.uint8)
    for box in ndimage.find_objects((ink > 0.15).astype(np.uint8)):
        cropped = ink[box].astype(np.float32)
        size = np.maximum(np.round(np.array(cropped.shape) * _GLYPH / max(cropped.shape)), 1)
        scaled = Image.fromarray(cropped).resize(
            (int(size[1]), int(size[0])), Image.Resampling.BICUBIC
        )
        small = np.maximum(np.asarray(scaled), 0)
        small = np.minimum(small / min(small.max(), 1), 1)  # thin strokes fade as they shrink
        top, left = np.round(1.5 * SIDE - np.array(ndimage.center_of_mass(small))).astype(int)
        glyph[top : top + len(small), left : left + small.shape[1]] = np.round(255 * small)
    return glyph[SIDE:-SIDE, SIDE:-SIDE]


def _ink_of(image: UInt8[np.ndarray, "height width"]) -> Float[np.ndarray, "height width"]:
    ink = image - np.median(_rim(image))
    ink = ink if ink.max() >= -ink.min() else -ink
    if ndimage.uniform_filter(ink, 3).max() < MIN_CONTRAST:  # noise averages out
        return np.zeros_like(ink)
    return np.clip((ink / ink.max() - 0.1) / 0.8, 0, 1)


def _rim(images: UInt8[np.ndarray, "*batch height width"]) -> UInt8[np.ndarray, "*batch pixels"]:
    sides = images[..., 0, :], images[..., -1, :], images[..., 0], images[..., -1]
    return np.concatenate(sides, -1)


def _in_form(images: Glyphs) -> Any:
    """Whether each is empty, or has MNIST's size, place and contrast."""
    extents, centred, ruler = [], True, np.arange(SIDE)
    for axis in (1, 2):
        mass = images.sum(axis, dtype=np.int32)
        extents.append(SIDE - (mass > 0).argmax(-1) - (mass > 0)[:, ::-1].argmax(-1))
        centred &= abs(mass @ ruler / np.maximum(mass.sum(-1), 1) - SIDE / 2) < 1
    brightest, extent = images.max((1, 2)), np.maximum(*extents)
    return (brightest == 0) | centred & (brightest > 200) & (extent <= _GLYPH) & (extent >= 16)
