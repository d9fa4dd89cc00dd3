"""Bounds by LPs, over an encoding's rows so far and the user's constraints on its inputs."""

from dataclasses import replace

import highspy
import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.embedding.bounds import Domain
from optmlm.embedding.milp import Affine, Milp
from optmlm.embedding.tabulation.asking import require_time
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.highs_instance import pass_model


def tightened(
    milp: Milp,
    a: Affine,
    lower: Floats,
    upper: Floats,
    domain: Domain,
    row: int,
    units: bool = True,
) -> tuple[Floats, Floats]:
    """By the LP relaxation. Of `units`, only those matter whose sign is in doubt."""
    n, own = milp.n_shared, milp.numbers()
    around = domain.limits or Milp(n).numbers()
    lp = around.extended(own, np.arange(n))
    if not lp.matrix.nnz:
        return lower, upper
    ends = lp.lower.copy(), lp.upper.copy()
    ends[0][:n], ends[1][:n] = domain.lower[row], domain.upper[row]
    lp = replace(lp, lower=ends[0], upper=ends[1], offset=0.0, integers=np.zeros_like(lp.integers))
    highs, columns = highspy.Highs(), np.arange(len(lp.cost))
    for option, value in {"output_flag": False, "presolve": "off", "simplex_strategy": 4}.items():
        highs.setOptionValue(option, value)
    pass_model(highs, lp)
    costs = np.insert(a.over(milp.n_columns).toarray(), [n] * (len(around.cost) - n), 0, axis=1)
    bounds = np.array([lower - a.constant, a.constant - upper])
    for side, sign in enumerate((1, -1)):
        for k in range(len(a)):
            if units and not bounds[0, k] + a.constant[k] < 0 < a.constant[k] - bounds[1, k]:
                continue
            require_time()
            highs.changeColsCost(len(columns), columns, sign * costs[k])
            highs.run()
            if highs.getModelStatus() == highspy.HighsModelStatus.kOptimal:
                posed = replace(lp, cost=sign * costs[k])
                least = _proven(posed, np.array(highs.getSolution().row_dual))
                bounds[side, k] = max(bounds[side, k], least - 1e-9 * (upper[k] - lower[k]))
    return bounds[0] + a.constant, a.constant - bounds[1]


def _proven(lp: LinearData, duals: Floats) -> float:
    """The bound that these duals give, which holds whatever the solver's tolerances."""
    sides = np.where(duals > 0, lp.row_lower, lp.row_upper)
    duals = np.where(np.isfinite(sides), duals, 0)
    reduced = lp.cost - duals @ lp.matrix
    ends = np.where(reduced > 0, lp.lower, lp.upper)
    used = np.isfinite(ends) | (np.abs(reduced) > 1e-12 * np.abs(lp.cost).max())
    return float(duals[duals != 0] @ sides[duals != 0] + reduced[used] @ ends[used])
