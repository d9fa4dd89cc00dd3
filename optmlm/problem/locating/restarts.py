"""From a local solver's point towards the global optimum, and the proof where there is one."""

from dataclasses import replace

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.formulations.base import Certificate
from optmlm.results import TIE_TOLERANCE, Status
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.run import Deadline, Run, total_effort
from optmlm.solvers.session import Session

MAX_RESTARTS = 4
FLAT = 1e-8


def certified(session: Session, run: Run, test: Certificate, deadline: Deadline) -> Run:
    """Restart until the point meets the conditions for the global optimum."""
    runs = [run]
    while run.status is Status.locally_optimal and run.x is not None:
        start = test.restart(run.x)
        if start is None:
            return total_effort(replace(run, status=Status.optimal), runs)
        if len(runs) > MAX_RESTARTS:
            break
        run = _from(start, session, deadline)
        runs.append(run)
    return total_effort(_unproven(_best(runs)), runs)


def best_under_constraints(
    session: Session, run: Run, test: Certificate, directions: Floats, deadline: Deadline
) -> Run:
    """The first point if it is provably the only optimum, else the best of several starts."""
    runs = [run]

    def curvature(run: Run) -> float:
        converged = run.status is Status.locally_optimal
        return test.curvature(run.x, directions) if converged and run.x is not None else -np.inf

    if run.status is Status.locally_optimal and curvature(run) <= FLAT:
        runs += [_from(start, session, deadline) for start in test.starts()]
    best = _best(runs)
    proven = curvature(best) >= -FLAT
    return total_effort(replace(best, status=Status.optimal) if proven else _unproven(best), runs)


def _from(start: Floats, session: Session, deadline: Deadline) -> Run:
    assert isinstance(session.form, StandardForm)
    session.form.load(start.tolist())
    return session.solve(deadline)


def _best(runs: list[Run]) -> Run:
    """Of equally good points, the one with the lowest first output."""
    found = [(run.objective, run) for run in runs if run.objective is not None]
    if not found:
        return runs[-1]
    least = min(objective for objective, _ in found)
    tied = [run for objective, run in found if objective <= least + TIE_TOLERANCE * (1 + least)]
    return min(tied, key=lambda run: [] if run.x is None else run.x.round(6).tolist())


def _unproven(run: Run) -> Run:
    if run.status is not Status.locally_optimal:
        return run
    return replace(run, message="the best local optimum found, with no proof that it is global")
