"""A surrogate of a classifier. The ridges give each class's score s_k, and p_k = max(s_k − τ, 0)
with Σ_k p_k = 1. A binary for each class says which of the two terms is the greater."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats
from optmlm.embedding.bounds import Domain
from optmlm.embedding.encodings.base import Focus, Prediction
from optmlm.embedding.encodings.links import MARGIN, Bounded, add_predicted
from optmlm.embedding.encodings.ridges.regressor import Layer, RidgeEncoding
from optmlm.embedding.features import InputRows
from optmlm.embedding.milp import Affine, Milp, sums
from optmlm.embedding.source import Source
from optmlm.surrogate import Surrogate
from optmlm.surrogate.classes import leads, projected, spreads_of, threshold

CLOSE_CALL = 0.01
"""A class that leads by less decides where the answer lies."""
FIRST_STEP, LONGEST_STEP, SHARE_OF_LAG = 2e-3, 0.03, 0.1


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
        misses = (projected(scores) - probabilities) / spreads_of(probabilities)
        matters = (np.abs(leads(scores + fitted.offsets)) < CLOSE_CALL) & (
            self._followed.has_probabilities
        )
        claims = self._false_claims(table, monotonicity)
        classes = np.where(
            claims != 0, claims * np.maximum(np.abs(misses * matters), 1), misses * matters
        )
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

    def _excess(self, table: pd.DataFrame) -> Floats:
        return np.asarray(self.predict(table).probabilities - self._followed(table))

    def _pushes(self, monotonicity: Floats) -> Floats:
        pushes = super()._pushes(monotonicity)
        # The probabilities sum to 1, so what raises one lowers the others.
        return np.where(pushes == 0, -np.sign(pushes.sum()), pushes)

    @cached_property
    def _makeup(self) -> Floats:
        return np.tile(np.eye(len(self.offered.predicted or ())), (len(self.labels.parts()), 1))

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
