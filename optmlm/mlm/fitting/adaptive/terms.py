"""A tuned candidate, fitted to all training rows."""

import numpy as np
from scipy import linalg

from optmlm._utils.arrays import Floats
from optmlm.mlm.fitting.adaptive.objective import LEAST_NOISE
from optmlm.mlm.fitting.adaptive.search import Candidate
from optmlm.mlm.fitting.least_squares import LeastSquares, Sample, without_own
from optmlm.mlm.kernel import Kernel
from optmlm.mlm.mean_map import MeanTerm

JITTER = 1e-10


class _Columns:
    """Combinations of φ in which kriging's penalty is a plain ridge, then a column of ones."""

    def __init__(self, references: Floats, kernel: Kernel) -> None:
        self.measure = kernel.measure_from(references)
        between = self.measure(references)
        self.means, self.typical = between.mean(axis=0), float(between.mean()) or 1.0
        penalty = self.means + self.means[:, None] - between
        np.fill_diagonal(penalty, penalty.diagonal() + JITTER * self.typical)
        self.factor = linalg.cholesky(penalty, overwrite_a=True, check_finite=False)

    def __call__(self, inputs: Floats) -> Floats:
        phi = self.measure(inputs) - self.means
        phi -= phi.mean(axis=1, keepdims=True)
        whitened = linalg.solve_triangular(self.factor, phi.T, trans=1, check_finite=False)
        return np.column_stack([whitened.T, np.ones(len(inputs))])

    def of_phi(self, solution: Floats) -> tuple[Floats, float]:
        """The coefficients of φ itself, and the intercept."""
        slopes = linalg.solve_triangular(self.factor, solution[:-1], check_finite=False)
        slopes -= slopes.mean()
        return slopes, float(solution[-1] - self.means @ slopes)


def fit_term(
    candidate: Candidate,
    sample: Sample,
    references: Floats,
    checked: Sample,
    smoothing: float | None,
    n_jobs: int | None,
) -> tuple[MeanTerm, Floats]:
    """The term, and its estimate for each checked row from a fit without that row."""
    target, share, scale, tuned, _ = candidate
    columns, width = _Columns(references, tuned.kernel), len(references)
    if smoothing is None:
        smoothing = tuned.smoothing
    smoothing = max(smoothing, LEAST_NOISE * columns.typical * float(sample.weights.mean()))

    def response(targets: Floats) -> Floats:
        return scale.transformed(targets[:, [target]], tuned.skew)

    gram, cross = LeastSquares(columns, response, width + 1).normal_equations(sample, n_jobs)
    gram[range(width), range(width)] += smoothing
    factor = linalg.cholesky(gram, check_finite=False)
    solution = linalg.cho_solve((factor, False), cross, check_finite=False)

    design = columns(checked.inputs)
    whitened = linalg.solve_triangular(factor, design.T, trans=1, check_finite=False)
    leverages = checked.weights * np.einsum("ij,ij->j", whitened, whitened)
    left_out = without_own(design @ solution, response(checked.targets), leverages)[:, 0]
    link = scale.link(tuned.skew, left_out, checked.targets[:, target], checked.weights)
    slopes, intercept = columns.of_phi(solution[:, 0])
    term = MeanTerm(
        target, share, tuned.kernel, smoothing, slopes, intercept, link.coef.astype(float)
    )
    return term, link(left_out)
