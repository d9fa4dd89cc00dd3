"""The first-order conditions of a model with products, at a point whose integers stay fixed."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from optmlm._utils.arrays import Floats
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.highs_instance import configured, pass_model, run_highs
from optmlm.solvers.verify.conditions import rounded, signed, violations, with_integers_at

NEAR = 1e-6
"""A side this near is active. The model must be in units near 1."""


def multipliers(numbers: LinearData, x: Floats, near: float = NEAR) -> Floats | None:
    """The rows' duals, if `x` is stationary: those of the tangent LP in a small box about it."""
    tangent = with_integers_at(numbers, x).about(x)
    sides = tangent.row_lower, tangent.row_upper, tangent.lower, tangent.upper
    row_lower, row_upper, lower, upper = (np.where(np.abs(s) <= NEAR, 0, s / near) for s in sides)
    box, none = (np.maximum(lower, -1), np.minimum(upper, 1)), np.zeros(len(x), bool)
    highs = configured({"output_flag": False})
    pass_model(
        highs, LinearData(tangent.cost, 0.0, tangent.matrix, row_lower, row_upper, *box, none)
    )
    run_highs(highs, integral=False)
    if highs.getModelStatus().name != "kOptimal":
        return None
    solution = highs.getSolution()
    if -tangent.cost @ solution.col_value > 1e-2 * (1 + np.abs(tangent.cost).sum()):
        # Within its gap, a solver may stop a little short of a side.
        return multipliers(numbers, x, 1e-3) if near == NEAR else None
    return signed(numbers, np.array(solution.row_dual))


def polished(numbers: LinearData, x: Floats) -> Floats:
    """The stationary point beside `x`, by Newton's method on the active rows, or else `x`.

    Branching leaves a point right only to the square root of the objective's tolerance."""
    free = np.flatnonzero(
        ~numbers.integers & (np.minimum(x - numbers.lower, numbers.upper - x) > NEAR)
    )
    if numbers.products is None or not len(free) or (duals := multipliers(numbers, x)) is None:
        return x
    rows = numbers.activities(x)
    sides = np.where(
        rows - numbers.row_lower < numbers.row_upper - rows, numbers.row_lower, numbers.row_upper
    )
    active, point = np.flatnonzero(np.abs(rows - sides) <= NEAR), x.copy()
    damping = sparse.diags_array(np.r_[np.full(len(free), 1e-7), np.full(len(active), -1e-10)])
    for _ in range(3):
        tangent = numbers.about(point)
        weights = numbers.products.weights * np.r_[1, -duals][numbers.products.rows + 1]
        hessian = replace(numbers.products, weights=weights).hessian(len(x))[free][:, free]
        normals = tangent.matrix[active][:, free]
        system = sparse.block_array([[hessian, normals.T], [normals, None]]) + damping
        slopes = tangent.cost[free] - normals.T @ duals[active]
        try:
            step = splu(system.tocsc()).solve(
                np.r_[-slopes, (sides - numbers.activities(point))[active]]
            )
        except RuntimeError:  # singular
            return x
        point[free] += step[: len(free)]
        duals[active] -= step[len(free) :]
    point = rounded(numbers, point)
    holds = violations(numbers, point).max(initial=0) <= violations(numbers, x).max(initial=1e-12)
    loss = numbers.objective(point) - numbers.objective(x)
    return point if holds and loss <= 1e-7 * (1 + abs(numbers.objective(x) - numbers.offset)) else x
