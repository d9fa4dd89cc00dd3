"""What an adapter implements: repeated runs of one outside solver on one compiled model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.results import Result, Status
from optmlm.solvers.compile.linear_data import LinearData, Probe
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.config import SolveOptions

CLOSED_GAP = 1e-7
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


class Session(ABC):
    numbers: LinearData
    salvaged: Run | None = None
    """What a run had found when Ctrl-C ended it. An adapter sets it, and lets the interrupt go."""

    def __init__(self, form: StandardForm, request: SolveOptions) -> None:
        self.form = form
        self.request = request

    @abstractmethod
    def run(self, probe: Probe | None, seconds: float | None) -> Run:
        """Solve with `self.numbers`. Start cold, unless there is a probe."""

    def mip_start(self) -> dict[int, float]:
        """By column, the values from which the user wants the search to start."""
        if not (self.request.warm_start and self.form.integers.any()):
            return {}
        values = (variable.value for variable in self.form.variables)
        return {column: float(value) for column, value in enumerate(values) if value is not None}

    def solve(self, deadline: Deadline) -> Run:
        """Solve the model as its Params now stand."""
        numbers = self.numbers = self.form.numbers()
        if (numbers.lower > numbers.upper).any() or (numbers.row_lower > numbers.row_upper).any():
            return Run(Status.infeasible, message="a lower bound is above its upper bound")
        return self.probe(None, deadline)

    def probe(self, probe: Probe | None, deadline: Deadline) -> Run:
        seconds = deadline.seconds_left()
        if seconds == 0:
            return Run(Status.limit_reached, message="time limit reached")
        try:
            run = self.run(probe, seconds)
        except KeyboardInterrupt:
            if not self.request.stop_on_interrupt:
                raise
            run = self.salvaged or Run(Status.limit_reached)
            run = replace(run, status=Status.limit_reached, message=INTERRUPTED, undecided=False)
        if run.undecided:
            # With no objective the model cannot be unbounded, which tells the two apart.
            aimless = Probe(0, 0, np.inf) if probe is None else replace(probe, sign=0)
            check = self.run(aimless, seconds)
            status = Status.unbounded if check.status is Status.optimal else check.status
            status = Status.infeasible if check.undecided else status
            return total_effort(Run(status, message=str(status)), [run, check])
        return self._verified(run)

    def _verified(self, run: Run) -> Run:
        """Take no solver's word for a point, or for a closed gap."""
        solved = run.status in (Status.optimal, Status.locally_optimal)
        if run.x is None or not (solved or run.status is Status.limit_reached):
            status = Status.failed if solved else run.status
            bound = run.bound if status is Status.limit_reached else None
            return replace(run, status=status, x=None, objective=None, bound=bound, duals=None)
        if broken := self.form.violation(self.numbers, run.x):
            run = replace(run, x=None, objective=None, duals=None)
            message = f"the solver claimed success at a point that violates {broken}"
            return replace(run, status=Status.failed, message=message) if solved else run
        if solved and run.bound is not None and run.objective is not None:
            gap = run.objective - run.bound
            if gap > CLOSED_GAP * max(1, abs(run.objective)):
                return replace(run, status=Status.limit_reached, message="gap limit reached")
        return run
