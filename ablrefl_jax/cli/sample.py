"""`ablrefl sample`."""

import argparse
import json

import numpy as np

from ablrefl_jax.cli.main import UNKNOWN
from ablrefl_jax.cli.terminal import note, write, writes_to_file
from ablrefl_jax.constants import Status
from ablrefl_jax.errors import InputError
from ablrefl_jax.formats.cnf.reading import read_cnf
from ablrefl_jax.progress import progress_bar
from ablrefl_jax.sampling.choice import Plan, plan_sampling


def main(options: argparse.Namespace) -> int:
    if options.n < 1 or not 0 <= options.seed < 2**32:
        raise InputError("-n must be at least 1, and --seed from 0 to 4,294,967,295")
    rules, logits, over = read_cnf(options.file)
    plan = plan_sampling(rules, logits, over, options.seed, options.approximate, options.time_limit)
    if plan.status != Status.SOLVED:
        if options.json:
            write(_record(plan, None))
        if plan.status == Status.INFEASIBLE:
            weighed = " whose weight is above 0" if np.isinf(logits).any() else ""
            note(f"infeasible: the formula has no solution{weighed}.")
            return 0
        if options.approximate:
            note("unknown: the solver found no solution in time. Raise --time-limit.")
        else:
            note(
                "unknown: no exact method finishes here. Use --approximate, or raise --time-limit."
            )
        return UNKNOWN
    scope = f", over the sampling set of {len(over):,}" * (len(over) < len(logits))
    note(f"{'Exact' if plan.exact else 'Approximate'} samples by {plan.method}{scope}.")
    drawn = 0
    with progress_bar("Sampling", options.n, wanted=writes_to_file()) as bar:
        for rows in plan.draw(options.n, options.time_limit):
            samples = np.where(rows, over + 1, -over - 1).tolist()
            if options.json:
                write("".join(_record(plan, literals) for literals in samples))
            else:
                write("".join(" ".join(map(str, literals)) + " 0\n" for literals in samples))
            bar.advance(len(samples))
            drawn += len(samples)
    if drawn == options.n:
        return 0
    if options.json:
        write(_record(Plan(Status.UNKNOWN), None))
    note(f"unknown: after {drawn:,} samples, the next took too long. Raise --time-limit.")
    return UNKNOWN


def _record(plan: Plan, literals: list[int] | None) -> str:
    fields = {"status": plan.status.name.lower(), "solution": literals, "exact": plan.exact}
    return json.dumps(fields) + "\n"
