"""A few rows cannot settle a metric, so its parameters are drawn from their posterior, not tuned.

    cov(z(a), z(b)) ∝ (1 − share) / (1 + Σ_j weight_j (a_j − b_j)²)² + share · main effects,

where z is a transform of the target. The main effects carry what is learned of one level to all the
rows that have it. Far from the rows, the estimate turns back to their mean.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special
from scipy.linalg import lapack

from optmlm._utils.arrays import Floats, Indices

N_DRAWS, WARM_UP, STEPS_A_DRAW = 12, 40, 6
PRIORS = np.array([(1.2, 1.0), (-4.0, 2.5), (-0.5, 1.5), (0.0, 0.4)])
"""The mean and the deviation of: the log weight that all columns share, the log noise, the logit of
the main effects' share, and the logit of half the transform's power."""
OWN_WEIGHT = 1.0
"""The deviation of each column's log weight."""
TYPICAL_VALUES = 6
"""A text with so many values is expected to matter as much as a number, and one with more, more."""
INDICATOR = 0.3
"""The length of a text's indicator, where a number's range is 1."""
WAVES = np.arange(1.0, 5) ** -3
"""A number's main effect is a sum of cosines, with variances in these proportions."""
PRIOR_ROWS = 3
"""The variance is held near that of the rows, as firmly as by so many more."""
LEVEL_VARIANCE, LEAST_NOISE = 1.0, 1e-6


class Features(NamedTuple):
    inputs: Floats
    effects: Floats


class Draw(NamedTuple):
    weights: Floats
    effects: Floats
    share: float
    noise: float
    power: float

    def between(self, a: Features, b: Features) -> Floats:
        weighted = b.inputs * self.weights
        squares = a.inputs @ (-2 * weighted.T)
        squares += (a.inputs**2 @ self.weights)[:, None]
        squares += (weighted * b.inputs).sum(axis=1) + 1
        main = a.effects @ (b.effects * self.effects).T
        return np.asarray((1 - self.share) / squares**2 + main + LEVEL_VARIANCE)

    def own(self, a: Features) -> Floats:
        return np.asarray(1 - self.share + a.effects**2 @ self.effects + LEVEL_VARIANCE)

    def factor(self, rows: Features, noises: Floats | float) -> Floats:
        covariance = self.between(rows, rows)
        covariance.flat[:: len(covariance) + 1] += noises
        return np.asarray(lapack.dpotrf(covariance, lower=True)[0])


class DrawPrior:
    """A *point* has a standard normal score for each parameter.

    A number runs from 0 to 1, and any other feature is an indicator. `origins` gives each feature's
    column. An `aim` of 1 or −1 says that high or low values are sought, so the transform should
    rather stretch that end."""

    def __init__(self, origins: Indices, is_number: NDArray[np.bool_], aim: float = 0) -> None:
        self.origins, self.is_number, self.aim = origins, is_number, aim
        n_values = np.bincount(origins, ~is_number)
        self.expected = np.where(n_values > 1, np.sqrt(n_values / TYPICAL_VALUES), 1)
        self.effect_origins = np.r_[origins[~is_number], origins[is_number].repeat(len(WAVES))]
        waves = np.tile(2 * WAVES / WAVES.sum(), is_number.sum())
        self.effect_sizes = np.r_[np.ones((~is_number).sum()), waves]

    def features(self, inputs: Floats) -> Features:
        waves = np.cos(np.pi * inputs[:, self.is_number, None] * (1 + np.arange(len(WAVES))))
        return Features(
            inputs, np.hstack([inputs[:, ~self.is_number], waves.reshape(len(inputs), -1)])
        )

    def draw(self, point: Floats) -> Draw:
        common, noise, share, power = PRIORS[:, 0] + PRIORS[:, 1] * point[: len(PRIORS)]
        own, share = self.expected * np.exp(OWN_WEIGHT * point[len(PRIORS) :]), special.expit(share)
        weights = np.exp(common) * own[self.origins] / len(own)
        weights[~self.is_number] *= INDICATOR**2
        effects = share * self.effect_sizes * own[self.effect_origins] / own.sum()
        power = 0.1 + 1.8 * special.expit(power + 0.7 * self.aim)
        return Draw(weights, effects, share, np.exp(noise) + LEAST_NOISE, power)

    def chain(
        self, inputs: Floats, v: Floats, random: np.random.Generator, noises: Floats | float = 1.0
    ) -> Floats:
        """Points from the posterior, given the standardized target `v`."""
        rows, stretch = self.features(inputs), np.sign(v) @ np.log1p(np.abs(v))

        def log_likelihood(point: Floats) -> float:
            """With the variance integrated out."""
            draw = self.draw(point)
            factor = draw.factor(rows, draw.noise * noises)
            whitened = lapack.dtrtrs(factor, yeo_johnson(v, draw.power), lower=True)[0]
            misfit = (len(v) + PRIOR_ROWS) / 2 * np.log(whitened @ whitened + PRIOR_ROWS)
            return float((draw.power - 1) * stretch - misfit - np.log(factor.diagonal()).sum())

        points = _slice_samples(log_likelihood, len(PRIORS) + self.origins.max() + 1, random)
        return np.array([next(points) for _ in range(WARM_UP + N_DRAWS * STEPS_A_DRAW)][WARM_UP:])


def yeo_johnson(v: Floats, power: Floats | float) -> Floats:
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
