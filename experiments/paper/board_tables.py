"""The tables on Sudoku and visual Sudoku. What is published is from Hu et al. 2025."""

from paper.jobs import Job
from paper.plan import BODY_NAMES, Plan
from paper.tables import Cell, Table, figure, seconds, training

Row = list[Cell | str]

_AT_C = "its flags cut at C = 0.8"
_TRAINING = ["Epochs", "Training, min", "Inference, s"]
_DETECTION = ["Right, %", "Flagged, %", "Recall, %"]


def _detection(jobs: list[Job], method: str) -> Row:
    return [figure(jobs, method, name) for name in ("accuracy", "flagged", "recall")]


def _trained(title: str, jobs: list[Job], method: str, *published: str) -> Row:
    shares = [figure(jobs, method, name) for name in ("accuracy", "flagged")]
    return [title, *shares, *training(jobs), seconds(jobs, method), *published]


def _control(title: str, jobs: list[Job], method: str, *published: str) -> Row:
    return [*_trained(title, jobs, method)[:3], "", "", seconds(jobs, method), *published]


def _rival(title: str, jobs: list[Job], *published: str) -> Row:
    blanks = figure(jobs, "network", "blanks")
    titled = Cell(jobs, lambda results: f"{title} ({blanks.render(results)}% of blanks right)")
    return [titled, *_trained(title, jobs, "network", *published)[1:]]


def _titled(title: str, plan: Plan, reader: bool = False) -> str:
    regime = {"scratch": ", from scratch", "pretrained": ", pretrained"}[plan.size.reader]
    return f"{title} ({BODY_NAMES[plan.body]}{regime * reader})"


def table_1(plan: Plan) -> Table:
    rows = [
        _rival("RRN", plan.rival("rrn", "digits"), "73.1 ± 1.2", "114.8, 0.19"),
        _rival("CL-STE", plan.rival("cl-ste", "digits"), "76.5 ± 1.8", "173.6, 0.19"),
        _rival("SATNet", plan.rival("satnet", "digits"), "74.1 ± 0.4", "140.3, 0.11"),
    ]
    for body in plan.size.bodies:
        jobs, is_paper = plan.sudoku(body), body == "paper"
        once, alone = ("97.4 ± 0.3", "109.8, 0.22"), ("55.6 ± 0.3", "29.7, 0.02")
        rows += [
            _trained(f"**ABL-Refl, {BODY_NAMES[body]}**", jobs, "once", "", ""),
            _control(_AT_C, jobs, "Reflection at 0.8", *once if is_paper else ("", "")),
            _control("its network alone", jobs, "network", *alone if is_paper else ("", "")),
            _control("confidence, same share", jobs, "confidence", "", ""),
            _control("confidence, 20% of each board", jobs, "confidence_per_instance", "", ""),
            _control("all blanks if invalid", jobs, "all_open", "", ""),
        ]
    header = ["Method", "Right, %", "Flagged, %", *_TRAINING, "Published, %", "Published min, s"]
    return Table("Table 1: Sudoku", header, rows)


def table_2(plan: Plan) -> Table:
    published = {10_000: "96.3 ± 0.3", 5_000: "95.8 ± 0.6", 2_000: "94.7 ± 0.8"}
    rows = []
    for labels in (None, *plan.size.labels):
        jobs = plan.sudoku(plan.body, labels)
        title = "all" if labels is None else f"{labels:,}" if labels else "none: solver-labelled"
        others = [
            figure(jobs, x, "accuracy") for x in ("network", "confidence", "Reflection at 0.8")
        ]
        source = published.get(labels, "" if labels is not None else "97.4 ± 0.3")
        rows.append([title, *_detection(jobs, "once"), *others, source])
    header = [
        "Labels",
        *_DETECTION,
        "Network alone, %",
        "Confidence, %",
        "At C = 0.8, %",
        "Published, %",
    ]
    return Table(_titled("Table 2: fewer labels", plan), header, rows)


def tables_3_and_9(plan: Plan) -> Table:
    jobs = plan.timing()
    titles = {
        "persistent": "alone, one solver for each 500 boards",
        "solver": "alone, as the library calls it",
        "once": "ABL-Refl, its own flags",
        **{f"Reflection at {keep}": f"ABL-Refl, C = {keep}" for keep in (0.7, 0.8, 0.9)},
    }
    published = {
        "minisat": ["0.227", "", "", "0.239", "0.217", "0.206"],
        "prolog": [None, "105.81", "", "68.61", "31.88", "20.49"],
    }
    rows = [
        [
            {"minisat": "MiniSAT", "prolog": "Prolog"}[solver],
            title,
            *(figure(jobs, f"{solver} {name}", x) for x in ("accuracy", "flagged")),
            *(seconds(jobs, f"{solver} {name}", [part]) for part in ("network", "solver")),
            seconds(jobs, f"{solver} {name}"),
            source,
        ]
        for solver in plan.size.solvers
        for (name, title), source in zip(titles.items(), published[solver], strict=True)
        if source is not None
    ]
    times = ["Network, s", "Solver, s", "Both, s", "Published, s"]
    header = ["Solver", "Method", "Right, %", "Flagged, %", *times]
    return Table(
        _titled("Tables 3 and 9: against the solver alone, on one core", plan), header, rows
    )


def table_4(plan: Plan) -> Table:
    rows = [_rival("SATNet", plan.rival("satnet", "images"), "63.5 ± 2.2")]
    regimes = {
        "scratch": ("from scratch", "77.8 ± 5.8"),
        "pretrained": ("pretrained", "93.5 ± 3.2"),
    }
    regimes |= {"ungrounded": ("ungrounded", "")} if plan.size.extras else {}
    for regime, (title, published) in regimes.items():
        jobs = plan.visual(regime)
        rows += [
            _trained(f"**ABL-Refl, {title}**", jobs, "once", ""),
            _control(_AT_C, jobs, "Reflection at 0.8", published),
            _control("its network alone", jobs, "network", ""),
            _control(
                "its reader and a solver", jobs, "solver", "67.8 ± 4.2" * (regime == "scratch")
            ),
            _control("unread cells if invalid", jobs, "all_open", ""),
            _control("default `solve`", jobs, "default", ""),
            _control("likelihood search alone", jobs, "likelihood", ""),
        ]
    header = ["Method", "Right, %", "Flagged, %", *_TRAINING, "Published, %"]
    return Table(_titled("Table 4: visual Sudoku", plan), header, rows)


def shipped(plan: Plan) -> Table:
    jobs, methods = plan.shipped(), ("network", "once", "default")
    rows = [
        [
            blanks,
            *(figure(jobs, f"{blanks} {x}", "accuracy") for x in methods),
            figure(jobs, f"{blanks} once", "flagged"),
        ]
        for blanks in ("zeros", "empty")
    ]
    header = ["Blanks", "Network alone, %", "One call, %", "Default, %", "Flagged, %"]
    return Table("Visual Sudoku with the weights in the package", header, rows)


def table_6(plan: Plan) -> Table:
    own, other = plan.visual(plan.size.reader), plan.detectors()
    chosen = [
        (f"ABL's search: {plan.size.queries:,} tries, C = 0.6", other, "search at 0.6", "time-out"),
        ("Confidence, 20% of each board", own, "confidence_per_instance", "64.3, 82.64"),
        ("Confidence, C = 0.8 pooled", own, "Confidence at 0.8", ""),
        ("Confidence, same share", own, "confidence", ""),
        ("Cells that break a rule", own, "broken_rules", ""),
        ("NASR, C = 0.8", other, "nasr at 0.8", "82.7, 95.86"),
        ("NASR, same share", other, "nasr", ""),
        ("Reflection, C = 0.8", own, "Reflection at 0.8", "93.5, 99.04"),
        ("Reflection, its own flags", own, "once", ""),
    ]
    rows = [
        [title, *_detection(jobs, x), figure(jobs, x, "solver_calls"), seconds(jobs, x), published]
        for title, jobs, x, published in chosen
    ]
    header = ["Detector", *_DETECTION, "Calls", "Inference, s", "Published right, recall"]
    return Table(_titled("Table 6: error detectors on visual Sudoku", plan, True), header, rows)


def table_7(plan: Plan) -> Table:
    published = {0.7: "99.1 ± 0.2", 0.8: "97.4 ± 0.3", 0.9: "96.6 ± 0.5"}
    rows = [
        [
            BODY_NAMES[body],
            str(keep),
            *_detection(plan.sudoku(body), f"Reflection at {keep}"),
            figure(plan.sudoku(body), f"Confidence at {keep}", "accuracy"),
            source * (body == "paper"),
        ]
        for body in plan.size.bodies
        for keep, source in published.items()
    ]
    header = ["Network", "C", *_DETECTION, "Confidence, %", "Published, %"]
    return Table("Table 7: the share kept, on Sudoku", header, rows)


def table_10(plan: Plan) -> Table:
    # Right and recall in Table 10, for the reflection and for confidence; and right in Table 7.
    published = {
        0.6: ("95.8, 99.31", "77.2, 93.18", ""),
        0.7: ("94.5, 99.25", "70.1, 88.60", "95.9"),
        0.8: ("93.5, 99.04", "64.3, 82.64", "93.5"),
        0.9: ("91.2, 98.86", "52.1, 71.05", "90.6"),
    }
    rows = [
        [
            str(keep),
            title,
            *_detection(plan.visual(plan.size.reader), f"{title} at {keep}"),
            *sources,
        ]
        for keep, (reflection, confidence, seventh) in published.items()
        for title, sources in {
            "Reflection": (reflection, seventh),
            "Confidence": ("", ""),
            "Confidence, each board": (confidence, ""),
        }.items()
    ]
    header = ["C", "Detector", *_DETECTION, "Published right, recall", "In Table 7"]
    return Table(
        _titled("Tables 7 and 10: the share kept, on visual Sudoku", plan, True), header, rows
    )


def collapse(plan: Plan) -> Table:
    rows = []
    for title, jobs in plan.losses().items():
        shares = [("network", "accuracy"), ("once", "accuracy"), ("once", "flagged")]
        shares.append(("once", "flagged_of_wrong"))
        rows.append([title, training(jobs)[0], *(figure(jobs, *each) for each in shares)])
    shares = ["Network alone, %", "One call, %", "Flagged, %", "Of a wrong board's blanks, %"]
    return Table("The printed loss", ["Loss", "Epochs", *shares], rows)
