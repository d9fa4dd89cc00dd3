"""A claim that the quick checks doubt: what it is worth, and the remedies where it falls short."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.results import Status, StopReason
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.compile.matrix_form import MatrixForm
from optmlm.solvers.run import Deadline, Run, total_effort
from optmlm.solvers.verify.audit import ObjectiveBounds, audit, second_opinion
from optmlm.solvers.verify.coefficient_range import FEW_INTEGERS, CoefficientRange
from optmlm.solvers.verify.conditions import (
    Tolerances,
    duality_gap,
    excess,
    rounded,
    signed,
    violations,
    with_integers_at,
)
from optmlm.solvers.verify.scaling import Scaled
from optmlm.solvers.verify.tightening import tightened

CLOSED_GAP = 1e-7

# By a model's span: where we begin to doubt a claim, where a claim that the audit cannot settle
# needs a second solve, and where even a second solve that agrees is not enough.
DOUBTFUL, SUSPECT, HOPELESS = 1e4, 1e7, 1e9

AUDIT_NODES = 500
PRINTED = 1e-7
"""The precision of a solver that iterates to its point, or prints it with 8 digits."""


class Verifier:
    """One claim, weighed against the model in the user's own units.

    `solve` runs the same solver on the model in other units. Every point that we report is that
    solver's.
    """

    def __init__(
        self,
        form: MatrixForm,
        numbers: LinearData,
        solve: Callable[[Scaled], Run],
        deadline: Deadline,
        loosened: str | None = None,
    ) -> None:
        """`loosened` names a native option that lets the solver stop short of an optimum."""
        self.form, self.numbers, self.solve, self.deadline = form, numbers, solve, deadline
        self.loosened, self.tolerances, self.range = (
            loosened,
            Tolerances(numbers),
            CoefficientRange(numbers),
        )
        self.integral = bool(numbers.integers.any())
        self.runs: list[Run] = []
        self.points: list[Run] = []
        """The solver's points that hold, at least to the precision of a printed number."""
        self.found = ObjectiveBounds()

    def verdict(self, claim: Run) -> Run:
        self.runs.append(claim)
        return total_effort(self._decide(claim), self.runs)

    def _decide(self, claim: Run) -> Run:
        span = self.range.span(self.numbers, claim.x)
        self._consider(claim, span)
        if claim.status is Status.limit_reached:
            return self._finished(claim) or self.with_best_point(claim)
        if settled := self._settled():
            return settled
        if self.loosened is None and span < DOUBTFUL and self.integral and self._agrees(claim):
            return self._accepted(claim)
        if self.numbers.integers.sum() <= FEW_INTEGERS or self.loosened:
            deep = self.loosened or (span >= SUSPECT and not self._has_odd_units_only())
            nodes = AUDIT_NODES if deep else AUDIT_NODES // 10
            self.found = audit(self.tolerances, self.found.best, nodes, self.deadline)
        elif not self.points and (span >= SUSPECT or claim.x is not None):
            # A point refutes "infeasible", and its objective bounds what a big-M must cover.
            self.found = audit(self.tolerances, np.inf, AUDIT_NODES, self.deadline, any_point=True)
        if settled := self._settled():
            return settled
        if self.loosened:
            return self._unproven(claim)
        if self.range.largest_cost >= SUSPECT * self.range.least_cost:
            # Beside a penalty a solver may lose the small costs, in other units too.
            other = second_opinion(self.tolerances, AUDIT_NODES // 10, self.deadline)
            self.found = replace(self.found, best=min(self.found.best, other))
        if span < (SUSPECT if self.integral else DOUBTFUL) and self._agrees(claim):
            return self._accepted(claim)
        return self._remedied(claim) or self._unproven(claim)

    def _finished(self, claim: Run) -> Run | None:
        """A solver that stopped on a QP may hold its optimum without knowing it."""
        if self.numbers.hessian is None or self.integral or not self.points:
            return None
        if claim.reason is not StopReason.interrupted:
            self.found = audit(self.tolerances, self.found.best, 1, self.deadline)
        return self._settled()

    def _has_odd_units_only(self) -> bool:
        """Then a second solve in other units settles more, and sooner, than a long audit."""
        scaled = Scaled(self.numbers).numbers
        return CoefficientRange(scaled).span(scaled) < DOUBTFUL

    def _remedied(self, claim: Run) -> Run | None:
        """Solve again, tightened and scaled. Each better point tightens the model further."""
        for _ in range(3):
            best = self.found.best
            cutoff = best + 1e3 * self.tolerances.gap(best) if np.isfinite(best) else np.inf
            if (tight := tightened(self.numbers, cutoff)) is None:
                return Run(Status.infeasible, message="infeasible") if best == np.inf else None
            scaled = Scaled(tight)
            run = self._run(scaled)
            self._consider(run, np.inf)
            if settled := self._settled():
                return settled
            if run.status is Status.limit_reached:
                return self.with_best_point(run)
            span = CoefficientRange(scaled.numbers).span(scaled.numbers)
            confirms = run.status is claim.status and (run.x is None or self.found.best >= best)
            trusted = span < (HOPELESS if confirms else SUSPECT)
            exact = run.x is None or (self.integral and self.found.best < np.inf)
            if trusted and exact and self._agrees(run):
                return self._accepted(run)
            if not self.found.best < best:
                break
            claim = run
        return None

    def _run(self, scaled: Scaled) -> Run:
        run = scaled.restored(self.solve(scaled))
        self.runs.append(run)
        return run

    def _consider(self, run: Run, span: float) -> None:
        """Keep the run's point. Where rounding spoils it, solve for the rest of it again."""
        if run.x is None or run.status not in (Status.optimal, Status.limit_reached):
            return
        x, numbers = rounded(self.numbers, run.x), self.numbers
        exact = self._keep(run, x, span)
        interrupted = run.reason is StopReason.interrupted
        if not self.integral or interrupted or (exact and span < SUSPECT):
            return
        tight = tightened(with_integers_at(numbers, x))
        if tight and (tight.lower < tight.upper).any():
            rest = self._run(Scaled(tight))
            if rest.x is not None and rest.status is Status.optimal:
                self._keep(replace(rest, duals=None), rounded(numbers, rest.x), span)

    def _keep(self, run: Run, x: Floats, span: float) -> bool:
        objective, exact = self.numbers.objective(x), self.tolerances.holds(x)
        near = span < DOUBTFUL and not self.form.violation(self.form.numbers(), x)
        if exact or near or self.tolerances.holds(x, PRINTED):
            self.points.append(replace(run, x=x, objective=objective))
        if exact:
            self.found = replace(self.found, best=min(self.found.best, objective))
        if run.duals is not None and not self.integral:
            bound = objective - duality_gap(self.numbers, x, run.duals)
            self.found = replace(self.found, bound=max(self.found.bound, bound))
        return exact

    def _nearest(self, objective: float) -> Run | None:
        """A point of the solver's that is as good as `objective`."""
        for run in sorted(self.points, key=lambda run: abs((run.objective or 0.0) - objective)):
            if abs((run.objective or 0.0) - objective) <= self.tolerances.gap(objective, run.x):
                return run
        return None

    def _settled(self) -> Run | None:
        """The outcome, if arithmetic has proven it."""
        bound, best = self.found.bound, self.found.best
        if np.isinf(best):
            status = Status.infeasible if best > 0 else Status.unbounded
            return Run(status, message=str(status)) if bound == best else None
        run = self._nearest(best)
        if run is None or abs(best - bound) > self.tolerances.gap(best, run.x):
            return None
        return replace(run, status=Status.optimal, bound=run.objective, duals=self._duals(run))

    def _duals(self, run: Run) -> Floats | None:
        """The solver's own, or else the audit's: only those that prove the point optimal."""
        assert run.x is not None
        tolerance = 10 * self.tolerances.gap(self.found.best, run.x)
        for duals in () if self.integral else (run.duals, self.found.duals):
            if duals is not None and duality_gap(self.numbers, run.x, duals, 1e-9) <= tolerance:
                return signed(self.numbers, duals)
        return None

    def _agrees(self, run: Run) -> bool:
        """Whether all that we have found fits the run's claim."""
        if run.status is Status.infeasible:
            return self.found.best == np.inf
        if run.status is Status.unbounded:
            return self.found.bound == -np.inf
        return run.status is Status.optimal and self._claimed_point(run) is not None

    def _claimed_point(self, run: Run) -> Run | None:
        if run.objective is None or run.x is None or self.found.best == -np.inf:
            return None
        exact = self.found.best < np.inf
        point = self._nearest(self.found.best if exact else run.objective)
        if point is None or point.objective is None:
            return None
        if point.objective < self.found.bound - 100 * self.tolerances.gap(self.found.bound):
            return None
        claimed = run.objective if run.bound is None else run.bound
        tolerance = self.tolerances.gap(claimed, run.x) * CLOSED_GAP / self.tolerances.precision
        return point if abs(point.objective - claimed) <= 10 * tolerance else None

    def _accepted(self, run: Run) -> Run:
        if run.status is not Status.optimal or (point := self._claimed_point(run)) is None:
            return Run(run.status, message=run.message)
        return replace(point, status=Status.optimal, bound=None, duals=self._duals(point))

    def with_best_point(self, run: Run) -> Run:
        """An unfinished run, with the best point that holds, and a bound that none refutes."""
        found, tolerance = self.found, self.tolerances.gap
        exact = [p for p in self.points if p.x is not None and self.tolerances.holds(p.x)]
        # A point that beats a proven bound only seems to hold.
        least = found.bound - 100 * tolerance(found.bound)
        near = [p for p in self.points if (p.objective or 0.0) >= least]
        best = min(exact or near, key=lambda point: point.objective or 0.0, default=None)
        refuted = run.bound is not None and run.bound > found.best + 100 * tolerance(found.best)
        x, objective = (None, None) if best is None else (best.x, best.objective)
        bound = None if refuted else run.bound
        return replace(run, x=x, objective=objective, bound=bound, duals=None)

    def _unproven(self, claim: Run) -> Run:
        bound = self.found.bound if np.isfinite(self.found.bound) else None
        run = self.with_best_point(Run(Status.limit_reached, bound=bound))
        if self.deadline.seconds_left() == 0:
            message = "time limit reached while the solver's answer was checked"
            return run.stopped(StopReason.time_limit, message)
        message = "; ".join(filter(None, [self._fault(claim, run), self._cause(claim)]))
        if run.x is None:
            return Run(Status.failed, message=message)
        return replace(run, message=message)

    def _fault(self, claim: Run, kept: Run) -> str:
        if claim.status is not Status.optimal or claim.x is None:
            if claim.status is Status.failed:
                return claim.message
            return f"the solver called the model {claim.status}, which the check does not bear out"
        x = rounded(self.numbers, claim.x)
        excesses = excess(self.numbers, x, self.tolerances.units)
        if kept.x is None and excesses.max(initial=0) > 1:
            row = int(excesses.argmax())
            return (
                f"the solver claimed success at a point that violates {self._name('row', row)} by "
                f"{violations(self.numbers, x)[row]:.3g}"
                + " once its integers are rounded"
                * self.integral
            )
        beaten = kept.objective is not None and self.found.best < kept.objective
        if beaten and self._nearest(self.found.best) is None:
            return "the solver called a point optimal, and a better one exists"
        return "the point is feasible, but could not be proven optimal"

    def _cause(self, claim: Run) -> str:
        if self.loosened:
            return f"the option {self.loosened} lets the solver stop short"
        if self.range.span(self.numbers, claim.x) <= max(DOUBTFUL, self.range.least_span):
            return ""
        large, small = self.range.extremes(self.numbers)
        named = [each for each in (large, small) if not 0.01 < each.size < 100 and each.size]
        sizes = [f"{e.size:.3g} in {self._name(e.kind, e.place)}" for e in named if e.size < np.inf]
        where = f", with {' and '.join(sizes)}" if sizes else ""
        return f"the model is badly scaled{where}. Use other units, or smaller bounds and big-Ms"

    def _name(self, kind: str, place: int) -> str:
        if kind == "column":
            return self.form.column_name(place)
        ours = kind == "row" and place < len(self.form.numbers().row_lower)  # a probe adds a row
        return self.form.row_name(place) if ours else "the objective"
