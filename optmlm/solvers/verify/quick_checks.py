"""What every claim goes through. Most need no more, and the `Verifier` takes the rest."""

from dataclasses import replace

import numpy as np

from optmlm.results import Status, StopReason
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.compile.matrix_form import MatrixForm
from optmlm.solvers.run import Run
from optmlm.solvers.verify.coefficient_range import CoefficientRange
from optmlm.solvers.verify.conditions import duality_gap, rounded, signed, violations
from optmlm.solvers.verify.stationary import multipliers, polished
from optmlm.solvers.verify.verifier import CLOSED_GAP, DOUBTFUL, SUSPECT

SPATIAL_GAP = 1e-6
"""Branching on continuous variables may never close a gap fully."""
ENDLESS = 1e18


def tidied(run: Run, numbers: LinearData) -> Run:
    """No point without a claim, no claim without a point, and no optimum with an open gap."""
    solved = run.status in (Status.optimal, Status.locally_optimal)
    if run.x is None or not (solved or run.status is Status.limit_reached):
        status = Status.failed if solved else run.status
        bound = run.bound if status is Status.limit_reached else None
        return replace(run, status=status, x=None, objective=None, bound=bound, duals=None)
    if solved and numbers.products is None and run.bound is not None and run.objective is not None:
        gap = run.objective - run.bound
        if gap > 1e-15 and gap > CLOSED_GAP * max(cost_scale(numbers), abs(run.objective)):
            return run.stopped(StopReason.gap_limit)
    return run


def cost_scale(numbers: LinearData) -> float:
    """The largest cost, if that is less than 1."""
    return min(float(np.abs(numbers.cost).max()) or 1.0, 1.0)


class QuickChecks:
    """For the runs of one session. `loosened` names a native option that lets it stop short."""

    def __init__(self, form: MatrixForm, loosened: str | None) -> None:
        self.form, self.loosened, self.span = form, loosened, 1.0
        self.range: CoefficientRange | None = None

    def convex(self, run: Run, numbers: LinearData, probing: bool) -> Run | None:
        """The run, if the model is well scaled and nothing else gives a reason for doubt."""
        if self.range is None or self.range.matrix is not numbers.matrix:
            self.range = CoefficientRange(numbers)
        if not probing:
            self.span = self.range.span(numbers, run.x)
        if run.status is Status.limit_reached and run.x is None:
            return run
        if self.span >= (SUSPECT if probing and run.status is not Status.failed else DOUBTFUL):
            return None
        if run.x is None:
            return run
        integral = self.form.problem_class.integral
        if probing:  # it only moves among points whose objective is proven
            x = rounded(numbers, run.x) if integral else run.x
            if self.form.violation(numbers, x):
                return None
            return replace(run, x=x) if integral else run
        if run.status is not Status.optimal or (integral and self.loosened):
            return None
        return _confirmed(run, numbers, integral)

    def spatial(self, run: Run, numbers: LinearData) -> Run:
        """A global solver's run on products, in units near 1. The bound is the solver's word."""
        if run.x is None:
            return run
        x, duals = rounded(numbers, run.x), None
        finished = run.status is Status.optimal or run.reason is StopReason.gap_limit
        if finished and np.abs([numbers.objective(x) - numbers.offset, *x]).max() > ENDLESS:
            message = "the point runs to the solver's infinity, so the model may be unbounded"
            return replace(
                run, status=Status.failed, x=None, objective=None, bound=None, message=message
            )
        if finished:
            x = polished(numbers, x)
            duals = None if numbers.integers.any() else multipliers(numbers, x)
        objective = numbers.objective(x)
        bound = None if run.bound is None else min(run.bound, objective)
        run = replace(run, x=x, objective=objective, bound=bound, duals=duals)
        size = max(1, min(abs(objective), abs(objective - numbers.offset)))
        if finished and self.loosened:
            message = f"the option {self.loosened} lets the solver stop short"
            run = run.stopped(StopReason.unproven, message)
        elif finished and bound is not None and objective - bound <= 2 * SPATIAL_GAP * size:
            run = replace(run, status=Status.optimal)
        elif finished:
            run = run.stopped(StopReason.gap_limit)
        return self.nonlinear(run, numbers)

    def nonlinear(self, run: Run, numbers: LinearData) -> Run:
        """Its point can be checked for feasibility alone."""
        if run.x is None:
            return run
        x = np.where(self.form.integers, run.x.round(), run.x)
        solved = run.status is not Status.limit_reached
        if broken := self.form.violation(numbers, x):
            run = replace(run, x=None, objective=None, duals=None)
            message = f"the solver claimed success at a point that violates {broken}"
            return replace(run, status=Status.failed, message=message) if solved else run
        if (x != run.x).any():
            run = replace(run, x=x, objective=self.form.objective_at(numbers, x))
        if solved and self.loosened:
            status = Status.limit_reached if run.approximate else run.status
            return replace(run, status=status, message=f"{run.message}, with {self.loosened}")
        return run


def _confirmed(run: Run, numbers: LinearData, integral: bool) -> Run | None:
    """A well-scaled model's claimed optimum. None if it needs a closer look."""
    assert run.x is not None
    x, duals = rounded(numbers, run.x), None
    objective = numbers.objective(x)
    if not violations(numbers, x).max(initial=0) <= 1e-8:
        return None
    if integral:
        gap = objective - (numbers.objective(run.x) if run.bound is None else run.bound)
    elif run.duals is None:
        return None
    else:
        duals = signed(numbers, run.duals)
        gap = duality_gap(numbers, x, duals, 1e-9)
    size = min(abs(objective), abs(objective - numbers.offset))  # a constant buys no room
    if not abs(gap) <= CLOSED_GAP * max(1, size) + 1e-15 * abs(numbers.offset):
        return None
    return replace(run, x=x, objective=objective, duals=duals)
