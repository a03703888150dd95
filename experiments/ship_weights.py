"""Make the weights that ship in the package: `python experiments/ship_weights.py [TASK...]`.

Each is trained on generated examples, by its task's defaults and `OPTIONS`.
"""

import argparse
from pathlib import Path

from harness import ablrefl

from ablrefl_jax.tasks.defaults import DEFAULTS
from ablrefl_jax.tasks.trained import load_run
from ablrefl_jax.training.weights import save_weights

FOLDER = Path(__file__).parent.parent / "ablrefl_jax" / "weights"
# Most boards need few rounds, so a network that halts is both quicker and more often right.
# The boards that it leaves are hard ones, on which more flags save a second solver call.
OPTIONS = {"sudoku": "--rounds 6 --max-rounds 30 --steps 8000 --samples 4 --keep 0.15"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(DEFAULTS))
    for task in parser.parse_args().tasks:
        config, params, _ = load_run(
            ablrefl("train", task, *OPTIONS.get(task, "").split()).output.strip()
        )
        save_weights(FOLDER / f"{task}.npz", config, params)
        print(f"Wrote {FOLDER / task}.npz")


if __name__ == "__main__":
    main()
