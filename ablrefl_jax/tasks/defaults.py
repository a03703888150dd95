"""Each task's default settings for each body; the first body is the task's default."""

import dataclasses
from typing import Any

from ablrefl_jax.errors import InputError
from ablrefl_jax.training.config import TrainConfig

_SUDOKU = {"batch_size": 16, "keep": 0.42}
_VISUAL = {"batch_size": 8, "keep": 0.5, "samples": 6, "optimiser": "muon"}
_GRAPHS = {"batch_size": 16, "steps": 6000, "keep": 0.8, "labels": 0, "samples": 4}
_GRAPH_BODIES = {
    "compact": {**_GRAPHS, "width": 24, "rounds": 12, "learning_rate": 0.005},
    "paper": {**_GRAPHS, "width": 64, "rounds": 16, "learning_rate": 0.002},
}

_READER = {"labels": 0, "learning_rate": 0.02, "optimiser": "muon", "batch_size": 64}
_PROBE = {"labels": 0, "learning_rate": 0.01, "batch_size": 128, "steps": 400}

DEFAULTS: dict[str, dict[str, dict[str, Any]]] = {
    "sudoku": {
        "compact": {
            **_SUDOKU,
            "width": 8,
            "rounds": 12,
            "steps": 1500,
            "learning_rate": 0.01,
            "optimiser": "muon",
        },
        "paper": {**_SUDOKU, "width": 128, "rounds": 8, "steps": 20_000, "learning_rate": 0.002},
    },
    "visual-sudoku": {
        "compact": {**_VISUAL, "width": 16, "rounds": 12, "steps": 3000, "learning_rate": 0.014},
        "paper": {**_VISUAL, "width": 128, "rounds": 8, "steps": 12_000, "learning_rate": 0.005},
    },
    "clique": _GRAPH_BODIES,
    "independent-set": _GRAPH_BODIES,
    "addition": {"cnn": {**_READER, "batch_size": 128, "steps": 1500}, "dinov2": _PROBE},
    "formula": {"cnn": {**_READER, "steps": 1000, "distortion": 1.5}, "dinov2": _PROBE},
    "equation": {"cnn": {**_READER, "batch_size": 96, "steps": 500}, "dinov2": _PROBE},
}

# A step costs an accelerator little more for a larger batch. The tasks that are left out wait for
# the host's solver on every row.
ON_ACCELERATOR: dict[tuple[str, str], dict[str, Any]] = {
    ("sudoku", "compact"): {"batch_size": 128, "steps": 600, "learning_rate": 0.02},
    ("sudoku", "paper"): {"batch_size": 128, "steps": 15_625},  # 100 passes over 20,000 boards
    ("visual-sudoku", "compact"): {"batch_size": 32},
    ("visual-sudoku", "paper"): {"batch_size": 32},
}

ARITHMETIC = ("addition", "formula", "equation")
_REFLECTIVE = tuple(task for task in DEFAULTS if task not in ARITHMETIC)

MODULES = {
    "sudoku": "sudoku",
    "visual-sudoku": "visual.task",
    "clique": "graphs.task",
    "independent-set": "graphs.task",
    **dict.fromkeys(ARITHMETIC, "arithmetic.task"),
}

# The options that only some tasks take.
TAKEN_BY = {
    "max_rounds": ("sudoku",),
    "attempt_rounds": ("sudoku",),
    **dict.fromkeys(("draw", "no_propagation"), ("sudoku", "visual-sudoku")),
    **dict.fromkeys(("examples", "distortion"), ("visual-sudoku", *ARITHMETIC)),
    **dict.fromkeys(("method", "beam", "theta"), ARITHMETIC),
    **dict.fromkeys(("solver", "width", "rounds", "keep", "samples"), _REFLECTIVE),
    **dict.fromkeys(("reflection_weight", "bonus"), _REFLECTIVE),
    **dict.fromkeys(("header", "columns"), ("clique", "independent-set")),
    "pretrain_steps": ("visual-sudoku",),
    "ungrounded": ("visual-sudoku",),
}

SOLVERS = {
    "sudoku": ("minisat", "prolog"),
    "visual-sudoku": ("minisat",),
    "clique": ("cp-sat",),
    "independent-set": ("cp-sat",),
}
"""The solvers of each task, its default first."""


def refuse_foreign_options(task: str, options: dict[str, Any]) -> None:
    for name, tasks in TAKEN_BY.items():
        if options.get(name) is not None and task not in tasks:
            option = "no-" * (options[name] is False) + name.replace("_", "-")
            raise InputError(f"--{option} is for {', '.join(tasks)}, not {task}")


def in_turn(config: TrainConfig) -> int:
    """How many examples a CPU takes at a time. Packed boards differ in size, so go one by one."""
    return 1 if (config.task, config.body) == ("sudoku", "compact") else 8


def with_max_rounds(config: TrainConfig, max_rounds: int | None) -> TrainConfig:
    """The same settings with another limit on the rounds, if one is given."""
    if max_rounds is None:
        return config
    return dataclasses.replace(config, max_rounds=max_rounds)


def in_few_rounds(config: TrainConfig) -> TrainConfig:
    """For the package's Sudoku network: more rounds cost more than the repairs that they spare."""
    if config.max_rounds is None:
        return config
    return dataclasses.replace(config, rounds=3, max_rounds=None)


def in_one_pass(config: TrainConfig) -> TrainConfig:
    """The first attempt alone: no hunches and no restarts."""
    if config.max_rounds is None:
        return config
    return dataclasses.replace(config, max_rounds=config.attempt_stages * config.rounds)


def make_config(
    task: str, body: str | None = None, accelerator: bool = False, **settings: Any
) -> TrainConfig:
    """The defaults of `task` and `body`, changed by the settings that are not None.

    `labels` may be "all".
    """
    bodies = DEFAULTS[task]
    body = body or next(iter(bodies))
    if body not in bodies:
        raise InputError(f"{task} has no body {body!r}; choose from {', '.join(bodies)}")
    defaults = bodies[body] | (ON_ACCELERATOR.get((task, body), {}) if accelerator else {})
    chosen = {name: value for name, value in settings.items() if value is not None}
    if chosen.get("labels") == "all":
        chosen["labels"] = None
    if "steps" not in chosen:  # pretraining comes on top
        chosen["steps"] = defaults["steps"] + max(chosen.get("pretrain_steps", 0), 0)
    return TrainConfig(task=task, body=body, **defaults | chosen)
