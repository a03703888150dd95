"""The one record of a result."""

from typing import Any, NamedTuple

from jaxtyping import Bool, Float, Int


class Solution(NamedTuple):
    """What was found for an instance or a batch, and who did the work.

    The network's answer stood alone where `solver_calls` is 0; `restarts` and `decimations` say
    whether it had help of another kind. A field that does not apply is None.
    """

    status: Int[Any, "*batch"]  # a Status, for the whole instance
    solution: Int[Any, "*batch variables"]  # BLANK unless SOLVED or OPTIMAL
    flagged: Bool[Any, "*batch variables"]  # the positions first handed to the solver
    solver_calls: Int[Any, "*batch"]
    propagations: Int[Any, "*batch"]  # those of the calls that propagation settled on the device
    # The network's part, which `solve` fills in.
    intuition: Int[Any, "*batch variables"] | None = None
    rounds: Int[Any, "*batch"] | None = None  # of message passing
    restarts: Int[Any, "*batch"] | None = None
    decimations: Int[Any, "*batch"] | None = None
    # On graphs: proved, no set is larger.
    bound: Int[Any, "*batch"] | None = None
    # Under perception: the proposal's reading, the givens as finally read, and whether those have
    # just one solution (1), several (0), or an unknown number (BLANK).
    reading: Float[Any, "*batch variables symbols"] | None = None
    givens: Int[Any, "*batch variables"] | None = None
    unique: Int[Any, "*batch"] | None = None
