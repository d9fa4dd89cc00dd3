"""What a solve returns: frozen, plain data with no solver object inside."""

from dataclasses import dataclass, field
from enum import StrEnum

from optmlm.arrays import Floats


class Status(StrEnum):
    """Why the solver stopped, from best to worst. Whether there is a point is `Result.y`."""

    optimal = "optimal"
    locally_optimal = "locally_optimal"
    limit_reached = "limit_reached"
    infeasible = "infeasible"
    unbounded = "unbounded"
    failed = "failed"


@dataclass(frozen=True, eq=False)
class Result:
    """One solve. `None` means "not available", never zero."""

    status: Status
    solver: str
    y: Floats | None = None
    """The outputs, of shape (S,)."""
    interval: Floats | None = None
    """Each output's own range over all optima, of shape (S, 2)."""
    objective: float | None = None
    bound: float | None = None
    """The best objective that the solver has not ruled out."""
    iterations: int | None = None
    seconds: float | None = None
    message: str = ""
    """Why the status is not optimal."""
    log: str | None = field(default=None, repr=False)
