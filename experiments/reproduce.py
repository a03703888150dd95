"""Regenerate the tables and curves of ABL-Refl's paper, and those of ABLSim and NELSON.

Finished jobs and checkpoints are kept in `--out`, so the same command resumes.
"""

import argparse
import dataclasses
import functools
import json
import signal
import sys
from concurrent.futures import BrokenExecutor
from pathlib import Path

import filelock
from paper import board_tables as boards
from paper import graph_tables as graphs
from paper import other_tables as others
from paper.inputs import check_inputs
from paper.jobs import Job, load_result, run_jobs
from paper.plan import Plan
from paper.sizes import SIZES
from paper.tables import Load

import ablrefl_jax as ar
from ablrefl_jax.cli import exit_code_of
from ablrefl_jax.formats import write_whole

PARTS = {
    "1": [boards.table_1],
    "2": [boards.table_2],
    "3": [boards.tables_3_and_9],
    "4": [boards.table_4],
    "5": [graphs.tables_5_and_8],
    "6": [boards.table_6],
    "7": [boards.table_7, boards.table_10],
    "8": [graphs.tables_5_and_8],
    "9": [boards.tables_3_and_9],
    "10": [boards.table_10],
    "11": [graphs.table_11],
    "curves": [],
    "collapse": [boards.collapse],
    "checks": [others.checks],
    "shipped": [boards.shipped],
    "ablsim": [others.ablsim, others.ablsim_quoted],
    "nelson": [others.nelson, others.nelson_quoted],
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    add("--size", choices=SIZES, default="two-core", help="default: two-core")
    add("--data", type=Path, help="the folder of public sets; the smoke size makes its own")
    add("--out", type=Path, help="default: runs/reproduce-SIZE")
    add("--seeds", type=int, metavar="N", help="for every row, in place of the size's")
    add("--workers", type=int, metavar="N", help="jobs at once (default: 2, or 1 for paper)")
    add("--list", action="store_true", help="name the jobs, and run none")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}; choose from {', '.join(PARTS)}")
    if any(count is not None and count < 1 for count in (options.seeds, options.workers)):
        parser.error("--seeds and --workers must be at least 1")
    if (options.size == "smoke") != (options.data is None):
        parser.error("every size but smoke needs --data, and smoke takes none")
    if options.data and not options.data.is_dir():
        parser.error(f"there is no folder {options.data}")
    return options


def reproduce(options: argparse.Namespace) -> None:
    from paper.curves import draw_curves, panels  # Matplotlib would slow every worker's start

    out = (options.out or Path("runs", f"reproduce-{options.size}")).resolve()
    size, data = SIZES[options.size], (options.data or out / "data").resolve()
    if seeds := options.seeds:
        size = dataclasses.replace(size, seeds=seeds, other_seeds=seeds, script_seeds=seeds)
    plan = Plan(size, str(data))
    parts = options.parts or [part for part in PARTS if size.extras or part != "shipped"]
    makers = dict.fromkeys(maker for part in parts for maker in PARTS[part])
    tables = {maker.__name__: maker(plan) for maker in makers}
    jobs = [job for table in tables.values() for job in table.jobs()]
    if "curves" in parts:
        jobs += [job for panel in panels(plan) for line in panel.lines.values() for job in line]
    jobs = list({each.name: each for job in jobs for each in (*job.needs, job)}.values())
    load = functools.partial(load_result, out / "jobs")
    if options.list:
        print("\n".join(f"{job.name}{' (done)' * bool(load(job))}" for job in jobs))
        return

    if options.data:
        check_inputs([job for job in jobs if not load(job)], data)

    with _taken(out):
        if options.size == "smoke" and not data.exists():
            from paper.made_up_data import write_data

            write_data(data)
        run_jobs(out / "jobs", jobs, options.workers or size.workers)
        pages = {name: table.markdown(load) for name, table in tables.items()}
        for name, page in pages.items():
            write_whole(out / f"{name.replace('_', '-')}.md", page)
        if "curves" in parts:
            draw_curves(plan, load, out / "curves.png")
            pages["curves"] = f"The curves are in {out / 'curves.png'}\n"
    print(*pages.values(), _provenance(jobs, load), sep="\n", flush=True)


def _taken(out: Path) -> filelock.AcquireReturnProxy:
    if out.exists() and not (out / "jobs").is_dir() and any(out.iterdir()):
        raise ar.InputError(f"{out} holds other files; choose a new or empty folder")
    (out / "jobs").mkdir(parents=True, exist_ok=True)
    try:
        return filelock.FileLock(out / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise ar.InputError(f"another process is working in {out}") from None


def _provenance(jobs: list[Job], load: Load) -> str:
    settings = sorted({json.dumps(load(job)["made_on"]) for job in jobs})
    seeds = sorted({job.settings.get("seed", 0) for job in jobs})
    return "\n- ".join(
        [f"A ± is the standard deviation over the seeds {seeds}. Made on:\n", *settings]
    )


def main() -> int:
    # A shell starts a background job with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # or the workers would go on
    try:
        reproduce(parse())
    except KeyboardInterrupt:
        print("Stopped. Repeat the command to resume.", file=sys.stderr)
        raise
    except BrokenExecutor:
        raise ar.InputError("a worker has died. Repeat the command to resume.") from None
    return 0


if __name__ == "__main__":
    sys.exit(exit_code_of("reproduce", main))
