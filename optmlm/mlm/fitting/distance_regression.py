"""The least-squares map B from input distances to output distances: ΦB ≈ Δ."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import linalg, sparse

from optmlm._utils.arrays import Floats, Indices, require_memory
from optmlm.mlm.fitting.least_squares import (
    BLOCK_ROWS,
    LeastSquares,
    Sample,
    without_direction,
    without_own,
)
from optmlm.mlm.fitting.output_distances import OutputDistances
from optmlm.mlm.metric import Metric
from optmlm.mlm.triangular import times_upper
from optmlm.parallel import run_tasks

LEFT_OUT_ROWS = 500
MOST_MERGED = 10_000_000
"""The numbers in a dense H."""
NEAR = 0.1
"""References closer than this share of their mean distance have nearly equal columns."""
WELL_CONDITIONED = 2e-13
"""The least reciprocal condition number of ΦᵀΦ at which the normal equations are trusted."""
DEPENDENT = 1e-10
"""A column of Φ that adds less than this, relative to the others, may depend on them."""


def require_room(n_references: int, n_groups: int) -> None:
    rows = n_references + max(BLOCK_ROWS, n_references)
    require_memory(
        3 * rows * n_references * (1 + n_groups),
        f"A fit with {n_references:,} reference points",
        "Use fewer: n_references='auto' takes at most 1,000.",
    )


class ConditionedColumns:
    """The columns of Φ, in a form that spans the same fits and is better conditioned.

    A repeated reference is dropped, as it adds nothing but singularity. One that is near an
    earlier reference gives the difference of their columns, divided by their distance. A column
    depends on earlier references only, so prefixes keep their span.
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
                differences = rows.take(self.near, axis=1) - rows.take(self.partners, axis=1)
                rows[:, self.near] = differences * self.factors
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


class DistanceRegression:
    """One triangular factor R of Φ, which holds the fit for every prefix of the references."""

    def __init__(
        self,
        sample: Sample,
        references: Floats,
        metric: Metric,
        outputs: OutputDistances,
        n_jobs: int | None = None,
    ) -> None:
        self.n_rows, self.outputs = len(sample), outputs
        self.columns = ConditionedColumns(references, metric, len(sample))
        sample, response = _merged_repeats(sample, outputs)
        system = LeastSquares(self.columns, response, len(self.columns.kept))
        factors = _by_cholesky(*system.normal_equations(sample, n_jobs))
        self.triangle, self.projected = factors or system.orthogonal_factors(sample, n_jobs)
        diagonal = np.abs(np.diag(self.triangle))
        self.n_independent = int(np.cumprod(diagonal > DEPENDENT * diagonal.max()).sum())

    def coefficients(self) -> Floats:
        """B, of shape (K, G, K)."""
        return self.outputs.expand(self.columns.of_phi(self._solve(len(self.columns.kept))))

    def nested_mixtures(self, queries: Floats, counts: Sequence[int]) -> Iterator[Floats]:
        """For each of the rising counts, what the first so many references estimate for the
        queries, before `outputs.expand`. Each count adds to the work of the one before."""
        phi, sound = self.columns(queries), slice(self.n_independent)
        whitened = _triangular(self.triangle[sound, sound], phi[:, sound].T, transposed=True).T
        mixtures, done = np.zeros((len(queries), self.projected.shape[1])), 0
        for width in np.searchsorted(self.columns.kept, counts).tolist():
            if width <= self.n_independent:
                mixtures = mixtures + whitened[:, done:width] @ self.projected[done:width]
                done = width
            else:
                mixtures = phi[:, :width] @ self._solve(width)
            yield mixtures

    def left_out_mixtures(self, rows: Sample, places: Indices) -> Floats:
        """What each of these training rows would get from a fit without it. A row that is a
        reference, at one of `places`, takes its column of Φ with it."""
        change, span = self.columns.change(), None
        if self.n_independent == len(self.triangle) == len(self.columns.kept):
            whitening, projected = linalg.lapack.dtrtri(self.triangle)[0], self.projected
        else:
            left, sizes, right = linalg.svd(self.triangle, full_matrices=False)
            kept = sizes > np.finfo(float).eps * self.n_rows * sizes[0]
            span = right[kept]
            whitening, projected = span.T / sizes[kept], left[:, kept].T @ self.projected

        def block(start: int) -> Floats:
            some, at = rows[start : start + LEFT_OUT_ROWS], places[start : start + LEFT_OUT_ROWS]
            phi, columns = self.columns(some.inputs), change[at[at >= 0]].toarray()
            if span is None:
                whitened = times_upper(phi, whitening)
            else:
                whitened = phi @ whitening
                # A column that the others span is not missed.
                columns[np.abs(columns - columns @ span.T @ span).max(axis=1) > 1e-6] = 0
            whitened[at >= 0] = without_direction(whitened[at >= 0], columns @ whitening)
            leverages = some.weights * np.einsum("ij,ij->i", whitened, whitened)
            return without_own(whitened @ projected, self.outputs.basis(some.targets), leverages)

        starts = range(0, len(rows), LEFT_OUT_ROWS)
        return np.concatenate(list(run_tasks(block, starts, 1, threads=len(starts) > 1)))

    def _solve(self, width: int) -> Floats:
        triangle, projected = self.triangle[:width, :width], self.projected[:width]
        if width <= self.n_independent:
            return _triangular(triangle, projected)
        cutoff = np.finfo(float).eps * self.n_rows
        return np.asarray(np.linalg.lstsq(triangle, projected, rcond=cutoff)[0], float)


def _merged_repeats(
    sample: Sample, outputs: OutputDistances
) -> tuple[Sample, Callable[[Floats], Any]]:
    """The rows to fit, and the way from their targets to H. Rows with the same inputs give the same
    fit as one with their weight and their mean H, which is far quicker if most rows repeat."""
    if len(sample) < 2 * BLOCK_ROWS or outputs.joint:
        return sample, outputs.basis
    _, firsts, kinds = np.unique(sample.keys, return_index=True, return_inverse=True)
    is_few = len(firsts) < min(len(sample) / 2, MOST_MERGED / outputs.starts[-1])
    if not (is_few and np.array_equal(sample.inputs[firsts[kinds]], sample.inputs)):
        return sample, outputs.basis
    weights = np.bincount(kinds, sample.weights).astype(float)
    shares = sparse.csr_array((sample.weights / weights[kinds], (kinds, np.arange(len(kinds)))))
    means = (shares @ outputs.basis(sample.targets)).toarray()
    return Sample(sample.inputs[firsts], means, weights), np.asarray


def _by_cholesky(gram: Floats, cross: Floats) -> tuple[Floats, Floats] | None:
    """R and QᵀH from the normal equations, unless those would lose too many digits."""
    triangle, failed = linalg.lapack.dpotrf(gram.T)
    if (
        failed
        or linalg.lapack.dpocon(triangle, np.abs(gram).sum(axis=0).max())[0] < WELL_CONDITIONED
    ):
        return None
    return triangle, _triangular(triangle, cross, transposed=True)


def _triangular(triangle: Floats, right: Floats, transposed: bool = False) -> Floats:
    solved = linalg.solve_triangular(triangle, right, trans=int(transposed), check_finite=False)
    return np.asarray(solved)
