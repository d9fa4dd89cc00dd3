"""Tags as the solver sees them. The tag is every array's last axis, which keeps NumPy fast."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from optmlm._utils.arrays import Floats, Indices

Flags = NDArray[np.bool_]
TINY = 1e-30


@dataclass(frozen=True)
class PerTag:
    """Arrays whose last axis is the tag."""

    def take(self, tags: Indices) -> Self:
        return type(self)(*(each.take(tags, axis=-1) for each in vars(self).values()))

    def put(self, tags: Indices, other: Self) -> None:
        for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True):
            mine[..., tags] = theirs


@dataclass(frozen=True)
class TagBatch(PerTag):
    """N tags that each have k ranges and F unknown coordinates, in units of the layout's size."""

    anchors: Floats
    """(F, k, N): the anchors that each tag heard."""
    known: Floats
    """(k, N): what the known coordinates add to each squared distance."""
    ranges: Floats
    precision: Floats
    """(k, N): 1/σ."""
    lower: Floats
    upper: Floats

    @property
    def n_free(self) -> int:
        return len(self.anchors)

    @property
    def n_tags(self) -> int:
        return self.ranges.shape[1]

    def measure(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """From the anchors to the points: offsets, distances, and each range's residual in σ."""
        offsets = points[:, None] - self.anchors
        distances = np.einsum("ikn,ikn->kn", offsets, offsets)
        distances += self.known
        np.sqrt(distances, out=distances)
        return offsets, distances, (self.ranges - distances) * self.precision


def outer_sum(vectors: Floats, weights: Floats) -> Floats:
    """Σ_k w_k v_k v_kᵀ, of shape (F, F, N)."""
    n_free, weighted = len(vectors), vectors * weights
    total = np.empty((n_free, n_free, vectors.shape[-1]))
    for i in range(n_free):
        for j in range(i + 1):
            total[i, j] = total[j, i] = np.einsum("kn,kn->n", weighted[i], vectors[j])
    return total


def inverse(matrices: Floats, diagonal: Any = 0.0) -> tuple[Floats, Flags]:
    """The inverses of (F, F, N) matrices plus a diagonal, and which were positive definite.

    LAPACK's cost for each call would be several times that of this elimination.
    """
    n_free, result = len(matrices), matrices.copy()
    result[range(n_free), range(n_free)] += diagonal
    definite = np.ones(result.shape[-1], bool)
    for i in range(n_free):
        definite &= result[i, i] > 0
        pivot = np.where(definite, result[i, i], np.inf)
        column = result[:, i].copy()
        result[:, i], result[i, i], column[i] = 0, 1, 0
        result[i] /= pivot
        result -= column[:, None] * result[i]
    return result, definite
