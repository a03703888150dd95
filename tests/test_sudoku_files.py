import bz2
import gzip
import lzma
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import PUZZLE, SOLUTION, is_sudoku_solution

from ablrefl_jax import InputError, read_sudoku

DOTS = PUZZLE.replace("0", ".")
ROWS = [PUZZLE[i : i + 9] for i in range(0, 81, 9)]


def drawn(board):
    lines = []
    for i in range(0, 81, 9):
        lines += ["+-------+-------+-------+"] * (i % 27 == 0)
        thirds = (" ".join(board[j : j + 3]) for j in range(i, i + 9, 3))
        lines.append("| " + " | ".join(thirds) + " |")
    return "\n".join([*lines, lines[0]]) + "\n"


def sheet(board, separator=";"):
    rows = (separator.join(board[i : i + 9]).replace("0", "") for i in range(0, 81, 9))
    return "\n".join(rows) + "\n"


def digits(values):
    return ["".join(map(str, row + 1)) for row in values]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("boards")

    def read(content, name="boards.txt", **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        batches = list(read_sudoku(folder / name, **options))
        return [digits(np.concatenate(part)) for part in zip(*batches, strict=True)]

    return read


@pytest.mark.parametrize(
    "text",
    [
        PUZZLE,
        f"# from the paper\n\n{DOTS}  # easy\n\n",
        "Grid 01\r\n" + "\r\n".join(ROWS) + "\r\n",
        drawn(DOTS),
        "2024-01-15\n1.\n" + "\n".join(ROWS),
        f"Easy\n{PUZZLE},{SOLUTION}\nThe end\n",
        "\ufeffMy puzzle;;;;;;;;\n" + sheet(PUZZLE),
        sheet(PUZZLE, "\t"),
        ",".join(PUZZLE),
        str([list(map(int, row)) for row in ROWS]).replace("],", "],\n"),
        f'id,Answer,Quiz,rating\n7,"{SOLUTION}","{DOTS}",2.5\n',
        f"solution;puzzle\n'{SOLUTION};'{PUZZLE}\n;\n",
    ],
)
def test_each_way_of_saving_a_board_reads_the_same(read, text):
    assert read(text)[0] == [PUZZLE]


@given(
    st.lists(st.text("0123456789", min_size=81, max_size=81), min_size=1, max_size=4),
    st.sampled_from([drawn, lambda x: x + "\n", lambda x: "Next\n" + sheet("1" + x[1:])]),
)
def test_any_boards_come_back_in_order(read, boards, write):
    boards = ["1" + board[1:] for board in boards]
    assert read("".join(map(write, boards)), batch_size=3)[0] == boards


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(read, suffix, module):
    packed = module.compress(f"puzzle,solution\n{PUZZLE},{SOLUTION}\n".encode())
    assert read(packed, f"boards.csv.{suffix}") == [[PUZZLE], [SOLUTION]]
    with pytest.raises(InputError, match="cannot read"):
        read(packed[:-12], f"boards.csv.{suffix}")


def test_a_zip_of_one_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "archive.zip", "w") as archive:
        archive.writestr("sudoku.csv", PUZZLE)
    assert digits(next(read_sudoku(tmp_path / "archive.zip")).givens) == [PUZZLE]


SWAPPED = SOLUTION.translate(str.maketrans("12", "21"))
FIRST_BLANK = PUZZLE.index("0")
REPEATING = SOLUTION[:FIRST_BLANK] + "9" + SOLUTION[FIRST_BLANK + 1 :]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no Sudoku board"),
        ("puzzle,solution\n", "holds no Sudoku board"),
        (f"{PUZZLE}\n{PUZZLE[:80]}\n", "line 2: the puzzle has 80 cells"),
        (f"{PUZZLE}\n{PUZZLE[:80]}q\n", "line 2: the puzzle holds 'q'"),
        ("puzzle,solution\n4.3105E+76,8.92743E+80\n", "line 2: .* a spreadsheet"),
        ("\n".join(ROWS[:8]), "line 1: the grid that starts here has 8 of its 9 rows"),
        (f"{PUZZLE},{SOLUTION}\n{PUZZLE},{SWAPPED}\n", "line 2: the solution differs from the"),
        (f"{PUZZLE},{REPEATING}\n", "line 1: the solution repeats a digit in row 1"),
        (f"puzzle,solution\n{PUZZLE},{PUZZLE}\n", "line 2: the solution leaves r1c1 blank"),
        (PUZZLE.encode("utf-16"), "line 1: this is not UTF-8"),
        (f"{PUZZLE}\n{PUZZLE.replace('0', 'o')}\n", "line 2: the puzzle holds 'o'"),
        (f"{PUZZLE}\n{PUZZLE[:30]} from the newspaper\n", "line 2: 'f' is not a digit"),
        ("\n".join(ROWS + [row.replace("0", "o") for row in ROWS]), "line 10: 'o' is not a"),
        (f"1,{PUZZLE},easy\n2,,easy\n", "line 2: this row of the table has no board"),
        ("\n".join(["Puzzle 01", "-" * 9, *ROWS[:8]]), "line 3: .* has 8 of its 9 rows"),
        ("".join(f",{','.join(row[:8])},\n" for row in ROWS), "line 1: .* in which column"),
        (b"\x28\xb5\x2f\xfd00000000", "cannot read"),
        (f"{PUZZLE}\n{PUZZLE.replace('0', '#')}\n", "line 2: '#' is not a digit"),
        ("1" * 100_000, "line 1: longer than the limit"),
    ],
)
def test_bad_input_names_the_cause_and_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_memory_does_not_grow_with_the_file(tmp_path):
    def peak(rows):
        (tmp_path / "boards.csv").write_text(f"{PUZZLE},{SOLUTION}\n" * rows)
        tracemalloc.start()
        count = sum(len(batch.givens) for batch in read_sudoku(tmp_path / "boards.csv", 256))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert count == rows
        return most

    assert peak(30_000) < 1.5 * peak(1_000)


@pytest.mark.parametrize(
    ("name", "count"),
    [("kaggle-test.csv", 5000), ("rrn-test.csv", 3600), ("17-clue.txt", 49_158)],
)
def test_the_public_sets(shared, name, count):
    (batch,) = read_sudoku(shared / "data" / "sudoku" / f"{name}.gz", 100_000)
    assert len(batch.givens) == count
    if name.endswith("csv"):
        assert is_sudoku_solution((batch.labels[-1] + 1).tolist(), batch.givens[-1] + 1)
    else:
        assert ((batch.givens >= 0).sum(-1) == 17).all()


def test_the_samples_of_files_as_people_save_them(shared):
    names = ["dots.txt", "grid.txt", "boxed.txt", "sheet.csv", "columns.csv", "clash.txt"]
    boards = {digits(next(read_sudoku(shared / "inputs" / x)).givens)[-1] for x in names}
    assert len(boards) == 1
    assert f"`{boards.pop()}`" in (shared / "inputs" / "README.md").read_text()
