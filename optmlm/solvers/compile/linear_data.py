"""A model's numbers at one moment, as a solver takes them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from optmlm._utils.arrays import Floats, Indices


@dataclass(frozen=True)
class Probe:
    """Minimise sign · x[column] over the points whose objective is at most `cap`."""

    column: int
    sign: int
    cap: float
    fixed: Mapping[int, float] = field(default_factory=dict)


@dataclass(frozen=True)
class LinearData:
    """Minimise cost·x + offset, with row_lower ≤ matrix x ≤ row_upper and lower ≤ x ≤ upper.

    A convex quadratic objective adds ½ x·hessian x. Other nonlinear terms, where the form has
    them, add to the objective and to the rows.
    """

    cost: Floats
    offset: float
    matrix: sparse.csr_array
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats
    integers: NDArray[np.bool_]
    hessian: sparse.csr_array | None = None

    @property
    def entry_rows(self) -> Indices:
        """The row of each entry of the matrix."""
        return np.arange(self.matrix.shape[0]).repeat(np.diff(self.matrix.indptr))

    def gradient(self, x: Floats) -> Floats:
        return self.cost if self.hessian is None else self.cost + self.hessian @ x

    def objective(self, x: Floats) -> float:
        curved = 0 if self.hessian is None else x @ (self.hessian @ x) / 2
        return float(self.cost @ x + self.offset + curved)

    def with_rows(self, rows: Indices) -> "LinearData":
        sides = self.row_lower[rows], self.row_upper[rows]
        return replace(self, matrix=self.matrix[rows], row_lower=sides[0], row_upper=sides[1])

    def extended(self, more: "LinearData", shared: Indices) -> "LinearData":
        """With the rows and costs of `more`, whose first columns are these `shared` ones of ours.
        Its other columns come after ours."""
        n, new = len(self.cost), slice(len(shared), None)
        columns = np.r_[shared, n + np.arange(len(more.cost) - len(shared))]
        width, entries = n + len(more.cost) - len(shared), more.matrix.tocoo()
        rows = sparse.csr_array(
            (entries.data, (entries.row, columns[entries.col])), (entries.shape[0], width)
        )
        own, hessian = self.matrix.copy(), None if self.hessian is None else self.hessian.copy()
        own.resize(own.shape[0], width)
        if hessian is not None:
            hessian.resize(width, width)
        return LinearData(
            np.r_[self.cost, np.zeros(width - n)] + np.bincount(columns, more.cost, width),
            self.offset + more.offset,
            sparse.vstack([own, rows], format="csr"),
            np.r_[self.row_lower, more.row_lower],
            np.r_[self.row_upper, more.row_upper],
            np.r_[self.lower, more.lower[new]],
            np.r_[self.upper, more.upper[new]],
            np.r_[self.integers, more.integers[new]],
            hessian,
        )

    def posed(self, probe: Probe | None) -> "LinearData":
        """With the probe's objective, and the old one as a last row."""
        if probe is None:
            return self
        cost, lower, upper = np.zeros_like(self.cost), self.lower.copy(), self.upper.copy()
        cost[probe.column] = probe.sign
        for column, value in probe.fixed.items():
            lower[column] = upper[column] = value
        matrix = sparse.vstack([self.matrix, sparse.csr_array(self.cost[None])], format="csr")
        sides = np.r_[self.row_lower, -np.inf], np.r_[self.row_upper, probe.cap - self.offset]
        return LinearData(cost, 0.0, matrix, *sides, lower, upper, self.integers)
