"""Training sets for the readers in the package, which must know type and several hands."""

import struct
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import ablrefl_jax as ar
from ablrefl_jax.formats import as_glyph, read_symbols
from ablrefl_jax.tasks.arithmetic import draw_signs

_SIGNS = {"plus": "+", "minus": "-−", "times": "*×", "div": "/÷", "equals": "="}


def printed(font: Path, character: object, generator: np.random.Generator) -> np.ndarray:
    """At a random weight, and as blurred as a picture of a random size leaves it."""
    picture, size = Image.new("L", (96, 96)), int(generator.integers(14, 64))
    face, extra = ImageFont.truetype(font, 64), int(generator.choice([0, 0, 0, 1]))
    ImageDraw.Draw(picture).text((48, 48), str(character), 255, face, "mm", stroke_width=extra)
    for side in (size, 56):
        picture = picture.resize((side, side), Image.Resampling.LANCZOS)
    ink = np.asarray(picture, np.float32)
    return as_glyph(np.minimum(ink / np.percentile(ink[ink > ink.max() / 4], 75), 1))


def write_with_print(mnist: Path, fonts: list[Path], folder: Path, count: int = 7000) -> None:
    """MNIST's training digits and `count` printed ones, as IDX files in `folder`."""
    generator, handwritten = np.random.default_rng(0), ar.read_mnist(mnist)
    digits = np.arange(count) % 10
    typed = [printed(generator.choice(fonts), digit, generator) for digit in digits]
    images = np.concatenate([handwritten.images, typed])
    write_idx(folder, "train", images, np.concatenate([handwritten.symbols, digits]))


def write_idx(folder: Path, part: str, images: np.ndarray, labels: np.ndarray) -> None:
    arrays = {f"{part}-images-idx3-ubyte": images, f"{part}-labels-idx1-ubyte": labels}
    for name, array in arrays.items():
        header = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
        (folder / name).write_bytes(header + array.astype(np.uint8).tobytes())


def write_all_hands(images: Path, fonts: list[Path], folder: Path, foreign: str) -> None:
    """MNIST, BHMSDS, drawn signs and type, as a folder of pictures for each symbol.

    The characters in `foreign`, letters, touching digits and noise go to `other`.
    """
    generator, mnist = np.random.default_rng(0), ar.read_mnist(images / "mnist")
    alphabet = "0123456789+-*/xwy"
    written = read_symbols(str(images / "bhmsds-symbols.tar.gz"), alphabet, test=False)

    def typed(characters: list[str]) -> list[np.ndarray]:
        return [printed(generator.choice(fonts), x, generator) for x in characters]

    def hands(character: str) -> np.ndarray:
        own = written.images[
            np.isin(written.symbols, [alphabet.find(x) for x in character.replace("*", "*x")])
        ]
        if character.isdecimal():
            others = mnist.images[mnist.symbols == int(character)][:3400]
            return np.concatenate(
                [own, others[_slants(others) < 0.4] if character == "1" else others]
            )
        return np.concatenate([own, draw_signs(character, 1200, generator)])

    sets = {
        name: [*hands(characters[0]), *typed([*characters] * 400)]
        for name, characters in ({str(digit): str(digit) for digit in range(10)} | _SIGNS).items()
    }
    pairs = ["".join(generator.choice([*"0234789/"], 2)) for _ in range(600)]
    sets["other"] = [
        *(
            glyph
            for name, signs in _SIGNS.items()
            if signs[0] in foreign
            for glyph in generator.permutation(sets[name])[:700]
        ),
        *written.images[written.symbols > alphabet.index("x")][::8],
        *typed([*"()[]" * 200, *"^%<>!√acefhkmnpruvwAEFHKMNPRUVW" * 30, *pairs]),
        *(as_glyph(generator.random((size, size))) for size in generator.integers(8, 29, 150)),
    ]
    for name, glyphs in sets.items():
        (folder / name).mkdir()
        for number, glyph in enumerate(glyphs):
            Image.fromarray(glyph).save(folder / name / f"{number}.png")


def _slants(images: np.ndarray) -> np.ndarray:
    """Columns to the right for each row up. A 1 that leans far is no different from a slash."""
    rows, columns = np.indices((28, 28)) - 14
    return -(images * rows * columns).sum((1, 2)) / (images * rows**2).sum((1, 2))
