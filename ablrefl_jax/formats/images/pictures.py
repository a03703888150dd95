"""Open a user's images: an array in a `.npy` file, or a picture."""

import io
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Int, UInt8
from PIL import Image, ImageOps
from scipy import ndimage

from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.images.glyphs import MIN_CONTRAST, Glyphs
from ablrefl_jax.formats.lines import display_name, open_bytes, reading

MAX_PIXELS = 64_000_000
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP")
_PIXELS_PER_BATCH = 2**24
_FIRM = 0.35  # of full ink

Grey = UInt8[np.ndarray, "height width"]
Ink = Float[np.ndarray, "height width"]


def read_images(
    path: str, positions: range, cut: Callable[[Grey], Glyphs], prepare: Callable[..., Any]
) -> Iterator[Glyphs]:
    """Batches of (instances, positions, ...) from an array, or from a picture by way of `cut`.

    `cut` raises `ValueError` to say why a picture shows no instance.
    """
    with reading(path), _on_disk(path) as file:
        with file.open("rb") as stream:
            is_array = stream.read(6) == np.lib.format.MAGIC_PREFIX
        try:
            if not is_array:
                yield cut(open_picture(file))[None]
                return
            array = _instances(np.load(file, mmap_mode="r", allow_pickle=False), positions)
            size = max(_PIXELS_PER_BATCH // array[0].size, 1)
            for start in range(0, len(array), size):
                batch = np.array(array[start : start + size])
                if 0 < batch.max() < MIN_CONTRAST:
                    raise ValueError(f"its values reach only {batch.max()}; scale them to 255")
                yield prepare(batch)
        except ValueError as error:
            raise InputError(f"{display_name(path)}: {error}") from error


def open_picture(file: Path | io.BytesIO) -> Grey:
    """Upright, in eight bits, and with anything transparent as paper."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file, formats=_FORMATS) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            picture = ImageOps.exif_transpose(opened)
    except Image.DecompressionBombError:
        raise ValueError(f"a picture may have {MAX_PIXELS:,} pixels; scale it down") from None
    except Image.UnidentifiedImageError:
        raise ValueError("this is neither a .npy array nor a PNG or JPEG picture") from None
    except (OSError, SyntaxError) as error:
        raise ValueError(f"the picture is damaged: {error}") from error
    if picture.mode.startswith(("I", "F")):  # Pillow would clip these to eight bits
        deep = np.asarray(picture, np.float32)
        picture = Image.fromarray((deep * (255 / max(deep.max(), 1e-9))).astype(np.uint8))
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        light, opaque = np.moveaxis(np.asarray(picture.convert("LA")), -1, 0)
        # Where most is transparent the rest is ink, and the paper must be its opposite.
        is_ink = 0 < np.mean(opaque > 127) < 0.5
        paper = "black" if is_ink and np.median(light[opaque > 127]) > 127 else "white"
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, paper), picture)
    return np.asarray(picture.convert("L"))


def ink_of(grey: Grey, size: tuple[int, int], stroke: int) -> Ink:
    """0 on paper and 1 on full ink, dark or light, after scaling to `size`: a width and a height.

    Shading wider than `stroke` is paper.
    """
    grey = np.asarray(Image.fromarray(grey).resize(size, Image.Resampling.LANCZOS))
    smooth = ndimage.uniform_filter(grey.astype(np.float32), 2)
    # Ink is the rarer side: it lies further from the paper around it.
    around = ndimage.median_filter(smooth[::4, ::4], max(stroke // 2, 3))
    is_light = np.sum((smooth[::4, ::4] - around) ** 3) > 0
    ink = ndimage.white_tophat(grey if is_light else 255 - grey, stroke).astype(np.float32)
    ink = np.maximum(ink - np.median(ink), 0)
    if ink.max() < MIN_CONTRAST:
        raise ValueError("the picture is blank")
    full = np.percentile(ink[ink >= max(MIN_CONTRAST, ink.max() / 4)], 75)
    return np.minimum(ink / full, 1)


def strokes_of(ink: Ink) -> tuple[Int[np.ndarray, "height width"], Int[np.ndarray, "strokes 2 2"]]:
    """The connected strokes, numbered from 1; and where each starts and stops along both axes."""
    strokes, count = ndimage.label(ink > _FIRM, np.ones((3, 3)))
    boxes = [[(x.start, x.stop) for x in box] for box in ndimage.find_objects(strokes)]
    return strokes, np.reshape(boxes, (count, 2, 2))


@contextmanager
def _on_disk(path: str) -> Iterator[Path]:
    """A plain file with the contents, so that a long array is mapped and never held whole."""
    if Path(path).suffix.lower() == ".npy" and Path(path).is_file():
        yield Path(path)
        return
    if path == "-" and sys.stdin.isatty():
        raise InputError("images cannot be typed; name a file, or pipe one in")
    with tempfile.TemporaryDirectory() as folder:
        with open_bytes(path) as stream, Path(folder, "images").open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        yield Path(folder, "images")


def _instances(array: Any, positions: range) -> Any:
    counts = f"{positions[0]}" + f" to {positions[-1]}" * (len(positions) > 1)
    whole = array[None] if array.ndim == 3 + (array.shape[-1:] == (3,)) else array
    is_colour = whole.ndim == 5 and whole.shape[-1] == 3
    if whole.ndim != 4 + is_colour or whole.shape[1] not in positions or min(whole.shape[2:4]) < 8:
        raise ValueError(
            f"the array's shape is {array.shape}, not (instances, {counts}, height, width) with "
            "images of at least 8×8"
        )
    if array.dtype != np.uint8:
        raise ValueError(f"the array holds {array.dtype}; save it as uint8, from 0 to 255")
    if not len(whole):
        raise ValueError("the array holds no instance")
    return whole
