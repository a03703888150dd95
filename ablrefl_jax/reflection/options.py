"""The options of solving, from Python and from the commands. Free of JAX, for `--help`."""

from dataclasses import dataclass

from ablrefl_jax.options import check_options, option, seconds


@dataclass(frozen=True)
class SolveOptions:
    once: bool = option(False, "the paper's inference: at most one solver call")
    solver: str | None = option(None, "the host's solver", ("cp-sat", "minisat", "prolog"))
    time_limit: float | None = option(10.0, "for each instance", None, seconds, "SECONDS")
    propagation: bool = option(True, "send every query to the solver, settling none by propagation")
    max_rounds: int | None = option(None, "go on for up to so many rounds, until no rule is broken")

    def __post_init__(self) -> None:
        check_options(self)
        if self.time_limit is not None:
            seconds(self.time_limit)
