"""Abduction by SWI-Prolog's CLP(FD): the paper's first-order back end."""

import json
import math
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from ablrefl_jax.constants import BLANK, Status
from ablrefl_jax.rules.types import Rules
from ablrefl_jax.solvers.budget import Budget
from ablrefl_jax.solvers.cnf import constraints_of
from ablrefl_jax.solvers.pool import SolverPool, SolverProcess
from ablrefl_jax.solvers.rows import RowAnswer, answer_rows, check_limits
from ablrefl_jax.solvers.types import Abduction

_PROGRAM = Path(__file__).with_name("abduce.pl")
_NO_LIMIT = 2**60


class PrologSolver:
    """A `Solver` for `rules`, with a `swipl` process for each core. It ignores the objective.

    `inferences` and `seconds` are the budget of one instance. Its core is all the kept values.
    A `swipl` that is missing or dies raises `OSError`.
    """

    thread_safe = True

    def __init__(
        self, rules: Rules, inferences: int | None = 10**9, seconds: float | None = None
    ) -> None:
        check_limits(inferences, seconds)
        if shutil.which("swipl") is None:
            raise OSError(
                "the Prolog solver needs SWI-Prolog's swipl on the PATH: "
                "apt install swi-prolog-nox, or brew install swi-prolog"
            )
        self._limits, self._rules = (inferences, seconds), _as_lists(rules)
        self._pool = SolverPool(SolverProcess.end)

    def __call__(
        self,
        givens: Int[np.ndarray, "batch variables"],
        kept: Int[np.ndarray, "batch variables"],
        budget: Float[np.ndarray, "batch"],
    ) -> Abduction:
        def answer(row: int, part: Budget) -> RowAnswer:
            guessed = (givens[row] == BLANK) & (kept[row] != BLANK)
            with part.paused():
                process = self._pool.borrow(self._start)
            limits = min(part.work_left, _NO_LIMIT), min(1000 * part.seconds_left, 10**9)
            fixed = np.where(guessed, kept[row], givens[row]).tolist()
            status, inferences, solution = _ask(process, [fixed, *map(math.ceil, limits)])
            self._pool.put(process)
            part.charge(inferences)
            core = np.flatnonzero(guessed & (status == Status.INFEASIBLE))
            return Status(status), solution if status == Status.SOLVED else BLANK, core

        return answer_rows(answer, budget, givens.shape[1], self._limits)

    def _start(self) -> SolverProcess:
        command = ["swipl", "--quiet", "--on-error=halt", "-f", "none", "--no-packs", _PROGRAM]
        process = SolverProcess("swipl", command)
        _ask(process, self._rules)
        return process


def _as_lists(rules: Rules) -> list[Any]:
    """The domains, the all-different groups and the other constraints, as abduce.pl reads them.

    Only numbers, so no name of the user's reaches Prolog.
    """
    distinct, counts = {}, []
    for literals, weights, lower, upper, group in constraints_of(rules):
        terms = [[*divmod(x, rules.num_values), w] for x, w in zip(literals, weights, strict=True)]
        if rules.group_kinds[group] == "all_different":
            distinct[group] = [variable for variable, _, _ in terms]
        else:
            counts.append([terms, lower, upper])
    domains = [np.flatnonzero(row).tolist() for row in np.asarray(rules.domains)]
    return [domains, list(distinct.values()), counts]


def _ask(process: SolverProcess, message: list[Any]) -> Any:
    """Nested lists of integers are written alike in JSON and in Prolog."""
    with process.exchange():
        process.stdin.write(f"{json.dumps(message)}.\n".encode())
        process.stdin.flush()
        return json.loads(process.stdout.readline())
