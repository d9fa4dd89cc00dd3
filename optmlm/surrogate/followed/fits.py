"""The fits of the model that a surrogate follows: on all rows, and with some held out."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GroupKFold, KFold
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from optmlm._utils import progress
from optmlm._utils.arrays import Floats, Indices
from optmlm.errors import InputError
from optmlm.mlm import MLMRegressor
from optmlm.parallel import n_workers, run_tasks

FOLDS = 5


def is_estimator(model: Any) -> bool:
    usable = hasattr(model, "predict") and hasattr(model, "__sklearn_tags__")
    return usable and not isinstance(model, type)


def is_fitted(estimator: Any) -> bool:
    """scikit-learn counts a Gaussian process as fitted from the start, since it predicts its prior,
    and a Pipeline as fitted if its last step is."""
    if isinstance(estimator, Pipeline):
        *steps, last = (step for _, step in estimator.steps if step not in (None, "passthrough"))
        return all(map(_counts_as_fitted, steps)) and is_fitted(last)
    if not get_tags(estimator).requires_fit and not hasattr(estimator, "__sklearn_is_fitted__"):
        return any(name.endswith("_") for name in vars(estimator))
    return _counts_as_fitted(estimator)


def _counts_as_fitted(step: Any) -> bool:
    try:
        check_is_fitted(step)
    except NotFittedError:
        return False
    return True


def fit_afresh(estimator: Any, X: Any, y: Any, groups: Indices | None) -> Any:
    shape = np.asarray(y).shape
    y = np.ravel(y) if shape[1:] == (1,) else y
    several = shape[1:] > (1,) and not get_tags(estimator).target_tags.multi_output
    model = MultiOutputRegressor(estimator) if several else clone(estimator)
    return model.fit(X, y, **_with_groups(model, groups))


def _with_groups(model: Any, groups: Indices | None) -> dict[str, Indices]:
    """The argument of `fit`, for the estimators that take one."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return {f"{name}__{key}": value for key, value in _with_groups(last, groups).items()}
    return {"groups": groups} if groups is not None and has_fit_parameter(model, "groups") else {}


class Fold(NamedTuple):
    """A model that was fitted without these rows."""

    rows: Indices
    model: Any
    predictions: Floats


def held_out_predictions(
    estimator: Any,
    X: Any,
    y: Floats,
    random: Any,
    n_jobs: int | None,
    groups: Indices | None = None,
) -> tuple[Floats, list[Fold]]:
    """Each row's prediction by a fit to the other folds, in the shape of `y`. Also those fits."""
    if groups is None:
        folds = list(KFold(min(FOLDS, len(y)), shuffle=True, random_state=random).split(y))
    else:
        folds = list(GroupKFold(min(FOLDS, len(np.unique(groups)))).split(y, groups=groups))
    targets: Any = y if y.shape[1] > 1 else y[:, 0]
    # An MLM's bounds and constraints may name its targets.
    if isinstance(estimator, MLMRegressor) and is_fitted(estimator):
        targets = pd.DataFrame(y, columns=estimator.target_names_)
    # Cloned here, so that a fitted model's data is not sent to the workers.
    work = partial(_predict_fold, _afresh(estimator), X, targets, groups)
    # Without workers, the model keeps its own threads and its order of random draws.
    parts = run_tasks(work, folds, n_jobs) if n_workers(n_jobs) > 1 else map(work, folds)
    predictions, fits = np.empty_like(y), []
    for fit in progress.track(parts, "Measuring the model's errors", len(folds)):
        predictions[fit.rows] = np.reshape(fit.predictions, (len(fit.rows), -1))
        fits.append(fit)
    return predictions, fits


def _afresh(estimator: Any) -> Any:
    """A clone with no frozen predictor, which would have seen the held-out rows, and with a seed
    wherever it had none, so that its errors are the same each time."""
    model = clone(estimator)
    for name, value in model.get_params().items():
        if isinstance(value, FrozenEstimator) and hasattr(value, "predict"):
            model.set_params(**{name: clone(value.estimator)})
    for name, value in model.get_params().items():
        if value is None and name.rpartition("__")[2] == "random_state":
            model.set_params(**{name: 0})
    return model


def _predict_fold(
    estimator: Any, X: Any, y: Any, groups: Indices | None, fold: tuple[Indices, Indices]
) -> Fold:
    training, held_out = fold
    try:
        own = None if groups is None or np.ptp(groups[training]) == 0 else groups[training]
        rows, targets = (_safe_indexing(each, training) for each in (X, y))
        model = clone(estimator).fit(rows, targets, **_with_groups(estimator, own))
        return Fold(held_out, model, model.predict(_safe_indexing(X, held_out)))
    except ValueError as error:
        raise InputError(
            f"The quantiles need {type(estimator).__name__} to predict rows that it was "
            f"not fitted to, and that failed: {error}"
        ) from error
