"""Fill the page's template."""

import dataclasses
import io
import itertools
from collections.abc import Iterable
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from ablrefl_jax.answers.answer import Answer, Case
from ablrefl_jax.cli.columns import columns_of
from ablrefl_jax.cli.curves import curve_rows
from ablrefl_jax.cli.page import charts
from ablrefl_jax.options import spelled
from ablrefl_jax.tasks.defaults import TASKS, tasks_taking
from ablrefl_jax.tasks.task import Evaluation
from ablrefl_jax.training.runs import Run

_KEEPS = (0.95, 0.9, 0.8, 0.7, 0.6, 0.5)
_SHOWN, _LOOKED_AT = 3, 200


def render_page(runs: list[Run], evaluations: list[Evaluation | None]) -> str:
    loader = jinja2.PackageLoader("ablrefl_jax.cli.page", ".")
    templates = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    templates.filters["address"] = _picture_address
    histories = list(map(curve_rows, runs))
    sections = [
        {
            "name": str(run.path),
            "config": run.config,
            "facts": _settings(run) | run.made_with | {"data": run.data.get("source")},
            "last": histories[number][-1],
            "colour": charts.colour_of(number, len(runs)),
            "measured": evaluation and _measure(evaluation),
        }
        for number, (run, evaluation) in enumerate(zip(runs, evaluations, strict=True))
    ]
    curves = charts.training_curves(histories)
    return templates.get_template("page.html").render(runs=sections, curves=curves)


def _settings(run: Run) -> dict[str, Any]:
    def applies(field: dataclasses.Field[Any], value: Any) -> bool:
        if run.config.task in TASKS:
            return run.config.task in (tasks_taking(field.name) or TASKS)
        return value != field.default

    fields = ((x, getattr(run.config, x.name)) for x in dataclasses.fields(run.config))
    return {
        spelled(x.name): value for x, value in fields if value is not None and applies(x, value)
    }


def _measure(evaluation: Evaluation) -> dict[str, Any]:
    report = evaluation.figures(_KEEPS)
    methods = report["methods"]
    has_flags = "flagged" in methods["network"]
    return report | {
        "source": evaluation.source,
        "rows": [row for row in methods.values() if "keep" not in row],
        "columns": columns_of(methods["network"]),
        "charts": [charts.against_flags(methods), charts.time_split(methods)] if has_flags else [],
        "cases": _cases(evaluation.answers()),
    }


def _cases(answers: Iterable[Answer]) -> list[tuple[str, Case]]:
    """Of the first instances that fit a page, the first that needed a repair; or else any."""

    def dullness(numbered: tuple[int, Answer]) -> tuple[bool, bool]:
        fields = numbered[1].record()
        return fields["solution"] == fields["intuition"], not fields["solution"]

    ranked = sorted(enumerate(itertools.islice(answers, _LOOKED_AT), 1), key=dullness)
    titled = ((f"Instance {i}: {x.status}, {x.calls_in_words}", x.case()) for i, x in ranked)
    fitting = (("; ".join([title, *case.remarks]), case) for title, case in titled if case)
    return list(itertools.islice(fitting, _SHOWN))


def _picture_address(image: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(255 - image).save(file, "PNG")
    return charts.data_address("image/png", file.getvalue())
