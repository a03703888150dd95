"""The calls that made the tiny runs in saved_runs/, and that must still open them.

To add a release's run, call this under that release: `python saved_run_recipes.py FOLDER NAME`.
It records what the parameters were. Never remake the runs of an earlier release.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
from drawing import write_idx
from oracles import PUZZLE, SOLUTION

import ablrefl_jax as ar
from ablrefl_jax.cli.main import main

_SMALL = ["--steps", "2", "--batch-size", "2"]
_NARROW = [*_SMALL, "--width", "4", "--rounds", "1"]
TASKS = {
    "sudoku-paper": ["sudoku", *_NARROW, "--body", "paper"],
    "sudoku-x64": ["sudoku", *_NARROW, "--max-rounds", "3"],
    "sudoku-optax-0.2.6": ["sudoku", *_NARROW],
    "sudoku-brackets": ["sudoku", *_NARROW],  # trained under "thesis [2027]"
    "visual-sudoku": ["visual-sudoku", *_NARROW, "--optimiser", "adam"],
    "independent-set": ["independent-set", *_NARROW],
    **{task: [task, *_SMALL] for task in ("addition", "formula", "equation")},
}
STOPPED_AT, STEPS = 100, 120

RULES = ar.make_rules(3, 3, [ar.all_different("all", range(3))])
SOLUTIONS = np.array([[0, 1, 2], [1, 2, 0], [2, 0, 1], [0, 2, 1]], np.int32)
INSTANCES = ar.Instance(np.where([True, False, False], SOLUTIONS, ar.BLANK).astype(np.int32))
ROWS = np.eye(3, dtype=np.float32)[SOLUTIONS[:, :2]]


def linear(params, instance, key):
    output = (jax.nn.one_hot(instance.givens, 3).ravel() @ params).reshape(3, 4)
    return ar.Proposal(output[:, :3], output[:, 3])


LINEAR = ar.Network(lambda key, instance: 0.1 * jax.random.normal(key, (9, 12)), linear)


def fit(out, **more):
    small = {"steps": STEPS, "width": 4, "rounds": 1, "batch_size": 2, "samples": 2}
    return ar.fit(RULES, INSTANCES, SOLUTIONS, out=out, **small | more)


def fit_own(out, network=LINEAR, knowledge=None, **more):
    knowledge = knowledge or ar.make_knowledge_base(RULES)
    return ar.fit(knowledge, INSTANCES, SOLUTIONS, network=network, out=out, steps=2, **more)


def fit_marginals(out, sampler=ar.nelson, network=None):
    inputs, network = ROWS[:, 0], network or nn.Dense(9)
    options = {"network": network, "sampler": sampler, "steps": 2, "batch_size": 2, "samples": 4}
    return ar.fit_marginals(RULES, SOLUTIONS, inputs, out=out, **options)


def fit_from_results(out, knowledge=sum, **more):
    results = SOLUTIONS[:, :2].sum(-1).tolist()
    return ar.fit_from_results(knowledge, 3, ROWS, results, out=out, steps=2, batch_size=4, **more)


FITS = {
    "fit": fit,
    "fit-own": fit_own,
    "fit-marginals": fit_marginals,
    "fit-from-results": fit_from_results,
}
UNFINISHED = ("unfinished", "unfinished-optax-0.2.6", "unfinished-x64")  # by `fit`


def figures(params):
    return [float(np.abs(x).sum(dtype=float)) for x in jax.tree.leaves(params)]


def stop_after_a_save(step, _):
    if step == STOPPED_AT:
        raise KeyboardInterrupt


def make(folder, name):
    out = folder / name
    if name in UNFINISHED:
        try:
            fit(out, report=stop_after_a_save)
        except KeyboardInterrupt:
            with tempfile.TemporaryDirectory() as scratch:  # what resuming it gave then
                params = fit(shutil.copytree(out, Path(scratch, name))).params
    elif name in FITS:
        params = FITS[name](out).params
    else:
        params = _train(TASKS[name], out, name.endswith("brackets"))
    (out / ".lock").unlink(missing_ok=True)
    (folder / f"{name}.json").write_text(json.dumps(figures(params)) + "\n")


def _train(words, out, in_brackets):
    """In the working folder, so that run.json names no path of this machine's but for images."""
    Path("boards.csv").write_text(f"{PUZZLE},{SOLUTION}\n")
    data = {"sudoku": ["--data", "boards.csv"], "independent-set": []}.get(words[0])
    data = ["--data", str(write_idx(Path("digits")))] if data is None else data
    assert main(["train", *words, *data, "--out", str(out)]) == 0
    params = ar.load(out).params
    if in_brackets:
        shutil.rmtree(out)
        assert main(["train", *words, *data, "--out", "thesis [2027]"]) == 0
        shutil.move("thesis [2027]", out)
    description = json.loads((out / "run.json").read_bytes())
    if description["data"].get("images"):
        description["data"]["images"] = "digits"
        (out / "run.json").write_text(json.dumps(description, indent=2) + "\n")
    return params


if __name__ == "__main__":
    make(Path(sys.argv[1]).resolve(), sys.argv[2])
