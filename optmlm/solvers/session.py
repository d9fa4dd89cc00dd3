"""What an adapter implements: repeated runs of one outside solver on one compiled model."""

import re
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from optmlm.errors import InputError
from optmlm.results import Status
from optmlm.solvers.compile.linear_data import LinearData, Probe
from optmlm.solvers.compile.standard_form import OutOfRangeError, StandardForm
from optmlm.solvers.config import SolveOptions
from optmlm.solvers.proof.conditions import rounded
from optmlm.solvers.proof.spread import Spread
from optmlm.solvers.proof.verdict import CLOSED_GAP, DOUBTFUL, SUSPECT, Inquiry, confirmed
from optmlm.solvers.run import INTERRUPTED, Deadline, Run, report, total_effort

__all__ = ["Deadline", "Run", "Session", "report", "total_effort"]

TOLERANCES = re.compile(r"^(?!.*(piv|markowitz)).*tol|epsilon|^inc(r|$)", re.IGNORECASE)
CUTOFFS = re.compile(r"cuto(ff|f)?$|objective_bound", re.IGNORECASE)
LOOSEST_DEFAULT = 1e-5


class Session(ABC):
    numbers: LinearData
    salvaged: Run | None = None
    """What a run had found when Ctrl-C ended it. An adapter sets it, and lets the interrupt go."""
    rescaled = False
    """Whether the numbers are already in units near 1."""
    _spread: Spread | None = None
    _doubt = 1.0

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

    def on(self, numbers: LinearData, unit: float = 1.0) -> "Session":
        """The same solver at work on other numbers, whose objective counts in `unit`s of ours."""
        from optmlm.solvers.compile.plain_model import plain_model

        model, config = plain_model(numbers), self.request.config
        config = replace(config, abs_gap=config.abs_gap and config.abs_gap / unit)
        form = StandardForm(model, model.x.values())
        session = type(self)(form, replace(self.request, config=config))
        session.numbers = form.numbers()
        return session

    def solve(self, deadline: Deadline) -> Run:
        """Solve the model as its Params now stand."""
        numbers = self.numbers = self.form.numbers()
        if (numbers.lower > numbers.upper).any() or (numbers.row_lower > numbers.row_upper).any():
            return Run(Status.infeasible, message="a lower bound is above its upper bound")
        run, config = self.probe(None, deadline), self.request.config
        cutoff = next(filter(CUTOFFS.search, map(str, config.options_for(config.name))), None)
        if cutoff and run.status is Status.infeasible:
            message = f"no point is as good as the option {cutoff} asks"
            return replace(run, status=Status.limit_reached, message=message)
        return run

    def probe(self, probe: Probe | None, deadline: Deadline) -> Run:
        """One answer, with no more status than it has earned."""
        if not self.form.problem_class.convex:
            return self._local(self.claim(probe, deadline))
        try:
            run = self.claim(probe, deadline)
        except OutOfRangeError as error:
            return self._inquiry(Run(Status.failed, message=str(error)), probe, deadline)
        if self._spread is None or self._spread.matrix is not self.numbers.matrix:
            self._spread = Spread(self.numbers)
        if probe is None:
            self._doubt = self._spread.of(self.numbers, run.x)
        return self._plain(run, probe) or self._inquiry(run, probe, deadline)

    def _inquiry(self, run: Run, probe: Probe | None, deadline: Deadline) -> Run:
        again = partial(self._claim_on, deadline=deadline)
        numbers = self.numbers.posed(probe)
        inquiry = Inquiry(self.form, numbers, again, deadline, self._loosened)
        try:
            verdict = inquiry.verdict(run)
        except KeyboardInterrupt:
            if not self.request.stop_on_interrupt:
                raise
            stopped = replace(run, status=Status.limit_reached, message=INTERRUPTED)
            return inquiry.with_best_point(stopped)
        unproven = verdict.status is Status.limit_reached and run.status is not verdict.status
        if probe is not None and unproven and deadline.seconds_left() != 0:
            return replace(verdict, status=Status.failed)  # a wider face may do
        return verdict

    def claim(self, probe: Probe | None, deadline: Deadline) -> Run:
        """What the solver says, unchecked."""
        seconds, self.salvaged = deadline.seconds_left(), None
        if seconds == 0:
            return Run(Status.limit_reached, message="time limit reached")
        try:
            run = self.run(probe, seconds)
            if run.undecided:
                # With no objective the model cannot be unbounded, which tells the two apart.
                aimless = Probe(0, 0, np.inf) if probe is None else replace(probe, sign=0)
                check = self.run(aimless, deadline.seconds_left())
                status = Status.unbounded if check.status is Status.optimal else check.status
                status = Status.infeasible if check.undecided else status
                return total_effort(Run(status, message=str(status)), [run, check])
        except KeyboardInterrupt:
            if not self.request.stop_on_interrupt:
                raise
            run = self.salvaged or Run(Status.limit_reached)
            run = replace(run, status=Status.limit_reached, message=INTERRUPTED, undecided=False)
        return self._tidied(run)

    def _claim_on(self, numbers: LinearData, unit: float, deadline: Deadline) -> Run:
        with suppress(InputError):  # even these numbers are out of the solver's range
            session = self.on(numbers, unit)
            session.rescaled = True
            return session.claim(None, deadline)
        return Run(Status.failed)

    def _tidied(self, run: Run) -> Run:
        """No point without a claim, no claim without a point, and no optimum with an open gap."""
        solved = run.status in (Status.optimal, Status.locally_optimal)
        if run.x is None or not (solved or run.status is Status.limit_reached):
            status = Status.failed if solved else run.status
            bound = run.bound if status is Status.limit_reached else None
            return replace(run, status=status, x=None, objective=None, bound=bound, duals=None)
        if solved and run.bound is not None and run.objective is not None:
            gap = run.objective - run.bound
            if gap > 1e-15 and gap > CLOSED_GAP * max(self._least_size(), abs(run.objective)):
                return replace(run, status=Status.limit_reached, message="gap limit reached")
        return run

    def _least_size(self) -> float:
        return min(float(np.abs(self.numbers.cost).max()) or 1.0, 1.0)

    def _plain(self, run: Run, probe: Probe | None) -> Run | None:
        """The run, if the model is well scaled and nothing else gives a reason for doubt."""
        if run.status is Status.limit_reached and run.x is None:
            return run
        if self._doubt >= (DOUBTFUL if probe is None or run.status is Status.failed else SUSPECT):
            return None
        if run.x is None:
            return run
        integral = self.form.problem_class.integral
        if probe is not None:  # it only moves among points whose objective is proven
            x = rounded(self.numbers, run.x) if integral else run.x
            if self.form.violation(self.numbers, x):
                return None
            return replace(run, x=x) if integral else run
        if run.status is not Status.optimal or (integral and self._loosened):
            return None
        return confirmed(run, self.numbers, integral)

    def _local(self, run: Run) -> Run:
        """A nonlinear model's point can be checked for feasibility alone."""
        if run.x is None:
            return run
        x, solved = (
            np.where(self.form.integers, run.x.round(), run.x),
            run.status is not Status.limit_reached,
        )
        if broken := self.form.violation(self.numbers, x):
            run = replace(run, x=None, objective=None, duals=None)
            message = f"the solver claimed success at a point that violates {broken}"
            return replace(run, status=Status.failed, message=message) if solved else run
        if (x != run.x).any():
            run = replace(run, x=x, objective=self.form.objective_at(self.numbers, x))
        if solved and self._loosened:
            status = Status.limit_reached if "acceptable" in run.message else run.status
            return replace(run, status=status, message=f"{run.message}, with {self._loosened}")
        return run

    @cached_property
    def _loosened(self) -> str | None:
        """A native tolerance that is wider than any solver's default."""
        config = self.request.config
        for name, value in config.options_for(config.name).items():
            with suppress(TypeError, ValueError):
                if TOLERANCES.search(str(name)) and float(value) > LOOSEST_DEFAULT:
                    return f"{name} = {value}"
        return None
