"""Choosing the smoothing and the metric from the training data alone.

With smoothing λ and every row a reference, the MLM is kriging with the metric as its variogram.
That model has a restricted likelihood with a cheap gradient, which we maximise under weak priors.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import linalg, optimize
from scipy.spatial.distance import squareform

from optmlm._utils.arrays import Floats
from optmlm.mlm.fitting.least_squares import Sample
from optmlm.mlm.metric import Metric

Objective = Callable[[Floats], tuple[float, Floats]]

MAX_ROWS = 1000
MAX_DIFFERENCES = 6e7
"""A wide table is tuned on fewer rows, so that pairs × features stays under this."""
STEPS = 25

# The mean and the standard deviation of each Gaussian prior, and the limits of the search.
LOG_WEIGHT = 0.0, 1.25, -12.0, 8.0
EXPONENT = 0.5, 1.0, -2.0, 0.98
LOG_SOFTENING = -3.0, 3.0, -12.0, 3.0
LOG_SMOOTHING = -3.0, 3.0, -12.0, 6.0


def tuning_rows(sample: Sample, random: np.random.RandomState, most: int | None = None) -> Sample:
    limit = min(most or MAX_ROWS, int(np.sqrt(2 * MAX_DIFFERENCES / sample.inputs.shape[1])))
    rows = sample if len(sample) <= limit else sample[random.permutation(len(sample))[:limit]]
    # A row that stands twice would look like proof that there is no noise.
    table = np.hstack([rows.inputs, rows.targets])
    _, firsts, copies = np.unique(table, axis=0, return_index=True, return_inverse=True)
    return replace(rows[firsts], weights=np.bincount(copies, rows.weights).astype(float))


class Likelihood:
    """Minus the restricted log-likelihood of the targets, each with its own variance."""

    def __init__(self, sample: Sample) -> None:
        varying = sample.targets[:, np.ptp(sample.targets, axis=0) > 0]
        self.z = (varying - varying.mean(axis=0)) / varying.std(axis=0)
        self.mean_weight = float(sample.weights.mean())
        self.noise = self.mean_weight / sample.weights

    def __call__(self, pairs: Floats, smoothing: float) -> tuple[float, Floats, float]:
        """The value, its gradient in the distances of all pairs, and that in log smoothing."""
        n_rows, n_targets = self.z.shape
        if not n_targets:
            return 0.0, np.zeros_like(pairs), 0.0
        covariance = np.diag(smoothing * self.noise) - squareform(pairs)
        # Only contrasts count, so project the mean out, and give its direction unit variance.
        means = covariance.mean(axis=0)
        covariance += (means.mean() + 1 / n_rows - means) - means[:, None]
        factor, failed = linalg.lapack.dpotrf(covariance.T, lower=True)
        if failed:
            return 1e12, np.zeros_like(pairs), 0.0
        half = linalg.lapack.dpotri(factor, lower=True)[0].T
        precision = half + np.triu(half, 1).T - 1 / n_rows
        solved = precision @ self.z
        misfits = np.einsum("ij,ij->j", self.z, solved)
        value = (n_rows - 1) / 2 * np.log(misfits).sum() + n_targets * np.log(np.diag(factor)).sum()
        slopes = n_targets * precision - (n_rows - 1) * (solved / misfits) @ solved.T
        in_smoothing = smoothing * float(np.diag(slopes) @ self.noise) / 2
        return float(value), -squareform(slopes, checks=False), in_smoothing


def best_smoothing(sample: Sample, metric: Metric) -> float:
    likelihood = Likelihood(sample)
    pairs = squareform(metric.measure_from(sample.inputs)(sample.inputs), checks=False)
    unit = float(pairs.mean()) if pairs.any() else 1.0

    def objective(parameters: Floats) -> tuple[float, Floats]:
        value, _, slope = likelihood(pairs / unit, np.exp(parameters[0]))
        return value, np.array([slope])

    [log_smoothing] = _most_probable(objective, [LOG_SMOOTHING])
    return float(np.exp(log_smoothing) * unit * likelihood.mean_weight)


class MetricObjective:
    """The likelihood in the log weights, the exponent, the log softening and the log smoothing."""

    def __init__(self, sample: Sample, power: int) -> None:
        self.likelihood, self.power = Likelihood(sample), power
        first, second = np.triu_indices(len(sample), 1)
        self.differences = np.empty((sample.inputs.shape[1], len(first)), np.float32)
        self.units = np.ones(len(self.differences))
        for j, column in enumerate(sample.inputs.T):
            differences = np.abs(column[first] - column[second]) ** power
            # With all weights at 1, the features count alike and a typical pair is 1 apart.
            self.units[j] = (
                len(self.differences) * differences.mean() if differences.any() else np.inf
            )
            self.differences[j] = differences / self.units[j]

    def __call__(self, parameters: Floats) -> tuple[float, Floats]:
        weights, (softening, smoothing) = np.exp(parameters[:-3]), np.exp(parameters[-2:])
        exponent = parameters[-3] or 1e-9
        sums = (weights.astype(np.float32) @ self.differences).astype(float) + softening
        logs = np.log(sums)
        powers, floor = np.exp(exponent * logs), softening**exponent
        pairs = (powers - floor) / exponent
        value, in_pairs, in_smoothing = self.likelihood(pairs, smoothing)

        in_sums = in_pairs * powers / sums
        in_exponent = in_pairs @ (powers * logs - floor * np.log(softening) - pairs) / exponent
        in_softening = softening * in_sums.sum() - floor * in_pairs.sum()
        in_weights = weights * (self.differences @ in_sums.astype(np.float32))
        return value, np.r_[in_weights, in_exponent, in_softening, in_smoothing]


def best_metric(sample: Sample, power: int) -> tuple[Metric, float]:
    """The metric, and the smoothing that goes with it."""
    objective = MetricObjective(sample, power)
    priors = [LOG_WEIGHT] * len(objective.units) + [EXPONENT, LOG_SOFTENING, LOG_SMOOTHING]
    best = _most_probable(objective, priors)
    weights, (softening, smoothing) = np.exp(best[:-3]) / objective.units, np.exp(best[-2:])
    metric = Metric(power, float(best[-3]) or 1e-9, weights, float(softening))
    return metric, float(smoothing * objective.likelihood.mean_weight)


def _most_probable(objective: Objective, priors: Sequence[tuple[float, ...]]) -> Floats:
    means, deviations, lowest, highest = np.transpose(priors)

    def penalised(parameters: Floats) -> tuple[float, Floats]:
        value, gradient = objective(parameters)
        scores = (parameters - means) / deviations
        return value + scores @ scores / 2, gradient + scores / deviations

    # A fixed number of steps is part of the method: the last digits would buy no accuracy.
    options = {"maxiter": STEPS, "maxfun": 2 * STEPS}
    limits = optimize.Bounds(lowest, highest)
    found = optimize.minimize(penalised, means, jac=True, bounds=limits, options=options)
    return np.asarray(found.x)
