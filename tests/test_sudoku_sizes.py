"""Boards of 4×4 to 25×25, in numbers and letters."""

import itertools
import string

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import PUZZLE, json_lines

from ablrefl_jax import InputError, read_sudoku

pytestmark = pytest.mark.usefixtures("quick_compile")

BOXES = {4: (2, 2), 6: (2, 3), 9: (3, 3), 12: (3, 4), 16: (4, 4), 25: (5, 5)}
ALPHABETS = {
    "numbers": lambda side: [str(n) for n in range(1, side + 1)],
    "padded": lambda side: [f"{n:0{len(str(side))}}" for n in range(1, side + 1)],
    "letters": lambda side: string.ascii_uppercase[:side],
    "small letters": lambda side: string.ascii_lowercase[:side],
    "from one": lambda side: (string.digits + string.ascii_uppercase)[1 : side + 1],
    "from zero": lambda side: (string.digits + string.ascii_uppercase)[side < 10 :][:side],
}


def solution(side):
    (height, width), index = BOXES[side], np.arange(side)
    return (index[:, None] % height * width + index[:, None] // height + index) % side


def puzzle(side, seed=0):
    """Half of the cells, among them the first row and so every symbol."""
    shown = np.random.default_rng(seed).random((side, side)) < 0.5
    shown[0] = shown[:, 0] = True
    return np.where(shown, solution(side), -1)


def cells(board, alphabet="numbers", blank="."):
    symbols = [*ALPHABETS[alphabet](len(board)), blank]
    return [[symbols[value] for value in row] for row in board]


def tight(rows):
    return "" if all(len(cell) == 1 for row in rows for cell in row) else " "


def boxed(rows):
    (height, box), lines = BOXES[len(rows)], []
    for number, row in enumerate(rows):
        parts = [" ".join(x.rjust(2) for x in row[i : i + box]) for i in range(0, len(row), box)]
        lines += ["+" + "+".join("-" * (len(x) + 2) for x in parts) + "+"] * (number % height == 0)
        lines.append("| " + " | ".join(parts) + " |")
    return "\n".join([*lines, lines[0]])


LAYOUTS = {
    "line": lambda rows: tight(rows).join(itertools.chain(*rows)),
    "commas": lambda rows: ",".join(itertools.chain(*rows)),
    "grid": lambda rows: "\n".join(map(tight(rows).join, rows)),
    "spaced": lambda rows: "\n".join(map(" ".join, rows)),
    "sheet": lambda rows: "\n".join(map(";".join, rows)).replace(".", ""),
    "table": lambda rows: "\n".join(f"| {' | '.join(x)} |" for x in rows).replace(".", " "),
    "boxed": boxed,
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("boards") / "boards.txt"

    def read(text, part=0):
        path.write_text(text)
        return [board.tolist() for batch in read_sudoku(path) for board in batch[part]]

    return read


@pytest.mark.parametrize("side", BOXES)
def test_every_alphabet_in_every_layout(read, side):
    board = puzzle(side)
    for alphabet in ALPHABETS:
        for name, layout in LAYOUTS.items():
            text = f"Puzzle of the day\n{layout(cells(board, alphabet))}\n"
            assert read(text) == [board.ravel().tolist()], (alphabet, name)
    for alphabet in ("numbers", "letters", "from one"):
        assert read(LAYOUTS["grid"](cells(board, alphabet, "0"))) == [board.ravel().tolist()]


@given(
    st.lists(
        st.tuples(
            st.sampled_from(list(BOXES)),
            st.sampled_from(list(ALPHABETS)),
            st.sampled_from(list(LAYOUTS.values())),
        ),
        min_size=1,
        max_size=4,
    )
)
def test_a_file_may_mix_them(read, choices):
    boards = [puzzle(side, seed) for seed, (side, _, _) in enumerate(choices)]
    texts = [write(cells(x, name)) for x, (_, name, write) in zip(boards, choices, strict=True)]
    assert read("\n\n".join(texts)) == [board.ravel().tolist() for board in boards]


@pytest.mark.parametrize("side", [4, 6, 12, 16, 25])
@pytest.mark.parametrize("alphabet", ["numbers", "letters", "from zero"])
@pytest.mark.parametrize("header", ["", "puzzle,solution\n"])
def test_a_table_with_solutions(read, side, alphabet, header):
    fields = [LAYOUTS["line"](cells(x, alphabet)) for x in (puzzle(side), solution(side))]
    text = header + ",".join(fields)
    assert read(text) == [puzzle(side).ravel().tolist()]
    assert read(text, part=1) == [solution(side).ravel().tolist()]


@pytest.mark.parametrize("count", [1, 4, 16, 17, 32])
def test_lines_of_sixteen_cells_in_four_symbols_are_small_boards(read, count):
    boards = [puzzle(4, seed) for seed in range(count)]
    text = "\n".join(LAYOUTS["line"](cells(board)) for board in boards)
    assert read(text) == [board.ravel().tolist() for board in boards]


@pytest.mark.parametrize("first", ["." * 16, "11" + "." * 14])
def test_a_nearly_empty_grid_is_one_board(read, first):
    assert [len(board) for board in read("\n".join([first, *["." * 16] * 15]))] == [256]


def test_a_far_column_does_not_widen_a_sheet(read):
    rows = [",".join(PUZZLE[i : i + 9]) + "," * 7 for i in range(0, 81, 9)]
    assert read("\n".join(["," * 15 + "my note", *rows, *["," * 15] * 7])) == read(PUZZLE)


def changed(side, alphabet, layout, cell):
    rows = cells(puzzle(side), alphabet)
    rows[2][1:2] = cell
    return LAYOUTS[layout](rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (changed(16, "numbers", "spaced", ["17"]), "line 3: '17' is not a digit of a 16×16"),
        (changed(16, "numbers", "spaced", []), "line 3: 15 cells"),
        (changed(25, "numbers", "sheet", ["26"]), "line 3: '26' is not a digit"),
        (changed(4, "numbers", "grid", ["5"]), "line 3: '5' is not a digit of a 4×4"),
        (changed(16, "from one", "line", ["M"]), "line 1: r3c2 .* 'M', .* from 1 to G"),
        (changed(9, "numbers", "grid", ["b"]), "line 1: r3c2 .* 'B', .* from 1 to 9"),
        (changed(16, "letters", "line", []), "line 1: the puzzle has 255 cells"),
        (changed(25, "letters", "grid", []), "line 1: .* 2 of its 25 rows, and line 3"),
        ("\n".join(["12" + "." * 14] * 16), "line 1: cannot tell whether"),
    ],
)
def test_a_fault_names_its_cause_and_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.slow
def test_solve_answers_each_size_in_its_own_symbols(ablrefl, tmp_path):
    boards = {"numbers": puzzle(4), "from zero": puzzle(16), "letters": puzzle(25)}
    path = tmp_path / "boards.txt"
    path.write_text("\n".join(LAYOUTS["line"](cells(x, name)) for name, x in boards.items()))
    code, output, _ = ablrefl("solve", "sudoku", path, "--json")
    answers = json_lines(output)
    assert code == 0
    assert [x.get("symbols", [None])[-1] for x in answers] == [None, "F", "Y"]
    for answer, board in zip(answers, boards.values(), strict=True):
        side, box = len(board), BOXES[len(board)][0]
        grid = np.reshape(answer["solution"], board.shape) - 1
        boxes = grid.reshape(box, box, box, box).swapaxes(1, 2).reshape(side, side)
        assert (np.sort(np.concatenate([grid, grid.T, boxes])) == np.arange(side)).all()
        assert ((board < 0) | (board == grid)).all()
    path.write_text(LAYOUTS["grid"](cells(puzzle(4), "letters")))
    assert "| [A][B] | [C][D] |" in ablrefl("solve", "sudoku", path)[1]
    path.write_text(f"{PUZZLE}\n{LAYOUTS['line'](cells(puzzle(4)))}")
    assert "mixes 4×4 and 9×9" in ablrefl("train", "sudoku", "--data", path, "--labels", 0)[2]


@pytest.mark.parametrize("mark", "*.")
def test_a_divider_is_not_taken_for_an_empty_board(tmp_path, mark):
    path = tmp_path / "boards"
    for text, line in [(f"{mark * 16}\n{'0' * 81}\n", 1), (f"{'0' * 81}\n{mark * 16}\n", 2)]:
        path.write_text(text)
        with pytest.raises(InputError, match=f"{line}: this may be a divider"):
            list(read_sudoku(path))
