"""Over what range a dual holds, in an LP that has no closed form."""

import highspy
import numpy as np

from optmlm.arrays import Floats
from optmlm.formulations import Formulation
from optmlm.results import Status
from optmlm.solvers import Request, SolverConfig
from optmlm.solvers.highs import HighsSession
from optmlm.solvers.session import Deadline, Probe
from optmlm.solvers.standard_form import StandardForm


def dual_ranges(form: StandardForm, formulation: Formulation, duals: Floats) -> Floats:
    """The least and the greatest shift δ of each d[s, k] for which the optimal value is the
    present one plus dual · δ. No shift can do better, so each end is one more LP, with δ a
    variable. A basis's own range would be narrower wherever the LP is degenerate."""
    session = HighsSession(form, Request(SolverConfig(), details=False))
    first, shifts = session.solve(Deadline(None)), np.full((2, duals.size), np.nan)
    if first.status is not Status.optimal or first.objective is None:
        return shifts.reshape(2, *duals.shape)
    cap = first.objective + 1e-9 * (1 + abs(first.objective))
    session.probe(Probe(0, 0, cap), Deadline(None))  # adds the row that caps the objective
    highs, shift, cap_row = session.highs, len(form.variables), len(form.rows)
    highs.addVar(-np.inf, np.inf)
    moves = form.distance_rows(formulation)
    for k, dual in enumerate(duals.ravel()):
        entries = slice(moves.indptr[k], moves.indptr[k + 1])
        rows = [*moves.indices[entries], cap_row]
        for row, rate in zip(rows, [*moves.data[entries], form.sign * dual], strict=True):
            highs.changeCoeff(row, shift, -rate)
        for side, sign in enumerate((+1, -1)):
            highs.changeColCost(shift, sign)
            highs.run()
            outcome = highs.getModelStatus()
            if outcome == highspy.HighsModelStatus.kOptimal:
                shifts[side, k] = sign * highs.getObjectiveValue()
            elif "Unbounded" in outcome.name:  # δ = 0 is feasible
                shifts[side, k] = -sign * np.inf
        for row in rows:
            highs.changeCoeff(row, shift, 0.0)
    return shifts.reshape(2, *duals.shape)
