"""The same model in units near 1, and the way back."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from optmlm._utils.arrays import Floats
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.run import Run
from optmlm.solvers.verify.coefficient_range import finite_size

ROUNDS = 10


def natural_units(numbers: LinearData) -> tuple[Floats, Floats]:
    """A unit for each row and each variable that brings the coefficients, the sides and the bounds
    near 1, by least squares on their logarithms. Powers of 2 change no digit."""
    matrix, (n_rows, n_columns) = numbers.matrix, numbers.matrix.shape
    kept = matrix.data != 0
    rows, columns = numbers.entry_rows[kept], matrix.indices[kept]
    logs = np.log2(np.abs(matrix.data[kept]))
    sides = finite_size(numbers.row_lower, numbers.row_upper)
    bounds = finite_size(numbers.lower, numbers.upper)
    row_counts = np.maximum(np.bincount(rows, minlength=n_rows) + (sides > 0), 1)
    column_counts = np.maximum(np.bincount(columns, minlength=n_columns) + (bounds > 0), 1)
    sides, bounds = np.log2(np.where(sides > 0, sides, 1)), np.log2(np.where(bounds > 0, bounds, 1))
    by_column = bounds * ~numbers.integers
    for _ in range(ROUNDS):
        by_row = (np.bincount(rows, logs + by_column[columns], n_rows) + sides) / row_counts
        by_column = (np.bincount(columns, by_row[rows] - logs, n_columns) + bounds) / column_counts
        by_column[numbers.integers] = 0
    return 2 ** by_row.round(), 2 ** by_column.round()


class Scaled:
    """`numbers` is the model in its natural units, with every fixed variable at 0."""

    def __init__(self, given: LinearData) -> None:
        self.row_units, self.units = natural_units(given)
        fixed = given.lower == given.upper
        self.origin, self.units = np.where(fixed, given.lower, 0), self.units * ~fixed
        matrix, constants = given.matrix, given.matrix @ self.origin
        data = matrix.data * self.units[matrix.indices] / self.row_units[given.entry_rows]

        cost, hessian = given.gradient(self.origin) * self.units, given.hessian
        sizes = np.abs(cost)
        if hessian is not None:
            hessian = sparse.csr_array(hessian * self.units * self.units[:, None])
            sizes = np.maximum(sizes, hessian.diagonal())
        logs = np.log2(sizes[sizes > 0]) if sizes.any() else np.zeros(1)
        # The least cost must clear the dual tolerance, unless the largest would then drown it.
        self.objective_unit = float(
            2 ** np.round(max((logs.min() + logs.max()) / 2, logs.max() - 24))
        )
        divisors = np.where(fixed, 1, self.units)
        self.numbers = LinearData(
            cost / self.objective_unit,
            0.0,
            sparse.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape),
            (given.row_lower - constants) / self.row_units,
            (given.row_upper - constants) / self.row_units,
            (given.lower - self.origin) / divisors,
            (given.upper - self.origin) / divisors,
            given.integers & ~fixed,
            None if hessian is None else hessian / self.objective_unit,
        )
        self.offset = given.objective(self.origin)

    def objective(self, value: float) -> float:
        return self.offset + self.objective_unit * value

    def restored(self, run: Run) -> Run:
        """A run on `numbers`, in the given model's units."""
        return replace(
            run,
            x=None if run.x is None else self.origin + self.units * run.x,
            objective=None if run.objective is None else self.objective(run.objective),
            bound=None if run.bound is None else self.objective(run.bound),
            duals=None if run.duals is None else self.objective_unit * run.duals / self.row_units,
        )
