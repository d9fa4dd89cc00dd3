"""The arithmetic that shows a point to be feasible, and bounds the optimum by duals."""

from dataclasses import replace

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.verify.scaling import natural_units

CANCELLED = 1e-11
"""A sum this small beside its terms is zero, but for rounding."""


class Tolerances:
    """What counts as feasible, and as equally good, in one model's own units."""

    def __init__(self, numbers: LinearData) -> None:
        self.numbers, self.units = numbers, natural_units(numbers)[1]
        costs = np.abs(numbers.cost) * np.minimum(self.units, 1)
        if numbers.hessian is not None:
            costs = np.maximum(costs, numbers.hessian.diagonal() * self.units**2)
        self.least_cost = float(costs[costs > 0].min(initial=1))
        self.precision = 1e-9 if numbers.integers.any() and numbers.hessian is None else 1e-7

    def holds(self, x: Floats, precision: float = CANCELLED) -> bool:
        return bool(excess(self.numbers, x, self.units, precision).max(initial=0) <= 1)

    def gap(self, objective: float, x: Floats | None = None) -> float:
        """A constant in the objective widens it by no more than its rounding."""
        if np.isinf(objective):
            return 0.0
        size = min(abs(objective), abs(objective - self.numbers.offset)) + self.least_cost
        terms = abs(self.numbers.offset) + (0 if x is None else np.abs(self.numbers.cost * x).sum())
        return float(self.precision * size + 1e-14 * terms)


def rounded(numbers: LinearData, x: Floats) -> Floats:
    """The point with whole integers, and within its bounds."""
    whole = np.rint(x, where=numbers.integers, out=x.copy())
    return np.minimum(np.maximum(whole, numbers.lower), numbers.upper)


def with_integers_at(numbers: LinearData, x: Floats) -> LinearData:
    lower, upper = (np.where(numbers.integers, x, side) for side in (numbers.lower, numbers.upper))
    return replace(numbers, lower=lower, upper=upper)


def violations(numbers: LinearData, x: Floats) -> Floats:
    """How far each row lies outside its sides; negative inside."""
    rows = numbers.activities(x)
    return np.asarray(np.maximum(numbers.row_lower - rows, rows - numbers.row_upper))


def excess(numbers: LinearData, x: Floats, units: Floats, precision: float = CANCELLED) -> Floats:
    """Each row's violation over what rounding can explain, so a row holds up to 1.

    No absolute tolerance suits every row. Each is measured by its own terms, at `x` and at the
    variables' `units`, and a big-M buys it no room.
    """
    matrix, n_rows = numbers.matrix, len(numbers.row_lower)
    rows, columns, sizes = numbers.entry_rows, matrix.indices, np.abs(matrix.data)
    least = np.ones(n_rows)
    np.minimum.at(least, rows, np.where(sizes > 0, sizes * np.minimum(units, 1)[columns], 1))
    exact = numbers.integers | (numbers.lower == numbers.upper)
    noise = np.where(exact, 1e-15 * np.abs(x), precision * np.abs(x) + 1e-15 * units)
    allowed = max(precision, 1e-9) * least + np.bincount(rows, sizes * noise[columns], n_rows)
    if (terms := numbers.products) is not None:
        allowed += (
            2 * replace(terms, weights=precision * abs(terms.weights)).totals(abs(x), n_rows)[1:]
        )
    return np.asarray(np.nan_to_num(violations(numbers, x) / allowed, nan=np.inf))


def signed(numbers: LinearData, duals: Floats) -> Floats:
    """Without those that would price a side which their row does not have."""
    sides = np.where(duals > 0, numbers.row_lower, numbers.row_upper)
    return np.where(np.isfinite(sides), duals, 0.0)


def reduced_costs(numbers: LinearData, gradient: Floats, duals: Floats) -> Floats:
    return gradient - np.bincount(numbers.matrix.indices, _priced(numbers, duals), len(gradient))


def duality_gap(numbers: LinearData, x: Floats, duals: Floats, negligible: float = 0.0) -> float:
    """The objective at `x`, less the lower bound that `duals` prove with integrality relaxed.

    Any duals give a true bound, wherever they come from. A reduced cost counts over all the room
    that its variable has, unless it is `negligible` or lost in rounding.
    """
    sides = np.where(duals > 0, numbers.row_lower, numbers.row_upper)
    absent = np.isinf(sides)
    sides[absent] = 0
    duals = np.where(absent, 0, duals)
    gap = duals @ (numbers.matrix @ x - sides)

    costs = reduced_costs(numbers, numbers.gradient(x), duals)
    if np.abs(costs).max(initial=0) > negligible:
        sizes = np.bincount(numbers.matrix.indices, np.abs(_priced(numbers, duals)), len(x))
        noise = CANCELLED * (sizes + np.abs(numbers.cost))
        if numbers.hessian is not None:  # solvers find a quadratic's optimum by iteration
            noise = 1e4 * noise + 1e-7 * (abs(numbers.hessian) @ np.abs(x))
        room = x - np.where(costs > 0, numbers.lower, numbers.upper)
        counts = np.abs(costs) > np.maximum(noise, negligible)
        gap += costs[counts] @ room[counts]
    return float(gap)


def _priced(numbers: LinearData, duals: Floats) -> Floats:
    matrix = numbers.matrix
    return np.asarray(matrix.data * duals.repeat(matrix.indptr[1:] - matrix.indptr[:-1]))
