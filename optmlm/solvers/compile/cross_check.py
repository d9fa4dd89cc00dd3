"""Pyomo's own values of the objective and the rows, against those of our compiled form."""

from dataclasses import replace
from typing import Any

import numpy as np
from pyomo.core.expr import identify_variables, value

from optmlm._utils.arrays import Floats
from optmlm.solvers.compile.linear_data import LinearData, Products
from optmlm.solvers.compile.standard_form import StandardForm

AGREEMENT = 1e-7
"""As a share of the terms that a value sums."""


def mismatch(form: StandardForm, numbers: LinearData, x: Floats) -> str | None:
    """Where the model and `numbers` differ at `x`, in a phrase. The model keeps its values."""
    rows, objective = form.activities(numbers, x), form.objective_at(numbers, x)
    with form.holding(x):
        sides = [row.to_bounded_expression() for row in form.rows]
        lower, body, upper = np.reshape([_value(e) for each in sides for e in each], (-1, 3)).T
        goal = 0.0 if form.objective is None else _value(form.objective.expr)

    size = np.abs(numbers.cost) @ np.abs(x) + abs(numbers.offset) + abs(objective)
    terms = numbers.without_hessian().products or Products.none()
    curved = replace(terms, weights=np.abs(terms.weights)).totals(np.abs(x), len(rows))
    size += 2 * curved[0]
    floor = 1e-6 if form.nonlinear_objective is not None else 1e-6 * min(size or 1, 1)
    if not abs(goal - form.sign * objective) <= AGREEMENT * size + floor:
        return _phrase(form.objective_name(), goal, form.sign * objective + 0.0)

    sizes = abs(numbers.matrix) @ np.abs(x) + curved[1:] + np.abs(rows) + np.abs(body)
    for side, ours in ((lower, numbers.row_lower), (upper, numbers.row_upper)):
        # A side that is absent or huge is not compared, unless only our numbers lack it.
        has_side = np.isfinite(ours) | (np.abs(side) < 1e19)
        off = np.where(has_side, body - side - rows + ours, 0)
        allowed = AGREEMENT * (sizes + np.nan_to_num(np.abs(side), posinf=0)) + 1e-9
        if (wrong := ~(np.abs(off) <= allowed) & has_side).any():
            row = int(wrong.argmax())
            return _phrase(form.row_name(row), body[row], body[row] - off[row])
    return None


def mismatch_anywhere(form: StandardForm, numbers: LinearData) -> str | None:
    """The same where there is no answer: at a point with no zero to hide a term."""
    if not form.problem_class.at_most_quadratic:  # no point is sure to be in its domain
        return None
    x = np.random.default_rng(0).uniform(1, 2, len(form.variables))
    return mismatch(form, numbers, np.where([v.fixed for v in form.variables], form.start(), x))


def _value(expression: Any) -> float:
    """NaN for a side that is absent, and outside a function's domain."""
    if expression is None:
        return np.nan
    try:
        if (found := value(expression, exception=False)) is not None:
            return float(found)
        # A variable whose terms cancel has no column, and may have no value.
        unset = [v for v in identify_variables(expression) if v.value is None]
        try:
            for variable in unset:
                variable.set_value(1, skip_validation=True)
            return float(value(expression, exception=False))
        finally:
            for variable in unset:
                variable.set_value(None)
    except (ArithmeticError, TypeError, ValueError):
        return np.nan


def _phrase(name: str, theirs: float, ours: float) -> str:
    return (
        f"optmlm misread {name}: Pyomo makes it {theirs:.9g} where optmlm has {ours:.9g}. Write "
        "it as a plain sum of terms"
    )
