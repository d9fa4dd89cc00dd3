"""s(x), the size of one target's error at a query.

log s is linear in three signs of trouble: the kriging variance, the errors of the nearest
left-out rows, and the prediction itself. Where whole groups were left out, a fourth sign is how
far a row lies outside the others, since the outermost groups are many of a few, and err most.
The slopes maximise a Laplace likelihood.
"""

from typing import NamedTuple

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.mlm.metric import Metric, Variogram
from optmlm.mlm.uncertainty.calibration import Calibration
from optmlm.mlm.uncertainty.kriging import Coordinates, Kriging

# For each sign: the mean and the standard deviation of its slope's prior, and the slope's limits.
PRIORS = np.array([(0.7, 0.3, 0.0, 1.5), (0.4, 0.25, 0.0, 1.0), (0.0, 0.15, -1.0, 1.0)])
OUTSIDE_PRIOR = 0.5, 1.0, 0.0, 2.0
LEAST_ERROR = 0.05
"""As a share of the mean error. A few exact neighbours are no proof that there is no noise."""
CACHED_ENTRIES = 100_000


class Anchoring(NamedTuple):
    """What one target's kriging variance and nearest rows are found from."""

    variogram: Variogram
    references: Floats
    weight: float
    """How many rows each reference stands for."""
    by_coordinates: bool
    """Whether the nearest rows are sought in `Coordinates`, which is quicker than the metric."""


class ErrorScale:
    """`scaled_errors` holds each left-out row's error, divided by its own s."""

    def __init__(self, rows: Calibration, target: int, anchoring: Anchoring) -> None:
        variogram, references, weight, by_coordinates = anchoring
        predictions = rows.predictions[:, target]
        errors = rows.targets[:, target] - predictions
        self.unit = float(np.average(np.abs(errors), weights=rows.weights))
        self.sizes, self.weights = np.abs(errors) / (self.unit or 1), rows.weights
        self.design_effect = rows.design_effect
        self.ranked = np.sort(predictions)
        self.count = int(np.sqrt(len(errors) * self.design_effect))
        self.kriging = Kriging(variogram, references, weight)
        self.coordinates = Coordinates(self.kriging, references) if by_coordinates else None
        phi = self.kriging.phi(rows.inputs)
        points = self._points(rows.inputs, phi)
        metric = Metric.euclidean(points.shape[1]) if by_coordinates else variogram.metric
        if isinstance(metric, Metric):  # its bare sums put the rows in the same order
            metric = Metric(metric.power, 1.0, metric.weights)
        self.to_rows = metric.measure_from(points)

        between, self.box, outside = self.to_rows(points), None, None
        if rows.groups is None:
            variances = self.kriging.left_out(phi, rows.places)
            np.fill_diagonal(between, np.inf)
        else:
            variances, outside = _without_folds(rows, anchoring)
            variances /= self.kriging.unit
            between[rows.groups[:, None] == rows.groups] = np.inf
            self.box, self.reach = _box(rows.inputs, references), float(outside.max()) or np.inf
        # A fit without smoothing has no estimate of the noise, so a typical variance stands in.
        self.noise = 0.0 if variogram.smoothing else float(np.median(variances))
        if self.noise and rows.groups is not None:  # groups may share settings, at no variance
            between_rows = variogram.metric.measure_from(rows.inputs)(rows.inputs)
            apart = np.sort(between_rows, axis=1)[:, int(np.sqrt(len(variances) - 1))]
            self.noise = max(self.noise, float(np.median(apart)) / self.kriging.unit / 4)
        signs = self._signs(variances, self._nearby(between), predictions, outside)
        self.centre, self.highest = signs.mean(axis=0), signs[:, 0].max()
        self.slopes = _most_probable_slopes(
            signs - self.centre, self.sizes, self.weights, self.design_effect
        )
        self.left_out_variances, self.left_out_scales = variances, self._scales(signs)
        self.scaled_errors = errors / self.left_out_scales

    def __call__(self, inputs: Floats, predictions: Floats, variances: Floats | None) -> Floats:
        phi = self.kriging.phi(inputs)
        variances = self.kriging.variances(phi) if variances is None else variances
        points, step = self._points(inputs, phi), CACHED_ENTRIES // len(self.sizes)
        pieces = (points[start : start + step] for start in range(0, len(points), step))
        nearby = np.concatenate([self._nearby(self.to_rows(piece)) for piece in pieces])
        outside = None if self.box is None else _outside(inputs, self.box)
        return self._scales(self._signs(variances, nearby, predictions, outside))

    def _points(self, inputs: Floats, phi: Floats) -> Floats:
        return self.coordinates(phi) if self.coordinates else inputs

    def _nearby(self, distances: Floats) -> Floats:
        """The mean error of the nearest left-out rows."""
        queries, near, shares = _nearest_shares(distances, self.count)
        weights = shares * self.weights[near]
        return np.bincount(queries, weights * self.sizes[near]) / np.bincount(queries, weights)

    def _signs(
        self, variances: Floats, nearby: Floats, predictions: Floats, outside: Floats | None
    ) -> Floats:
        ranks = np.interp(predictions, self.ranked, np.linspace(-1.7, 1.7, len(self.ranked)))
        deviations = np.sqrt(variances + self.noise)
        signs = [np.log(deviations), np.log(nearby + LEAST_ERROR), ranks]
        return np.column_stack(
            signs + ([] if outside is None else [np.minimum(outside / self.reach, 1)])
        )

    def _scales(self, signs: Floats) -> Floats:
        # Beyond every left-out row, no error can show the slope, so the kriging variance rules.
        beyond = max(1 - self.slopes[0], 0) * np.maximum(signs[:, 0] - self.highest, 0)
        return np.asarray(np.exp((signs - self.centre) @ self.slopes + beyond))


def _nearest_shares(distances: Floats, count: int) -> tuple[Indices, Indices, Floats]:
    """The places of each row's `count` least distances, and a share of 1 for each. Those that tie
    for the last places share them, since a sort's choice among ties depends on the processor."""
    edge = np.partition(distances, count - 1, axis=1)[:, count - 1]
    places = np.flatnonzero(distances <= edge[:, None] * (1 + 1e-9))
    rows, columns = np.divmod(places, distances.shape[1])
    nearer = distances.take(places) < edge[rows] * (1 - 1e-9)
    left = (count - np.bincount(rows, nearer)) / np.bincount(rows, ~nearer)
    return rows, columns, np.where(nearer, 1, left[rows])


def _without_folds(rows: Calibration, anchoring: Anchoring) -> tuple[Floats, Floats]:
    """From the other folds alone: each row's kriging variance, in the metric's units, and how far
    outside of them it lies."""
    assert rows.groups is not None
    assert rows.reference_groups is not None
    folds, (variances, outside) = rows.groups % rows.n_folds, np.empty((2, len(rows.groups)))
    for fold in np.unique(folds):
        gone = (rows.reference_groups >= 0) & (rows.reference_groups % rows.n_folds == fold)
        own, kept = folds == fold, anchoring.references[~gone | gone.all()]
        kriging = Kriging(anchoring.variogram, kept, anchoring.weight)
        variances[own] = kriging.unit * kriging.variances(kriging.phi(rows.inputs[own]))
        outside[own] = _outside(rows.inputs[own], _box(rows.inputs[~own], kept))
    return variances, outside


def _box(*tables: Floats) -> Floats:
    points = np.vstack(tables)
    return np.array([points.min(axis=0), points.max(axis=0)])


def _outside(points: Floats, box: Floats) -> Floats:
    return np.asarray(np.linalg.norm(points - np.clip(points, *box), axis=1))


def _most_probable_slopes(
    signs: Floats, sizes: Floats, weights: Floats, design_effect: float
) -> Floats:
    from scipy import optimize

    means, deviations, lowest, highest = np.vstack([PRIORS, OUTSIDE_PRIOR])[: signs.shape[1]].T
    deviations = deviations / np.sqrt(design_effect)  # rows that err alike tell less
    weights = weights / weights.mean()
    totals, masses = weights @ signs, weights * (sizes + 1e-9)

    def loss(slopes: Floats) -> tuple[float, Floats]:
        scaled, scores = masses * np.exp(-signs @ slopes), (slopes - means) / deviations
        value = len(sizes) * np.log(scaled.sum()) + totals @ slopes + scores @ scores / 2
        return value, totals - len(sizes) * scaled @ signs / scaled.sum() + scores / deviations

    limits = optimize.Bounds(lowest, highest)
    return np.asarray(optimize.minimize(loss, means, jac=True, bounds=limits).x)
