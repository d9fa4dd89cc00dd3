"""A tuned candidate, fitted to all training rows."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from optmlm._utils import progress
from optmlm._utils.arrays import Floats, Indices
from optmlm.mlm.fitting.adaptive.objective import LEAST_NOISE
from optmlm.mlm.fitting.adaptive.tuner import Candidate
from optmlm.mlm.fitting.least_squares import BLOCK_ROWS, Sample, summed, without_own
from optmlm.mlm.fitting.map_fit import FitData
from optmlm.mlm.kernel import Kernel
from optmlm.mlm.mean_map import MeanTerm
from optmlm.parallel import run_tasks, single_threaded_blas

JITTER = 1e-10
PANEL_COLUMNS = 200


class _Columns:
    """A column of ones, then combinations of φ in which kriging's penalty is a plain ridge.
    Each column brings in one more reference."""

    def __init__(self, references: Floats, kernel: Kernel) -> None:
        self.measure = kernel.measure_from(references)
        between = self.measure(references)
        self.means, self.typical = between.mean(axis=0), float(between.mean()) or 1.0
        penalty = self.means + self.means[:, None] - between
        np.fill_diagonal(penalty, penalty.diagonal() + JITTER * self.typical)
        factor = linalg.cholesky(penalty, overwrite_a=True, check_finite=False)
        # Products with the inverse run on all threads, which SciPy's triangular solves do not.
        self.whitening = np.ascontiguousarray(linalg.lapack.dtrtri(factor)[0])

    def __call__(self, rows: Sample, smoothing: float) -> tuple[Floats, Floats]:
        """The rows' columns, and their weights. What the references cannot express of a row counts
        as more noise in it, or a rough metric would chase the rows that are not references."""
        phi, width = self.measure(rows.inputs), len(self.means)
        means = phi.mean(axis=1) - self.means.mean()
        phi -= self.means
        phi -= means[:, None]
        design = np.ones((len(rows), width + 1))
        whitened = _times_upper(phi, self.whitening, out=design[:, 1:])
        rest = 2 * means + self.means.mean() - np.einsum("ij,ij->i", whitened, whitened)
        rest = np.maximum(rest - 2 * JITTER * self.typical, 0)
        return design, 1 / (1 / rows.weights + rest / smoothing)

    def of_phi(self, solution: Floats) -> tuple[Floats, float]:
        """The coefficients of φ itself, and the intercept."""
        slopes = self.whitening @ solution[1:]
        slopes -= slopes.mean()
        return slopes, float(solution[0] - self.means @ slopes)


def _times_upper(rows: Floats, triangle: Floats, out: Floats) -> Floats:
    """The product with an upper triangular matrix, in panels that skip most of its zeros."""
    for start in range(0, len(triangle), PANEL_COLUMNS):
        end = start + PANEL_COLUMNS
        np.matmul(rows[:, :end], triangle[:end, start:end], out=out[:, start:end])
    return out


class TermFit(NamedTuple):
    candidate: Candidate
    term: MeanTerm
    """As if it stood alone, with a share of 1."""
    left_out: Floats
    """Its estimate for each calibration row, from a fit without that row."""
    coarser: Floats
    """The same, with only the first half of its references."""
    charge: float
    """Akaike's correction of the log error, for directions that were fitted to the same rows."""


@single_threaded_blas()  # idle BLAS threads would spin, at the cost of the tasks' own
def fit_term(
    candidate: Candidate, data: FitData, used: Indices, given_smoothing: float | None
) -> TermFit:
    """The references other than those `used` get a coefficient of 0."""
    target, scale, tuned = candidate.target, candidate.scale, candidate.tuned
    sample, calibration = data.sample, data.calibration
    columns = _Columns(data.references.inputs[used], tuned.kernel)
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
    np.fill_diagonal(gram[1:, 1:], gram.diagonal()[1:] + smoothing)
    factor = linalg.cholesky(gram, check_finite=False)
    projected = linalg.solve_triangular(factor, cross, trans=1, check_finite=False)
    solution = linalg.solve_triangular(factor, projected, check_finite=False)

    design, weights = columns(calibration, smoothing)
    whitened = linalg.solve_triangular(factor, design.T, trans=1, check_finite=False)

    def left_out_with(n_references: int) -> Floats:
        """A leading part of the factor is the factor of the leading columns."""
        leading = whitened[: n_references + 1]
        leverages = weights * np.einsum("ij,ij->j", leading, leading)
        fitted = leading.T @ projected[: n_references + 1]
        return without_own(fitted, response(calibration), leverages)[:, 0]

    left_out, coarser = left_out_with(len(used)), left_out_with(len(used) // 2)
    link = scale.link(tuned.skew, left_out, calibration.targets[:, target], calibration.weights)
    slopes = np.zeros(len(data.references))
    slopes[used], intercept = columns.of_phi(solution[:, 0])
    term = MeanTerm(
        target, 1.0, tuned.kernel, smoothing, slopes, intercept, link.coef.astype(float)
    )
    charge = 2 * tuned.kernel.directions.size / len(sample)
    return TermFit(candidate, term, link(left_out), link(coarser), charge)
