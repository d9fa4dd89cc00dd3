"""A tuned candidate, fitted to all training rows."""

import numpy as np
from scipy import linalg

from optmlm._utils import progress
from optmlm._utils.arrays import Floats
from optmlm.mlm.fitting.adaptive.objective import LEAST_NOISE
from optmlm.mlm.fitting.adaptive.search import Candidate
from optmlm.mlm.fitting.least_squares import BLOCK_ROWS, Sample, summed, without_own
from optmlm.mlm.kernel import Kernel
from optmlm.mlm.mean_map import MeanTerm
from optmlm.parallel import run_tasks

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

    def __call__(self, rows: Sample, smoothing: float) -> tuple[Floats, Floats]:
        """The rows' columns, and their weights. What the references cannot express of a row counts
        as more noise in it, or a rough metric would chase the rows that are not references."""
        phi = self.measure(rows.inputs) - self.means
        means = phi.mean(axis=1)
        phi -= means[:, None]
        whitened = linalg.solve_triangular(self.factor, phi.T, trans=1, check_finite=False)
        rest = 2 * means + self.means.mean() - np.einsum("ij,ij->j", whitened, whitened)
        rest = np.maximum(rest - 2 * JITTER * self.typical, 0)
        design = np.column_stack([whitened.T, np.ones(len(rows))])
        return design, 1 / (1 / rows.weights + rest / smoothing)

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
    given_smoothing: float | None,
) -> tuple[MeanTerm, Floats]:
    """The term, and its estimate for each checked row from a fit without that row."""
    target, share, scale, tuned, _ = candidate
    columns, width = _Columns(references, tuned.kernel), len(references)
    smoothing = tuned.smoothing if given_smoothing is None else given_smoothing
    smoothing = max(smoothing, LEAST_NOISE * columns.typical * float(sample.weights.mean()))

    def response(rows: Sample) -> Floats:
        return scale.transformed(rows.targets[:, [target]], tuned.skew)

    def products(start: int) -> tuple[Floats, Floats]:
        block = sample[start : start + BLOCK_ROWS]
        design, weights = columns(block, smoothing)
        roots = np.sqrt(weights)[:, None]
        design *= roots
        return design.T @ design, design.T @ (roots * response(block))

    starts = range(0, len(sample), BLOCK_ROWS)
    gram, cross = summed(progress.track(run_tasks(products, starts), "Fitting", len(starts)))
    gram[range(width), range(width)] += smoothing
    factor = linalg.cholesky(gram, check_finite=False)
    solution = linalg.cho_solve((factor, False), cross, check_finite=False)

    design, weights = columns(checked, smoothing)
    whitened = linalg.solve_triangular(factor, design.T, trans=1, check_finite=False)
    leverages = weights * np.einsum("ij,ij->j", whitened, whitened)
    left_out = without_own(design @ solution, response(checked), leverages)[:, 0]
    link = scale.link(tuned.skew, left_out, checked.targets[:, target], checked.weights)
    slopes, intercept = columns.of_phi(solution[:, 0])
    term = MeanTerm(
        target, share, tuned.kernel, smoothing, slopes, intercept, link.coef.astype(float)
    )
    return term, link(left_out)
