"""Check every task against the CPU's answers, then take the headline timings, in eight minutes.

It writes one JSON file, anew after each part. A part that fails or runs out of time is recorded as
such, and the others still run.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from ablrefl_jax.formats import write_whole

_SOLVING = ["--solvers", "minisat"]
# Each part of speed.py, in order of importance: the most seconds that it gets, and its options.
SIZES: dict[str, dict[str, tuple[int, list[str]]]] = {
    "full": {
        "training": (90, []),
        "solving": (120, _SOLVING),
        "paper": (150, []),
        "networks": (480, ["--networks", "sudoku", "--batches", "2048", "--forms", "cuda graphs"]),
    },
    "smoke": {
        "training": (240, ["--scale", "0.002"]),
        "solving": (240, [*_SOLVING, "--scale", "0.01"]),
    },
}
_CHECKING_SHARE = 0.3


def run_part(part: str, options: list[str], folder: Path, seconds: float) -> dict[str, Any]:
    """What speed.py saved, which is the rows so far if it had to be stopped."""
    out, script = folder / part, Path(__file__).with_name("speed.py")
    command = [sys.executable, script, "--parts", part, "--out", out, *options]
    found: dict[str, Any] = {}
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        try:
            notes = process.communicate(timeout=max(seconds, 0.1))[1]
            if process.returncode:
                found[f"{part} error"] = notes.decode(errors="replace")[-2000:]
        except subprocess.TimeoutExpired:
            found[f"{part} error"] = f"not finished within {max(seconds, 0):.0f} s"
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)  # with its pool of solvers
    saved = out / "speed.json"
    return found | (json.loads(saved.read_bytes()) if saved.exists() else {})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, help="the folder of Sudoku sets (default: generated boards)")
    add("--out", type=Path, default="accelerator.json", help="a new file (default: %(default)s)")
    add("--size", choices=SIZES, default="full", help="smoke only shows that the script runs")
    add("--minutes", type=float, default=8.0, help="for everything (default: 8)")
    options = parser.parse_args()
    if options.out.exists():
        parser.error(f"{options.out} exists; choose a new file")
    started, seconds = time.monotonic(), 60 * options.minutes - 5
    report: dict[str, Any] = {"size": options.size}

    def save(found: dict[str, Any]) -> None:
        report.update(found, seconds=round(time.monotonic() - started))
        write_whole(options.out, json.dumps(report, indent=1) + "\n")

    save({})
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the processes share a GPU
    from agreement import check_all  # only now, as it starts JAX

    with tempfile.TemporaryDirectory() as name:
        folder, data = Path(name), ["--data", str(options.data)] if options.data else []
        trains = options.size == "full"
        save({"checks": check_all(folder, trains, started + _CHECKING_SHARE * seconds)})
        for row in report["checks"]:
            print(
                f"{row['task']}, {row['check']}: {'as on the CPU' if row['agrees'] else 'FAILED'}"
            )
        sys.stdout.flush()
        for part, (most, own) in SIZES[options.size].items():
            left = started + seconds - time.monotonic()
            save(run_part(part, [*own, *data], folder, min(most, left)))
    failures = [key for key in report if key.endswith(" error")]
    for key in failures:
        print(f"{key}: {report[key]}", file=sys.stderr)
    print(f"Saved {options.out}")
    return int(bool(failures) or not all(row["agrees"] for row in report["checks"]))


if __name__ == "__main__":
    sys.exit(main())
