"""A tiny folder of generated data, laid out as the public sets are, for the smoke size."""

import gzip
import zipfile
from pathlib import Path

import numpy as np
from mixed_images import write_idx
from PIL import Image, ImageDraw, ImageFont

import ablrefl_jax as ar
from ablrefl_jax.formats import as_glyph, atomic_path

_BOARDS, _GRAPHS, _NODES = 16, 20, 10


def write_data(path: Path) -> None:
    with atomic_path(path) as folder:
        for part in ("sudoku", "images/mnist", "images/addition", "graphs/tu", "cnf"):
            (folder / part).mkdir(parents=True)
        for seed, part in enumerate(("train", "test")):
            _write_lines(folder / f"sudoku/kaggle-{part}.csv.gz", _puzzles(seed))
            pairs = [f"addition({part}({a}),{part}({9 - a}),9)." for a in range(10)]
            _write_lines(folder / f"images/addition/{part}_data.txt.gz", pairs)
        for part in ("train", "t10k"):
            write_idx(folder / "images/mnist", part, draw_symbols("0123456789"), np.arange(10))
        _write_graphs(folder / "graphs/tu/GENERATED.zip")


def _write_lines(path: Path, lines: list[str]) -> None:
    path.write_bytes(gzip.compress("\n".join(lines).encode()))


def _puzzles(seed: int) -> list[str]:
    boards = np.stack(ar.generate_sudoku(_BOARDS, seed), 1) + 1
    return [",".join("".join(map(str, each)) for each in pair) for pair in boards]


def draw_symbols(text: str) -> np.ndarray:
    pictures = [Image.new("L", (48, 48)) for _ in text]
    for symbol, picture in zip(text, pictures, strict=True):
        ImageDraw.Draw(picture).text((24, 24), symbol, 255, ImageFont.load_default(36), "mm")
    return np.stack([as_glyph(np.asarray(picture) / 255) for picture in pictures])


def _write_graphs(path: Path) -> None:
    joined = np.random.default_rng(0).random((_GRAPHS, _NODES, _NODES)) < 0.2
    edges = [f"{_NODES * g + a + 1}, {_NODES * g + b + 1}\n" for g, a, b in np.argwhere(joined)]
    owners = [f"{node // _NODES + 1}\n" for node in range(_GRAPHS * _NODES)]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("GENERATED_A.txt", "".join(edges))
        archive.writestr("GENERATED_graph_indicator.txt", "".join(owners))
