"""The adaptive metric: a sum of metrics between inputs that were first warped, column by column."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm._utils.records import saved_as
from optmlm.mlm.metric import Measure, Metric, WeightedSum

N_WAVES = 8
CACHED_ENTRIES = 65_000
"""So many distances stay in a core's cache while they pass through a metric's several steps."""


@saved_as("input_logs")
@dataclass(frozen=True, eq=False)
class InputLogs:
    """asinh((x − zero) / unit), for the columns that span many decades. It is a logarithm well
    above the unit, and is defined at zero and below too."""

    columns: Indices
    zeros: Floats
    units: Floats

    def __call__(self, inputs: Floats) -> Floats:
        logged = inputs.copy()
        logged[:, self.columns] = np.arcsinh((inputs[:, self.columns] - self.zeros) / self.units)
        return logged


@saved_as("hats")
@dataclass(frozen=True, eq=False)
class Hats:
    """For each value of a column that has few, a feature that is 1 there and falls in a line to 0
    at the values beside it. Such a column may be a code, whose order means nothing."""

    columns: Indices
    peaks: Floats
    rises: Floats
    falls: Floats

    def appended(self, inputs: Floats) -> Floats:
        differences = inputs[:, self.columns] - self.peaks
        hats = 1 - np.maximum(-self.rises * differences, self.falls * differences)
        return np.hstack([inputs, np.maximum(hats, 0)])


@saved_as("warp")
@dataclass(frozen=True, eq=False)
class Warp:
    """u_j = Σ slope · clip(x_j, low, high) − centre_j, over the segments of column j: a rising,
    piecewise-linear map. A column's segments stand together."""

    columns: Indices
    lows: Floats
    highs: Floats
    slopes: Floats
    centre: Floats

    def ramps(self, inputs: Floats) -> Floats:
        return np.asarray(np.clip(inputs[:, self.columns], self.lows, self.highs))

    def by_column(self, segments: Floats) -> Floats:
        """Sums along the last axis, from a value a segment to a value a column."""
        firsts = np.flatnonzero(np.diff(self.columns, prepend=-1))
        return np.asarray(np.add.reduceat(segments, firsts, axis=-1))

    def __call__(self, inputs: Floats) -> Floats:
        return self.by_column(self.ramps(inputs) * self.slopes) - self.centre


@saved_as("waves")
@dataclass(frozen=True, eq=False)
class Waves:
    """cos(π m t) for m = 1 ... 8, where t runs from 0 to 1 over a column's range and then stays.
    Squared distances between these give a sum of smooth functions of one column each."""

    columns: Indices
    lows: Floats
    highs: Floats

    def __call__(self, inputs: Floats) -> Floats:
        places = np.clip((inputs[:, self.columns] - self.lows) / (self.highs - self.lows), 0, 1)
        phases = np.pi * places[:, :, None] * np.arange(1, N_WAVES + 1)
        return np.asarray(np.cos(phases).reshape(len(inputs), -1))


@saved_as("kernel")
@dataclass(frozen=True, eq=False)
class Kernel:
    """φ(a, b) = Σ amplitude · metric(e(a), e(b)), where e(x) = (u, u · directions, waves(x)) and
    u = warp(x, hats(x)). Any logarithms are taken first."""

    hats: Hats
    warp: Warp
    directions: Floats
    waves: Waves
    metrics: list[Metric]
    amplitudes: Floats
    logs: InputLogs | None = None
    power: ClassVar[int] = 1
    """Like a metric of absolute values, a warp has kinks."""

    def embedded(self, inputs: Floats) -> Floats:
        inputs = self.logs(inputs) if self.logs else inputs
        warped = self.warp(self.hats.appended(inputs))
        return np.hstack([warped, warped @ self.directions, self.waves(inputs)])

    def measure_from(self, references: Floats) -> Measure:
        measure = WeightedSum(self.metrics, self.amplitudes).measure_from(self.embedded(references))
        return partial(self._measured, measure, len(references))

    def sum_from(self, references: Floats, coefficients: Floats) -> Measure:
        """x → Σ_k coefficients_k φ(x, references_k), at no cost for a coefficient of 0."""
        used = np.flatnonzero(coefficients) if coefficients.any() else [0]
        points = self.embedded(references[used])
        measures = [metric.measure_from(points) for metric in self.metrics]
        return partial(self._summed, measures, np.outer(self.amplitudes, coefficients[used]))

    def _summed(self, measures: list[Measure], coefficients: Floats, inputs: Floats) -> Floats:
        points, sums = self.embedded(inputs), np.zeros(len(inputs))
        for rows in _cached_pieces(len(points), coefficients.shape[1]):
            for measure, own in zip(measures, coefficients, strict=True):
                sums[rows] += measure(points[rows]) @ own
        return sums

    def _measured(self, measure: Measure, n_references: int, inputs: Floats) -> Floats:
        points, distances = self.embedded(inputs), np.empty((len(inputs), n_references))
        for rows in _cached_pieces(len(points), n_references):
            distances[rows] = measure(points[rows])
        return distances


def _cached_pieces(n_rows: int, n_references: int) -> list[slice]:
    step = max(CACHED_ENTRIES // n_references, 32)
    return [slice(start, start + step) for start in range(0, n_rows, step)]
