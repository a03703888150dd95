"""Run jobs in worker processes. Each keeps its result in a folder, and is never run twice."""

import datetime
import importlib
import importlib.metadata
import json
import multiprocessing
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import Any, NamedTuple

import ablrefl_jax as ar
from ablrefl_jax.formats import write_whole

Result = dict[str, Any]

_PACKAGES = ("ablrefl_jax", "jax", "jaxlib", "flax", "optax", "numpy", "python-sat", "ortools")


class Job(NamedTuple):
    name: str
    function: str  # in this package, as "module.function". It takes the job's folder and settings
    settings: dict[str, Any]
    needs: tuple["Job", ...] = ()
    timed: bool = False  # then it runs alone, and on one core as its rivals do


def load_result(jobs_folder: Path, job: Job) -> Result | None:
    path = jobs_folder / job.name / "result.json"
    if not path.exists():
        return None
    try:
        saved = json.loads(path.read_bytes())
        settings, result = saved["settings"], saved["result"] | {"made_on": saved["made_on"]}
    except (ValueError, KeyError, TypeError):
        raise ar.InputError(f"{path} is damaged; delete it to measure that again") from None
    if settings != json.loads(json.dumps(job.settings)):
        raise ar.InputError(f"{path} is from other settings or data; choose another --out")
    return result


def run_jobs(jobs_folder: Path, every: list[Job], workers: int) -> None:
    """Those with no result yet, after what they need. Several workers get one core each."""
    missing = [job for job in every if load_result(jobs_folder, job) is None]
    print(f"{len(every) - len(missing)} of {len(every)} jobs are done.", file=sys.stderr)
    for timed, dependent in [(False, False), (False, True), (True, True)]:
        jobs = [job for job in missing if (job.timed, bool(job.needs)) == (timed, dependent)]
        _run_together(jobs_folder, jobs, 1 if timed else workers, pinned=timed or workers > 1)


def _run_together(jobs_folder: Path, jobs: list[Job], workers: int, pinned: bool) -> None:
    context = multiprocessing.get_context("spawn")  # a forked process that uses JAX hangs
    cores = context.SimpleQueue()
    own = sorted(os.sched_getaffinity(0)) if pinned and sys.platform == "linux" else [None]
    for worker in range(workers):
        cores.put(own[worker % len(own)])
    with ProcessPoolExecutor(workers, context, _start_worker, (cores,)) as pool:
        try:
            for done in as_completed([pool.submit(run_job, jobs_folder, job) for job in jobs]):
                done.result()
        except BaseException:
            for process in multiprocessing.active_children():
                process.kill()  # a run folder survives that, and resumes
            raise


def _start_worker(cores: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # JAX's callbacks would swallow an exception
    if (core := cores.get()) is not None:
        os.sched_setaffinity(0, {core})
    # Only now, as JAX sizes its threads by the cores that it finds.
    from ablrefl_jax.cli import cache_compilations

    ar.use_all_cores()
    cache_compilations()


def run_job(jobs_folder: Path, job: Job) -> None:
    import jax

    module, function = job.function.split(".")
    folder, started = jobs_folder / job.name, time.monotonic()
    print(f"{job.name} ...", file=sys.stderr, flush=True)
    work = getattr(importlib.import_module(f"paper.{module}"), function)
    saved = {
        "settings": job.settings,
        "made_on": _made_on(),
        "result": work(folder, **job.settings),
    }
    write_whole(folder / "result.json", json.dumps(saved, indent=1))
    print(f"{job.name}: {time.monotonic() - started:,.0f} s", file=sys.stderr, flush=True)
    jax.clear_caches()


def _made_on() -> dict[str, Any]:
    import jax

    info, root = Path("/proc/cpuinfo"), Path(__file__).parents[2]
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    describe = ["git", "-C", root, "describe", "--always", "--dirty"]
    asked = shutil.which("git") and subprocess.run(describe, capture_output=True, text=True)
    return {
        "date": datetime.date.today().isoformat(),
        "commit": asked.stdout.strip() if asked and (root / ".git").exists() else None,
        "processor": named[1] if named else platform.processor(),
        "cores": ar.usable_cores(),
        "devices": [device.device_kind for device in jax.devices()],
        "python": platform.python_version(),
        **{name: importlib.metadata.version(name) for name in _PACKAGES},
    }
