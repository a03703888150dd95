"""Images for tests, in the font that Pillow carries."""

import struct

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ablrefl_jax.formats.images.glyphs import tidy


def glyph(character, size=20):
    picture = Image.new("L", (28, 28))
    ImageDraw.Draw(picture).text((14, 14), str(character), 255, ImageFont.load_default(size), "mm")
    return np.asarray(picture)


def glyphs(text):
    return np.stack([glyph(character) for character in text])


def write_idx(folder):
    """A stand-in for MNIST. The test images are smaller, so no image is in both parts."""
    folder.mkdir(exist_ok=True)
    for part, sizes in {"train": range(18, 26), "t10k": (16, 17)}.items():
        images = tidy(np.stack([glyph(digit, size) for size in sizes for digit in range(10)]))
        labels = np.uint8(np.arange(len(images)) % 10)
        for name, array in {"images-idx3": images, "labels-idx1": labels}.items():
            header = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
            (folder / f"{part}-{name}-ubyte").write_bytes(header + array.tobytes())
    return folder


def board_picture(digits, cell=40, lines=True, margin=0, ink="black", paper="white", mode="RGB"):
    side = 9 * cell + 2 * margin
    picture = Image.new(mode, (side + 1, side + 1), paper)
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(0.7 * cell)
    for place, digit in enumerate(digits):
        centre = margin + cell * (np.array([place % 9, place // 9]) + 0.5)
        pen.text(tuple(centre), str(digit or ""), ink, font, "mm")
    for step in range(10 * lines):
        at, width = margin + step * cell, max(cell // (14 if step % 3 == 0 else 40), 1)
        pen.line((at, margin, at, side - margin), ink, width)
        pen.line((margin, at, side - margin, at), ink, width)
    return picture


def line_picture(text, folder):
    page = Image.new("RGB", (45 * len(text) + 40, 90), "ivory")
    for place, character in enumerate(text):
        ImageDraw.Draw(page).text(
            (40 + 45 * place, 45), character, "navy", ImageFont.load_default(50), "mm"
        )
    page.save(folder / "line.jpg")
    return folder / "line.jpg"
