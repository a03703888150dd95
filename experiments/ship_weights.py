"""Make the weights that ship in the package: `python experiments/ship_weights.py [TASK...]`.

Each is trained on generated examples, by its task's defaults and `OPTIONS`. The readers of images
also see type in the `--fonts`: DejaVu, FreeFont, Liberation, Open Sans and Roboto made those that
ship.
"""

import argparse
import dataclasses
import json
import tempfile
from pathlib import Path

from harness import ablrefl
from mixed_images import write_all_hands, write_with_print

import ablrefl_jax as ar
from ablrefl_jax.tasks import TASKS, tasks_taking
from ablrefl_jax.training import save_arrays

FOLDER = Path(__file__).parent.parent / "ablrefl_jax" / "weights"
# Stages of six rounds teach it to go on far better than the three that default solving runs.
# Generous flags save a second solver call.
OPTIONS = {
    "sudoku": "--rounds 6 --max-rounds 30 --steps 10000 --samples 4 --keep 0.3",
    "visual-sudoku": "--steps 4000",
    # A sign has several shapes here, which a few labels tie together.
    "formula": "--labels 1000 --method confidence --steps 1000 --distortion 1",
    "equation": "--labels 1000 --method confidence --steps 600",
}
FOREIGN = {"formula": "=", "equation": "-*/"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--images", type=Path, help="the folder with mnist/ and BHMSDS")
    parser.add_argument("--fonts", type=Path, nargs="+", default=[], help="TrueType files")
    options = parser.parse_args()
    readers = set(options.tasks) & set(tasks_taking("examples"))
    if readers and not (options.fonts and options.images):
        parser.error(f"{', '.join(sorted(readers))}: give --images and --fonts")
    for task in options.tasks:
        with tempfile.TemporaryDirectory() as folder:
            arguments = OPTIONS.get(task, "").split()
            if task in FOREIGN:
                write_all_hands(options.images, sorted(options.fonts), Path(folder), FOREIGN[task])
            elif task in readers:
                write_with_print(options.images / "mnist", sorted(options.fonts), Path(folder))
            arguments += ["--data", folder] * (task in readers)
            solver = ar.load(ablrefl("train", task, *arguments).output.strip())
        config = json.dumps(dataclasses.asdict(solver.config))
        save_arrays(FOLDER / f"{task}.npz", {"config": config, **solver.params})
        print(f"Wrote {FOLDER / task}.npz")


if __name__ == "__main__":
    main()
