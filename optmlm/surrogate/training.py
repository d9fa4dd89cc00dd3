"""A surrogate's training table, checked, with each column described."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats
from optmlm.errors import InputError
from optmlm.mlm.validation import read_classes, read_targets
from optmlm.preprocessing import Preprocessor
from optmlm.preprocessing.cells import as_table
from optmlm.preprocessing.columns import Number
from optmlm.surrogate.fitted import Input, TrainingRows

MOST_FEATURES, MOST_CLASSES = 300, 30


def holds_classes(y: Any) -> bool:
    """Whether y is one column of text, booleans or categories."""
    y = y if isinstance(y, pd.Series | pd.DataFrame | pd.Categorical) else np.asarray(y, object)
    if y.ndim == 0 or y.shape[1:] not in ((), (1,)):
        return False
    cells = pd.DataFrame(y).iloc[:, 0]
    kind = pd.api.types.infer_dtype(cells)
    return kind in ("categorical", "boolean") or any(isinstance(each, str) for each in cells)


def numbers_of(estimator: Any, y: Any, features: Floats) -> tuple[Floats, list[str]]:
    try:
        return read_targets(estimator, y, features)
    except ValueError as error:
        if isinstance(error, InputError) or "convert string" not in str(error):
            raise
        raise InputError(
            f"This Surrogate follows a regressor, and y holds text ({error}). For classes, give "
            "one column of them, with a classifier or with no estimator."
        ) from error


def class_labels(estimator: Any, y: Any, features: Floats) -> tuple[Any, list[str]]:
    """Each row's class, and the column's name."""
    classes, codes, names = read_classes(estimator, y, features)
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"y has {len(classes):,} classes, and a Surrogate takes {MOST_CLASSES}. Group them, "
            "or if y is a quantity, give it as numbers."
        )
    return classes[codes], names


def indicators(labels: Any, classes: Any) -> Floats:
    """A column for each of a fitted classifier's classes."""
    if np.ndim(classes[0]) or not 2 <= len(classes) <= MOST_CLASSES:
        raise InputError(
            f"A Surrogate follows one column of 2 to {MOST_CLASSES} classes, and the classifier "
            f"has {len(classes)} class(es) or columns."
        )
    found = np.array(labels, object)[:, None] == np.array(classes, object)
    if not found.any(axis=1).all():
        row = int(found.any(axis=1).argmin())
        raise InputError(
            f"y, row {row}: {labels.tolist()[row]!r} is none of the classifier's classes, "
            f"{classes.tolist()}."
        )
    return np.asarray(found, float)


def training_rows(preprocessor: Preprocessor, X: Any, targets: Floats) -> TrainingRows:
    if len(targets) < 2:
        raise InputError("A Surrogate needs two rows or more to judge its errors, not 1 sample.")
    if (n_features := len(preprocessor.origins)) > MOST_FEATURES:
        raise InputError(
            f"X has {n_features:,} features, with each value of a text column counted, and a "
            f"Surrogate takes {MOST_FEATURES}. Leave columns out, or group their values."
        )
    table, inputs = pd.DataFrame(as_table(X)).copy(), []
    for position, (name, cells) in enumerate(table.items()):
        column, texts = preprocessor.columns[position], preprocessor.categories.get(position, ())
        described = Input(str(name), column.kind, categories=tuple(texts))
        if type(column) is Number:
            numbers = column.read(cells)
            lower, upper = float(np.nanmin(numbers)), float(np.nanmax(numbers))
            described = replace(
                described, lower=lower, upper=upper, whole=not (numbers % 1 > 0).any()
            )
        inputs.append(described)
    return TrainingRows(preprocessor, inputs, table, targets)
