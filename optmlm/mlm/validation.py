"""From what users pass to an estimator to arrays of usable floats."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_consistent_length, validate_data

from optmlm.arrays import Floats, require_usable
from optmlm.errors import InputError


def require_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be true or false, not {value!r}.")


def random_source(seed: Any) -> np.random.RandomState:
    try:
        return check_random_state(seed)
    except ValueError as error:
        raise InputError(
            f"random_state must be a seed from 0 to 2**32 - 1, not {seed!r}."
        ) from error


def feature_names(estimator: Any) -> list[str] | None:
    return list(estimator.feature_names_in_) if hasattr(estimator, "feature_names_in_") else None


def training_data(estimator: Any, X: Any, y: Any) -> tuple[Floats, Floats, list[str]]:
    """The features, the targets and the targets' names."""
    floats = {"dtype": float, "ensure_all_finite": False}
    features, targets = validate_data(
        estimator, X, y, validate_separately=(floats, floats | {"ensure_2d": False})
    )
    check_consistent_length(features, targets)
    names = _target_names(y, targets.size // len(targets))
    require_usable(features, "X", feature_names(estimator))
    require_usable(targets, "y", names)
    return features, targets, names


def _target_names(y: Any, n_targets: int) -> list[str]:
    if isinstance(y, pd.DataFrame):
        if y.columns.has_duplicates:
            raise InputError(f"y has two columns named {y.columns[y.columns.duplicated()][0]!r}.")
        return [str(name) for name in y.columns]
    if isinstance(y, pd.Series) and y.name is not None:
        return [str(y.name)]
    return ["prediction"] if n_targets == 1 else [f"prediction_{s}" for s in range(n_targets)]


def one_query(estimator: Any, x: Any) -> Any:
    """A table of one row, from a vector, a Series, a mapping or such a table."""
    names = feature_names(estimator)
    if isinstance(x, pd.Series) and names and not pd.api.types.is_integer_dtype(x.index):
        x = x.to_dict()
    if isinstance(x, Mapping):
        if names is None:
            raise InputError("This model was fitted without feature names. Pass a vector.")
        if missing := [name for name in names if name not in x]:
            raise InputError(f"The query has no value for feature {missing[0]!r}.")
        x = [x[name] for name in names]
    row = x if isinstance(x, pd.DataFrame) else np.atleast_2d(x)
    if row.shape != (1, estimator.n_features_in_):
        raise InputError(
            f"A problem is one query of {estimator.n_features_in_} features, not an array of "
            f"shape {np.shape(x)}."
        )
    return pd.DataFrame(row, columns=names) if names and isinstance(row, np.ndarray) else row
