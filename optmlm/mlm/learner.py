"""What the two MLM estimators share."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, Self

import pandas as pd
from numpy.typing import ArrayLike

from optmlm._utils.arrays import Floats
from optmlm.estimator.face import Estimator, FromFitted, fitted_of
from optmlm.mlm.fitting.recipe import Recipe
from optmlm.mlm.prediction.reasons import Reasons, reasons_for_class


class DistanceLearner(Estimator):
    distance_map_, smoothing_ = FromFitted(), FromFitted()
    n_references_, reference_indices_ = FromFitted(), FromFitted()
    search_counts_, search_errors_ = FromFitted(), FromFitted()

    @classmethod
    def accurate(cls, **overrides: Any) -> Self:
        """An estimator with our most accurate settings, which needs no tuning.

        Any argument of the constructor may be given by name, and overrides them.
        """
        return cls(**{"metric": "adaptive", "smoothing": "auto"} | overrides)

    @property
    def feature_weights_(self) -> pd.Series:
        """Each column's share of the distance between standardized rows, by name."""
        fitted = fitted_of(self)
        return pd.Series(fitted.feature_weights(), fitted.preprocessor.names, name="weight")

    def estimate_distances(self, X: ArrayLike) -> Floats:
        """The estimated output distances d, of shape (rows, groups, anchors)."""
        return self._fitted_for(X).distances(X)

    def why(self, x: ArrayLike | Mapping[str, Any]) -> Reasons:
        """What each column adds to one query's prediction, and the training rows that count most.

        For a classifier, the prediction is the probability of the most probable class.
        """
        row = fitted_of(self).preprocessor.one_row(x)
        return self._reasons(row)

    def _reasons(self, row: Any) -> Reasons:
        return reasons_for_class(self._fitted_for(row), row)

    def _recipe(self) -> Recipe:
        return Recipe(*(getattr(self, field.name) for field in fields(Recipe)))
