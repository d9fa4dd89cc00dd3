"""The fits of the model that a surrogate follows: on all rows, and with some held out."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.validation import check_is_fitted

from optmlm._utils import progress
from optmlm._utils.arrays import Floats, Indices
from optmlm.errors import InputError
from optmlm.mlm import MLMRegressor
from optmlm.parallel import n_workers, run_tasks

FOLDS = 5


def fit_followed(estimator: Any, X: Any, y: Any, seed: Any, n_jobs: int | None) -> Any:
    """The fitted estimator to follow. One that is fitted already is taken as it is."""
    if estimator is None:
        return MLMRegressor.accurate(random_state=seed, n_jobs=n_jobs).fit(X, y)
    if isinstance(estimator, FrozenEstimator):
        estimator = estimator.estimator
    usable = hasattr(estimator, "predict") and hasattr(estimator, "__sklearn_tags__")
    if not usable or isinstance(estimator, type) or is_classifier(estimator):
        raise InputError(
            f"A Surrogate follows a scikit-learn regressor or Pipeline, not {estimator!r}."
        )
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        shape = np.asarray(y).shape
        y = np.ravel(y) if shape[1:] == (1,) else y
        several = shape[1:] > (1,) and not get_tags(estimator).target_tags.multi_output
        return (MultiOutputRegressor(estimator) if several else clone(estimator)).fit(X, y)
    return estimator


def held_out_predictions(
    estimator: Any, X: Any, y: Floats, random: Any, n_jobs: int | None
) -> Floats:
    """Each row's prediction by a fit to the other folds, in the shape of `y`."""
    folds = list(KFold(min(FOLDS, len(y)), shuffle=True, random_state=random).split(y))
    # Cloned here, so that a fitted model's data is not sent to the workers.
    work = partial(_predict_fold, clone(estimator), X, y if y.shape[1] > 1 else y[:, 0])
    # Without workers, the model keeps its own threads and its order of random draws.
    parts = run_tasks(work, folds, n_jobs) if n_workers(n_jobs) > 1 else map(work, folds)
    predictions = np.empty_like(y)
    for rows, part in progress.track(parts, "Measuring the model's errors", len(folds)):
        predictions[rows] = np.reshape(part, (len(rows), -1))
    return predictions


def _predict_fold(
    estimator: Any, X: Any, y: Floats, fold: tuple[Indices, Indices]
) -> tuple[Indices, Any]:
    training, held_out = fold
    try:
        model = clone(estimator).fit(_safe_indexing(X, training), y[training])
        return held_out, model.predict(_safe_indexing(X, held_out))
    except ValueError as error:
        raise InputError(
            f"The quantiles need {type(estimator).__name__} to predict rows that it was "
            f"not fitted to, and that failed: {error}"
        ) from error
