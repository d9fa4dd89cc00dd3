"""Asking the user's own model and steps about a table. These objects can be pickled."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats, Indices
from optmlm.embedding.features import Feature
from optmlm.embedding.readers.reading import NativeCategories, codes_of, dense


@dataclass(frozen=True, eq=False)
class Calls:
    model: Any
    steps: list[Any]
    features: list[Feature] | None
    classes: list[Any] | None
    native: Callable[[Any], Any] | None
    """What stands for scikit-learn's methods, if the model has none."""

    def transform(self, table: pd.DataFrame) -> Floats:
        return dense(self._through(self.steps, table))

    def ask(self, table: pd.DataFrame) -> Floats:
        if self.native:
            steps = [step for step in self.steps if not isinstance(step, NativeCategories)]
            answers = dense(self.native(self._through(steps, table))).reshape(len(table), -1)
            is_binary = self.classes is not None and answers.shape[1] == 1
            return np.hstack([1 - answers, answers]) if is_binary else answers
        if self.classes is None:
            return dense(self.model.predict(self._as_fitted(table))).reshape(len(table), -1)
        if hasattr(self.model, "predict_proba"):
            return dense(self.model.predict_proba(self._as_fitted(table)))
        return np.eye(len(self.classes))[self.classify(table)]

    def classify(self, table: pd.DataFrame) -> Indices:
        if self.native:
            return np.asarray(self.ask(table).argmax(axis=1))
        predicted = np.reshape(self.model.predict(self._as_fitted(table)), (len(table), -1))
        if predicted.shape[1] > 1:  # XGBoost's indicators, from a softmax over two classes
            return np.asarray(predicted.argmax(axis=1))
        return np.asarray(pd.Index(self.classes).get_indexer(predicted[:, 0]))

    def _through(self, steps: list[Any], table: pd.DataFrame) -> Any:
        values = self._as_fitted(table)
        for step in steps:
            values = step.transform(values)
        return values

    def _as_fitted(self, table: pd.DataFrame) -> Any:
        """The table in the form that the model knows. It is a copy: a step may work in place."""
        table, is_hashed = table.copy(), False
        for j, feature in enumerate(self.features or ()):
            cells = table.iloc[:, j]
            if feature.categorical and feature.values:
                codes = codes_of(feature.values, cells)
                table.isetitem(j, pd.Categorical.from_codes(codes, pd.Index(feature.values)))
            elif feature.kind == "category" and not feature.values:
                is_hashed = True  # CatBoost takes the integer 3, and not 3.0
                if cells.dtype.kind == "f" and (cells % 1 == 0).all():
                    table.isetitem(j, cells.astype(int))
        is_named = table.columns.tolist() != list(range(table.shape[1]))
        if is_named or any(feature.categorical for feature in self.features or ()):
            return table
        return table.to_numpy(dtype=object if is_hashed else None, copy=True)
