"""A Pyomo model that holds given numbers, and nothing else."""

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr import LinearExpression, MonomialTermExpression

from optmlm._utils.arrays import Floats
from optmlm.results import Model
from optmlm.solvers.compile.linear_data import LinearData, Products


def plain_model(numbers: LinearData, sense: int, values: Floats) -> Model:
    """With x[column] and rows[row]. A `sense` of -1 maximises the objective's negative.

    The variables start at `values`, where those are not NaN."""
    m, matrix = pyo.ConcreteModel(), numbers.matrix
    m.x = pyo.Var(range(len(numbers.cost)))
    x = list(m.x.values())
    bounds = zip(_sides(numbers.lower), _sides(numbers.upper), strict=True)
    for variable, whole, pair in zip(x, numbers.integers, bounds, strict=True):
        if whole:
            variable.domain = pyo.Binary if pair == (0, 1) else pyo.Integers
        variable.bounds = pair
    for column in np.flatnonzero(~np.isnan(values)):
        x[column].set_value(float(values[column]), skip_validation=True)

    def total(coefficients: Floats, columns: list[int]) -> Model:
        terms = [
            (_short(a), x[j]) for a, j in zip(coefficients.tolist(), columns, strict=True) if a
        ]
        return LinearExpression([MonomialTermExpression(term) for term in terms or [(0, x[0])]])

    products = (numbers.without_hessian().products or Products.none()).by_row()

    def curved(row: int, sign: int = 1) -> Model:
        return pyo.quicksum(sign * w * x[i] * x[j] for w, i, j in products.get(row, ()) if w)

    goal = total(sense * numbers.cost, list(range(len(x)))) + sense * numbers.offset
    m.goal = pyo.Objective(expr=goal + curved(-1, sense), sense=sense)

    m.rows = pyo.Constraint(range(matrix.shape[0]))
    sides = zip(_sides(numbers.row_lower), _sides(numbers.row_upper), strict=True)
    for row, (lower, upper) in enumerate(sides):
        entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
        body = total(matrix.data[entries], matrix.indices[entries].tolist()) + curved(row)
        if lower is None:
            m.rows[row] = body <= (np.inf if upper is None else upper)
        else:
            m.rows[row] = body == upper if lower == upper else (lower, body, upper)
    return m


def _sides(values: Floats) -> list[float | None]:
    return [None if np.isinf(value) else _short(value) for value in values.tolist()]


def _short(value: float) -> float:
    """So that a file has 1 for 1.0."""
    return int(value) if value.is_integer() and abs(value) < 1e9 else value
