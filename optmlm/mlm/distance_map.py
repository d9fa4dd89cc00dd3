"""What a fit learns: a map from a row's features to its estimated output distances."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm._utils.records import saved_as
from optmlm.mlm.metric import Measure, Metric, Variogram, WeightedSum
from optmlm.parallel import run_tasks

BLOCK_ENTRIES = 500_000


@saved_as("term")
@dataclass(frozen=True, eq=False)
class Term:
    """φ(x) B + b for one metric. B is (K, G, anchors), and b is (G, anchors) or absent."""

    metric: Metric
    coefficients: Floats
    intercept: Floats | None = None


@saved_as("distance_map")
@dataclass(frozen=True, eq=False)
class DistanceMap:
    """d is the mean of the terms, where φ(x) is measured from the standardized x."""

    centre: Floats
    scale: Floats
    references: Floats
    terms: list[Term]
    floor_anchors: Floats | None = None
    """If given, each output's anchors (G, K), and d is raised to what `floored` allows."""

    def __post_init__(self) -> None:
        n_references, n_features = self.references.shape
        shapes: list[tuple[Floats, tuple[int, ...]]]
        shapes = [(self.centre, (n_features,)), (self.scale, (n_features,))]
        shapes += [] if self.floor_anchors is None else [(self.floor_anchors, self.shape)]
        for term in self.terms:
            shapes.append((term.metric.weights, (n_features,)))
            shapes.append((term.coefficients, (n_references, *self.shape)))
            shapes += [] if term.intercept is None else [(term.intercept, self.shape)]
        if not all(array.shape == shape and np.isfinite(array).all() for array, shape in shapes):
            raise ValueError("the distance map's arrays do not fit together")

    @property
    def shape(self) -> tuple[int, int]:
        """The number of groups of outputs, and of anchors."""
        _, n_groups, n_anchors = self.terms[0].coefficients.shape
        return n_groups, n_anchors

    @property
    def block_rows(self) -> int:
        """Enough rows for the matrix product to be efficient, and few enough to stay in cache."""
        return max(BLOCK_ENTRIES // max(self.shape[0] * self.shape[1], len(self.references)), 128)

    @cached_property
    def _measures(self) -> list[Measure]:
        return [term.metric.measure_from(self.references) for term in self.terms]

    def __call__(self, features: Floats) -> Floats:
        """(rows, G, anchors)."""
        if len(features) <= self.block_rows:
            return self._block(features)
        return np.concatenate(list(run_tasks(self._block, self.blocks(features))))

    def blocks(self, features: Floats) -> Iterator[Floats]:
        step = self.block_rows
        return (features[start : start + step] for start in range(0, len(features), step))

    def variograms(self, smoothing: float, n_targets: int) -> list[Variogram]:
        """The targets share the mean of the terms' metrics."""
        metrics = [term.metric for term in self.terms]
        mean = WeightedSum(metrics, np.full(len(metrics), 1 / len(metrics)))
        return [Variogram(mean if len(metrics) > 1 else metrics[0], smoothing)] * n_targets

    def column_weights(self, origins: Indices) -> list[Floats]:
        """For each term, how much each of the user's columns counts in the distance."""
        return [np.bincount(origins, t.metric.weights) / np.bincount(origins) for t in self.terms]

    def standardized(self, features: Floats) -> Floats:
        return (features - self.centre) / self.scale

    def _block(self, features: Floats) -> Floats:
        inputs, estimates = self.standardized(features), []
        for term, measure in zip(self.terms, self._measures, strict=True):
            flat = measure(inputs) @ term.coefficients.reshape(len(self.references), -1)
            estimates.append(flat.reshape(len(features), *self.shape))
            if term.intercept is not None:
                estimates[-1] += term.intercept
        first, *others = estimates
        mean = sum(others, start=first) / len(estimates) if others else first
        return mean if self.floor_anchors is None else floored(mean, self.floor_anchors)


def floored(distances: Floats, anchors: Floats) -> Floats:
    """No distribution has E|Y − t| below |EY − t|, but a linear estimate may. The LP charges for
    just those distances, so they would decide its answer. The two outermost anchors give EY."""
    outputs, lowest, highest = np.arange(len(anchors)), anchors.argmin(1), anchors.argmax(1)
    offsets = anchors - (anchors[outputs, lowest] + anchors[outputs, highest])[:, None] / 2
    means = (distances[:, outputs, lowest] - distances[:, outputs, highest]) / 2
    return np.maximum(distances, np.abs(means[:, :, None] - offsets))
