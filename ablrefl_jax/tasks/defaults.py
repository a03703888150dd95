"""What the command line knows of each task before it imports any: its options and defaults."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ablrefl_jax.errors import InputError
from ablrefl_jax.options import option
from ablrefl_jax.training.config import (
    ABLSIM_SETTINGS,
    LOOP_SETTINGS,
    RECURRENCE_SETTINGS,
    REFLECTION_SETTINGS,
    TrainConfig,
)

Settings = dict[str, Any]


def _two_columns(text: str) -> list[str]:
    columns = [x.strip() for x in text.split(",")]
    if not len(columns) == len(set(columns) - {""}) == 2:
        raise InputError(f"{text!r} is not two columns, such as 2,3 or from,to")
    return columns


@dataclass(frozen=True)
class Source:
    """The user's data. Where a path is None, the task generates or downloads its own."""

    data: str | None = option(None, "the examples, a TU set's name, or the images", metavar="PATH")
    examples: str | None = option(None, "what to draw in those images", metavar="FILE")
    header: bool | None = option(None, "whether an edge list's first row is a header")
    columns: Sequence[str] | None = option(
        None,
        "an edge list's nodes: two headings, or else numbers from 1",
        None,
        _two_columns,
        "A,B",
    )


class Entry(NamedTuple):
    module: str  # under `tasks`, with a `TASK`
    bodies: dict[str, Settings]  # each one's defaults; the first is the task's default
    options: tuple[str, ...]  # those that it takes beyond `EVERY_TASK`
    solvers: tuple[str, ...] = ()  # its default first
    # A larger batch costs an accelerator little more, unless every row waits for the host.
    on_accelerator: Mapping[str, Settings] = {}
    quick_rounds: int | None = None  # of the shipped network; see `ReflectiveSolver`


EVERY_TASK = (*LOOP_SETTINGS, "labels", "body", "data", "once", "time_limit")
_REFLECTIVE = (*REFLECTION_SETTINGS, "width", "rounds", "bonus", "solver")
_BOARDS, _IMAGES = (*_REFLECTIVE, "draw", "propagation"), ("examples", "distortion")

_SUDOKU = {"batch_size": 16, "keep": 0.42}
_VISUAL = {"batch_size": 8, "keep": 0.5, "samples": 6, "optimiser": "muon"}
_GRAPHS = {"batch_size": 16, "steps": 6000, "keep": 0.8, "labels": 0, "samples": 4}
_READER = {"labels": 0, "learning_rate": 0.02, "optimiser": "muon", "batch_size": 64}
_PROBE = {"labels": 0, "learning_rate": 0.01, "batch_size": 128, "steps": 400}


def _network(width: int, rounds: int, learning_rate: float, **more: Any) -> Settings:
    return {"width": width, "rounds": rounds, "learning_rate": learning_rate, **more}


def _arithmetic(**own: Any) -> Entry:
    bodies = {"cnn": _READER | own, "dinov2": _PROBE}
    return Entry("arithmetic.task", bodies, (*_IMAGES, *ABLSIM_SETTINGS))  # type: ignore[arg-type]


_NODE_SETS = Entry(
    "graphs",
    {"compact": _network(24, 12, 0.005, **_GRAPHS), "paper": _network(64, 16, 0.002, **_GRAPHS)},
    (*_REFLECTIVE, "header", "columns"),
    ("cp-sat",),
)

TASKS = {
    "sudoku": Entry(
        "sudoku",
        {
            "compact": _network(8, 12, 0.01, steps=1500, optimiser="muon", **_SUDOKU),
            "paper": _network(128, 8, 0.002, steps=20_000, **_SUDOKU),
        },
        (*_BOARDS, *RECURRENCE_SETTINGS),
        ("minisat", "prolog"),
        {
            "compact": {"batch_size": 128, "steps": 600, "learning_rate": 0.02},
            "paper": {"batch_size": 128, "steps": 15_625},  # 100 passes over 20,000 boards
        },
        quick_rounds=3,
    ),
    "visual-sudoku": Entry(
        "visual.task",
        {
            "compact": _network(16, 12, 0.014, steps=3000, **_VISUAL),
            "paper": _network(128, 8, 0.005, steps=12_000, **_VISUAL),
        },
        (*_BOARDS, *_IMAGES, "pretrain_steps", "ungrounded"),
        ("minisat",),
        {"compact": {"batch_size": 32}, "paper": {"batch_size": 32}},
    ),
    "clique": _NODE_SETS,
    "independent-set": _NODE_SETS,
    "addition": _arithmetic(batch_size=128, steps=1500),
    "formula": _arithmetic(steps=1000, distortion=1.5),
    "equation": _arithmetic(batch_size=96, steps=500),
}


def tasks_taking(name: str) -> list[str]:
    return [task for task, entry in TASKS.items() if name in (*EVERY_TASK, *entry.options)]


def make_config(
    task: str, body: str | None = None, accelerator: bool = False, **settings: Any
) -> TrainConfig:
    """The defaults of `task` and `body`, changed by the settings that are not None.

    `labels` may be "all".
    """
    entry = TASKS[task]
    body = body or next(iter(entry.bodies))
    if body not in entry.bodies:
        raise InputError(f"{task} has no body {body!r}; choose from {', '.join(entry.bodies)}")
    defaults = entry.bodies[body] | (entry.on_accelerator.get(body, {}) if accelerator else {})
    chosen = {name: value for name, value in settings.items() if value is not None}
    if chosen.get("labels") == "all":
        chosen["labels"] = None
    if "steps" not in chosen:  # pretraining comes on top
        chosen["steps"] = defaults["steps"] + max(chosen.get("pretrain_steps", 0), 0)
    return TrainConfig(task=task, body=body, **defaults | chosen)
