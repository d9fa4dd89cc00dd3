"""A tuned candidate, fitted to all training rows."""

from collections.abc import Iterator
from copy import copy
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
from optmlm.mlm.triangular import times_upper
from optmlm.parallel import run_tasks

JITTER = 1e-10
MANY_ROWS = 8000
"""From so many on, the products over all rows are most of a fit's time."""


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

    def in_single_precision(self, n_rows: int, noise: float) -> "_Columns":
        """Which is twice as quick, unless its rounding would show beside a row's noise."""
        rounding = np.finfo(np.float32).epsneg.item() * self.typical
        in_columns, in_products = (
            (rounding * np.linalg.norm(self.whitening)) ** 2,
            rounding * n_rows,
        )
        columns = copy(self)
        if max(1e4 * in_columns, 3 * in_products) < noise:
            columns.whitening = self.whitening.astype(np.float32)
        return columns

    def __call__(self, rows: Sample, smoothing: float) -> tuple[Floats, Floats]:
        """The rows' columns, and their weights. What the references cannot express of a row counts
        as more noise in it, or a rough metric would chase the rows that are not references."""
        phi, width = self.measure(rows.inputs), len(self.means)
        means = phi.mean(axis=1) - self.means.mean()
        phi -= self.means
        phi -= means[:, None]
        phi = phi.astype(self.whitening.dtype, copy=False)
        design = np.empty((len(rows), width + 1), phi.dtype)
        design[:, 0] = 1
        whitened = times_upper(phi, self.whitening, out=design[:, 1:])
        rest = 2 * means + self.means.mean() - np.einsum("ij,ij->i", whitened, whitened)
        rest = np.maximum(rest - 2 * JITTER * self.typical, 0)
        return design, 1 / (1 / rows.weights + rest / smoothing)

    def of_phi(self, solution: Floats) -> tuple[Floats, float]:
        """The coefficients of φ itself, and the intercept."""
        slopes = self.whitening @ solution[1:]
        slopes -= slopes.mean()
        return slopes, float(solution[0] - self.means @ slopes)


class _Solved:
    """Kriging of the transformed target, with these references."""

    def __init__(
        self, candidate: Candidate, sample: Sample, references: Floats, smoothing: float | None
    ) -> None:
        self.candidate, self.columns = candidate, _Columns(references, candidate.tuned.kernel)
        self.smoothing = _smoothing(candidate, sample, smoothing, self.columns.typical)
        columns, heaviest = self.columns, float(sample.weights.max())
        if len(sample) >= MANY_ROWS:
            columns = columns.in_single_precision(len(sample), self.smoothing / heaviest)

        def products(start: int) -> tuple[Floats, Floats]:
            block = sample[start : start + BLOCK_ROWS]
            design, weights = columns(block, self.smoothing)
            roots = np.sqrt(weights / heaviest)[:, None].astype(design.dtype)
            design *= roots
            cross = design.T @ (roots * _response(candidate, block)).astype(design.dtype)
            gram = np.multiply(design.T @ design, heaviest, dtype=float)
            return gram, np.multiply(cross, heaviest, dtype=float)

        starts = range(0, len(sample), BLOCK_ROWS)
        gram, cross = summed(progress.track(run_tasks(products, starts), "Fitting", len(starts)))
        np.fill_diagonal(gram[1:, 1:], gram.diagonal()[1:] + self.smoothing)
        self.factor = linalg.cholesky(gram, check_finite=False)
        self.projected = linalg.solve_triangular(self.factor, cross, trans=1, check_finite=False)
        solution = linalg.solve_triangular(self.factor, self.projected, check_finite=False)
        self.slopes, self.intercept = self.columns.of_phi(solution[:, 0])

    def __call__(self, inputs: Floats) -> Floats:
        return np.asarray(self.columns.measure(inputs) @ self.slopes + self.intercept)

    def left_out(self, rows: Sample, counts: list[int]) -> Iterator[Floats]:
        """Each row's estimate from a fit without it, with the first so many references. A leading
        part of the factor is the factor of the leading columns."""
        design, weights = self.columns(rows, self.smoothing)
        whitened = linalg.solve_triangular(self.factor, design.T, trans=1, check_finite=False)
        for count in counts:
            leading = whitened[: count + 1]
            leverages = weights * np.einsum("ij,ij->j", leading, leading)
            fitted = leading.T @ self.projected[: count + 1]
            yield without_own(fitted, _response(self.candidate, rows), leverages)[:, 0]


class _SolvedExactly:
    """The same where every row is a reference, at a sixth of the cost: (Φ − λ/w) c + b = z."""

    def __init__(self, candidate: Candidate, rows: Sample, smoothing: float | None) -> None:
        between = candidate.tuned.kernel.measure_from(rows.inputs)(rows.inputs)
        means, self.z = between.mean(axis=0), _response(candidate, rows)[:, 0]
        self.smoothing = _smoothing(candidate, rows, smoothing, float(means.mean()) or 1.0)
        covariance = np.subtract(means, between, out=between)
        covariance += means[:, None]
        np.fill_diagonal(covariance, covariance.diagonal() + self.smoothing / rows.weights)
        factor = linalg.cholesky(covariance.T, overwrite_a=True, check_finite=False)
        whitening = linalg.lapack.dtrtri(factor, overwrite_c=True)[0]
        pulls = whitening @ whitening.sum(axis=0)
        level = pulls @ self.z / pulls.sum()
        self.slopes = whitening @ ((level - self.z) @ whitening)
        self.slopes -= self.slopes.mean()
        self.intercept = float(level - means @ self.slopes)
        self.precisions = np.einsum("ij,ij->i", whitening, whitening) - pulls**2 / pulls.sum()

    def left_out(self, places: Indices) -> Floats:
        return np.asarray((self.z + self.slopes / self.precisions)[places])


def _response(candidate: Candidate, rows: Sample) -> Floats:
    return candidate.scale.transformed(rows.targets[:, [candidate.target]], candidate.tuned.skew)


def _smoothing(candidate: Candidate, rows: Sample, given: float | None, typical: float) -> float:
    least = LEAST_NOISE * typical * float(rows.weights.mean())
    return max(candidate.tuned.smoothing if given is None else given, least)


class TermFit(NamedTuple):
    candidate: Candidate
    term: MeanTerm
    """As if it stood alone, with a share of 1."""
    left_out: Floats
    """Its estimate for each calibration row, from a fit without that row."""
    coarser: Floats
    """The same, with only the first half of its references, if the rows are more."""
    held_out: Floats | None
    """Its estimate for the rows of the groups that are left out, if there are groups."""
    charge: float
    """Akaike's correction of the log error, for directions that were fitted to the same rows."""


def fit_term(
    candidate: Candidate, data: FitData, used: Indices, given_smoothing: float | None
) -> TermFit:
    """The references other than those `used` get a coefficient of 0."""
    target, tuned, rows = candidate.target, candidate.tuned, data.calibration
    references = data.references.inputs
    solved: _Solved | _SolvedExactly
    if data.is_square and np.array_equal(used, range(len(references))):
        solved = _SolvedExactly(candidate, data.references, given_smoothing)
        left_out = coarser = solved.left_out(data.places)
    else:
        solved = _Solved(candidate, data.sample, references[used], given_smoothing)
        left_out, coarser = solved.left_out(rows, [len(used), len(used) // 2])
    link = candidate.scale.link(tuned.skew, left_out, rows.targets[:, target], rows.weights)

    def refit(training: Sample, kept: Indices, queries: Floats) -> Floats:
        own = np.intersect1d(used, kept)
        rest = references[own if own.size else used]
        return np.asarray(link(_Solved(candidate, training, rest, given_smoothing)(queries)))

    slopes = np.zeros(len(references))
    slopes[used] = solved.slopes
    fitted = solved.smoothing, slopes, solved.intercept, link.coef.astype(float)
    held_out = data.folds.predicted(refit) if data.folds else None
    charge = 2 * tuned.kernel.directions.size / len(data.sample)
    term = MeanTerm(target, 1.0, tuned.kernel, *fitted)
    return TermFit(candidate, term, link(left_out), link(coarser), held_out, charge)
