"""The columns of Φ in a form that spans the same fits and is better conditioned."""

import numpy as np
from scipy import sparse

from optmlm._utils.arrays import Floats
from optmlm.mlm.metric import Metric

NEAR = 0.1
"""References closer than this share of their mean distance have nearly equal columns."""


class Columns:
    """A repeated reference is dropped, as it adds nothing but singularity. One that is near an
    earlier reference gives the difference of their columns, divided by their distance.

    A column depends on earlier references only, so prefixes keep their span.
    """

    def __init__(self, references: Floats, metric: Metric, n_rows: int) -> None:
        self.n_references = len(references)
        between = metric.measure_from(references)(references)
        typical = between.mean()
        between[~np.tri(len(references), k=-1, dtype=bool)] = np.inf
        # Where a rank-revealing least-squares solver would draw the line.
        rounding = max(1e-10, np.finfo(float).eps * n_rows * np.sqrt(len(references)))
        self.kept = np.flatnonzero(between.min(axis=1) > rounding * typical)
        self.measure = metric.measure_from(references[self.kept])

        if len(self.kept) < len(references):
            between = between[np.ix_(self.kept, self.kept)]
        self.near = np.flatnonzero(between.min(axis=1) < NEAR * typical)
        self.partners = between[self.near].argmin(axis=1)
        self.factors = typical / between[self.near, self.partners]

    def __call__(self, inputs: Floats) -> Floats:
        phi = self.measure(inputs)
        if len(self.near):
            for start in range(0, len(phi), 32):  # a few rows at a time stay in cache
                rows = phi[start : start + 32]
                gaps = rows.take(self.near, axis=1) - rows.take(self.partners, axis=1)
                rows[:, self.near] = gaps * self.factors
        return phi

    def of_phi(self, coefficients: Floats) -> Floats:
        """The coefficients on all of Φ's own columns that give the same estimates."""
        if len(self.kept) == self.n_references and not len(self.near):
            return coefficients
        return np.asarray(self.change() @ coefficients)

    def change(self) -> sparse.csr_array:
        """These columns are Φ times this matrix."""
        diagonal = np.ones(len(self.kept))
        diagonal[self.near] = self.factors
        places = np.r_[self.kept, self.kept[self.partners]], np.r_[0 : len(self.kept), self.near]
        shape = self.n_references, len(self.kept)
        return sparse.csr_array((np.r_[diagonal, -self.factors], places), shape=shape)
