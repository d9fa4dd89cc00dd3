"""The least-squares map B from input distances to output distances: ΦB ≈ Δ."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import linalg

from optmlm import progress
from optmlm.arrays import Floats, Indices, require_memory
from optmlm.mlm.distances import InputDistances, output_distances

BLOCK_ROWS = 4096
DEPENDENT = 1e-10
"""A column of Φ that adds less than this, relative to the others, may be a rounded repeat."""


def require_room(n_references: int, n_groups: int) -> None:
    rows = n_references + max(BLOCK_ROWS, n_references)
    require_memory(
        3 * rows * n_references * (1 + n_groups),
        f"A fit with {n_references:,} reference points",
        "Use fewer: n_references='auto' takes at most 1,000.",
    )


class DistanceRegression:
    """One QR factorisation of Φ, which holds the fit for every prefix of the references."""

    def __init__(
        self, inputs: Floats, targets: Floats, references: Indices, groups: list[slice]
    ) -> None:
        require_room(len(references), len(groups))
        self.n_rows, self.n_references = len(inputs), len(references)
        # A repeated reference repeats a column of Φ, and so adds nothing but singularity.
        self.distinct = np.sort(np.unique(inputs[references], axis=0, return_index=True)[1])
        self.measure = InputDistances(inputs[references[self.distinct]])

        anchors = targets[references]
        self.triangle = np.empty((0, len(self.distinct)))
        self.projected = np.empty((0, len(groups) * len(references)))
        step = max(BLOCK_ROWS, len(references))
        starts = range(0, len(inputs), step)
        for start in progress.track(starts, "Fitting", len(starts)):
            rows = slice(start, start + step)
            phi = np.vstack([self.triangle, self.measure(inputs[rows])])
            delta = np.vstack([self.projected, output_distances(targets[rows], anchors, groups)])
            transposed, self.triangle = linalg.qr_multiply(phi, delta.T, overwrite_a=True)
            self.projected = transposed.T

        diagonal = np.abs(np.diag(self.triangle))
        self.n_independent = int(np.cumprod(diagonal > DEPENDENT * diagonal.max()).sum())

    def coefficients(self) -> Floats:
        """B, of shape (K, G K)."""
        coefficients = np.zeros((self.n_references, self.projected.shape[1]))
        coefficients[self.distinct] = self._solve(len(self.distinct), self.projected)
        return coefficients

    def nested_estimates(self, queries: Floats, counts: Sequence[int]) -> Iterator[Floats]:
        """For each count K, the (Q, G, K) distances that the first K references estimate."""
        phi, sound = self.measure(queries), slice(self.n_independent)
        whitened = linalg.solve_triangular(self.triangle[sound, sound], phi[:, sound].T, trans=1).T
        by_group = self.projected.reshape(len(self.projected), -1, self.n_references)
        for count in counts:
            width = int(np.searchsorted(self.distinct, count))
            projected = by_group[:width, :, :count].reshape(width, -1)
            if width <= self.n_independent:
                estimates = whitened[:, :width] @ projected
            else:
                estimates = phi[:, :width] @ self._solve(width, projected)
            yield estimates.reshape(len(queries), -1, count)

    def _solve(self, width: int, projected: Floats) -> Floats:
        triangle = self.triangle[:width, :width]
        if width <= self.n_independent:
            return np.asarray(linalg.solve_triangular(triangle, projected))
        cutoff = np.finfo(float).eps * self.n_rows
        return np.asarray(np.linalg.lstsq(triangle, projected, rcond=cutoff)[0], float)
