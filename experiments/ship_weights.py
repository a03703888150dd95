"""Make the weights that ship in the package: `python experiments/ship_weights.py [TASK...]`.

Each is its task's default training run, on generated examples.
"""

import argparse
from pathlib import Path

from harness import ablrefl

from ablrefl_jax.tasks.defaults import DEFAULTS
from ablrefl_jax.tasks.trained import load_run
from ablrefl_jax.training.weights import save_weights

FOLDER = Path(__file__).parent.parent / "ablrefl_jax" / "weights"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(DEFAULTS))
    for task in parser.parse_args().tasks:
        config, params, _ = load_run(ablrefl("train", task).output.strip())
        save_weights(FOLDER / f"{task}.npz", config, params)
        print(f"Wrote {FOLDER / task}.npz")


if __name__ == "__main__":
    main()
