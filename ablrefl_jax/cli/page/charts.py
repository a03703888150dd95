"""The page's charts, each as a picture within its own address."""

import base64
import io
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

Row = dict[str, Any]

# Text stays text, whatever a run is called.
_STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}
_STYLE |= {"axes.spines.top": False, "axes.spines.right": False}
_NETWORK, _SOLVER, _BOTH = "#3b7dd8", "#f0a030", "#999999"
_MARKERS = "*sD^vPX<>"
# A metric's title, and whether it is a share.
_CURVES = {
    "labelled_loss": ("Labelled loss", False),
    "reading_loss": ("Loss of the reading", False),
    "unlabelled_loss": ("Loss without labels", False),
    "contrastive_loss": ("Contrastive loss", False),
    "loss": ("Loss", False),
    "network_valid": ("Valid by the network alone", True),
    "flagged": ("Flagged", True),
    "reward": ("Reward of the flags", False),
    "consistent": ("Read with the right result", True),
}


class Chart(NamedTuple):
    title: str
    address: str


def data_address(kind: str, contents: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(contents).decode()}"


def _finished(title: str, figure: Figure) -> Chart:
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None})
    return Chart(title, data_address("image/svg+xml", file.getvalue()))


def colour_of(run: int, runs: int) -> str:
    colour = f"C{run}" if runs <= 10 else matplotlib.colormaps["turbo"](run / (runs - 1))
    return matplotlib.colors.to_hex(colour)


@matplotlib.rc_context(_STYLE)
def training_curves(runs: Sequence[list[Row]]) -> list[Chart]:
    """A chart for each of the main metrics, with a line for each run that has it."""
    charts = []
    for name, (title, is_share) in _CURVES.items():
        lines = [[(row["step"], row[name]) for row in rows if name in row] for rows in runs]
        # A loss that a run does not use is logged as 0.
        lines = [line if is_share or any(value for _, value in line) else [] for line in lines]
        if not any(lines):
            continue
        figure = Figure((3.4, 2.3), layout="constrained")
        axes = figure.add_subplot(xlabel="step")
        for number, line in enumerate(lines):
            style: Any = {"color": colour_of(number, len(runs)), "marker": "o" * (len(line) < 4)}
            axes.plot(*np.reshape(line, (-1, 2)).T, **style)
        if is_share:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_xlim(left=0)
        axes.locator_params("x", nbins=5, integer=True)
        charts.append(_finished(title, figure))
    return charts


@matplotlib.rc_context(_STYLE)
def against_flags(methods: dict[str, Row]) -> Chart:
    """The methods with at most one solver call: a line for each that is cut at several C."""
    quality = "accuracy" if "accuracy" in methods["network"] else "ratio"
    figure, lines = Figure((7, 3.4), layout="constrained"), defaultdict(list)
    axes = figure.add_subplot(xlabel="positions flagged")
    axes.set_ylabel("right" if quality == "accuracy" else "mean size over the optimum")
    for row in methods.values():
        if "keep" in row:
            lines[row["title"]].append((row["flagged"], row[quality]))
    for title, points in lines.items():
        axes.plot(*zip(*sorted(points), strict=True), ".-", label=f"{title}, by C")
    single = [
        row
        for name, row in methods.items()
        if name == "network" or (row["flagged"] and "keep" not in row)
        if name not in ("default", "solver")
    ]
    for row, marker in zip(single, _MARKERS, strict=False):
        style: Any = {"color": "black", "markerfacecolor": "none", "markersize": 8}
        axes.plot(row["flagged"], row[quality], marker, label=row["title"], **style)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    if quality == "accuracy":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlim(max(axes.get_xlim()[0], -0.005), None)
    axes.set_ylim(max(axes.get_ylim()[0], -0.02), min(axes.get_ylim()[1], 1.01))
    axes.grid(alpha=0.25)
    figure.legend(loc="outside right center", frameon=False)
    return _finished("Each detector after one solver call", figure)


@matplotlib.rc_context(_STYLE)
def time_split(methods: dict[str, Row]) -> Chart:
    rows = [row for row in methods.values() if "keep" not in row][::-1]
    network = np.array([row["network_seconds"] or 0 for row in rows])
    whole = np.array([row.get("seconds", 0) for row in rows])
    whole = np.maximum(whole, network + [row.get("solver_seconds", 0) for row in rows])
    mixed = np.array(["undivided" in row for row in rows])
    parts = {
        "network": (network, _NETWORK),
        "solver or search": ((whole - network) * ~mixed, _SOLVER),
        "both, not timed apart": (whole * mixed, _BOTH),
    }
    figure = Figure((7, 1 + 0.24 * len(rows)), layout="constrained")
    axes, left = figure.add_subplot(xlabel="seconds for all instances"), np.zeros(len(rows))
    for label, (seconds, colour) in parts.items():
        if seconds.any():
            axes.barh([row["title"] for row in rows], seconds, left=left, color=colour, label=label)
            left = left + seconds
    axes.set_xlim(0, 1.03 * left.max())
    figure.legend(loc="outside right center", frameon=False)
    return _finished("Where the time goes", figure)
