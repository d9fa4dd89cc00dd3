"""Ridges that follow given values with as few breakpoints as will do, since each is a binary."""

from dataclasses import replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

from optmlm._utils.arrays import Floats, Indices
from optmlm.surrogate.ridges import Ridges

AXIS_KNOTS = np.arange(1, 12) / 12
CURVE_KNOTS = [2, 5, 8]
BEND_LEVELS = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])
RIDGES_A_STAGE = 3
STEPS_A_STAGE = 25
STIFFNESS = 1e-7
"""The penalty on each change of slope, against the mean squared misfit."""
CURVED = False
LEAST_GAIN = 0.1
PRUNE = 0.3


def fit_ridges(
    z: Floats, values: Floats, weights: Floats, knots: dict[int, Floats], most: int, enough: float
) -> Ridges:
    """Add ridges, up to `most`, until the mean squared misfit is `enough`. Then drop breakpoints.

    `z` lies in the unit box, `weights` sum to 1, and `knots` are the candidates by axis.
    """
    model = Ridges.linear(z.shape[1], values.shape[1])
    for axis, places in knots.items():
        model = model.with_knots(np.full(len(places), axis), places)
    search = _DirectionSearch(model, z, values, weights)
    misfit = search.misfit
    while misfit > enough and search.n_ridges < most and z.shape[1] > 1:
        search.grow(min(RIDGES_A_STAGE, most - search.n_ridges))
        before, misfit = misfit, search.misfit
        if misfit > (1 - LEAST_GAIN) * before:
            break
    return pruned(search.model(), z, values, weights, PRUNE * max(enough, misfit))


def stiffened(gram: Floats, n_free: int) -> Floats:
    """The constant and the slopes are all but free."""
    return gram + np.diag(np.where(np.arange(len(gram)) < n_free, 1e-11, STIFFNESS))


def pruned(model: Ridges, z: Floats, values: Floats, weights: Floats, allowance: float) -> Ridges:
    """Least squares, less the breakpoints whose loss adds at most `allowance` to the misfit."""
    terms, n_free = model.terms(z), 1 + model.n_features
    weighted = terms * weights[:, None]
    gram, moments = stiffened(weighted.T @ terms, n_free), weighted.T @ values
    inverse = np.linalg.inv(gram)
    coefficients, kept = inverse @ moments, np.ones(len(gram), bool)
    optional = np.r_[False, ~model.directions.any(axis=1), np.ones(len(model.bends), bool)]
    optional[:n_free] = False
    while (candidates := np.flatnonzero(optional & kept)).size:
        losses = (coefficients[candidates] ** 2).sum(axis=1) / inverse[candidates, candidates]
        if (allowance := allowance - losses.min()) < 0:
            break
        term = candidates[losses.argmin()]
        column = inverse[:, term] / inverse[term, term]
        coefficients -= np.outer(column, coefficients[term])
        inverse -= np.outer(column, inverse[term])
        kept[term] = False
    coefficients[kept] = np.linalg.solve(gram[np.ix_(kept, kept)], moments[kept])
    return replace(model, coefficients=coefficients).keeping(np.flatnonzero(kept))


class _DirectionSearch:
    """L-BFGS on the directions, with the coefficients solved for at each step."""

    def __init__(self, axes_only: Ridges, z: Floats, values: Floats, weights: Floats) -> None:
        self.axes_only, self.roots = axes_only, np.sqrt(weights)[:, None]
        first = axes_only.terms(z)
        self.lift = _shapes(axes_only, first[:, 1:], weights)
        self.centre = weights @ first[:, 1:]
        self.shapes = (first[:, 1:] - self.centre) @ self.lift
        weighted = first * self.roots
        factor = np.linalg.cholesky(stiffened(weighted.T @ weighted, 1 + z.shape[1]))
        self.span = np.ascontiguousarray(np.linalg.solve(factor, weighted.T).T)
        self.values = values * self.roots
        self.rest = self.values - self.span @ (self.span.T @ self.values)
        self.residuals = self.rest
        self.directions = np.zeros((self.lift.shape[1], 0))
        self.bends = np.zeros((0, len(BEND_LEVELS)))

    @property
    def n_ridges(self) -> int:
        return len(self.bends)

    @property
    def misfit(self) -> float:
        return float((self.residuals**2).sum())

    def grow(self, count: int) -> None:
        self.directions = np.hstack([self.directions, self._promising(count)])
        self.bends = np.quantile(self.shapes @ self.directions, BEND_LEVELS, axis=0).T
        found = minimize(
            self._loss,
            self.directions.ravel(),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": STEPS_A_STAGE, "maxfun": 2 * STEPS_A_STAGE},
        )
        self._loss(found.x)
        self.directions = found.x.reshape(self.directions.shape)

    def model(self) -> Ridges:
        model = self.axes_only
        for direction, bends in zip((self.lift @ self.directions).T, self.bends, strict=True):
            model = model.with_ridge(direction, bends + self.centre @ direction)
        return model

    def _promising(self, count: int) -> Floats:
        """The directions along which the residuals curve most."""
        residuals = (self.residuals * self.roots).T
        pairs = [np.linalg.eigh((self.shapes.T * each) @ self.shapes) for each in residuals]
        sizes, vectors = (np.hstack(each) for each in zip(*pairs, strict=True))
        return np.asarray(vectors[:, np.argsort(-np.abs(sizes))[:count]])

    def _loss(self, flat: Floats) -> tuple[float, Floats]:
        """The logarithm of the penalised misfit, and its gradient."""
        offsets = (self.shapes @ flat.reshape(self.directions.shape))[:, :, None] - self.bends
        terms = np.abs(offsets).reshape(len(offsets), -1) * self.roots
        shared = self.span.T @ terms
        gram = stiffened(terms.T @ terms - shared.T @ shared, 0)
        coefficients = cho_solve(cho_factor(gram), terms.T @ self.rest)
        self.residuals = self.rest - terms @ coefficients + self.span @ (shared @ coefficients)
        loss = self.misfit + STIFFNESS * (coefficients**2).sum() + 1e-30
        pulls = ((self.residuals * self.roots) @ coefficients.T).reshape(offsets.shape)
        slopes = np.einsum("npm,npm->np", pulls, np.sign(offsets))
        return np.log(loss), (-2 / loss * self.shapes.T @ slopes).ravel()


def _shapes(model: Ridges, first: Floats, weights: Floats) -> Floats:
    """The combinations of φ of which directions are made: for each axis, orthonormal ones."""
    columns = []
    centred = (first - weights @ first) * np.sqrt(weights)[:, None]
    for axis in range(model.n_features):
        own: Indices = model.n_features + np.flatnonzero(model.axes == axis)
        own = np.r_[axis, own[CURVE_KNOTS] if CURVED and len(own) == len(AXIS_KNOTS) else own[:0]]
        triangle = np.linalg.qr(centred[:, own], mode="r")
        column = np.zeros((first.shape[1], len(own)))
        if np.abs(np.diag(triangle)).min() > 1e-6:
            column[own] = np.linalg.inv(triangle) * np.r_[1, 0.7, 0.4, 0.3][: len(own)]
        columns.append(column)
    return np.hstack(columns)
