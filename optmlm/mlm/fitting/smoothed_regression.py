"""The distance map with smoothing λ > 0: kriging, with the metric as its variogram.

It minimises ‖Δ − ΦB − 1bᵀ‖² − λ tr(Bᵀ Φ_KK B) subject to 1ᵀB = 0, where Φ_KK holds the distances
between references. With every row a reference, that is (Φ − λI) B + 1bᵀ = Δ.
"""

import numpy as np
from scipy import linalg

from optmlm._utils.arrays import Floats, Indices
from optmlm.mlm.distance_map import Term
from optmlm.mlm.fitting.least_squares import LeastSquares, Sample, without_direction, without_own
from optmlm.mlm.fitting.output_distances import OutputDistances
from optmlm.mlm.metric import Metric

NEGLIGIBLE = 1e-12


class WhitenedColumns:
    """Combinations of Φ's columns in which the penalty is a plain ridge, then a column of ones."""

    def __init__(self, references: Floats, metric: Metric) -> None:
        self.measure = metric.measure_from(references)
        between = self.measure(references)
        self.means = between.mean(axis=0)
        penalty = self.means + self.means[:, None] - self.means.mean() - between
        sizes, axes = linalg.eigh(penalty, driver="evd", check_finite=False)
        kept = sizes > NEGLIGIBLE * sizes[-1]
        self.change = (axes[:, kept] - axes[:, kept].mean(axis=0)) / np.sqrt(sizes[kept])

    def __call__(self, inputs: Floats) -> Floats:
        whitened = (self.measure(inputs) - self.means) @ self.change
        return np.column_stack([whitened, np.ones(len(inputs))])


class SmoothedRegression:
    def __init__(
        self,
        sample: Sample,
        references: Floats,
        metric: Metric,
        smoothing: float,
        outputs: OutputDistances,
        n_jobs: int | None = None,
    ) -> None:
        self.metric, self.outputs = metric, outputs
        self.columns = WhitenedColumns(references, metric)
        width = self.columns.change.shape[1]
        system = LeastSquares(self.columns, outputs.basis, width + 1)
        gram, cross = system.normal_equations(sample, n_jobs)
        gram[range(width), range(width)] += smoothing + NEGLIGIBLE * gram.diagonal()[:width]
        self.factor = linalg.cholesky(gram, check_finite=False)
        self.solution = linalg.cho_solve((self.factor, False), cross, check_finite=False)

    def term(self) -> Term:
        slopes = self.columns.change @ self.solution[:-1]
        intercept = self.solution[-1:] - self.columns.means @ slopes
        return Term(self.metric, self.outputs.expand(slopes), self.outputs.expand(intercept)[0])

    def mixtures(self, queries: Floats) -> Floats:
        """The estimates for the queries, before `outputs.expand`."""
        return np.asarray(self.columns(queries) @ self.solution)

    def left_out_mixtures(self, rows: Sample, places: Indices) -> Floats:
        """What each of these training rows would get from a fit without it. A row that is a
        reference, at one of `places`, takes its column of Φ with it."""
        own, design = np.flatnonzero(places >= 0), self.columns(rows.inputs)
        lost = np.pad(self.columns.change[places[own]], ((0, 0), (0, 1)))
        both = np.vstack([design, lost]).T
        solved = linalg.solve_triangular(self.factor, both, trans=1, check_finite=False).T
        whitened, lost = np.split(solved, [len(rows)])
        whitened[own] = without_direction(whitened[own], lost)
        leverages = rows.weights * np.einsum("ij,ij->i", whitened, whitened)
        fitted = whitened @ (self.factor @ self.solution)
        return without_own(fitted, self.outputs.basis(rows.targets), leverages)
