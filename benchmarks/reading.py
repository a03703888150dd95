"""Time and peak memory of reading Sudoku files of growing length."""

import argparse
import resource
import tempfile
import time
from pathlib import Path

from ablrefl_jax import read_sudoku

SOLUTION = "".join(str((3 * (r % 3) + r // 3 + c) % 9 + 1) for r in range(9) for c in range(9))
THOUSAND_ROWS = f"{SOLUTION.replace('5', '0')},{SOLUTION}\n" * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 9_000_000])
    print("| Rows | Seconds | Peak MB |\n| --- | --- | --- |")
    for rows in sorted(parser.parse_args().rows):  # the peak of a process can only rise
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "boards.csv")
            with path.open("w") as file:
                file.writelines(THOUSAND_ROWS for _ in range(rows // 1000))
            started = time.perf_counter()
            count = sum(len(batch.givens) for batch in read_sudoku(path))
            seconds = time.perf_counter() - started
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"| {count:,} | {seconds:.1f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
