"""One call of a solver, and the time that is left for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import perf_counter

from optmlm._utils.arrays import Floats
from optmlm.results import Result, Status

INTERRUPTED = "interrupted"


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


def report(solver: str, run: Run, seconds: float) -> Result:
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
