"""The paper's Figure 4, and the flags under each loss. A line is one seed."""

from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from ablrefl_jax.formats import atomic_path
from paper.jobs import Job
from paper.plan import BODY_NAMES, RIVAL_NAMES, Plan
from paper.tables import CUT_SHORT, Load


class Panel(NamedTuple):
    title: str
    share: str
    lines: dict[str, list[Job]]


def panels(plan: Plan) -> list[Panel]:
    sudoku = {f"ABL-Refl, {BODY_NAMES[body]}": plan.sudoku(body) for body in plan.size.bodies}
    sudoku |= {RIVAL_NAMES[x]: plan.rival(x, "digits") for x in ("rrn", "cl-ste", "satnet")}
    visual = {"ABL-Refl": plan.visual("scratch"), "SATNet": plan.rival("satnet", "images")}
    return [
        Panel("Sudoku: boards right, %", "accuracy", sudoku),
        Panel("Visual Sudoku: boards right, %", "accuracy", visual),
        Panel("Sudoku: cells flagged, %", "flagged", plan.losses()),
    ]


def draw_curves(plan: Plan, load: Load, path: Path) -> None:
    figure = Figure((12, 4.2), layout="constrained")
    for axes, panel in zip(figure.subplots(1, 3), panels(plan), strict=True):
        for colour, (label, jobs) in enumerate(panel.lines.items()):
            label += CUT_SHORT * any(load(job)["cut_short"] for job in jobs)
            for number, curve in enumerate(filter(None, (load(job)["curve"] for job in jobs))):
                epochs = [point["epochs"] for point in curve]
                style = {"color": f"C{colour}", "linewidth": 1, "label": None if number else label}
                axes.plot(epochs, [100 * point[panel.share] for point in curve], ".-", **style)
                if panel.share == "accuracy" and "alone" in curve[0]:
                    alone = [100 * point["alone"] for point in curve]
                    axes.plot(epochs, alone, ":", **style | {"label": None})
        axes.set(title=panel.title, xlabel="epochs", xscale="log")
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), frameon=False, fontsize=9)
    figure.supxlabel("Dotted: the network alone. † Cut short of the paper's protocol.", fontsize=9)
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=90)
