"""A surrogate of a regressor: its results, and how they are held to the followed model's."""

import warnings
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats, Indices
from optmlm.embedding.bounds import Domain
from optmlm.embedding.encodings.base import Focus, MilpEncoding, Prediction
from optmlm.embedding.encodings.links import Bounded
from optmlm.embedding.encodings.ridges.rows import add_quantiles, add_ridges
from optmlm.embedding.milp import Affine, Milp
from optmlm.embedding.source import Source
from optmlm.embedding.tabulation.boxes import Boxes
from optmlm.embedding.tabulation.cells import Ask, Tabulation
from optmlm.embedding.tabulation.sampling import at_kinks, on_a_grid
from optmlm.errors import CalibrationWarning
from optmlm.surrogate import Surrogate
from optmlm.surrogate.fitted import deviations
from optmlm.surrogate.fitting.refinement import Refinement
from optmlm.surrogate.ridges import Ridges

Layer = Callable[[Floats], Floats]
"""From scaled features to units, at whose zeros the results bend."""

LEAST_SPREAD, LEAST_STEP = 0.01, 1e-7
"""In deviations, for data without noise."""


@dataclass(frozen=True, eq=False)
class RidgeEncoding(MilpEncoding):
    surrogate: Surrogate
    """A copy of the user's, with the present pieces."""
    refinement: Refinement | None = None

    name, imitates = "ridges", True

    @classmethod
    def of(cls, source: Source, domain: Domain) -> Self | None:
        if not isinstance(source.model, Surrogate) or source.plain.classes:
            return None
        names, training = source.model.target_names_, source.model.fitted_.training
        scale = deviations(training.usual_targets)
        return cls(source, Prediction(names, names), scale, copy(source.model))

    def formulate(self, milp: Milp, x: Affine, domain: Domain) -> Prediction[Affine]:
        found, training = self._add_rows(milp, x, domain), self.surrogate.fitted_.training
        names, zeros = self.offered.outputs or [], np.zeros((1, len(self.output_scale)))

        def at(factors: Floats, labels: list[str], limited: bool = True) -> Affine:
            return add_quantiles(milp, found, training, factors, domain.rows.keys(labels), limited)

        parts = {"outputs": at(zeros, names)}
        if "spread" in self.in_use and training.links:
            above = at(zeros + 1, [f"{name} and spread" for name in names], limited=False)
            parts["spread"] = above - at(zeros, [f"{name} unlimited" for name in names], False)
        elif "spread" in self.in_use:
            places = np.hsplit(np.arange(len(found.values)).reshape(found.lower.shape), 2)[
                1
            ].ravel()
            parts["spread"] = found.values[places] * np.resize(training.scale, len(places))
        if self.levels:
            parts["quantiles"] = at(self._factors, self.offered.quantiles or [])
        return Prediction(**parts)

    def own_cells(self, ask: Ask, boxes: Boxes, domain: Domain) -> Tabulation | None:
        if domain.rows.index is None or len(boxes.axes) > 1:
            return None

        def units(layer: Layer, points: Floats, rows: Indices) -> Floats:
            return layer(self.surrogate.fitted_.training.scaled(domain.rows.table(points, rows)))

        layers = [partial(units, layer) for layer in self._layers()]
        return at_kinks(ask, boxes, layers) if len(boxes.axes) else on_a_grid(ask, boxes)

    def _layers(self) -> list[Layer]:
        f, training = self._function, self.surrogate.fitted_.training

        def past_the_links(z: Floats) -> Floats:
            sums, spreads = np.hsplit(f(z) * training.scale + training.centre, 2)
            factors = np.vstack([np.tile([[0], [1]], sums.shape[1]), self._factors])
            shifted = sums[:, None] + factors * spreads[:, None]
            gaps = (shifted[:, :, [j]] - training.link_bends(j) for j in range(sums.shape[1]))
            return np.dstack(list(gaps)).reshape(len(z), -1)

        return [
            *(lambda z, w=warp: z[:, [w.column]] - w.heights for warp in training.warps),
            lambda z: z[:, f.axes] - f.knots,
            lambda z: (f.along_axes(z) @ f.directions)[:, f.ridges] - f.bends,
            *[past_the_links] * training.is_linked,
        ]

    def _add_rows(self, milp: Milp, x: Affine, domain: Domain) -> Bounded:
        return add_ridges(milp, self._function, self.surrogate.fitted_.training, x, domain)

    def predict(self, table: pd.DataFrame) -> Prediction[Floats]:
        return self._results(self.surrogate.fitted_.scaled_values(table))

    def followed(self, table: pd.DataFrame) -> Prediction[Floats]:
        if self._uses_spread:
            return self._results(self._followed(table))
        return Prediction(self._followed.predictions(table))

    def _results(self, values: Floats) -> Prediction[Floats]:
        training = self.surrogate.fitted_.training
        quantiles = training.quantiles(values, self._factors).reshape(len(values), -1)
        means, spreads = training.estimates(values)
        return Prediction(means, spreads, quantiles=quantiles if self.levels else None)

    def quantiles(self, table: pd.DataFrame, levels: Sequence[float]) -> Floats:
        """A refinement neglects a spread that is not in use, so the followed model gives that."""
        fitted = self.surrogate.fitted_
        means, spreads = np.hsplit(fitted.scaled_values(table), 2)
        if self.refinement and not self._uses_spread:
            spreads = np.hsplit(self._followed(table), 2)[1]
        return np.asarray(
            fitted.training.quantiles(np.c_[means, spreads], fitted.factors_at(levels))
        )

    def quantile_factors(self, level: float) -> Floats | None:
        factors = self.surrogate.fitted_.factors_at(level)
        return None if self.surrogate.fitted_.training.is_linked else np.asarray(factors)

    def disagreement(self, table: pd.DataFrame, monotonicity: Floats) -> Floats:
        fitted = self.surrogate.fitted_
        theirs, ours = self._followed(table), fitted.inside(fitted.training.scaled(table))
        spreads = np.tile(np.maximum(np.hsplit(theirs, 2)[1], LEAST_SPREAD), 2)
        return np.asarray((ours - theirs) / spreads @ self._makeup.T)

    def refined(self, focus: Focus) -> Self:
        fitted, pushes = self.surrogate.fitted_, self._pushes(focus.monotonicity)
        if not self.can_ask or (fitted.is_straight and not self._uses_spread):
            return self
        refinement = (self.refinement or Refinement.of(fitted, pushes)).around(
            self._followed, focus.candidates, focus.answers, focus.rivals
        )
        return replace(self._holding(refinement.pinned_ridges()), refinement=refinement)

    def corrected(self, table: pd.DataFrame, monotonicity: Floats, margin: float) -> Self:
        ridges, pushes = self.surrogate.fitted_.inside, self._pushes(monotonicity)
        excess, signs = self._excess(table), np.nan_to_num(pushes)
        harm = np.maximum((signs * excess).mean(axis=0), 0)
        steps = signs * (harm + margin * (np.abs(excess).mean(axis=0) + LEAST_STEP))
        coefficients = ridges.coefficients.copy()
        coefficients[0] -= np.where(np.isnan(pushes), excess.mean(axis=0), steps)
        return self._holding(replace(ridges, coefficients=coefficients))

    def _excess(self, table: pd.DataFrame) -> Floats:
        fitted = self.surrogate.fitted_
        return np.asarray(fitted.inside(fitted.training.scaled(table)) - self._followed(table))

    def _pushes(self, monotonicity: Floats) -> Floats:
        """The user's model's monotonicity in each of the ridges' functions."""
        pulls = np.where(self._makeup, monotonicity[:, :, None] * self._makeup, 0)
        up, down = (~(sign * pulls <= 0).all(axis=(0, 1)) for sign in (1, -1))
        return np.where(up & down, np.nan, 1.0 * up - down)

    @cached_property
    def _makeup(self) -> Floats:
        """(results, the ridges' functions): the weight of each in each, before any link."""
        same, none = np.eye(len(self.output_scale)), np.diag(self.output_scale * 0)
        quantiles = [np.c_[same, np.diag(each)] for each in self._factors]
        spread = [np.c_[none, same]] * ("spread" in self.in_use)
        return np.vstack([np.c_[same, none], *spread, *quantiles])

    def _holding(self, ridges: Ridges) -> Self:
        surrogate = copy(self.surrogate)
        surrogate.fitted_ = replace(surrogate.fitted_, sharpened=ridges)
        return replace(self, surrogate=surrogate)

    @property
    def _uses_spread(self) -> bool:
        return "spread" in self.in_use or bool(self.levels)

    @property
    def _function(self) -> Ridges:
        """Without the knots that only make the spread climb, unless that is used."""
        fitted = self.surrogate.fitted_
        return fitted.function if self._uses_spread else fitted.inside

    @cached_property
    def _factors(self) -> Floats:
        """(levels, targets). `quantile_factors` has warned of a level that is not supported."""
        with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
            return np.asarray(self.surrogate.fitted_.factors_at(self.levels))

    @property
    def model_name(self) -> str:
        return str(self.surrogate.fitted_.follows)

    @property
    def can_ask(self) -> bool:
        return self.surrogate.estimator_ is not None

    @property
    def coded_features(self) -> list[int]:
        return list(self._followed.codes)

    @cached_property
    def _followed(self) -> Any:
        return self.surrogate.followed()
