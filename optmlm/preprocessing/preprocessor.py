"""The fitted map from a table's columns to an estimator's features."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats, Indices, require_usable
from optmlm._utils.records import saved_as
from optmlm.errors import InputError, alternatives
from optmlm.preprocessing.categories import codes_among, find_categories


@saved_as("preprocessor")
@dataclass(frozen=True)
class Preprocessor:
    """Numbers stay as they are, booleans become 0 and 1, and text becomes indicators."""

    n_features: int
    names: tuple[str, ...] | None
    categories: dict[int, list[str]]
    """The values of each text column, by its position."""

    @classmethod
    def fit(cls, X: Any) -> Self:
        if not isinstance(X, pd.DataFrame):
            return cls(_floats(X).shape[1], None, {})
        named = all(isinstance(name, str) for name in X.columns)
        return cls(X.shape[1], tuple(X.columns) if named else None, find_categories(X))

    def transform(self, X: Any) -> Floats:
        """The columns must be in the order of the fit."""
        table = pd.DataFrame(X).copy() if self.categories else _floats(X)
        if (width := table.shape[1]) != self.n_features:
            raise InputError(
                f"X has {width} features, but optmlm is expecting {self.n_features} features as "
                "input."
            )
        values = _floats(self._coded(table)) if self.categories else table
        require_usable(values, "X", self.names)
        if not self.categories:
            return values
        parts = [
            column == np.arange(len(self.categories[j])) if j in self.categories else column
            for j, column in enumerate(values.T[:, :, None])
        ]
        return np.hstack(parts, dtype=float)

    def codes(self, position: int, values: Any) -> Indices:
        """Each value's place among that column's categories, or -1 if it has none."""
        return codes_among(self.categories[position], values)

    @property
    def origins(self) -> Indices:
        """For each column that `transform` gives, the position of the one that it came from."""
        columns = range(self.n_features)
        return np.repeat(columns, [len(self.categories.get(j, [0])) for j in columns])

    def standardization(self, features: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Weighted means and standard deviations. The scale is 1 for a feature that is constant
        but for rounding, and for an indicator, where a rare category would otherwise dominate."""
        centre = np.average(features, axis=0, weights=weights)
        deviations = np.sqrt(np.average((features - centre) ** 2, axis=0, weights=weights))
        low, high = features.min(axis=0), features.max(axis=0)
        constant = high - low <= 4 * np.finfo(float).eps * np.maximum(-low, high)
        indicator = np.isin(self.origins, list(self.categories))
        return centre, np.where(constant | indicator | (deviations == 0), 1.0, deviations)

    def one_row(self, x: Any) -> Any:
        """A table of one row, from a vector, a Series, a mapping or such a table."""
        names = self.names
        if isinstance(x, pd.Series) and names and not pd.api.types.is_integer_dtype(x.index):
            x = x.to_dict()
        if isinstance(x, Mapping):
            if names is None:
                raise InputError("This model was fitted without feature names. Pass a vector.")
            if missing := [name for name in names if name not in x]:
                raise InputError(f"The query has no value for feature {missing[0]!r}.")
            x = [x[name] for name in names]
        row = x if isinstance(x, pd.DataFrame) else np.atleast_2d(np.asarray(x, dtype=object))
        if row.shape != (1, self.n_features):
            raise InputError(
                f"A problem is one query of {self.n_features} features, not an array of "
                f"shape {np.shape(x)}."
            )
        return pd.DataFrame(row, columns=names) if names and isinstance(row, np.ndarray) else row

    def _coded(self, table: Any) -> pd.DataFrame:
        for j, known in self.categories.items():
            column = table.iloc[:, j]
            codes = self.codes(j, column)
            if (codes < 0).any():
                row = int(codes.argmin())
                advice = f" Use {alternatives(known)}." if 0 < len(known) <= 12 else ""
                raise InputError(
                    f"X, row {row}, column {column.name!r}: {column.iloc[row]!r} is not a category "
                    f"of the training data.{advice}"
                )
            table.isetitem(j, codes)
        return table


def _floats(X: Any) -> Floats:
    """A table of real numbers needs no scikit-learn, which is slow to load."""
    if (isinstance(X, pd.DataFrame) or type(X) is np.ndarray) and X.ndim == 2 and X.size:
        types = set(X.dtypes) if isinstance(X, pd.DataFrame) else {X.dtype}
        if all(isinstance(t, np.dtype) and t.kind in "biuf" for t in types):
            return np.asarray(X, dtype=float)
    from sklearn.utils import check_array

    return np.asarray(check_array(X, dtype=float, ensure_all_finite=False, input_name="X"))
