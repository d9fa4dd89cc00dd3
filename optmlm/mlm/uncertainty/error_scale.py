"""s(x), the size of one target's error at a query.

log s is linear in three signs of trouble: the kriging variance, the errors of the nearest
left-out rows, and the prediction itself. Where whole groups were left out, a fourth sign is how
far a row lies outside the others, since the outermost groups are many of a few, and err most.
The slopes maximise a Laplace likelihood.
"""

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.mlm.metric import Variogram
from optmlm.mlm.uncertainty.calibration import Calibration

# For each sign: the mean and the standard deviation of its slope's prior, and the slope's limits.
PRIORS = np.array([(0.7, 0.3, 0.0, 1.5), (0.4, 0.25, 0.0, 1.0), (0.0, 0.15, -1.0, 1.0)])
OUTSIDE_PRIOR = 0.5, 1.0, 0.0, 2.0
LEAST_ERROR = 0.05
"""As a share of the mean error. A few exact neighbours are no proof that there is no noise."""


class Kriging:
    """What the references say about a point. Its variance grows with the distance from them."""

    def __init__(self, variogram: Variogram, references: Floats) -> None:
        self.measure = variogram.metric.measure_from(references)
        between = self.measure(references)
        self.unit = float(between.mean()) or 1.0
        self.noise = max(variogram.smoothing / self.unit, 1e-7)
        system = np.pad(between / self.unit, (0, 1), constant_values=1.0)
        np.fill_diagonal(system, -self.noise)
        system[-1, -1] = 0
        self.inverse = np.linalg.inv(system)

    def _phi(self, inputs: Floats) -> Floats:
        return np.column_stack([self.measure(inputs) / self.unit, np.ones(len(inputs))])

    def weights(self, inputs: Floats) -> Floats:
        """(rows, references). Each row adds up to 1."""
        return np.asarray(self._phi(inputs) @ self.inverse[:, :-1])

    def variances(self, inputs: Floats) -> Floats:
        phi = self._phi(inputs)
        return np.asarray(np.maximum(((phi @ self.inverse) * phi).sum(axis=1), 0) + self.noise)

    def left_out(self, inputs: Floats, places: Indices) -> Floats:
        """A row that is a reference gets its variance from the other references."""
        own = (places >= 0) & (len(self.inverse) > 2)
        variances = np.empty(len(inputs))
        variances[own] = 1 / np.abs(self.inverse.diagonal()[places[own]])
        if not own.all():
            variances[~own] = self.variances(inputs[~own])
        return variances


class ErrorScale:
    """`scaled_errors` holds each left-out row's error, divided by its own s."""

    def __init__(
        self, rows: Calibration, target: int, variogram: Variogram, references: Floats
    ) -> None:
        predictions = rows.predictions[:, target]
        errors = rows.targets[:, target] - predictions
        self.unit = float(np.average(np.abs(errors), weights=rows.weights))
        self.sizes, self.weights = np.abs(errors) / (self.unit or 1), rows.weights
        self.design_effect = rows.design_effect
        self.ranked = np.sort(predictions)
        self.to_rows = variogram.metric.measure_from(rows.inputs)
        self.kriging = Kriging(variogram, references)

        between, self.box, outside = self.to_rows(rows.inputs), None, None
        if rows.groups is None:
            variances = self.kriging.left_out(rows.inputs, rows.places)
            np.fill_diagonal(between, np.inf)
        else:
            variances, outside = _without_folds(rows, variogram, references)
            variances /= self.kriging.unit
            between[rows.groups[:, None] == rows.groups] = np.inf
            self.box, self.reach = _box(rows.inputs, references), float(outside.max()) or np.inf
        # A fit without smoothing has no estimate of the noise, so a typical variance stands in.
        self.noise = 0.0 if variogram.smoothing else float(np.median(variances))
        if self.noise and rows.groups is not None:  # groups may share settings, at no variance
            apart = np.sort(self.to_rows(rows.inputs), axis=1)[:, int(np.sqrt(len(variances) - 1))]
            self.noise = max(self.noise, float(np.median(apart)) / self.kriging.unit / 4)
        signs = self._signs(variances, between, predictions, outside)
        self.centre, self.highest = signs.mean(axis=0), signs[:, 0].max()
        self.slopes = _most_probable_slopes(
            signs - self.centre, self.sizes, self.weights, self.design_effect
        )
        self.left_out_variances, self.left_out_scales = variances, self._scales(signs)
        self.scaled_errors = errors / self.left_out_scales

    def __call__(self, inputs: Floats, predictions: Floats, variances: Floats | None) -> Floats:
        variances = self.kriging.variances(inputs) if variances is None else variances
        distances = self.to_rows(inputs)
        outside = None if self.box is None else _outside(inputs, self.box)
        return self._scales(self._signs(variances, distances, predictions, outside))

    def _signs(
        self, variances: Floats, distances: Floats, predictions: Floats, outside: Floats | None
    ) -> Floats:
        count = int(np.sqrt(len(self.sizes) * self.design_effect))
        near = _nearest_shares(distances, count)
        nearby = near @ (self.weights * self.sizes) / (near @ self.weights)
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


def _nearest_shares(distances: Floats, count: int) -> Floats:
    """1 for each of the `count` nearest rows. Those that tie for the last places share them, since
    a sort's choice among ties depends on the processor."""
    edge = np.partition(distances, count - 1, axis=1)[:, count - 1, None]
    nearer = distances < edge * (1 - 1e-9)
    tied = ~nearer & (distances <= edge * (1 + 1e-9))
    left = (count - nearer.sum(axis=1)) / np.maximum(tied.sum(axis=1), 1)
    return np.asarray(nearer + tied * left[:, None])


def _without_folds(
    rows: Calibration, variogram: Variogram, references: Floats
) -> tuple[Floats, Floats]:
    """From the other folds alone: each row's kriging variance, in the metric's units, and how far
    outside of them it lies."""
    assert rows.groups is not None
    assert rows.reference_groups is not None
    folds, (variances, outside) = rows.groups % rows.n_folds, np.empty((2, len(rows.groups)))
    for fold in np.unique(folds):
        gone = (rows.reference_groups >= 0) & (rows.reference_groups % rows.n_folds == fold)
        own, kept = folds == fold, references[~gone | gone.all()]
        kriging = Kriging(variogram, kept)
        variances[own] = kriging.unit * kriging.variances(rows.inputs[own])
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
