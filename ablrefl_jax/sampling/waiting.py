"""The time limit on a wait for samples."""

import time

from ablrefl_jax.solvers.budget import Budget


class OutOfTime(Exception):
    pass


class Patience(Budget):
    """Counts the seconds since the last progress."""

    def __init__(self, seconds: float) -> None:
        super().__init__(None, seconds)

    def renew(self) -> None:
        self._started = time.monotonic()


def check_time(budget: Budget) -> None:
    if budget.exhausted:
        raise OutOfTime
