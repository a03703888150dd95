"""Boards of 6×6 and 12×12, whose boxes are wider than high."""

import hashlib
import itertools
import re

import numpy as np
import pytest
from oracles import PUZZLE, json_lines
from PIL import Image

import ablrefl_jax as ar

pytestmark = pytest.mark.usefixtures("quick_compile")

SIX = "1..4...5...32...6..6.2....5..26...4."
SIX_SOLVED = "123456456123234561561234345612612345"
TWELVE = [[(r % 3 * 4 + r // 3 + c) % 12 + 1 for c in range(12)] for r in range(12)]


def units(height, width):
    side = height * width
    found = {}
    for row, column in itertools.product(range(side), repeat=2):
        for name in (("row", row), ("column", column), (row // height, column // width)):
            found.setdefault(name, []).append(row * side + column)
    return list(found.values())


def completions(board, height, width):
    """By backtracking. Digits count from 1, and a blank is 0."""
    peers = [
        {x for unit in units(height, width) if cell in unit for x in unit}
        for cell in range(len(board))
    ]

    def fill(board):
        digits = set(range(1, height * width + 1))
        options = {i: digits - {board[x] for x in peers[i]} for i, x in enumerate(board) if not x}
        if not options:
            yield board
            return
        cell = min(options, key=lambda i: len(options[i]))
        for digit in options[cell]:
            yield from fill([*board[:cell], digit, *board[cell + 1 :]])

    return list(fill(list(board)))


def is_solved(digits, height, width):
    every = set(range(1, height * width + 1))
    return all({digits[cell] for cell in unit} == every for unit in units(height, width))


def numbers(text):
    return [int(x) for x in text.replace(".", "0")]


def draw(board, height, width, inside=" ", between=" | ", border="------+------", rule=None):
    """`rule` is the line between the rows of a band."""
    side, lines = height * width, []
    for row in range(side):
        if row and (line := rule if row % height else border) is not None:
            lines.append(line)
        cells = board[row * side : (row + 1) * side]
        lines.append(between.join(inside.join(cells[i : i + width]) for i in range(0, side, width)))
    return "\n".join(lines) + "\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "boards").write_text(text, "utf-8")
        return [(x + 1).tolist() for b in ar.read_sudoku(tmp_path / "boards") for x in b.givens]

    return read


@pytest.mark.parametrize("box", [(2, 3), (3, 2), (3, 4), (1, 4)])
def test_generated_puzzles_have_one_solution_under_their_boxes(box):
    for givens, labels in zip(*ar.generate_sudoku(4, 0, box), strict=True):
        assert is_solved(labels + 1, *box)
        assert completions((givens + 1).tolist(), *box) == [(labels + 1).tolist()]


@pytest.mark.parametrize(("box", "digest"), [(2, "4a5f3b9853a1e8c9"), (3, "7900c43e649dd873")])
def test_square_boxes_give_the_boards_that_saved_runs_were_trained_on(box, digest):
    for each in (box, (box, box)):
        boards = np.stack(ar.generate_sudoku(60, 7, each))
        assert hashlib.sha256(boards.tobytes()).hexdigest()[:16] == digest


@pytest.mark.parametrize("box", [0, (2, 0), (2, 3, 4), 2.5, "2x3", ()])
def test_a_box_that_is_none_is_refused(box):
    with pytest.raises(ValueError, match="box must be"):
        ar.sudoku_rules(box)


DRAWINGS = {
    "bars and borders": {},
    "bars": {"border": None},
    "borders": {"between": " "},
    "tight": {"inside": "", "between": "|", "border": None},
    "words": {"inside": "", "between": " ", "border": None},
    "spaces": {"between": "  ", "border": None},
    "tabs": {"between": " \t", "border": None},
    "empty lines": {"between": " ", "border": ""},
    "six dashes": {"between": " ", "border": "------"},
    "thick borders": {"between": " ", "border": "=======", "rule": "-------"},
    "thick bars": {"inside": " \u2502 ", "between": " \u2551 ", "border": None},
    "double bars": {"inside": " | ", "between": " || ", "border": None},
    "commas": {"inside": ",", "between": ", ", "border": None},
}


@pytest.mark.parametrize("style", DRAWINGS)
def test_a_drawing_counts_only_with_its_boxes_the_right_way_round(read, style):
    assert read(draw(SIX, 2, 3, **DRAWINGS[style])) == [numbers(SIX)]
    with pytest.raises(ar.InputError, match=r"line 2: .* 2 rows by 3 columns, but"):
        read("Title\n" + draw(SIX, 3, 2, **DRAWINGS[style]))


@pytest.mark.parametrize("style", ["bars", "borders", "spaces", "tabs", "empty lines"])
@pytest.mark.parametrize("pad", ["{}", "{:>2}", "{:<2}"])
def test_so_does_one_in_numbers_of_two_digits(read, style, pad):
    digits = list(itertools.chain(*TWELVE))
    cells = list(map(pad.format, digits))
    assert read(draw(cells, 3, 4, **DRAWINGS[style])) == [digits]
    for box in [(4, 3), (2, 6)]:
        with pytest.raises(ar.InputError, match="line 1: "):
            read(draw(cells, *box, **DRAWINGS[style]))


def test_other_boxes_show_in_a_table_a_sheet_or_one_row(read):
    def table(*box):
        rows = draw(SIX.replace(".", " "), *box, "\u2502", "\u2551", None).splitlines()
        return "".join(f"\u2551{row}\u2551\n" for row in rows)

    def sheet(*box):
        return draw(SIX, *box, ",", ",", ",,,,,")

    assert read(table(2, 3)) == read(sheet(2, 3)) == [numbers(SIX)]
    jigsaw = draw(SIX, 2, 3).replace("1 . . | 4", "1 . | . 4")
    for text in (table(3, 2), sheet(3, 2), jigsaw):
        with pytest.raises(ar.InputError, match="drawn with others"):
            read(text)


@pytest.mark.parametrize("divider", ["-" * 6, "-" * 12, "-" * 36, "_" * 12, "~" * 6])
def test_a_divider_as_long_as_a_row_or_a_board_is_passed_over(read, divider):
    nine, six = draw(PUZZLE, 3, 3, border=divider), draw(SIX, 2, 3)
    text = f"{divider}\n{nine}{divider}\n{PUZZLE}\n{divider}\nv1.2.3\n== 12 ==\n{six}{divider}\n"
    assert read(text) == [numbers(PUZZLE)] * 2 + [numbers(SIX)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{SIX}\n{SIX[1:]}", "line 2: the puzzle has 35 cells"),
        (f"{SIX[1:]},{SIX_SOLVED}", "line 1: the puzzle has 35 cells"),
        ("1.3.....2...4..,1234341221434321", "line 1: the puzzle has 15 cells"),
        (f"{PUZZLE}\n{PUZZLE[:36]}", "line 2: '[789]' is not a digit of a 6×6"),
        (f"{SIX}\n7{SIX[1:]}", "line 2: .*'7'.* not a digit of a 6×6"),
        (f"{SIX}\n{SIX.replace('.', 'o')}", "line 2: 'o' is not a digit"),
        (f"{SIX}\n{SIX[::-1].replace('.', '#')}", "line 2: '#' is not a digit"),
        (f"{SIX}\n{draw(SIX.replace('.', 'o'), 2, 3)}", "line 2: 'o' is not a digit"),
        (f"{SIX}\nG{SIX[1:].translate(str.maketrans('123456', 'ABCDEF'))}", "line 2: .* 'G'"),
        (draw(SIX.replace("5", "7"), 2, 3), "line 2: '7' is not a digit of a 6×6"),
        (f"{PUZZLE}\n{'*' * 36}", "line 2: this may be a divider or an empty 6×6"),
        (f"{'.' * 36},{''.join(SIX_SOLVED[i::6] for i in range(6))}", "repeats a digit in box 1"),
    ],
)
def test_a_fault_names_its_cause_and_line(read, text, message):
    with pytest.raises(ar.InputError, match=message):
        read(text)


@pytest.mark.slow
@pytest.mark.usefixtures("quick_compile")
def test_solve_answers_and_draws_under_the_right_boxes(ablrefl, tmp_path):
    twelve = [x if i % 3 else 0 for i, x in enumerate(itertools.chain(*TWELVE))]
    # Two 1s share a box in the second, and would do so in the third if boxes stood upright.
    clash, no_clash = "1.......1".ljust(36, "."), "1............1".ljust(36, ".")
    path = tmp_path / "boards"
    path.write_text("\n".join([SIX, clash, no_clash, " ".join(map(str, twelve))]))
    first, second, third, fourth = json_lines(ablrefl("solve", "sudoku", path, "--json")[1])
    assert first["solution"] in completions(numbers(SIX), 2, 3)
    assert second["conflict"] == {"positions": [0, 8], "rules": ["box 1"]}
    assert is_solved(third["solution"], 2, 3)
    assert is_solved(fourth["solution"], 3, 4)
    assert all(x in (0, y) for x, y in zip(twelve, fourth["solution"], strict=True))

    path.write_text(SIX_SOLVED)
    lines = ablrefl("solve", "sudoku", path, "--draw", tmp_path / "drawn")[1].splitlines()
    assert lines[1:3] == ["+-----------+-----------+", "| [1][2][3] | [4][5][6] |"]
    assert "".join(line[0] for line in lines[1:11]) == "+||+||+||+"
    dark = np.array(Image.open(tmp_path / "drawn" / "board-1.png").convert("L")) < 40
    assert np.diff(dark.mean(1) > 0.8).sum() == 2 * 4  # thick lines across
    assert np.diff(dark.mean(0) > 0.65).sum() == 2 * 3 * 4  # and down, in each of four panels


@pytest.mark.usefixtures("quick_compile")
@pytest.mark.slow
def test_a_run_trains_evaluates_and_reports(ablrefl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs = zip(*ar.generate_sudoku(4, 0, (2, 3)), strict=True)
    lines = (",".join("".join(map(str, x + 1)) for x in pair) for pair in pairs)
    (tmp_path / "six.csv").write_text("\n".join(lines))
    small = "--steps", 2, "--rounds", 2, "--batch-size", 2
    assert ablrefl("train", "sudoku", "--data", "six.csv", "--out", "run", *small)[0] == 0
    assert ablrefl("evaluate", "run", "--data", "six.csv")[0] == 0
    assert ablrefl("report", "run", "--data", "six.csv")[0] == 0
    board = (tmp_path / "report.html").read_text("utf-8").split('<table class="cells">')[1]
    rows = board.split("<tr")[1:]
    assert ["last-row" in row for row in rows] == [False, True] * 3
    assert ["last-column" in x for x in re.findall("<td.*?>", rows[0])] == [False, False, True] * 2
