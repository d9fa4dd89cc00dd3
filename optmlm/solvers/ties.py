"""One answer whatever the solver: more solves, over the set of optima."""

from dataclasses import replace

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.results import TIE_TOLERANCE, ProblemClass, Status
from optmlm.solvers.compile.linear_data import Probe
from optmlm.solvers.run import Deadline, Run, total_effort
from optmlm.solvers.session import Session

SLACKS = [TIE_TOLERANCE * 10**power for power in range(4)]


class _Unfinished(Exception):
    pass


def solve_and_break_ties(
    session: Session, deadline: Deadline, *, bounded: bool
) -> tuple[Run, Floats | None]:
    run, wanted = session.solve(deadline), session.request.break_ties
    if wanted and session.form.problem_class.linear and run.status is Status.optimal:
        return _break_ties(session, run, deadline, bounded)
    return run, None


def _break_ties(
    session: Session, first: Run, deadline: Deadline, bounded: bool
) -> tuple[Run, Floats | None]:
    """Move an optimal run to the midpoint of each output's optimal range, or with integer
    variables to its lowest point. Also returns each output's range, NaN where not found.

    The outputs are fixed one after another, so the point stays feasible when they are coupled.
    Where the optima are known to be `bounded`, a solver that says otherwise has failed.
    """
    face = _OptimalFace(session, first, deadline, bounded)
    convex = session.form.problem_class is ProblemClass.LP
    intervals = np.full((len(session.form.outputs), 2), np.nan)
    fixed: dict[int, float] = {}
    try:
        for s, column in enumerate(session.form.outputs):
            low = face.extreme(column, +1, fixed)
            high = face.extreme(column, -1, fixed) if convex else None
            if session.request.details:
                own_low = face.extreme(column, +1, {}) if fixed else low
                own_high = face.extreme(column, -1, {}) if fixed or not convex else high
                intervals[s, 0] = -np.inf if own_low is None else own_low[column]
                intervals[s, 1] = np.inf if own_high is None else own_high[column]
            ends = [end for end in (low, high) if end is not None]
            face.point = (ends[0] + ends[-1]) / 2 if ends else face.point
            fixed[column] = face.point[column]
    except _Unfinished:
        last = face.runs[-1]
        limited = last.status is Status.limit_reached
        stopped = replace(
            first,
            status=last.status if limited else Status.failed,
            reason=last.reason,
            x=first.x if limited else None,
            objective=first.objective if limited else None,
            duals=first.duals if limited else None,
            message=f"an optimum was found, but the tie-break was not finished ({last.message}); "
            "break_ties=False takes any optimum",
        )
        return total_effort(stopped, face.runs), None
    return total_effort(replace(first, x=face.point), face.runs), intervals


class _OptimalFace:
    def __init__(self, session: Session, first: Run, deadline: Deadline, bounded: bool) -> None:
        assert first.x is not None
        assert first.objective is not None
        self.session, self.deadline, self.bounded = session, deadline, bounded
        self.point, self.optimum = first.x, first.objective
        self.runs = [first]

    def extreme(self, column: int, sign: int, fixed: dict[int, float]) -> Floats | None:
        """The optimum with the least sign · x[column], or None if there is no least."""
        # A solver's optimum is good only to its tolerances, so a thin face can look empty.
        for slack in SLACKS:
            cap = self.optimum + slack * (1 + abs(self.optimum) / 100)
            run = self.session.probe(Probe(column, sign, cap, fixed), self.deadline)
            self.runs.append(run)
            endless = run.status is Status.unbounded and not self.bounded
            if run.status is Status.optimal or endless:
                return run.x
            if run.status is Status.limit_reached:
                break
        raise _Unfinished
