"""The ridges' directions, by L-BFGS with the coefficients solved for at each step."""

from dataclasses import replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.optimize import minimize

from optmlm._utils.arrays import Floats, Indices
from optmlm.surrogate.ridges import Ridges

BEND_LEVELS = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])
STIFFNESS = 1e-7
"""The least penalty on each change of slope, against the mean squared misfit."""
SHAPE_SCALES = np.array([1, 0.7, 0.4, 0.3])
"""A step moves a ridge's straight part most, and its wiggles least."""


def stiffened(gram: Floats, n_free: int, stiffness: float = STIFFNESS) -> Floats:
    """The first terms, which are the constant and the slopes, are all but free."""
    return gram + np.diag(np.where(np.arange(len(gram)) < n_free, 1e-11, stiffness))


class DirectionSearch:
    """`model` holds the directions so far. A ridge may curve at the knots numbered `curving`."""

    def __init__(
        self,
        model: Ridges,
        curving: Indices,
        z: Floats,
        values: Floats,
        weights: Floats,
        stiffness: float,
    ) -> None:
        self.model, self.roots, self.stiffness = model, np.sqrt(weights)[:, None], stiffness
        self.first = model.along_axes(z)
        self.centre = self.first.mean(axis=0)
        self.lift = _orthonormal_shapes(model, curving, self.first - self.centre)
        self.shapes = (self.first - self.centre) @ self.lift

        # The axes' own terms never move, so they are projected out once.
        fixed = np.column_stack([np.ones(len(z)), self.first]) * self.roots
        factor = np.linalg.cholesky(stiffened(fixed.T @ fixed, 1 + model.n_features, stiffness))
        self.span = np.ascontiguousarray(solve_triangular(factor, fixed.T, lower=True).T)
        weighted = values * self.roots
        self.residuals = self.rest = weighted - self.span @ (self.span.T @ weighted)

    @property
    def misfit(self) -> float:
        return float((self.residuals**2).sum())

    def add_ridges(self, count: int) -> None:
        """Along the directions in which the residuals curve most."""
        residuals = (self.residuals * self.roots).T
        pairs = [np.linalg.eigh((self.shapes.T * each) @ self.shapes) for each in residuals]
        sizes, vectors = (np.hstack(each) for each in zip(*pairs, strict=True))
        for direction in (self.lift @ vectors[:, np.argsort(-np.abs(sizes))[:count]]).T:
            bends = np.quantile(self.first @ direction, BEND_LEVELS)
            self.model = self.model.with_ridge(direction, bends)

    def turn(self, steps: int) -> None:
        model = self.model
        offsets = (self.first @ model.directions)[:, model.ridges] - model.bends
        start = np.zeros(self.lift.shape[1] * model.directions.shape[1])
        limits = {"maxiter": steps, "maxfun": 2 * steps}
        found = minimize(self._loss, start, (offsets,), "L-BFGS-B", jac=True, options=limits)
        self._loss(found.x, offsets)
        change = self.lift @ found.x.reshape(self.lift.shape[1], -1)
        bends = model.bends + (self.centre @ change)[model.ridges]
        self.model = replace(model, directions=model.directions + change, bends=bends)

    def _loss(self, change: Floats, offsets: Floats) -> tuple[float, Floats]:
        """The logarithm of the penalised misfit, and its gradient."""
        change = change.reshape(self.lift.shape[1], -1)
        owners = np.eye(change.shape[1])[self.model.ridges]
        offsets = offsets + (self.shapes @ change) @ owners.T
        terms = np.abs(offsets)
        terms *= self.roots
        shared = self.span.T @ terms
        gram = stiffened(terms.T @ terms - shared.T @ shared, 0, self.stiffness)
        coefficients = cho_solve(cho_factor(gram), terms.T @ self.rest)
        self.residuals = self.rest - terms @ coefficients + self.span @ (shared @ coefficients)
        loss = self.misfit + self.stiffness * (coefficients**2).sum() + 1e-30
        pulls = (self.residuals * self.roots) @ coefficients.T
        pulls *= np.sign(offsets)
        return np.log(loss), (-2 / loss * self.shapes.T @ (pulls @ owners)).ravel()


def _orthonormal_shapes(model: Ridges, curving: Indices, centred: Floats) -> Floats:
    """The combinations of φ of which directions are made: a few for each axis, smoothest first."""
    columns = []
    for axis in range(model.n_features):
        knots = curving[model.axes[curving] == axis]
        knots = knots[np.argsort(np.abs(model.knots[knots] - 0.5))]
        own = np.r_[axis, model.n_features + knots][: len(SHAPE_SCALES)]
        triangle = np.linalg.qr(centred[:, own], mode="r") / np.sqrt(len(centred))
        # On an axis with few values, the later shapes repeat the earlier ones.
        count = int(np.cumprod(np.abs(np.diag(triangle)) > 1e-6).sum())
        column = np.zeros((centred.shape[1], len(own)))
        column[own[:count], :count] = np.linalg.inv(triangle[:count, :count]) * SHAPE_SCALES[:count]
        columns.append(column)
    return np.hstack(columns)
