"""One call of a solver, and the time that is left for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import perf_counter

from optmlm._utils.arrays import Floats
from optmlm.results import Result, Status, StopReason, reason_for


@dataclass(frozen=True)
class Run:
    """One call of the solver, in the form's terms: a minimisation over its columns."""

    status: Status
    x: Floats | None = None
    objective: float | None = None
    bound: float | None = None
    duals: Floats | None = None
    """∂objective / ∂bound of each row."""
    iterations: int | None = None
    message: str = ""
    log: str | None = None
    undecided: bool = False
    """The model is infeasible or unbounded, and the solver has not shown which."""
    nodes: int | None = None
    reason: StopReason | None = None
    approximate: bool = False
    """A local solver met only its second, looser set of tolerances."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "reason", reason_for(self.status, self.reason))

    def stopped(self, reason: StopReason, message: str | None = None) -> "Run":
        """The same run, as one that a limit has ended."""
        message = message or reason.replace("_limit", " limit reached")
        status = Status.limit_reached
        return replace(self, status=status, reason=reason, message=message, undecided=False)


def report(solver: str, run: Run, seconds: float | None) -> Result:
    """The run as a result, without its point."""
    return Result(
        run.status,
        solver,
        bound=run.bound,
        iterations=run.iterations,
        seconds=seconds,
        message="" if run.status is Status.optimal else run.message,
        log=run.log,
        nodes=run.nodes,
        reason=run.reason,
    )


def total_effort(answer: Run, runs: Sequence[Run]) -> Run:
    """`answer`, with the iterations and the logs of all the runs that led to it."""
    counts = [run.iterations for run in runs if run.iterations is not None]
    nodes = [run.nodes for run in runs if run.nodes is not None]
    logs = [run.log for run in runs if run.log is not None]
    return replace(
        answer,
        iterations=sum(counts) if counts else None,
        nodes=sum(nodes) if nodes else None,
        log="".join(logs) if logs else None,
    )


class Deadline:
    def __init__(self, seconds: float | None) -> None:
        self._end = None if seconds is None else perf_counter() + seconds

    def seconds_left(self) -> float | None:
        return None if self._end is None else max(self._end - perf_counter(), 0.0)
