"""Kriging from a few rows, with the doubt about the mean kept apart from the noise.

A few rows cannot settle a metric, so none is tuned. Instead, several are drawn from their
posterior, each with its own noise and its own transform z of the target:

    cov(z(a), z(b)) ∝ (1 − share) · Matérn(‖a − b‖ by the columns' weights) + share · main effects.

The main effects carry what is learned of one level to all the rows that have it.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import lapack

from optmlm._utils.arrays import Floats, Indices

N_DRAWS, WARM_UP, STEPS_A_DRAW = 12, 40, 6
TUNING_ROWS, N_WAVES = 120, 4
PRIORS = np.array([(3.7, 1.0), (-4.0, 2.5), (-0.5, 1.5), (0.0, 0.4)])
"""The mean and the deviation of: the log weight that all columns share, the log noise, the logit of
the main effects' share, and the logit of half the transform's power."""
OWN_WEIGHT = 1.2
"""The deviation of each column's log weight."""
INDICATOR = 0.3
"""The length of a text's indicator, where a number's range is 1."""
PRIOR_ROWS = 3
"""The variance is held near that of the rows, as firmly as by so many more."""
LEVEL_VARIANCE, LEAST_NOISE = 1.0, 1e-6


class _Features(NamedTuple):
    inputs: Floats
    effects: Floats


class _Kernel(NamedTuple):
    weights: Floats
    effect_weights: Floats
    share: float
    noise: float
    power: float

    def between(self, a: _Features, b: _Features) -> Floats:
        weighted = b.inputs * self.weights
        squares = a.inputs @ (-2 * weighted.T)
        squares += (a.inputs**2 @ self.weights)[:, None]
        squares += (weighted * b.inputs).sum(axis=1)
        r = np.sqrt(np.abs(squares, out=squares))
        matern = (1 + r + squares / 3) * np.exp(-r)
        main = a.effects @ (b.effects * self.effect_weights).T
        return np.asarray((1 - self.share) * matern + main + LEVEL_VARIANCE)

    def own(self, a: _Features) -> Floats:
        return np.asarray(1 - self.share + a.effects**2 @ self.effect_weights + LEVEL_VARIANCE)

    def factor(self, rows: _Features, noises: Floats | float) -> Floats:
        covariance = self.between(rows, rows)
        covariance.flat[:: len(covariance) + 1] += noises
        return np.asarray(lapack.dpotrf(covariance, lower=True)[0])


class Posterior:
    """Arrays of results have a row for each draw, and are in that draw's transformed units."""

    def __init__(
        self,
        inputs: Floats,
        origins: Indices,
        y: Floats,
        random: np.random.Generator,
        aim: float = 0,
    ) -> None:
        """A number runs from 0 to 1. A text has an indicator for each value, and `origins` gives
        each feature's column. A row whose y is NaN is believed. An `aim` of 1 or −1 says that
        high or low values are sought, so the transform should rather stretch that end."""
        self.aim = aim
        self.origins, counts, seen = origins, np.bincount(origins), ~np.isnan(y)
        self.is_number = counts[origins] == 1
        self.effect_origins = np.r_[
            origins[~self.is_number], origins[self.is_number].repeat(N_WAVES)
        ]
        decay = np.arange(1.0, N_WAVES + 1) ** -2
        decay = np.tile(2 * decay / decay.sum(), self.is_number.sum())
        self.effect_sizes = np.r_[np.ones((~self.is_number).sum()), decay]
        self.centre, self.unit = y[seen].mean(), y[seen].std() or abs(y[seen].mean()) or 1.0

        self.inputs, v = inputs[seen], (y[seen] - self.centre) / self.unit
        few = random.permutation(len(v))[:TUNING_ROWS]
        rows, size = self._features(self.inputs[few]), len(PRIORS) + len(counts)
        chain = _slice_samples(lambda at: self._likelihood(at, rows, v[few]), size, random)
        points = [next(chain) for _ in range(WARM_UP + N_DRAWS * STEPS_A_DRAW)]
        self.kernels = [self._kernel(point) for point in points[WARM_UP::STEPS_A_DRAW]]
        self.powers = np.array([[kernel.power] for kernel in self.kernels])
        self.z, self.n_seen = self.transformed(y[seen]), len(v)
        self._solve()
        squares = (self.whitened**2).sum(axis=1, keepdims=True)
        self.variances = (squares + PRIOR_ROWS) / (len(v) + PRIOR_ROWS)
        self.noises = np.sqrt(self.variances * [[kernel.noise] for kernel in self.kernels])
        """The deviation of a measurement around its mean."""
        if not seen.all():
            self.believe(inputs[~seen])

    def transformed(self, y: Floats) -> Floats:
        return _yeo_johnson((y - self.centre) / self.unit, self.powers)

    def restored(self, z: Floats) -> Floats:
        powers = np.where(z >= 0, self.powers, 2 - self.powers)
        v = np.sign(z) * np.expm1(np.log1p(powers * np.abs(z)) / powers)
        return np.asarray(self.centre + self.unit * v)

    def moments(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The mean, and the deviation of the doubt about it."""
        means, variances = np.empty((2, N_DRAWS, len(inputs)))
        for start in range(0, len(inputs), 500):  # so that the work stays in the cache
            part = slice(start, start + 500)
            features = self._features(inputs[part])
            for k, kernel in enumerate(self.kernels):
                explained = kernel.between(features, self.rows) @ self.inverses[k].T
                means[k, part] = explained @ self.whitened[k]
                variances[k, part] = kernel.own(features) - (explained**2).sum(axis=1)
        return means, np.sqrt(self.variances * np.maximum(variances, 1e-12))

    def believe(self, inputs: Floats) -> None:
        """Take the means there for certain. No mean changes, and the doubt nearby shrinks."""
        self.z = np.hstack([self.z, self.moments(inputs)[0]])
        self.inputs = np.vstack([self.inputs, inputs])
        self._solve()

    def _solve(self) -> None:
        self.rows, seen = self._features(self.inputs), np.arange(len(self.inputs)) < self.n_seen
        factors = (k.factor(self.rows, np.where(seen, k.noise, LEAST_NOISE)) for k in self.kernels)
        self.inverses = [lapack.dtrtri(factor, lower=True)[0] for factor in factors]
        self.whitened = np.array([each @ z for each, z in zip(self.inverses, self.z, strict=True)])

    def _features(self, inputs: Floats) -> _Features:
        waves = np.cos(np.pi * inputs[:, self.is_number, None] * np.arange(1, N_WAVES + 1))
        effects = np.hstack([inputs[:, ~self.is_number], waves.reshape(len(inputs), -1)])
        return _Features(inputs * np.where(self.is_number, 1, INDICATOR), effects)

    def _kernel(self, point: Floats) -> _Kernel:
        common, noise, share, power = PRIORS[:, 0] + PRIORS[:, 1] * point[: len(PRIORS)]
        own, share = np.exp(OWN_WEIGHT * point[len(PRIORS) :]), special.expit(share)
        weights = np.exp(common) * own[self.origins] / len(own)
        effects = share * self.effect_sizes * own[self.effect_origins] / own.sum()
        power = 0.1 + 1.8 * special.expit(power + 0.7 * self.aim)
        return _Kernel(weights, effects, share, np.exp(noise) + LEAST_NOISE, power)

    def _likelihood(self, point: Floats, rows: _Features, v: Floats) -> float:
        """Its logarithm, with the variance integrated out."""
        kernel = self._kernel(point)
        factor = kernel.factor(rows, kernel.noise)
        whitened = lapack.dtrtrs(factor, _yeo_johnson(v, kernel.power), lower=True)[0]
        stretch = (kernel.power - 1) * (np.sign(v) @ np.log1p(np.abs(v)))
        misfit = (len(v) + PRIOR_ROWS) / 2 * np.log(whitened @ whitened + PRIOR_ROWS)
        return float(stretch - misfit - np.log(factor.diagonal()).sum())


def _yeo_johnson(v: Floats, power: Floats | float) -> Floats:
    powers = np.where(v >= 0, power, 2 - power)
    return np.asarray(np.sign(v) * np.expm1(powers * np.log1p(np.abs(v))) / powers)


def _slice_samples(
    log_likelihood: Callable[[Floats], float], size: int, random: np.random.Generator
) -> Iterator[Floats]:
    """Elliptical slice sampling (Murray, Adams and MacKay), under a standard normal prior."""
    point = np.zeros(size)
    height = log_likelihood(point)
    while True:
        other, floor = random.standard_normal(size), height - random.exponential()
        low = (high := random.uniform(0, 2 * np.pi)) - 2 * np.pi
        while True:
            angle = random.uniform(low, high)
            trial = point * np.cos(angle) + other * np.sin(angle)
            if (height := log_likelihood(trial)) >= floor:
                break
            low, high = (angle, high) if angle < 0 else (low, angle)
        yield (point := trial)
