"""Find what a job lacks before any job starts, and not hours later."""

import importlib.util
import shutil
from collections.abc import Iterator
from pathlib import Path

import ablrefl_jax as ar
from paper.jobs import Job

_ABLSIM_FILES = ("mnist", "addition", "hwf", "bhmsds-symbols.tar.gz", "cifar10-train.bin.gz")


def check_inputs(jobs: list[Job], data: Path) -> None:
    lacking = dict.fromkeys(each for job in jobs for each in _lacking(job, data))
    if lacking:
        raise ar.InputError(f"these parts need {'; '.join(lacking)}. See docs/reproducing.md")


def _lacking(job: Job, data: Path) -> Iterator[str]:
    settings, files = job.settings, []
    if job.function.startswith(("boards", "visual")) or settings.get("box") == 3:
        files += ["sudoku/kaggle-train.csv.gz", "sudoku/kaggle-test.csv.gz"]
    if job.function.startswith("visual") or settings.get("visual"):
        files += ["images/mnist"]
    if settings.get("name"):
        files += [f"graphs/tu/{settings['name']}.zip"]
    if settings.get("script") == "ablsim.py" and "--smoke" not in settings["arguments"]:
        files += [f"images/{name}" for name in _ABLSIM_FILES]
        if not all(map(importlib.util.find_spec, ("sklearn", "huggingface_hub", "safetensors"))):
            yield "the extras [benchmark,pretrained]"
    if "prolog" in settings.get("solvers", ()) and not shutil.which("swipl"):
        yield "SWI-Prolog"
    yield from (str(data / file) for file in files if not (data / file).exists())
