"""A `Surrogate`, which is a sum of piecewise-linear functions of an input or of a ridge:

    ŷ(x) = a + Σ_j f_j(x_j) + Σ_p g_p(t_p),        t_p = Σ_j h_pj(x_j).

The f_j and h_pj are linear in the fills of input j, and each g_p in those of its ridge. A category
adds to each sum through its indicators. The ends of a ridge are its exact least and greatest values
over the inputs' ranges.

For a classifier, such a sum is each class's score s_k, and p_k = max(s_k − τ, 0) with Σ_k p_k = 1.
A binary for each class says which of the two terms is the greater.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats, Indices
from optmlm.embedding.bounds import Domain
from optmlm.embedding.encodings.base import Focus, MilpEncoding, Prediction, each_row
from optmlm.embedding.encodings.links import MARGIN, Bounded, add_predicted
from optmlm.embedding.encodings.piecewise import add_segments, breakpoints_between
from optmlm.embedding.features import InputRows
from optmlm.embedding.milp import Affine, Milp, dot, sums
from optmlm.embedding.source import Source
from optmlm.embedding.tabulation.boxes import Boxes
from optmlm.embedding.tabulation.cells import Ask, Tabulation
from optmlm.embedding.tabulation.sampling import at_kinks, on_a_grid
from optmlm.surrogate import Surrogate
from optmlm.surrogate.classes import leads, projected, spreads_of, threshold
from optmlm.surrogate.refinement import Refinement

Layer = Callable[[Floats], Floats]
"""From scaled features to units, at whose zeros the results bend."""

NEGLIGIBLE = 1e-9
LEAST_SPREAD = 0.01
"""In deviations, for data without noise."""
CLOSE_CALL = 0.01
"""A class that leads by less decides where the answer lies."""
FIRST_STEP, LONGEST_STEP, SHARE_OF_LAG = 2e-3, 0.03, 0.1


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
        names, scale = source.model.target_names_, source.model.fitted_.training.scale
        own = scale[: len(names)], copy(source.model)
        return cls(source, Prediction(names, names), *own, in_use=("outputs", "spread"))

    def formulate(self, milp: Milp, x: Affine, domain: Domain) -> Prediction[Affine]:
        found, training = self._add_rows(milp, x, domain), self.surrogate.fitted_.training
        scale, centre = (np.tile(each, len(found.lower)) for each in (self.scale, training.centre))
        results = found.values * scale + centre
        places = np.hsplit(np.arange(len(results)).reshape(found.lower.shape), 2)
        return Prediction(*(results[each.ravel()] for each in places))

    def own_cells(self, ask: Ask, boxes: Boxes, domain: Domain) -> Tabulation | None:
        if domain.rows.index is None or len(boxes.axes) > 1:
            return None

        def units(layer: Layer, points: Floats, rows: Indices) -> Floats:
            return layer(self.surrogate.fitted_.training.scaled(domain.rows.table(points, rows)))

        layers = [partial(units, layer) for layer in self._layers()]
        return at_kinks(ask, boxes, layers) if len(boxes.axes) else on_a_grid(ask, boxes)

    def _layers(self) -> list[Layer]:
        f = self.surrogate.fitted_.function
        return [
            lambda z: z[:, f.axes] - f.knots,
            lambda z: (f.along_axes(z) @ f.directions)[:, f.ridges] - f.bends,
        ]

    def _add_rows(self, milp: Milp, x: Affine, domain: Domain) -> Bounded:
        found = [self._add_row(milp, own, domain, row) for row, own in each_row(milp, x, domain)]
        values, lower, upper = zip(*found, strict=True)
        return Bounded(Affine.joined(values), np.array(lower), np.array(upper))

    def _add_row(
        self, milp: Milp, x: Affine, domain: Domain, row: int
    ) -> tuple[Affine, Floats, Floats]:
        """The function's values, and bounds on them."""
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
        by_ridge, terms = {}, [constants[None], *(each @ first for each in reaches)]
        for p, (low, high) in enumerate(zip(lowest, highest, strict=True)):
            bends = function.bends[own := function.ridges == p]
            places = by_ridge[p] = breakpoints_between(low, high, bends)
            heights = np.abs(places[:, None] - bends) @ second[own]
            constants = constants + heights[0]
            rises.append(np.diff(heights, axis=0))
            terms.append(heights)
        t = _sums(moves @ directions, variables) + t_corner
        variables = Affine.joined([variables, add_segments(milp, "ridge", t, by_ridge)])
        least, most = np.sum([(each.min(axis=0), each.max(axis=0)) for each in terms], axis=0)
        return _sums(np.vstack(rises), variables) + constants, least, most

    def predict(self, table: pd.DataFrame) -> Prediction[Floats]:
        return Prediction(*self.surrogate.fitted_.estimate(table))

    def followed(self, table: pd.DataFrame) -> Prediction[Floats]:
        values = self._followed(table) * self.scale + self.surrogate.fitted_.training.centre
        return Prediction(*np.hsplit(values, 2))

    def disagreement(self, table: pd.DataFrame, monotonicity: Floats) -> Floats:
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

    def quantile_factors(self, levels: Any, table: pd.DataFrame) -> Floats:
        return np.asarray(self.surrogate.fitted_.factors_at(levels))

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


@dataclass(frozen=True, eq=False)
class ClassRidgeEncoding(RidgeEncoding):
    step: float = FIRST_STEP
    """The least by which the offsets move when a class is next claimed wrongly."""

    @classmethod
    def of(cls, source: Source, domain: Domain) -> Self | None:
        if not (isinstance(source.model, Surrogate) and (classes := source.plain.classes)):
            return None
        offered = Prediction(probabilities=classes, predicted=classes)
        return cls(source, offered, np.ones(0), copy(source.model), in_use=())

    def formulate(self, milp: Milp, x: Affine, domain: Domain) -> Prediction[Affine]:
        scores, rows, parts = self._add_rows(milp, x, domain), domain.rows, {}
        classes, offsets = self.offered.predicted or [], self.surrogate.fitted_.offsets
        if "probabilities" in self.in_use:
            parts["probabilities"] = _add_projection(milp, scores, rows, classes)
        if "predicted" in self.in_use:
            values = scores.values + np.tile(offsets, len(rows))
            shifted = Bounded(values, scores.lower + offsets, scores.upper + offsets)
            parts["predicted"] = add_predicted(milp, shifted, rows, classes, ties=False)
        return Prediction(**parts)

    def _layers(self) -> list[Layer]:
        fitted, layers = self.surrogate.fitted_, super()._layers()
        first, second = np.triu_indices(len(fitted.classes), 1)

        def gaps(offsets: Any, margins: list[float], z: Floats) -> Floats:
            scores = fitted.function(z) + offsets
            return np.hstack([scores[:, first] - scores[:, second] + each for each in margins])

        def surplus(z: Floats) -> Floats:
            """Below 0 where a class has a probability. It bends only where two scores cross."""
            scores = fitted.function(z)
            return np.asarray((scores[:, None] - scores[:, :, None]).clip(0).sum(axis=2) - 1)

        if "probabilities" in self.in_use:
            layers += [partial(gaps, 0, [0]), surplus]
        if "predicted" in self.in_use:
            layers.append(partial(gaps, fitted.offsets, [-MARGIN, MARGIN]))
        return layers

    def predict(self, table: pd.DataFrame) -> Prediction[Floats]:
        probabilities, places = self.surrogate.fitted_.classify(table)
        marks = np.eye(probabilities.shape[1])
        return Prediction(probabilities=probabilities, predicted=marks[places])

    def followed(self, table: pd.DataFrame) -> Prediction[Floats]:
        """Its scores are the probabilities with the classifier's own threshold taken off."""
        probabilities, predicted = self._followed(table), None
        if "predicted" in self.in_use:
            predicted = np.eye(probabilities.shape[1])[self._followed.predicted(table)]
        scores = probabilities + self.source.model.fitted_.offsets
        return Prediction(None, None, probabilities, scores, predicted)

    def disagreement(self, table: pd.DataFrame, monotonicity: Floats) -> Floats:
        """A class counts as a whole spread if the user's model gains by its being wrong, and by its
        probability if that decides where the answer lies."""
        fitted = self.surrogate.fitted_
        scores, probabilities = (
            fitted.function(fitted.training.scaled(table)),
            self._followed(table),
        )
        misses = np.abs(projected(scores) - probabilities) / spreads_of(probabilities)
        matters = (np.abs(leads(scores + fitted.offsets)) < CLOSE_CALL) & (
            self._followed.has_probabilities
        )
        classes = np.maximum(misses * matters, np.abs(self._false_claims(table, monotonicity)))
        return self.joined(Prediction(probabilities=misses, predicted=classes), len(table))

    def refined(self, focus: Focus) -> Self:
        """Pins alone would bring the boundary between two classes ever nearer to the classifier's,
        and perhaps always from the wrong side. So a class that was claimed wrongly is set back."""
        refined = super().refined(focus)
        if not (self.can_ask and len(focus.answers)):
            return refined
        if not (claims := self._false_claims(focus.answers, focus.monotonicity)).any():
            return refined
        lags = np.abs(leads(self._followed(focus.answers)))[claims != 0]
        least, fitted = SHARE_OF_LAG * float(np.median(lags)), refined.surrogate.fitted_
        step = max(self.step, least)
        offsets = fitted.offsets - step * np.sign(claims.sum(axis=0))
        refined.surrogate.fitted_ = replace(fitted, offsets=offsets)
        return replace(refined, step=min(2 * step, max(2 * least, LONGEST_STEP)))

    def _false_claims(self, table: pd.DataFrame, monotonicity: Floats) -> Floats:
        """1 where only the surrogate predicts a class, and −1 where only the classifier does, if
        the user's model may gain by that."""
        ours: Any = self.predict(table).predicted
        if "predicted" not in self.in_use:
            return np.zeros_like(ours)
        errors = ours - np.eye(ours.shape[1])[self._followed.predicted(table)]
        wanted = np.resize(monotonicity[:, -ours.shape[1] :], ours.shape)
        return np.where(errors * wanted <= 0, 0, errors)


def _add_projection(milp: Milp, scores: Bounded, rows: InputRows, classes: list[Any]) -> Affine:
    """τ rises with each score, so the scores' bounds give its own."""
    s, shape, keys = scores.values, scores.lower.shape, list(rows.keys(classes))
    least, most = threshold(scores.lower), threshold(scores.upper)
    owners = np.arange(len(rows)).repeat(len(classes))
    above, below = (scores.upper - least).clip(0, 1).ravel(), (most - scores.lower).clip(0).ravel()

    def scores_at(x: Floats) -> Floats:
        return s(x).reshape(shape)

    ends = least[:, 0], most[:, 0]
    level = milp.variables(
        "threshold", rows.labels, len(rows), lambda x: threshold(scores_at(x))[:, 0], ends
    )
    p = milp.variables("share", keys, len(s), lambda x: projected(scores_at(x)).ravel())
    possible = milp.variables(
        "possible", keys, len(s), lambda x: p(x) > 0, (0, above > 0), binary=True
    )
    excess = s - level[owners]
    milp.equal("sum_to_one", rows.labels, sums(owners, len(rows), p), 1)
    milp.at_most("share_covers_excess", keys, excess, p)
    milp.at_most("share_is_excess", keys, p, excess + (1 - possible) * below)
    milp.at_most("share_is_zero", keys, p, possible * above)
    return p


def _sums(weights: Floats, variables: Affine) -> Affine:
    """One for each column of weights."""
    return dot(np.where(np.abs(weights) > NEGLIGIBLE, weights, 0).T, variables)
