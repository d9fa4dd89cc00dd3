"""How far an input can go, by its variables' bounds or by the model's linear rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr import identify_variables
from pyomo.repn import generate_standard_repn
from scipy import sparse
from scipy.optimize import milp

Range = tuple[float, float]


def by_bounds(term: Any) -> Range:
    linear = generate_standard_repn(term, quadratic=False)
    ends = np.full(2, float(linear.constant))
    for weight, variable in zip(linear.linear_coefs, linear.linear_vars, strict=True):
        ends += np.sort(weight * np.array(_bounds(variable)))
    return float(ends[0]), float(ends[1])


def when_refixed(term: Any) -> Range:
    """The same, were the fixed variables that have bounds set free."""
    fixed = [v for v in identify_variables(term) if v.fixed and None not in v.bounds]
    for variable in fixed:
        variable.unfix()
    try:
        return by_bounds(term)
    finally:
        for variable in fixed:
            variable.fix()


def _bounds(variable: Any) -> Range:
    lower, upper = variable.bounds
    return -np.inf if lower is None else lower, np.inf if upper is None else upper


class Relaxation:
    """The linear ones among some rows, with integers relaxed."""

    def __init__(self, rows: Iterable[Any], terms: Iterable[Any]) -> None:
        self.columns: dict[int, int] = {}
        self.bounds: list[Range] = []
        self.sides: list[Range] = []
        entries = []
        for row in rows:
            body = generate_standard_repn(row.body, quadratic=False)
            if body.is_linear() and body.linear_vars:
                entries += [(len(self.sides), *pair) for pair in self._entries(body)]
                lower = -np.inf if row.lb is None else row.lb
                upper = np.inf if row.ub is None else row.ub
                self.sides.append((lower - body.constant, upper - body.constant))
        for term in terms:
            self._entries(generate_standard_repn(term, quadratic=False))
        self.sides.append((-np.inf, np.inf))
        places, columns, weights = np.array(entries).reshape(-1, 3).T
        shape = len(self.sides), len(self.bounds)
        self.matrix = sparse.csr_array((weights, (places.astype(int), columns.astype(int))), shape)

    def _entries(self, linear: Any) -> list[tuple[int, float]]:
        for variable in linear.linear_vars:
            if self.columns.setdefault(id(variable), len(self.bounds)) == len(self.bounds):
                self.bounds.append(_bounds(variable))
        pairs = zip(linear.linear_vars, linear.linear_coefs, strict=True)
        return [(self.columns[id(variable)], pyo.value(weight)) for variable, weight in pairs]

    def range_of(self, term: Any) -> Range:
        """(∞, −∞) if the rows cannot all hold."""
        linear, cost = generate_standard_repn(term, quadratic=False), np.zeros(len(self.bounds))
        if not linear.linear_vars:
            return by_bounds(term)
        for column, weight in self._entries(linear):
            cost[column] = weight
        lowest, highest = self._least(cost), -self._least(-cost)
        return lowest + linear.constant, highest + linear.constant

    def _least(self, cost: Any) -> float:
        infeasible = 2
        found = milp(
            cost,
            bounds=tuple(np.transpose(self.bounds)),
            constraints=(self.matrix, *np.transpose(self.sides)),
            options={"presolve": False},  # which cannot tell infeasible from unbounded
        )
        return found.fun if found.success else np.inf if found.status == infeasible else -np.inf
