import gzip
import json

import numpy as np
import pytest
from drawing import board_picture, glyph, glyphs, write_idx
from PIL import Image

import ablrefl_jax as ar
from ablrefl_jax.formats.images.board_pictures import read_board_images
from ablrefl_jax.formats.images.glyphs import tidy
from ablrefl_jax.formats.images.idx import read_mnist
from ablrefl_jax.tasks.defaults import Source, make_config
from ablrefl_jax.tasks.visual.task import TASK, held_out_boards

pytestmark = pytest.mark.usefixtures("quick_compile")

GIVENS, LABELS = (x + 1 for x in ar.generate_sudoku(12, 1))
DIGITS = GIVENS[0].tolist()


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("visual")
    rows = ("".join(map(str, [*x, ",", *y])) for x, y in zip(GIVENS, LABELS, strict=True))
    (folder / "puzzles.csv").write_text("\n".join(rows))
    return Source(str(write_idx(folder / "digits")), str(folder / "puzzles.csv"))


def pictures():
    plain = board_picture(DIGITS)
    shade = np.linspace(0.45, 1, plain.width)[:, None]
    turned = Image.Exif()
    turned[0x0112] = 6
    return {
        "plain.png": (plain, {}),
        "small.jpg": (board_picture(DIGITS, 22), {"quality": 60}),
        "large.png": (board_picture(DIGITS, 150, margin=60), {}),
        "no-lines.png": (board_picture(DIGITS, lines=False), {}),
        "no-lines-margin.png": (board_picture(DIGITS, lines=False, margin=25), {}),
        "dark.png": (board_picture(DIGITS, ink="#d0d0ff", paper="#202030"), {}),
        "faint.png": (board_picture(DIGITS, ink="#909090", paper="#d8d8d8"), {}),
        "clear.png": (board_picture(DIGITS, paper=(0, 0, 0, 0), mode="RGBA"), {}),
        "clear-light.png": (
            board_picture(DIGITS, ink="white", paper=(0, 0, 0, 0), mode="RGBA"),
            {},
        ),
        "deep.png": (Image.fromarray(np.asarray(plain.convert("L")) * np.uint16(257)), {}),
        "shaded.jpg": (Image.fromarray(np.uint8(np.asarray(plain) * shade)), {}),
        "wide.png": (plain.resize((450, 360)), {}),
        "sloping.png": (board_picture(DIGITS, margin=8).rotate(2.5, 2, fillcolor="white"), {}),
        "turned.jpg": (plain.rotate(90), {"exif": turned}),
    }


@pytest.mark.slow
def test_pictures_of_every_kind_are_read_and_solved(ablrefl, tmp_path):
    boards = {}
    for name, (picture, options) in pictures().items():
        picture.save(tmp_path / name, **options)
        ((boards[name],),) = read_board_images(str(tmp_path / name))
    np.save(tmp_path / "all.npy", list(boards.values()))
    code, output, _ = ablrefl("solve", "visual-sudoku", tmp_path / "all.npy", "--json")
    answers = dict(zip(boards, map(json.loads, output.splitlines()), strict=True))
    assert [name for name, answer in answers.items() if answer["reading"] != DIGITS] == []
    assert code == 0
    assert all(answer["solution"] == LABELS[0].tolist() for answer in answers.values())


def test_a_clashing_digit_is_corrected_shown_and_drawn(ablrefl, tmp_path):
    images, (cell, other, *_) = glyphs(DIGITS), np.flatnonzero(GIVENS[0][:9])
    true, false = (tidy(glyph(DIGITS[x])) / 255 for x in (cell, other))
    # Ever more like a digit that the row already has.
    blends = [
        np.maximum(true * min(1, 2 - 2 * x), false * min(1, 2 * x)) for x in np.arange(5, 9) / 10
    ]
    boards = np.stack([images] * len(blends))
    boards[:, cell] = np.uint8(255 * np.array(blends))
    np.save(tmp_path / "boards.npy", boards)
    arguments = "solve", "visual-sudoku", tmp_path / "boards.npy", "--draw", tmp_path / "drawn"
    code, output, _ = ablrefl(*arguments)
    assert code == 0
    assert f"r1c{cell + 1} looked like {DIGITS[other]}, and is read as" in output
    assert Image.open(tmp_path / "drawn" / "board-4.png").width > 1000
    assert "is not empty" in ablrefl(*arguments)[2]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (np.zeros((2, 80, 28, 28), np.uint8), "not (instances, 81, height, width)"),
        (np.zeros((81, 784), np.uint8), "shape is (81, 784)"),
        (np.zeros((1, 81, 28, 28)), "holds float64"),
        (np.zeros((0, 81, 28, 28), np.uint8), "no instance"),
        (np.array([{}]), "Python objects"),
        (np.ones((1, 81, 28, 28), np.uint8), "scale them to 255"),
        (board_picture(DIGITS).crop((0, 0, 161, 161)), "not a grid"),
        (b"", "neither a .npy array nor"),
        (b"53..7....", "neither a .npy array nor"),
        (Image.new("L", (300, 300), 200), "blank"),
        (Image.new("L", (40, 40)), "too few"),
        (Image.new("L", (900, 300)), "far from square"),
        (board_picture([0] * 81), "no digit"),
        (board_picture(DIGITS).rotate(25, fillcolor="white"), "not a grid"),
        (Image.fromarray(np.random.default_rng(0).integers(0, 255, (300, 300), np.uint8)), "grid"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_unreadable_input_is_refused(tmp_path, contents, message):
    with (tmp_path / "input").open("wb") as file:
        if isinstance(contents, np.ndarray):
            np.save(file, contents)
        else:
            file.write(contents) if isinstance(contents, bytes) else contents.save(file, "PNG")
    with pytest.raises(ar.InputError) as refusal:
        list(read_board_images(str(tmp_path / "input")))
    assert message in str(refusal.value)


def test_arrays_may_be_compressed_inverted_or_a_single_board(tmp_path):
    board = tidy(glyphs(DIGITS))
    with gzip.open(tmp_path / "board.npy.gz", "wb") as file:
        np.save(file, 255 - board)
    ((read,),) = read_board_images(str(tmp_path / "board.npy.gz"))
    assert np.array_equal(read, board)


def test_cells_cut_from_a_grid_lose_its_lines(tmp_path):
    grid = np.asarray(board_picture(DIGITS))[:360, :360].reshape(9, 40, 9, 40, 3)
    np.save(tmp_path / "cells.npy", grid.swapaxes(1, 2).reshape(81, 40, 40, 3))
    ((read,),) = read_board_images(str(tmp_path / "cells.npy"))
    assert np.array_equal(read.any((1, 2)), GIVENS[0] > 0)


@pytest.mark.slow
def test_several_solutions_are_said_and_nonsense_is_not_solved(ablrefl, tmp_path):
    few = " " * 70 + "".join(str(x or " ") for x in DIGITS[70:])
    np.save(tmp_path / "boards.npy", [glyphs(few), glyphs("5" * 81)])
    arguments = "solve", "visual-sudoku", tmp_path / "boards.npy", "--time-limit", 0.3, "--json"
    code, output, _ = ablrefl(*arguments)
    open_board, nonsense = map(json.loads, output.splitlines())
    assert (open_board["status"], open_board["unique"], open_board["corrected"]) == (
        "solved",
        False,
        [],
    )
    assert (code, nonsense["status"], nonsense["reading"]) == (1, "unknown", [5] * 81)


def test_mnist_is_left_as_it_is(shared):
    folder = shared / "data" / "images" / "mnist"
    raw = gzip.decompress((folder / "t10k-images-idx3-ubyte.gz").read_bytes())[16:]
    assert read_mnist(folder, test=True).images.tobytes() == raw


def test_a_cut_idx_file_is_refused(tmp_path):
    images = write_idx(tmp_path) / "train-images-idx3-ubyte"
    images.write_bytes(images.read_bytes()[:-1])
    with pytest.raises(ar.InputError, match="cut short"):
        read_mnist(tmp_path)


def test_the_model_gets_no_givens_no_test_image_and_if_ungrounded_no_given_label(source):
    config = make_config("visual-sudoku", ungrounded=True)
    instances, labels = TASK.learner(config, source, lambda _: None).batch_at(1)
    assert (instances.givens == ar.BLANK).all()
    assert all(row.tolist() in np.where(GIVENS, -1, LABELS - 1).tolist() for row in labels)
    trained, tested = (
        set(map(bytes, x.inputs.reshape(-1, 784))) for x in (instances, held_out_boards(source)[0])
    )
    assert not trained & tested


@pytest.mark.slow
def test_pretraining_hands_over_to_reflection_and_the_run_is_evaluated(ablrefl, source, tmp_path):
    data = "--data", source.data, "--examples", source.examples
    small = "--steps", 120, "--pretrain-steps", 100, "--batch-size", 2, "--rounds", 2, "--width", 4
    assert (
        ablrefl("train", "visual-sudoku", *data, *small, "--optimiser", "adam", "--out", tmp_path)[
            0
        ]
        == 0
    )
    first, last = map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines())
    assert 0 == first["labelled_loss"] < first["contrastive_loss"] < np.log(163) - 0.5
    assert 0 == last["contrastive_loss"] < last["labelled_loss"]
    code, output, _ = ablrefl("evaluate", tmp_path, *data[2:], "--json", "--time-limit", 0.05)
    report = json.loads(output)
    assert (code, report["instances"]) == (0, 12)
    assert report["methods"]["confidence"]["flagged"] == report["methods"]["once"]["flagged"] > 0
    assert {"solver", "likelihood", "default"} < report["methods"].keys()
