"""A model's numbers at one moment, as a solver takes them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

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
