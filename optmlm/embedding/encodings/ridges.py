"""A `Surrogate`, which is a sum of piecewise-linear functions of an input or of a ridge:

    ŷ(x) = a + Σ_j f_j(x_j) + Σ_p g_p(t_p),        t_p = Σ_j h_pj(x_j).

The f_j and h_pj are linear in the fills of input j, and each g_p in those of its ridge. A category
adds to each sum through its indicators. The ends of a ridge are its exact least and greatest values
over the inputs' ranges.
"""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats
from optmlm.embedding.bounds import Domain
from optmlm.embedding.encodings.base import Focus, LinearEncoding, Prediction
from optmlm.embedding.encodings.piecewise import add_segments, breakpoints_between
from optmlm.embedding.features import FeatureSpace
from optmlm.embedding.milp import Affine, Milp, dot
from optmlm.estimator.base import fitted_of
from optmlm.surrogate import Surrogate
from optmlm.surrogate.refinement import Refinement

NEGLIGIBLE = 1e-9
LEAST_SPREAD = 0.01
"""In deviations, for data without noise."""


@dataclass(frozen=True, eq=False)
class RidgeEncoding(LinearEncoding):
    surrogate: Surrogate
    """A copy of the user's, with the present pieces."""
    space: FeatureSpace
    labels: Prediction[list[Any]]
    scale: Floats
    model_name: str
    refinement: Refinement | None = None

    name, exact = "ridges", False

    @classmethod
    def of(cls, model: Any) -> Self | None:
        if not isinstance(model, Surrogate):
            return None
        fitted = fitted_of(model)
        labels = Prediction(fitted.target_names, fitted.target_names)
        space = FeatureSpace.of(fitted.training)
        return cls(copy(model), space, labels, fitted.training.scale, fitted.follows)

    def formulate(self, milp: Milp, x: Affine, domain: Domain, row: int) -> Prediction[Affine]:
        rows, fitted = domain.rows, self.surrogate.fitted_
        function, training, n = fitted.function, fitted.training, len(rows.numbers)
        axes = [training.axes[j] for j in rows.numbers]
        origin, width = training.origin[axes], training.width[axes]
        lower, upper = ((side[row, :n] - origin) / width for side in (domain.lower, domain.upper))

        # The features at the lowest corner, with no category, and what each category adds to them.
        options = np.eye(len(x) - n + 1, len(x) - n)
        points = np.c_[np.tile(domain.lower[row, :n], (len(options), 1)), options]
        z = training.scaled(rows.table(points, np.full(len(points), row)))
        owned = [training.preprocessor.origins == j for j in rows.categories]
        corner = np.where(np.any(owned, axis=0), 0, z[-1])

        # φ is its value at that corner, plus each variable times its row of `steps`.
        [at_corner] = function.along_axes(corner[None])
        reaches, steps, breakpoints = [], [np.zeros((0, len(at_corner)))], {}
        for name, axis, low, high in zip(rows.names, axes, lower, upper, strict=False):
            places = breakpoints[name] = breakpoints_between(low, high, function.knots_on(axis))
            along = np.tile(corner, (len(places), 1))
            along[:, axis] = places
            reaches.append(function.along_axes(along) - at_corner)
            steps.append(np.diff(reaches[-1], axis=0))
        for own, indicators in zip(owned, rows.indicators.values(), strict=True):
            added = z[indicators.start - n : indicators.stop - n] * own
            steps.append(np.pad(added, [(0, 0), (0, len(function.knots))]))
            allowed = domain.upper[row, indicators] > 0
            reaches.append(steps[-1][allowed] if allowed.any() else steps[-1])
        fills = add_segments(milp, "input", (x[:n] - origin) / width, breakpoints)
        variables, moves = Affine.joined([fills, x[n:]]), np.vstack(steps)

        directions, t_corner = function.directions, at_corner @ function.directions
        lowest = t_corner + sum((each @ directions).min(axis=0) for each in reaches)
        highest = t_corner + sum((each @ directions).max(axis=0) for each in reaches)
        first, second = np.split(function.coefficients[1:], [len(at_corner)])
        constants, rises = function.coefficients[0] + at_corner @ first, [moves @ first]
        by_ridge = {}
        for p, (low, high) in enumerate(zip(lowest, highest, strict=True)):
            bends = function.bends[own := function.ridges == p]
            places = by_ridge[p] = breakpoints_between(low, high, bends)
            heights = np.abs(places[:, None] - bends) @ second[own]
            constants = constants + heights[0]
            rises.append(np.diff(heights, axis=0))
        t = _sums(moves @ directions, variables) + t_corner
        variables = Affine.joined([variables, add_segments(milp, "ridge", t, by_ridge)])
        results = (_sums(np.vstack(rises), variables) + constants) * self.scale + training.centre
        return Prediction(results[: len(results) // 2], results[len(results) // 2 :])

    def predict(self, table: pd.DataFrame) -> Prediction[Floats]:
        return Prediction(*self.surrogate.fitted_.estimate(table))

    def followed(self, table: pd.DataFrame) -> Prediction[Floats]:
        values = self._followed(table) * self.scale + self.surrogate.fitted_.training.centre
        return Prediction(*np.hsplit(values, 2))

    def disagreement(self, table: pd.DataFrame) -> Floats:
        fitted = self.surrogate.fitted_
        theirs, ours = self._followed(table), fitted.inside(fitted.training.scaled(table))
        spreads = np.tile(np.maximum(np.hsplit(theirs, 2)[1], LEAST_SPREAD), 2)
        return np.asarray(np.abs(ours - theirs) / spreads)

    def refined(self, focus: Focus) -> Self:
        if not self.can_ask:
            return self
        fitted, surrogate = self.surrogate.fitted_, copy(self.surrogate)
        refinement = (self.refinement or Refinement.of(fitted)).around(
            self._followed, focus.candidates, focus.answers, focus.rivals
        )
        surrogate.fitted_ = replace(fitted, sharpened=refinement.pinned_ridges())
        return replace(self, surrogate=surrogate, refinement=refinement)

    def quantile_factors(self, levels: Any) -> Floats:
        return np.asarray(self.surrogate.fitted_.factors_at(levels))

    @property
    def can_ask(self) -> bool:  # type: ignore[override]
        return self.surrogate.estimator_ is not None

    @property
    def coded_features(self) -> list[int]:  # type: ignore[override]
        return list(self._followed.codes)

    @cached_property
    def _followed(self) -> Any:
        return self.surrogate.followed()


def _sums(weights: Floats, variables: Affine) -> Affine:
    """One for each column of weights."""
    return dot(np.where(np.abs(weights) > NEGLIGIBLE, weights, 0).T, variables)
