"""From what users pass as X to usable floats. A DataFrame's text columns become indicators."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import validate_data

from optmlm.arrays import Floats, Indices, require_usable
from optmlm.errors import InputError, alternatives

MAX_CATEGORIES = 500


def feature_names(estimator: Any) -> list[str] | None:
    return list(estimator.feature_names_in_) if hasattr(estimator, "feature_names_in_") else None


def read_features(estimator: Any, X: Any, *, reset: bool) -> Floats:
    """With `reset`, also learn the columns' names and `categories_`: the values of each text
    column, by its position."""
    if reset:
        estimator.categories_ = _categories(X) if isinstance(X, pd.DataFrame) else {}
    categories = estimator.categories_
    if categories:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        X = _coded(X, categories)
    values: Floats = validate_data(estimator, X, reset=reset, dtype=float, ensure_all_finite=False)
    require_usable(values, "X", feature_names(estimator))
    if not categories:
        return values
    parts = [
        column[:, None] == np.arange(len(categories[j])) if j in categories else column[:, None]
        for j, column in enumerate(values.T)
    ]
    return np.hstack(parts, dtype=float)


def with_categories(X: Any) -> Any:
    """Text columns as categories, so that a subset of the rows knows the values that it lacks."""
    if not isinstance(X, pd.DataFrame):
        return X
    return X.astype({X.columns[j]: "category" for j in _categories(X)})


def origins(estimator: Any) -> Indices:
    """For each column that `read_features` gives, the position of the column that it came from."""
    columns = range(estimator.n_features_in_)
    return np.repeat(columns, [len(estimator.categories_.get(j, [0])) for j in columns])


def standardization(estimator: Any, features: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Weighted means and standard deviations. The scale is 1 for a feature that is constant but
    for rounding, and for an indicator, where a rare category would otherwise dominate."""
    centre = np.average(features, axis=0, weights=weights)
    deviations = np.sqrt(np.average((features - centre) ** 2, axis=0, weights=weights))
    low, high = features.min(axis=0), features.max(axis=0)
    constant = high - low <= 4 * np.finfo(float).eps * np.maximum(-low, high)
    indicator = np.isin(origins(estimator), list(estimator.categories_))
    return centre, np.where(constant | indicator | (deviations == 0), 1.0, deviations)


def _categories(X: pd.DataFrame) -> dict[int, list[str]]:
    found = {}
    for j, (name, column) in enumerate(X.items()):
        if column.dtype.kind in "mM":
            raise InputError(f"X, column {name!r} holds times. Turn them into numbers, like days.")
        if isinstance(column.dtype, pd.CategoricalDtype):
            found[j] = sorted(set(map(str, column.cat.categories)))
        elif pd.api.types.infer_dtype(column) == "string":
            if pd.to_numeric(column.astype(object), errors="coerce").notna().mean() > 0.5:
                raise InputError(
                    f"X, column {name!r} holds numbers as text. Convert it with pd.to_numeric, or "
                    "with astype('category') if they are codes."
                )
            found[j] = sorted(set(column.dropna()))
        if len(found.get(j, ())) > MAX_CATEGORIES:
            raise InputError(
                f"Column {name!r} has {len(found[j]):,} different texts, and the limit is "
                f"{MAX_CATEGORIES}. Leave it out, or group its values."
            )
    return found


def _coded(X: Any, categories: dict[int, list[str]]) -> pd.DataFrame:
    coded = pd.DataFrame(X).copy()
    for j, known in categories.items():
        column = coded.iloc[:, j]
        codes = np.where(column.isna(), -1, pd.Index(known).get_indexer(list(map(str, column))))
        for row in np.flatnonzero(codes < 0)[:1]:
            advice = f" Use {alternatives(known)}." if 0 < len(known) <= 12 else ""
            raise InputError(
                f"X, row {row}, column {column.name!r}: {column.iloc[row]!r} is not a category "
                f"of the training data.{advice}"
            )
        coded.isetitem(j, codes)
    return coded
