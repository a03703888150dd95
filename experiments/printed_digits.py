"""Digits in type, so that the reader in the package knows screenshots as well as handwriting."""

import struct
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ablrefl_jax.formats.glyphs import as_glyph
from ablrefl_jax.formats.idx import read_mnist


def printed_digit(font: Path, digit: int, generator: np.random.Generator) -> np.ndarray:
    """At a random weight, and as blurred as a picture of a random size leaves it."""
    picture, size = Image.new("L", (96, 96)), int(generator.integers(18, 64))
    face, extra = ImageFont.truetype(font, 64), int(generator.choice([0, 0, 0, 1]))
    ImageDraw.Draw(picture).text((48, 48), str(digit), 255, face, "mm", stroke_width=extra)
    for side in (size, 56):
        picture = picture.resize((side, side), Image.Resampling.LANCZOS)
    ink = np.asarray(picture, np.float32)
    return as_glyph(np.minimum(ink / np.percentile(ink[ink > ink.max() / 4], 75), 1))


def write_with_print(
    mnist: Path | None, fonts: list[Path], folder: Path, count: int = 5000
) -> None:
    """MNIST's training digits and `count` printed ones, as IDX files in `folder`."""
    generator, handwritten = np.random.default_rng(0), read_mnist(mnist)
    digits = np.arange(count) % 10
    printed = [printed_digit(generator.choice(fonts), digit, generator) for digit in digits]
    arrays = {
        "train-images-idx3-ubyte": np.concatenate([handwritten.images, printed]),
        "train-labels-idx1-ubyte": np.concatenate([handwritten.symbols, digits]),
    }
    for name, array in arrays.items():
        header = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
        (folder / name).write_bytes(header + array.astype(np.uint8).tobytes())
