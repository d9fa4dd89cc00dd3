"""Distances from rows to reference points: Φ between inputs, and Δ between outputs."""

import numpy as np
from scipy.spatial.distance import cdist

from optmlm.arrays import Floats

CLOSE = 1e-4
"""Below this share of a point's squared norm, a squared distance by dot products loses digits."""


class InputDistances:
    """Euclidean distances to fixed references, for points centred near the origin."""

    def __init__(self, references: Floats) -> None:
        self.references = references
        norms = np.einsum("ij,ij->i", references, references)
        self._expanded = np.vstack([-2 * references.T, norms, np.ones_like(norms)])

    def __call__(self, points: Floats) -> Floats:
        norms = np.einsum("ij,ij->i", points, points)
        squares = np.column_stack([points, np.ones_like(norms), norms]) @ self._expanded
        limits = CLOSE * norms
        near = np.flatnonzero(squares.min(axis=1) < limits)
        rows, columns = np.nonzero(squares[near] < limits[near, None])
        if len(rows) * points.shape[1] > squares.size:
            squares[near] = cdist(points[near], self.references, "sqeuclidean")
        else:
            gaps = points[near[rows]] - self.references[columns]
            squares[near[rows], columns] = np.einsum("ij,ij->i", gaps, gaps)
        return np.sqrt(squares, out=squares)


def output_distances(targets: Floats, anchors: Floats, groups: list[slice]) -> Floats:
    """(N, G K): for each group of outputs in turn, the distances to all anchors."""
    return np.hstack([cdist(targets[:, group], anchors[:, group]) for group in groups])
