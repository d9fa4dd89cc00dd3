"""s(x), the size of one target's error at a query.

log s is linear in three signs of trouble: the kriging variance, the errors of the nearest
left-out rows, and the prediction itself. The slopes maximise a Laplace likelihood.
"""

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.mlm.metric import Variogram
from optmlm.mlm.uncertainty.calibration import Calibration

# For each sign: the mean and the standard deviation of its slope's prior, and the slope's limits.
PRIORS = np.array([(0.7, 0.3, 0.0, 1.5), (0.4, 0.25, 0.0, 1.0), (0.0, 0.15, -1.0, 1.0)])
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
        self.ranked = np.sort(predictions)
        self.to_rows = variogram.metric.measure_from(rows.inputs)
        self.kriging = Kriging(variogram, references)

        variances = self.kriging.left_out(rows.inputs, rows.places)
        between = self.to_rows(rows.inputs)
        np.fill_diagonal(between, np.inf)
        # A fit without smoothing has no estimate of the noise, so a typical variance stands in.
        self.noise = 0.0 if variogram.smoothing else float(np.median(variances))
        signs = self._signs(variances, between, predictions)
        self.centre, self.highest = signs.mean(axis=0), signs[:, 0].max()
        self.slopes = _most_probable_slopes(signs - self.centre, self.sizes, self.weights)
        self.scaled_errors = errors / self._scales(signs)

    def __call__(self, inputs: Floats, predictions: Floats) -> Floats:
        variances, distances = self.kriging.variances(inputs), self.to_rows(inputs)
        return self._scales(self._signs(variances, distances, predictions))

    def _signs(self, variances: Floats, distances: Floats, predictions: Floats) -> Floats:
        count = int(np.sqrt(len(self.sizes)))
        nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
        nearby = np.average(self.sizes[nearest], axis=1, weights=self.weights[nearest])
        ranks = np.interp(predictions, self.ranked, np.linspace(-1.7, 1.7, len(self.ranked)))
        deviations = np.sqrt(variances + self.noise)
        return np.column_stack([np.log(deviations), np.log(nearby + LEAST_ERROR), ranks])

    def _scales(self, signs: Floats) -> Floats:
        # Beyond every left-out row, no error can show the slope, so the kriging variance rules.
        beyond = max(1 - self.slopes[0], 0) * np.maximum(signs[:, 0] - self.highest, 0)
        return np.asarray(np.exp((signs - self.centre) @ self.slopes + beyond))


def _most_probable_slopes(signs: Floats, sizes: Floats, weights: Floats) -> Floats:
    from scipy import optimize

    means, deviations, lowest, highest = PRIORS.T
    weights = weights / weights.mean()
    totals, masses = weights @ signs, weights * (sizes + 1e-9)

    def loss(slopes: Floats) -> tuple[float, Floats]:
        scaled, scores = masses * np.exp(-signs @ slopes), (slopes - means) / deviations
        value = len(sizes) * np.log(scaled.sum()) + totals @ slopes + scores @ scores / 2
        return value, totals - len(sizes) * scaled @ signs / scaled.sum() + scores / deviations

    limits = optimize.Bounds(lowest, highest)
    return np.asarray(optimize.minimize(loss, means, jac=True, bounds=limits).x)
