"""What an adapter implements: repeated runs of one outside solver on one compiled model."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.errors import InputError
from optmlm.results import Status, StopReason
from optmlm.solvers import native_options
from optmlm.solvers.compile.linear_data import LinearData, Probe
from optmlm.solvers.compile.matrix_form import MatrixForm, OutOfRangeError
from optmlm.solvers.config import SolveOptions
from optmlm.solvers.proof.conditions import rounded
from optmlm.solvers.proof.scaling import Scaled
from optmlm.solvers.proof.spread import Spread
from optmlm.solvers.proof.verdict import CLOSED_GAP, DOUBTFUL, SUSPECT, Inquiry, confirmed
from optmlm.solvers.run import Deadline, Run, report, total_effort

__all__ = ["Deadline", "Run", "Session", "report", "total_effort"]


class Session(ABC):
    numbers: LinearData
    salvaged: Run | None = None
    """What a run had found when Ctrl-C ended it. An adapter sets it, and lets the interrupt go."""
    rescaled = False
    """Whether the numbers are already in units near 1."""
    unit, shift = 1.0, 0.0
    """The user's objective, as a minimisation, is unit · ours + shift."""
    _spread: Spread | None = None
    _doubt = 1.0

    def __init__(self, form: MatrixForm, request: SolveOptions) -> None:
        self.form, self.request = form, request
        self.users_options = request.config.options_for(request.config.name)

    @abstractmethod
    def run(self, probe: Probe | None, seconds: float | None) -> Run:
        """Solve with `self.numbers`. Start cold, unless there is a probe."""

    def mip_start(self) -> Floats | None:
        """The values from which the user wants the search to start, and NaN where it is free."""
        if not (self.request.warm_start and self.form.integers.any()):
            return None
        values = self.form.values()
        return None if np.isnan(values).all() else values

    def gaps(self, probing: bool) -> tuple[float, float]:
        """The relative and the absolute gap at which a search may stop."""
        config = self.request.config
        if probing:
            return 0.0, 0.0
        return float(config.rel_gap or 0), (config.abs_gap or 0) / self.unit

    def native_options(self, probing: bool, sense: int = 1) -> dict[str, Any]:
        """The user's options, for a solver that sees our objective times `sense`."""
        options, sign = self.users_options, self.form.sign
        if probing:  # a probe has another objective
            return {name: v for name, v in options.items() if not native_options.is_level(name)}
        return native_options.rescaled(options, sense * sign * self.unit, sign * self.shift)

    def on(self, numbers: LinearData, unit: float = 1.0, shift: float = 0.0) -> "Session":
        """The same solver at work on other numbers. Our objective is unit · theirs + shift."""
        form = MatrixForm(numbers, sign=self.form.sign)
        session = type(self)(form, replace(self.request, heuristics=True))
        session.numbers = form.numbers()
        session.unit, session.shift = self.unit * unit, self.shift + self.unit * shift
        return session

    def solve(self, deadline: Deadline) -> Run:
        """Solve the model as its Params now stand."""
        numbers = self.numbers = self.form.numbers()
        if (numbers.lower > numbers.upper).any() or (numbers.row_lower > numbers.row_upper).any():
            return Run(Status.infeasible, message="a lower bound is above its upper bound")
        return self.probe(None, deadline)

    def probe(self, probe: Probe | None, deadline: Deadline) -> Run:
        """One answer, with no more status than it has earned."""
        if not self.form.problem_class.convex:
            return self._local(self.claim(probe, deadline))
        if probe is None and self._stops_by_a_faint_objective():
            return self._inquiry(Run(Status.failed, message="its costs are tiny"), probe, deadline)
        try:
            run = self.claim(probe, deadline)
        except OutOfRangeError as error:
            return self._inquiry(Run(Status.failed, message=str(error)), probe, deadline)
        if self._spread is None or self._spread.matrix is not self.numbers.matrix:
            self._spread = Spread(self.numbers)
        if probe is None:
            self._doubt = self._spread.of(self.numbers, run.x)
        return self._plain(run, probe) or self._inquiry(run, probe, deadline)

    def _stops_by_a_faint_objective(self) -> bool:
        """A gap or a cutoff leaves only the solver's word for the bound, so it gets other units."""
        stops = any(self.gaps(probing=False)) or any(
            map(native_options.is_level, self.users_options)
        )
        return stops and self.form.problem_class.integral and self._least_size() < 1 / DOUBTFUL

    def _inquiry(self, run: Run, probe: Probe | None, deadline: Deadline) -> Run:
        again = partial(self._claim_on, probing=probe is not None, deadline=deadline)
        numbers = self.numbers.posed(probe)
        inquiry = Inquiry(self.form, numbers, again, deadline, self._loosened)
        try:
            verdict = inquiry.verdict(run)
        except KeyboardInterrupt:
            if not self.request.stop_on_interrupt:
                raise
            return inquiry.with_best_point(run.stopped(StopReason.interrupted))
        unproven = verdict.status is Status.limit_reached and run.status is not verdict.status
        if probe is not None and unproven and deadline.seconds_left() != 0:
            return replace(verdict, status=Status.failed)  # a wider face may do
        return verdict

    def claim(self, probe: Probe | None, deadline: Deadline) -> Run:
        """What the solver says, unchecked."""
        seconds, self.salvaged = deadline.seconds_left(), None
        if seconds == 0:
            return Run(Status.limit_reached).stopped(StopReason.time_limit)
        try:
            run = self.run(probe, seconds)
            if run.undecided:
                # With no objective the model cannot be unbounded, which tells the two apart.
                aimless = Probe(0, 0, np.inf) if probe is None else replace(probe, sign=0)
                check = self.run(aimless, deadline.seconds_left())
                status = Status.unbounded if check.status is Status.optimal else check.status
                status = Status.infeasible if check.undecided else status
                message = check.message if status is Status.limit_reached else str(status)
                return total_effort(Run(status, message=message, reason=check.reason), [run, check])
        except KeyboardInterrupt:
            if not self.request.stop_on_interrupt:
                raise
            run = (self.salvaged or Run(Status.limit_reached)).stopped(StopReason.interrupted)
        return self._tidied(run if probe else self._under_cutoff(run))

    def _under_cutoff(self, run: Run) -> Run:
        """A solver that finds nothing as good as a cutoff has proven no more than that."""
        if (name := native_options.cutoff_in(self.users_options)) is None:
            return run
        cutoff = self.native_options(probing=False)[name]
        worse = (
            run.status is Status.optimal and run.objective is not None and run.objective > cutoff
        )
        if not (worse or run.status is Status.infeasible):
            return run
        message = f"no point is as good as the option {name} asks"
        return replace(run, bound=None).stopped(StopReason.objective_limit, message)

    def _claim_on(self, scaled: Scaled, probing: bool, deadline: Deadline) -> Run:
        with suppress(InputError):  # even these numbers are out of the solver's range
            session = self.on(scaled.numbers, scaled.worth, scaled.offset)
            if probing:
                session.users_options = self.native_options(probing)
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
                return run.stopped(StopReason.gap_limit)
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
            status = Status.limit_reached if run.approximate else run.status
            return replace(run, status=status, message=f"{run.message}, with {self._loosened}")
        return run

    @cached_property
    def _loosened(self) -> str | None:
        return native_options.loose_tolerance_in(self.users_options)
