"""Kriging from a few rows, with the doubt about the mean kept apart from the noise."""

import numpy as np
from scipy.linalg import lapack

from optmlm._utils.arrays import Floats, Indices
from optmlm.mlm.uncertainty.draws import (
    LEAST_NOISE,
    PRIOR_ROWS,
    STEPS_A_DRAW,
    DrawPrior,
    yeo_johnson,
)

TUNING_ROWS = 120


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
        """The arguments are as in `DrawPrior`. A row whose y is NaN is believed."""
        self.prior, seen = DrawPrior(origins, np.bincount(origins)[origins] == 1, aim), ~np.isnan(y)
        self.centre, self.unit = y[seen].mean(), y[seen].std() or abs(y[seen].mean()) or 1.0

        self.inputs, v = inputs[seen], (y[seen] - self.centre) / self.unit
        few = random.permutation(len(v))[:TUNING_ROWS]
        points = self.prior.chain(self.inputs[few], v[few], random)
        self.draws = [self.prior.draw(point) for point in points[::STEPS_A_DRAW]]
        self.powers = np.array([[draw.power] for draw in self.draws])
        self.z, self.n_seen = self.transformed(y[seen]), len(v)
        self._solve()
        squares = (self.whitened**2).sum(axis=1, keepdims=True)
        self.variances = (squares + PRIOR_ROWS) / (len(v) + PRIOR_ROWS)
        self.noises = np.sqrt(self.variances * [[draw.noise] for draw in self.draws])
        """The deviation of a measurement around its mean."""
        if not seen.all():
            self.believe(inputs[~seen])

    def transformed(self, y: Floats) -> Floats:
        return yeo_johnson((y - self.centre) / self.unit, self.powers)

    def restored(self, z: Floats) -> Floats:
        powers = np.where(z >= 0, self.powers, 2 - self.powers)
        v = np.sign(z) * np.expm1(np.log1p(powers * np.abs(z)) / powers)
        return np.asarray(self.centre + self.unit * v)

    def moments(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The mean, and the deviation of the doubt about it."""
        means, variances = np.empty((2, len(self.draws), len(inputs)))
        for start in range(0, len(inputs), 500):  # so that the work stays in the cache
            part = slice(start, start + 500)
            features = self.prior.features(inputs[part])
            for k, draw in enumerate(self.draws):
                explained = draw.between(features, self.rows) @ self.inverses[k].T
                means[k, part] = explained @ self.whitened[k]
                variances[k, part] = draw.own(features) - (explained**2).sum(axis=1)
        return means, np.sqrt(self.variances * np.maximum(variances, 1e-12))

    def believe(self, inputs: Floats) -> None:
        """Take the means there for certain. No mean changes, and the doubt nearby shrinks."""
        self.z = np.hstack([self.z, self.moments(inputs)[0]])
        self.inputs = np.vstack([self.inputs, inputs])
        self._solve()

    def _solve(self) -> None:
        self.rows, seen = (
            self.prior.features(self.inputs),
            np.arange(len(self.inputs)) < self.n_seen,
        )
        factors = (k.factor(self.rows, np.where(seen, k.noise, LEAST_NOISE)) for k in self.draws)
        self.inverses = [lapack.dtrtri(factor, lower=True)[0] for factor in factors]
        self.whitened = np.array([each @ z for each, z in zip(self.inverses, self.z, strict=True)])
