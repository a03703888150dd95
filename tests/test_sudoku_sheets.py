"""Grids as NumPy, pandas, spreadsheets and games save them."""

import io

import numpy as np
import pytest

from ablrefl_jax import InputError, read_sudoku

BOXES = {4: (2, 2), 6: (2, 3), 9: (3, 3), 12: (3, 4), 16: (4, 4)}


def puzzle(side, seed=0):
    """Digits from 1, with 0 for a blank, and a given in every row and column."""
    (height, width), index = BOXES[side], np.arange(side)
    generator = np.random.default_rng(seed)
    grid = (index[:, None] % height * width + index[:, None] // height + index) % side
    shown = (generator.random((side, side)) < 0.5) | (grid == 0)
    return np.where(shown, side - grid, 0)


def sheet(rows, width=0, blank=""):
    cells = ([str(x or blank) for x in row] for row in rows)
    return "".join(",".join(row + [""] * (width - len(row))) + "\n" for row in cells)


def header(names):
    return ",".join(map(str, names)) + "\n"


def indexed(rows):
    lines = sheet(rows, blank="0").splitlines(keepends=True)
    return header(["", *range(len(rows[0]))]) + "".join(f"{i},{x}" for i, x in enumerate(lines))


def flat(*boards):
    return [board.ravel().tolist() for board in boards]


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "boards").write_text(text)
        return [(x + 1).tolist() for b in read_sudoku(tmp_path / "boards") for x in b.givens]

    return read


@pytest.mark.parametrize("side", BOXES)
@pytest.mark.parametrize("delimiter", " ,\t")
def test_what_numpy_saves(read, side, delimiter):
    board = puzzle(side)
    for array in (board, board.reshape(1, -1), np.where(board, board, np.nan)):
        np.savetxt(file := io.StringIO(), array, delimiter=delimiter, header="a puzzle")
        assert read(file.getvalue()) == flat(board)


@pytest.mark.parametrize("side", BOXES)
@pytest.mark.parametrize("count", [1, 3, 16])
def test_what_pandas_saves(read, side, count):
    boards = [puzzle(side, seed) for seed in range(count)]
    for rows in (np.concatenate(boards), flat(*boards)):
        assert read(header(range(len(rows[0]))) + sheet(rows, blank="0")) == flat(*boards)
        assert read(indexed(rows)) == flat(*boards)
    assert read("".join(header(range(side)) + sheet(x) for x in boards[:3])) == flat(*boards[:3])


@pytest.mark.parametrize("names", ["012345678", "123456789", "ABCDEFGHI"])
def test_a_header_is_no_row(read, names):
    assert read(header(names) + sheet(puzzle(9))) == flat(puzzle(9))
    with pytest.raises(InputError, match="line 1: "):
        read(header(names) + sheet(puzzle(9)[:8]))


@pytest.mark.parametrize("first", [0, 1])
def test_a_row_in_order_is_no_header(read, first):
    board = np.eye(9, dtype=int)[::-1] * np.arange(9)[::-1] * (np.arange(9) < 6)
    board[0] = np.arange(9) + first
    board[1:, :] *= first  # from 0, these would share columns with the first row
    assert read(sheet(board, blank="0") * 2) == flat(board, board)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("Puzzle,,,,,,,,\n,,,,,,,,\n" + sheet(puzzle(9)[:8]), 2),
        ("Puzzle\n,,,,,,,,\n" + sheet(np.eye(9, dtype=int)[[0] + [4] * 7] * [[1], *[[0]] * 7]), 2),
        (sheet(puzzle(9)) + ",,,,,,,,\n" + sheet(puzzle(9)[:8]), 10),
        (",,,,,,,,\n" + sheet(puzzle(9)[:8]), 1),
        (sheet(puzzle(9)[1:]) + ",,,,,,,,\n", 9),
        ("Puzzle\n,,,,,\n" + sheet(puzzle(6)[:5]), 2),
    ],
)
def test_an_empty_row_does_not_stand_in_for_a_lost_one(read, text, line):
    with pytest.raises(InputError, match=f"cannot tell whether line {line} is a row of blanks"):
        read(text)


def test_a_row_of_blanks_is_read_where_it_is_plain(read):
    board = puzzle(9) * (np.arange(9) > 0)[:, None]
    assert read(sheet(board)) == read("Title\n." + sheet(board)) == flat(board)
    assert read("Title\n" + sheet(board[::-1])) == flat(board[::-1])
    assert read("Title\n" + sheet(board, blank="-").replace(",", " ")) == flat(board)


@pytest.mark.parametrize("blank_rows", [[], [0], [5], [1, 2]])
def test_a_border_is_no_row_where_blanks_are_dashes(read, blank_rows):
    board = puzzle(6)
    board[blank_rows] = 0
    rows = [f"{x[:3]}|{x[3:]}\n" for x in sheet(board, blank="-").replace(",", "").split()]
    bands = ("".join(rows[i : i + 2]) for i in (0, 2, 4))
    assert read("Title\n" + "---+---\n".join(bands)) == flat(board)


@pytest.mark.parametrize(
    ("side", "width"), [(4, 6), (4, 8), (6, 8), (9, 12), (9, 15), (9, 36), (12, 14)]
)
@pytest.mark.parametrize(("count", "gap"), [(1, 0), (1, 3), (12, 0), (3, 1)])
def test_spare_columns_do_not_make_a_larger_board(read, side, width, count, gap):
    boards = [puzzle(side, seed) for seed in range(count)]
    assert read("".join(sheet([*x, *[[]] * gap], width) for x in boards)) == flat(*boards)


def test_nor_do_they_in_a_long_sheet_a_sheet_of_several_sizes_or_a_line(read, monkeypatch):
    monkeypatch.setattr("ablrefl_jax.formats.sudoku.grid.MAX_UNSETTLED_ROWS", 30)
    assert read(sheet(puzzle(9), 12) * 20) == flat(puzzle(9)) * 20
    boards = list(map(puzzle, BOXES))
    assert read("".join("Next\n" + sheet(x, 16) for x in boards)) == flat(*boards)
    assert read(sheet(flat(puzzle(9)), 150)) == flat(puzzle(9))


@pytest.mark.parametrize(("side", "places"), [(9, [0, 3, 6]), (4, [0, 4]), (6, [6, 6, 6])])
def test_a_board_among_empty_rows_and_columns_is_not_a_larger_one(read, side, places):
    spread = np.insert(np.insert(puzzle(side), places, 0, axis=0), places, 0, axis=1)
    with pytest.raises(InputError, match=f"line 1: cannot tell .* or a {side}×{side} one"):
        read(sheet(spread))


@pytest.mark.parametrize("side", [4, 6, 9])
@pytest.mark.parametrize(
    ("inside", "between"),
    [(" ", " \t"), ("", "\t"), (" ", ", "), ("", ";"), ("|", "||"), (" | ", " | ")],
)
def test_other_marks_between_boxes_than_between_cells(read, side, inside, between):
    boxes = puzzle(side).astype(str).reshape(side, -1, BOXES[side][1])
    text = "\n".join(between.join(map(inside.join, row)) for row in boxes)
    assert read(text) == flat(puzzle(side))


def test_a_saved_game_gives_its_puzzle_alone(read):
    first, second, played = (sheet(puzzle(9, x), blank=".").replace(",", "") for x in range(3))
    game = "#Aan author\n[Puzzle]\n{}[State]\n{}[PencilMarks]\n12,,345,\n"
    games = game.format(first, played) + game.format(second, played)
    assert read(games) == flat(puzzle(9, 0), puzzle(9, 1))
    titled = f"[Puzzle]\n{first}[Puzzle 2]\n{second}[Hard]\n{played}"
    assert read(titled) == flat(*(puzzle(9, x) for x in range(3)))
