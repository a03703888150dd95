"""Make the weights that ship in the package: `python experiments/ship_weights.py [TASK...]`.

Each is trained on generated examples, by its task's defaults and `OPTIONS`. Visual Sudoku also
sees digits in the `--fonts`: DejaVu, FreeFont, Liberation and Open Sans made those that ship.
"""

import argparse
import tempfile
from pathlib import Path

from harness import ablrefl
from printed_digits import write_with_print

from ablrefl_jax.tasks.defaults import DEFAULTS
from ablrefl_jax.tasks.trained import load_run
from ablrefl_jax.training.weights import save_weights

FOLDER = Path(__file__).parent.parent / "ablrefl_jax" / "weights"
# Most boards need few rounds, so a network that halts is both quicker and more often right.
# The boards that it leaves are hard ones, on which more flags save a second solver call.
OPTIONS = {
    "sudoku": "--rounds 6 --max-rounds 30 --steps 8000 --samples 4 --keep 0.15",
    "visual-sudoku": "--steps 4000",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(DEFAULTS))
    parser.add_argument("--images", type=Path, help="MNIST's folder (default: download it)")
    parser.add_argument("--fonts", type=Path, nargs="+", default=[], help="TrueType files")
    options = parser.parse_args()
    if "visual-sudoku" in options.tasks and not options.fonts:
        parser.error("visual-sudoku needs --fonts")
    for task in options.tasks:
        with tempfile.TemporaryDirectory() as folder:
            arguments = OPTIONS.get(task, "").split()
            if task == "visual-sudoku":
                write_with_print(options.images, sorted(options.fonts), Path(folder))
                arguments += ["--data", folder]
            config, params, _ = load_run(ablrefl("train", task, *arguments).output.strip())
        save_weights(FOLDER / f"{task}.npz", config, params)
        print(f"Wrote {FOLDER / task}.npz")


if __name__ == "__main__":
    main()
