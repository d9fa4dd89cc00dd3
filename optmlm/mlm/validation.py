"""From what users pass to an estimator to arrays of usable floats."""

from collections.abc import Mapping
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from optmlm._utils.arrays import Floats, Indices, as_floats, is_number, require_usable, unmasked
from optmlm.errors import InputError
from optmlm.preprocessing.sentinels import warn_of_missing_codes


def random_source(seed: Any) -> np.random.RandomState:
    try:
        return check_random_state(seed)
    except ValueError as error:
        raise InputError(
            f"random_state must be a seed from 0 to 2**32 - 1, not {seed!r}."
        ) from error


def read_targets(estimator: Any, y: Any, features: Floats) -> tuple[Floats, list[str]]:
    """The targets, with one dimension or two, and their names."""
    _require_given(estimator, y)
    y = unmasked(y)
    targets = check_array(y, dtype=float, ensure_2d=False, ensure_all_finite=False, input_name="y")
    check_consistent_length(features, targets)
    names = _target_names(y, targets.size // len(targets))
    require_usable(targets, "y", names)
    warn_of_missing_codes(targets.reshape(len(targets), -1), "y", names)
    return targets, names


def read_classes(estimator: Any, y: Any, features: Floats) -> tuple[Any, Indices, list[str]]:
    """The classes, each row's position among them, and the label column's name."""
    _require_given(estimator, y)
    y = unmasked(y)
    mixed = isinstance(y, list | tuple) and len({isinstance(label, str) for label in y}) > 1
    labels = column_or_1d(np.array(y, object) if mixed else y, warn=True)  # or 1 would become "1"
    check_consistent_length(features, labels)
    if (missing := np.flatnonzero(pd.isna(labels))).size:
        raise InputError(f"y, row {missing[0]}: the label is missing (NaN or None).")
    if labels.dtype.kind == "f":
        require_usable(labels, "y")
        check_classification_targets(labels)
    try:
        classes, codes = np.unique(labels, return_inverse=True)
    except TypeError:  # labels of several types have no order, so keep that of the data
        codes, classes = pd.factorize(labels)
    return classes, codes, _target_names(y, 1)


def read_weights(sample_weight: Any, features: Floats) -> Floats:
    weights = as_floats(1 if sample_weight is None else unmasked(sample_weight), "sample_weight")
    weights = np.full(len(features), weights) if weights.ndim == 0 else weights
    if weights.shape != (len(features),):
        raise InputError(f"sample_weight has shape {weights.shape}, for {len(features)} rows.")
    require_usable(weights, "sample_weight")
    if (weights < 0).any():
        raise InputError(f"sample_weight, row {np.argmin(weights)}: a weight cannot be negative.")
    if not weights.any():
        raise InputError("Every sample weight is zero. At least one must be a non-zero number.")
    return weights


def read_groups(groups: Any, weights: Floats) -> Indices | None:
    """A number for each row's group, in a fixed random order, and -1 for a row of weight 0."""
    if groups is None:
        return None
    labels = np.asarray(unmasked(groups), dtype=object)
    if labels.shape not in (weights.shape, (len(weights), 1)):
        raise InputError(
            f"groups has shape {labels.shape}, for {len(weights)} rows. Give each row one label."
        )
    if (missing := np.flatnonzero(pd.isna(labels.ravel()) & (weights > 0))).size:
        raise InputError(f"groups, row {missing[0]}: the label is missing (NaN or None).")
    codes, distinct = pd.factorize(np.where(weights > 0, labels.ravel(), np.nan))
    if len(distinct) < 2:
        raise InputError("groups puts all rows in one group. To leave one out takes two or more.")
    return np.append(np.random.default_rng(0).permutation(len(distinct)), -1)[codes]


def read_class_weights(class_weight: Any, classes: Any, totals: Any) -> Floats:
    """A weight for each class. `totals` has the sum of each one's sample weights."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        shares = np.count_nonzero(totals) * totals / totals.sum()
        return np.divide(1, shares, out=np.zeros_like(shares), where=shares > 0)
    if not isinstance(class_weight, Mapping | pd.Series | None):
        raise InputError(
            f"class_weight must be 'balanced' or a weight by class, not {class_weight!r}."
        )
    given, labels = {} if class_weight is None else dict(class_weight), classes.tolist()
    # A fold may lack a class, so a strange key is taken for a slip only if a class has no weight.
    if (strange := given.keys() - labels) and set(labels) - given.keys():
        name = min(strange, key=str)
        raise InputError(
            f"class_weight names {name!r}, and the classes are {shorten(str(labels), 200)}."
        )
    for label, weight in given.items():
        if not (is_number(weight) and 0 <= weight < np.inf):
            raise InputError(f"class_weight[{label!r}] must be 0 or more, not {weight!r}.")
    weights = np.array([given.get(label, 1) for label in labels], dtype=float)
    if not weights @ totals:
        raise InputError("class_weight gives every row a weight of zero. Raise one class's.")
    return weights


def _require_given(estimator: Any, y: Any) -> None:
    if y is None:
        name = type(estimator).__name__
        raise InputError(f"{name} requires y to be passed, but the target y is None.")


def _target_names(y: Any, n_targets: int) -> list[str]:
    if isinstance(y, pd.DataFrame):
        if y.columns.has_duplicates:
            raise InputError(f"y has two columns named {y.columns[y.columns.duplicated()][0]!r}.")
        return [str(name) for name in y.columns]
    if isinstance(y, pd.Series) and y.name is not None:
        return [str(y.name)]
    return ["prediction"] if n_targets == 1 else [f"prediction_{s}" for s in range(n_targets)]
