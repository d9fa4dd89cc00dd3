"""Φ, the distances from standardized inputs to the reference points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm._utils.records import saved_as
from optmlm.parallel import run_tasks

Measure = Callable[[Floats], Floats]

CLOSE = 1e-4
"""Below this share of a point's squared norm, a squared distance by dot products loses digits."""
MOST_CANCELLED = 50
"""A softened power, less its value at zero, may have so many times the usual rounding error."""
SAME_POINT = 1e-6
"""Standardized rows that are no farther apart differ by rounding alone."""
FEW_DIFFERENCES = 500_000
"""NumPy sums so many differences in milliseconds, which spares a small job the import of SciPy."""


@saved_as("metric")
@dataclass(frozen=True, eq=False)
class Metric:
    """φ(a, b) = S ** exponent, where S = Σ_j weights_j |a_j − b_j| ** power, and power is 1 or 2.

    With a softening c > 0 it is ((S + c) ** exponent − c ** exponent) / exponent, which is smooth
    at zero and, for a negative exponent, levels off far away.
    """

    power: int
    exponent: float
    weights: Floats
    softening: float = 0.0

    def __post_init__(self) -> None:
        valid = self.exponent != 0 if self.softening > 0 else self.exponent > 0
        if self.power not in (1, 2) or not (
            valid and self.exponent <= 1 and (self.weights >= 0).all()
        ):
            raise ValueError("a metric's power, exponent or weights are out of range")

    @classmethod
    def euclidean(cls, n_features: int) -> "Metric":
        return cls(2, 0.5, np.ones(n_features))

    @classmethod
    def squared(cls, n_features: int) -> "Metric":
        return cls(2, 1.0, np.ones(n_features))

    @classmethod
    def cityblock(cls, n_features: int) -> "Metric":
        return cls(1, 1.0, np.ones(n_features))

    def stretched(self, points: Floats) -> Floats:
        """The points in the space where all weights are 1."""
        return points * self.weights ** (1 / self.power)

    def measure_from(self, references: Floats) -> Measure:
        return _Measure(self, self.stretched(references))


class AnyMetric(Protocol):
    def measure_from(self, references: Floats) -> Measure: ...


@dataclass(frozen=True, eq=False)
class WeightedSum:
    metrics: Sequence[AnyMetric]
    weights: Floats

    def measure_from(self, references: Floats) -> Measure:
        return partial(self._sum, [metric.measure_from(references) for metric in self.metrics])

    def _sum(self, measures: list[Measure], points: Floats) -> Floats:
        total = measures[0](points)
        total *= self.weights[0]
        for weight, measure in zip(self.weights[1:], measures[1:], strict=True):
            total += weight * measure(points)
        return total


class Variogram(NamedTuple):
    """How a target's differences grow with distance, and its noise in the same units."""

    metric: AnyMetric
    smoothing: float


def nearest(points: Floats, others: Floats) -> tuple[Indices, Floats]:
    """For each point, the place of the nearest of the others, and its Euclidean distance."""
    squares_to = Metric.squared(others.shape[1]).measure_from(others)

    def search(block: Floats) -> tuple[Indices, Floats]:
        places = (squares := squares_to(block)).argmin(axis=1)
        return places, np.sqrt(squares[np.arange(len(block)), places])

    blocks = np.array_split(points, 1 + len(points) * len(others) // FEW_DIFFERENCES)
    found = run_tasks(search, blocks, 1) if len(blocks) > 1 else map(search, blocks)
    places, distances = map(np.concatenate, zip(*found, strict=True))
    return places, distances


def summed_differences(points: Floats, references: Floats, power: int) -> Floats:
    """Σ_j |a_j − b_j| ** power, for each point a and each reference b."""
    if len(points) * references.size <= FEW_DIFFERENCES:
        differences = np.subtract(points.T[:, :, None], references.T[:, None], order="C")
        return np.asarray((np.abs(differences) ** power).sum(axis=0))
    from scipy.spatial.distance import cdist

    return np.asarray(cdist(points, references, "cityblock" if power == 1 else "sqeuclidean"))


class _Measure:
    def __init__(self, metric: Metric, references: Floats) -> None:
        self.metric, self.references = metric, references
        norms = np.einsum("ij,ij->i", references, references)
        self.expanded = np.vstack([-2 * references.T, norms, np.ones_like(norms)])

    def __call__(self, points: Floats) -> Floats:
        points, exponent = self.metric.stretched(points), self.metric.exponent
        if self.metric.power == 1:
            sums = summed_differences(points, self.references, 1)
        else:
            sums = self._squared_distances(points)
        softening = self.metric.softening
        if softening and max(softening, 1) < MOST_CANCELLED * abs(exponent):
            sums += softening
            np.log(sums, out=sums)
            sums *= exponent
            np.exp(sums, out=sums)
            sums -= np.exp(exponent * np.log(softening))
            np.abs(sums, out=sums)
            sums *= 1 / abs(exponent)
        elif softening:  # at over twice the cost, with no digit lost
            sums *= 1 / softening
            np.log1p(sums, out=sums)
            sums *= exponent
            np.expm1(sums, out=sums)
            sums *= softening**exponent / exponent
        elif exponent != 1:
            sums **= exponent
        return np.asarray(sums)

    def _squared_distances(self, points: Floats) -> Floats:
        """By one matrix product, which suits points centred near the origin, and directly for
        the pairs that are close."""
        norms = np.einsum("ij,ij->i", points, points)
        squares: Floats = np.column_stack([points, np.ones_like(norms), norms]) @ self.expanded
        limits = CLOSE * norms
        near = np.flatnonzero(squares.min(axis=1) < limits)
        rows, columns = np.nonzero(squares[near] < limits[near, None])
        if len(rows) * points.shape[1] > squares.size:
            squares[near] = summed_differences(points[near], self.references, 2)
        else:
            differences = points[near[rows]] - self.references[columns]
            squares[near[rows], columns] = np.einsum("ij,ij->i", differences, differences)
        return squares
