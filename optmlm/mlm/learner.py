"""What the two MLM estimators share."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, Self

import pandas as pd
from numpy.typing import ArrayLike

from optmlm._utils.arrays import Floats
from optmlm._utils.display import listed, summary_html
from optmlm.estimator.base import Estimator, FromFitted, fitted_of
from optmlm.mlm.fitting.fit_settings import FitSettings
from optmlm.mlm.prediction.reasons import Reasons, reasons_for_class
from optmlm.preprocessing.columns import LeftOut


class DistanceLearner(Estimator):
    distance_map_, smoothing_ = FromFitted(), FromFitted()
    n_references_, reference_indices_ = FromFitted(), FromFitted()
    search_counts_, search_errors_ = FromFitted(), FromFitted()

    @classmethod
    def accurate(cls, **overrides: Any) -> Self:
        """Make an estimator with our most accurate settings, which need no tuning.

        They are `metric="adaptive"` and `smoothing="auto"`.

        Args:
            **overrides: Any of the constructor's arguments, by name. They override those settings.

        Returns:
            An estimator that is ready to fit.

        Examples:
            >>> from optmlm import MLMClassifier, MLMRegressor
            >>> MLMRegressor.accurate(bounds=(0, None))
            MLMRegressor(bounds=(0, None), metric='adaptive', smoothing='auto')
            >>> MLMClassifier.accurate(random_state=0)
            MLMClassifier(metric='adaptive', random_state=0, smoothing='auto')
        """
        return cls(**{"metric": "adaptive", "smoothing": "auto"} | overrides)

    @property
    def feature_weights_(self) -> pd.Series:
        """How much each column counts, as shares that add up to 1, by the column's name.

        For a regressor with the adaptive metric, it is the column's share of the change in the
        predictions when each column in turn is shuffled. Otherwise it is the column's share of the
        distance between standardized rows, which is the same for all unless the metric is learned.

        Examples:
            >>> from optmlm import MLMRegressor, datasets
            >>> houses = datasets.houses(100)
            >>> X, y = houses.drop(columns="price"), houses.price
            >>> MLMRegressor.accurate(random_state=0).fit(X, y).feature_weights_.idxmax()
            'area'
        """
        fitted = fitted_of(self)
        return pd.Series(fitted.feature_weights(), fitted.preprocessor.names, name="weight")

    def estimate_distances(self, X: ArrayLike) -> Floats:
        """Estimate the distances from which the predictions are made.

        Args:
            X: Rows with the training table's columns.

        Returns:
            For a regressor, each row's distances to the K references' outcomes, in an array of
                shape (rows, targets, K). The formulation "nlp" measures all targets together, so it
                gives (rows, 1, K). For a classifier the shape is (rows, 1, classes).

        Examples:
            >>> from optmlm import MLMRegressor, datasets
            >>> houses = datasets.houses(100)
            >>> X, y = houses.drop(columns="price"), houses.price
            >>> model = MLMRegressor(30, random_state=0).fit(X, y)
            >>> model.estimate_distances(X[:5]).shape
            (5, 1, 30)
        """
        return self._fitted_for(X).distances(X)

    def why(self, x: ArrayLike | Mapping[str, Any]) -> Reasons:
        """Explain one prediction, by what each column adds and by the training rows behind it.

        For a classifier, what is explained is the probability of the most probable class. The
        parts describe the model, and are not causal effects.

        Args:
            x: One row, as a Series, a list, or a dictionary by column name.

        Returns:
            The prediction, taken apart. Print it, or read its `contributions` and `rows`.

        Examples:
            This house is dear because it is large, although it is far from town:

            >>> from optmlm import MLMRegressor, datasets
            >>> houses = datasets.houses(100)
            >>> X, y = houses.drop(columns="price"), houses.price
            >>> model = MLMRegressor(30, random_state=0).fit(X, y)
            >>> reasons = model.why({"area": 200, "rooms": 4, "age": 40, "distance": 20})
            >>> reasons.contributions[["area", "distance"]].round(-1).to_dict()
            {'area': 70.0, 'distance': -70.0}
        """
        row = fitted_of(self).preprocessor.one_row(x)
        return self._reasons(row)

    def _fitted_html(self) -> str:
        preprocessor = self.fitted_.preprocessor
        facts = self._facts() | {
            "references": self.n_references_,
            "metric": self.metric,
            "smoothing": self.smoothing_,
        }
        described = [
            ("left out" if isinstance(column, LeftOut) else column.kind, column.n_gaps)
            for column in preprocessor.columns
        ]
        columns = pd.DataFrame(described, preprocessor.names, ["kind", "missing"])
        return summary_html(f"{type(self).__name__}, fitted", facts, {"Columns": columns})

    def _facts(self) -> dict[str, Any]:
        return {"target": listed(self.target_names_), "classes": listed(self.fitted_.classes)}

    def _reasons(self, row: Any) -> Reasons:
        return reasons_for_class(self._fitted_for(row), row)

    def _fit_settings(self) -> FitSettings:
        return FitSettings(*(getattr(self, field.name) for field in fields(FitSettings)))
