"""The LP's duals by reference point, and the range over which each holds."""

import numpy as np
from scipy import sparse

from optmlm._utils.arrays import Floats
from optmlm.formulations import Formulation
from optmlm.results import Status
from optmlm.solvers import SolveOptions, SolverConfig
from optmlm.solvers.adapters.highs import HighsSession
from optmlm.solvers.compile.linear_data import Probe
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.run import Deadline, Run


def distance_rows(form: StandardForm, formulation: Formulation) -> sparse.csr_array:
    """How far each row's upper side moves with each d[s, k] of an LP, in d's flat order."""
    position = {id(row): index for index, row in enumerate(form.rows)}
    moves = sparse.lil_array((len(form.model.d), len(form.rows)))
    for name, direction in formulation.distance_rows:
        family = form.model.component(name) or {}
        for flat, index in enumerate(form.model.d):
            if index in family and id(family[index]) in position:
                moves[flat, position[id(family[index])]] = direction
    return moves.tocsr()


def distance_duals(form: StandardForm, formulation: Formulation, run: Run) -> Floats | None:
    """∂objective / ∂d[s, k], if the run has duals and the formulation is an LP."""
    if run.duals is None or not formulation.distance_rows:
        return None
    duals: Floats = form.sign * distance_rows(form, formulation) @ run.duals
    return duals.reshape(len(form.model.S), -1) + 0.0


def dual_ranges(form: StandardForm, formulation: Formulation, duals: Floats) -> Floats:
    """The least and the greatest shift δ of each d[s, k] for which the optimal value is the
    present one plus dual · δ. No shift can do better, so each end is one more LP, with δ a
    variable. A basis's own range would be narrower wherever the LP is degenerate."""
    session = HighsSession(form, SolveOptions(SolverConfig(), details=False))
    first, shifts = session.solve(Deadline(None)), np.full((2, duals.size), np.nan)
    if first.status is not Status.optimal or first.objective is None:
        return shifts.reshape(2, *duals.shape)
    cap = first.objective + 1e-9 * (1 + abs(first.objective))
    session.probe(Probe(0, 0, cap), Deadline(None))  # adds the row that caps the objective
    highs, shift, cap_row = session.highs, len(form.variables), len(form.rows)
    highs.addVar(-np.inf, np.inf)
    moves = distance_rows(form, formulation)
    for k, dual in enumerate(duals.ravel()):
        entries = slice(moves.indptr[k], moves.indptr[k + 1])
        rows = [*moves.indices[entries], cap_row]
        for row, rate in zip(rows, [*moves.data[entries], form.sign * dual], strict=True):
            highs.changeCoeff(row, shift, -rate)
        for side, sign in enumerate((+1, -1)):
            highs.changeColCost(shift, sign)
            highs.run()
            outcome = highs.getModelStatus()
            if outcome.name == "kOptimal":
                shifts[side, k] = sign * highs.getObjectiveValue()
            elif "Unbounded" in outcome.name:  # δ = 0 is feasible
                shifts[side, k] = -sign * np.inf
        for row in rows:
            highs.changeCoeff(row, shift, 0.0)
    return shifts.reshape(2, *duals.shape)
