"""What an adapter implements: repeated runs of one outside solver on one compiled model."""

from abc import ABC, abstractmethod
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.errors import InputError
from optmlm.results import Status, StopReason
from optmlm.solvers import native_options
from optmlm.solvers.compile.linear_data import LinearData, Probe
from optmlm.solvers.compile.matrix_form import MatrixForm, OutOfRangeError
from optmlm.solvers.config import SolveOptions
from optmlm.solvers.run import Deadline, Run, total_effort
from optmlm.solvers.verify.centring import Centred, with_least_big_ms
from optmlm.solvers.verify.quick_checks import SPATIAL_GAP, QuickChecks, cost_scale, tidied
from optmlm.solvers.verify.scaling import Scaled
from optmlm.solvers.verify.verifier import DOUBTFUL, Verifier


class Session(ABC):
    numbers: LinearData
    salvaged: Run | None = None
    """What a run had found when Ctrl-C ended it. An adapter sets it, and lets the interrupt go."""
    is_global = False
    """Whether the solver proves the optimum of a model with products."""
    rescaled = False
    """Whether the numbers are already in units near 1."""
    unit, shift = 1.0, 0.0
    """The user's objective, as a minimisation, is unit · ours + shift."""

    def __init__(self, form: MatrixForm, request: SolveOptions) -> None:
        self.form, self.request = form, request
        self.users_options = request.config.options_for(request.config.name)
        self._checks = QuickChecks(form, native_options.loose_tolerance_in(self.users_options))

    @abstractmethod
    def run(self, probe: Probe | None, seconds: float | None) -> Run:
        """Solve with `self.numbers`. Start cold, unless there is a probe."""

    def mip_start(self) -> Floats | None:
        """The values from which the user wants the search to start, and NaN where it is free."""
        searches = self.form.integers.any() or self.numbers.products is not None
        if not (self.request.warm_start and searches):
            return None
        values = self.form.values()
        return None if np.isnan(values).all() else values

    def gaps(self, probing: bool) -> tuple[float, float]:
        """The relative and the absolute gap at which a search may stop."""
        config = self.request.config
        if probing:
            return 0.0, 0.0
        least = 0.0 if self.form.problem_class.convex else SPATIAL_GAP
        return max(config.rel_gap or 0.0, least), max((config.abs_gap or 0) / self.unit, least / 10)

    def native_options(self, probing: bool, sense: int = 1) -> dict[str, Any]:
        """The user's options, for a solver that sees our objective times `sense`."""
        options, sign = self.users_options, self.form.sign
        if probing:  # a probe has another objective
            return {name: v for name, v in options.items() if not native_options.is_level(name)}
        return native_options.rescaled(options, sense * sign * self.unit, sign * self.shift)

    def on(
        self,
        numbers: LinearData,
        unit: float = 1.0,
        shift: float = 0.0,
        start: Floats | None = None,
    ) -> "Session":
        """The same solver at work on other numbers. Our objective is unit · theirs + shift."""
        form = MatrixForm(numbers, start, self.form.sign)
        session = type(self)(form, self.request)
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
            if probe is not None:
                return Run(Status.failed, message="a probe needs a convex model")
            if self.is_global:
                return self._globally(deadline)
            return self._checks.nonlinear(self.claim(probe, deadline), self.numbers)
        if probe is None and self._stops_by_a_faint_objective():
            return self._verified(Run(Status.failed, message="its costs are tiny"), probe, deadline)
        try:
            run = self.claim(probe, deadline)
        except OutOfRangeError as error:
            return self._verified(Run(Status.failed, message=str(error)), probe, deadline)
        checked = self._checks.convex(run, self.numbers, probe is not None)
        return checked or self._verified(run, probe, deadline)

    def _globally(self, deadline: Deadline) -> Run:
        """A model with products is solved in units near 1, and its point must hold in both."""
        given = self.form.expanded()
        centred, start = Centred(with_least_big_ms(given)), self.form.values()
        run = self._in_units(centred, start, deadline, with_constant=True)
        config = self.request.config
        if run.reason is StopReason.gap_limit and not (config.rel_gap or config.abs_gap):
            # A large constant has widened the relative gap.
            again = self._in_units(centred, start, deadline, with_constant=False)
            run = total_effort(again if again.status is Status.optimal else run, [run, again])
        return self._checks.nonlinear(run, given)

    def _in_units(
        self, centred: Centred, start: Floats, deadline: Deadline, *, with_constant: bool
    ) -> Run:
        centred = copy(centred)
        if with_constant:
            centred.numbers = replace(
                centred.numbers, offset=centred.offset / centred.objective_unit
            )
            centred.offset = 0.0
        start = (start - centred.origin) / centred.units
        session = self.on(centred.numbers, centred.objective_unit, centred.offset, start)
        if session.form.problem_class.convex:  # its products were with fixed variables
            return centred.restored(session.solve(deadline))
        return centred.restored(
            self._checks.spatial(session.claim(None, deadline), session.numbers)
        )

    def _stops_by_a_faint_objective(self) -> bool:
        """A gap or a cutoff leaves only the solver's word for the bound, so it gets other units."""
        stops = *self.gaps(probing=False), *map(native_options.is_level, self.users_options)
        integral = self.form.problem_class.integral
        return integral and any(stops) and cost_scale(self.numbers) < 1 / DOUBTFUL

    def _verified(self, run: Run, probe: Probe | None, deadline: Deadline) -> Run:
        again = partial(self._claim_on, probing=probe is not None, deadline=deadline)
        numbers = self.numbers.posed(probe)
        verifier = Verifier(self.form, numbers, again, deadline, self._checks.loosened)
        try:
            verdict = verifier.verdict(run)
        except KeyboardInterrupt:
            if not self.request.stop_on_interrupt:
                raise
            return verifier.with_best_point(run.stopped(StopReason.interrupted))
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
        return tidied(run if probe else self._under_cutoff(run), self.numbers)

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
            session = self.on(scaled.numbers, scaled.objective_unit, scaled.offset)
            if probing:
                session.users_options = self.native_options(probing)
            session.rescaled = True
            return session.claim(None, deadline)
        return Run(Status.failed)
