"""How badly scaled a model is, and so how much a solver's absolute tolerances may hide."""

from typing import NamedTuple

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.solvers.compile.linear_data import LinearData

FEW_INTEGERS = 40


class Extreme(NamedTuple):
    size: float
    kind: str
    """What holds it: "row", "column" or "objective"."""
    place: int


class CoefficientRange:
    """The largest number of a model over its smallest one that matters, with 1 between them.

    A small coefficient matters where its variable has no bounds, or where its whole row or column
    is small. Elsewhere it moves the row by no more than its own size.
    """

    def __init__(self, numbers: LinearData) -> None:
        self.matrix = matrix = numbers.matrix
        rows, columns, sizes = numbers.entry_rows, matrix.indices, np.abs(matrix.data)
        endless = np.isinf(numbers.upper - numbers.lower)
        by_row, by_column = np.zeros(matrix.shape[0]), np.zeros(matrix.shape[1])
        np.maximum.at(by_row, rows, sizes)
        np.maximum.at(by_column, columns, sizes)
        least_by_row = by_row.copy()
        matters = endless[columns] & (sizes > 0)
        np.minimum.at(least_by_row, rows[matters], sizes[matters])
        bounds, costs = finite_size(numbers.lower, numbers.upper), np.abs(numbers.cost)
        if numbers.hessian is not None:
            costs = np.maximum(costs, numbers.hessian.diagonal())
        self.largest_cost = float(costs.max(initial=0))
        self.least_cost = float(costs[costs > 0].min(initial=np.inf))
        self.largest_bound = float(bounds.max(initial=0))
        self.least_span = 1.0
        if 0 < numbers.integers.sum() <= FEW_INTEGERS and sizes.any():
            # Where an audit is cheap, any wide range of coefficients is reason enough for one.
            self.least_span = min(sizes.max() / sizes[sizes > 0].min() / 100, 1e6)
        self.large = max(_largest(by_row, "row"), _largest(bounds, "column"))
        # A fixed variable that is 0 but for rounding, as a centred constant is, sets no scale.
        is_zero = (numbers.lower == numbers.upper) & (bounds < 1e-15)
        self.small = min(
            _least(least_by_row, "row"),
            _least(by_column * ~numbers.integers, "column"),
            _least(bounds * ~(endless | is_zero), "column"),
            _least(np.r_[costs[endless], self.largest_cost], "objective"),
        )

    def span(self, numbers: LinearData, x: Floats | None = None) -> float:
        """With the rows' sides, which change from query to query, and a solver's point."""
        sides = np.abs(np.concatenate([numbers.row_lower, numbers.row_upper]))
        reach = max(float(sides[sides < np.inf].max(initial=0)), self.largest_bound)
        large, small = max(self.large.size, reach, 1), min(self.small.size, reach or 1, 1)
        if x is not None:
            # Beside a large objective, neither the largest cost nor the least is out of scale.
            worth = max(abs(float(numbers.cost @ x)), self.least_cost)
            large = max(large, float(np.abs(x).max()), self.largest_cost / max(worth, 1))
            small = min(small, worth)
        return max(large / small, self.least_span)

    def extremes(self, numbers: LinearData) -> tuple[Extreme, Extreme]:
        """The largest and the smallest number, to name in a message."""
        sides = _largest(finite_size(numbers.row_lower, numbers.row_upper), "row")
        large = max(self.large, sides, Extreme(self.largest_cost, "objective", 0))
        return large, min(self.small, Extreme(self.least_cost, "objective", 0))


def finite_size(lower: Floats, upper: Floats) -> Floats:
    """Of each pair of sides, the size of the larger finite one; else 0."""
    sizes = np.abs([lower, upper])
    sizes[sizes == np.inf] = 0
    return np.asarray(np.maximum(sizes[0], sizes[1]))


def _largest(sizes: Floats, kind: str) -> Extreme:
    if not len(sizes):
        return Extreme(0.0, kind, 0)
    place = int(sizes.argmax())
    return Extreme(float(sizes[place]), kind, place)


def _least(sizes: Floats, kind: str) -> Extreme:
    sizes = np.r_[np.where(sizes > 0, sizes, np.inf), np.inf]
    return Extreme(float(sizes.min()), kind, int(sizes.argmin()))
