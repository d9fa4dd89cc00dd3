"""Estimating a missing number from the other numbers in its row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm._utils.records import saved_as
from optmlm.preprocessing.columns import AnyColumn, Number

MAX_COLUMNS, MAX_ROWS = 200, 10_000
RIDGE = 0.05
ROUNDS, SWEEPS = 3, 8


@saved_as("gap_filler")
@dataclass(frozen=True, eq=False)
class GapFiller:
    """The conditional mean of a multivariate normal, kept within each column's range. Sweeps of
    Gauss-Seidel find it for all rows at once, whichever cells each one lacks."""

    positions: Indices
    centre: Floats
    scale: Floats
    limits: Floats
    slopes: Floats
    """Row j regresses the j-th standardized column on the others."""

    @classmethod
    def fit(cls, columns: Sequence[AnyColumn], values: Floats, weights: Floats) -> Self | None:
        """None where the numbers are complete, or too few or too many for it. The mean serves."""
        usable = {j: c for j, c in enumerate(columns) if type(c) is Number and c.low < c.high}
        if not 2 <= len(usable) <= MAX_COLUMNS or not any(c.n_gaps for c in usable.values()):
            return None
        rows = np.random.default_rng(0).permutation(np.flatnonzero(weights))[:MAX_ROWS]
        values, shares = values[rows], weights[rows] / weights[rows].sum()
        centre, *limits = np.transpose([(c.mean, c.low, c.high) for c in usable.values()])
        positions, identity = np.array(list(usable)), np.eye(len(usable))
        scale = np.sqrt(shares @ np.nan_to_num(values[:, positions] - centre) ** 2) + 1e-100
        filler = cls(positions, centre, scale, np.array(limits), 0 * identity)
        for _ in range(ROUNDS):
            scores = (filler(values) - centre) / scale
            ridge = (RIDGE + len(usable) / len(rows)) * identity
            precision = np.linalg.inv(shares * scores.T @ scores + ridge)
            filler = replace(filler, slopes=identity - precision / np.diag(precision)[:, None])
        return filler

    def __call__(self, values: Floats) -> Floats:
        """The columns at `positions`, with no value missing."""
        given = values[:, self.positions]
        missing, scores = np.isnan(given), np.nan_to_num((given - self.centre) / self.scale)
        holes = [(j, np.flatnonzero(missing[:, j])) for j in np.flatnonzero(missing.any(axis=0))]
        for j, rows in holes * SWEEPS:
            scores[rows, j] = scores[rows] @ self.slopes[j]
        return np.where(missing, np.clip(self.centre + self.scale * scores, *self.limits), given)
