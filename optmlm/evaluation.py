"""The LPMLM paper's protocol: random splits, two thirds to train, errors on the rest."""

import warnings
from collections.abc import Iterator
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.metrics import f1_score
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from optmlm._utils import progress
from optmlm._utils.arrays import Floats, Indices, is_whole
from optmlm.errors import CalibrationWarning, InputError, UnseenValueWarning
from optmlm.graph import PottsClassifier
from optmlm.mlm import MLMRegressor
from optmlm.mlm.learner import DistanceLearner
from optmlm.mlm.validation import read_groups
from optmlm.parallel import run_tasks
from optmlm.preprocessing.kinds import with_categories
from optmlm.surrogate import Surrogate

INTERVALS = (20, 35, 50, 65, 80, 90, 95, 99)
"""The central intervals that are measured, in per cent."""
REPORTED_INTERVALS = (80, 95, 99)


def paper_splits(n_rows: int, n_splits: int, seed: int) -> Iterator[tuple[Indices, Indices]]:
    """The positions of a random two thirds of the rows, to train, and of the rest, to test."""
    random = np.random.default_rng(seed)
    for _ in range(n_splits):
        rows = random.permutation(n_rows)
        yield rows[: 2 * n_rows // 3], rows[2 * n_rows // 3 :]


def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    n_splits: int = 10,
    seed: int = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Measure how well a model predicts rows that it was not fitted to.

    Each split fits the model to a random two thirds of the rows, and scores it on the rest.

    Args:
        estimator: Any scikit-learn regressor or classifier. It is copied, and not changed. If it
            has no `random_state` of its own, each split gives it one from `seed`.
        X: The inputs, as a DataFrame or an array.
        y: The outcomes or the classes.
        groups: A label for each row. The splits then keep each group whole, so that the scores
            are those for new groups. Our MLM estimators are fitted with the groups too.
        n_splits: How many random splits to make.
        seed: The same seed gives the same splits.
        n_jobs: Worker processes, as in joblib, over which the splits are spread.

    Returns:
        A row for each split and target. A regressor gets the mean squared and absolute errors,
            `mse` and `mae`, and `r2`. Our regressors also get `coverage_80`, `coverage_95` and
            `coverage_99`, the shares of test rows inside those intervals, and `width_95`. A
            classifier gets `accuracy`, `balanced_accuracy`, `macro_f1` and, if it gives
            probabilities, `log_loss`. All get `n_references` and `fit_seconds`.

    Raises:
        InputError: If there are fewer than three rows, or a setting cannot be used.

    Examples:
        >>> from optmlm import MLMRegressor, datasets, evaluate
        >>> houses = datasets.houses(90)
        >>> X, y = houses.drop(columns="price"), houses.price
        >>> scores = evaluate(MLMRegressor(30), X, y, n_splits=2)
        >>> scores[["split", "target", "r2"]].round(1)
           split target   r2
        0      0  price  0.8
        1      1  price  0.8
    """
    held_out = held_out_predictions(
        estimator, X, y, groups=groups, n_splits=n_splits, seed=seed, n_jobs=n_jobs
    )
    return score(held_out, classes=is_classifier(estimator))


def held_out_predictions(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    n_splits: int = 10,
    seed: int = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Give the predictions behind `evaluate`'s scores, to plot or to score in your own way.

    Rows that a `PottsClassifier` takes as unlabelled are in every fit, and are never predicted.

    Args:
        estimator: Any scikit-learn regressor or classifier. It is copied, and not changed. If it
            has no `random_state` of its own, each split gives it one from `seed`.
        X: The inputs, as a DataFrame or an array.
        y: The outcomes or the classes.
        sample_weight: A weight for each row, which goes to the fits.
        groups: A label for each row. The splits then keep each group whole, so that the scores
            are those for new groups. Our MLM estimators are fitted with the groups too.
        n_splits: How many random splits to make.
        seed: The same seed gives the same splits.
        n_jobs: Worker processes, as in joblib, over which the splits are spread.

    Returns:
        A row for each `split`, `target` and test `row`, with the `actual` and the `predicted`
            value. Our regressors add the ends of their intervals, such as `lower95` and
            `upper95`. A classifier adds the `probability` that it gave to the actual class, and
            its `confidence` in the class that it chose.

    Examples:
        >>> from optmlm import MLMRegressor, datasets, evaluation
        >>> houses = datasets.houses(90)
        >>> X, y = houses.drop(columns="price"), houses.price
        >>> held_out = evaluation.held_out_predictions(MLMRegressor(30), X, y, n_splits=2)
        >>> len(held_out), held_out.columns[:5].tolist()
        (60, ['split', 'target', 'row', 'actual', 'predicted'])
    """
    scored = _rows_to_score(estimator, y, len(X))
    if len(scored) < 3:
        kind = "rows" if len(scored) == len(X) else "labelled rows"
        raise InputError(f"An evaluation needs at least 3 {kind}, and there are {len(scored)}.")
    if not is_whole(n_splits) or n_splits < 1:
        raise InputError(f"n_splits must be a whole number, 1 or more, not {n_splits!r}.")
    if not is_whole(seed) or seed < 0:
        raise InputError(f"The seed must be a whole number, 0 or more, not {seed!r}.")
    unlabelled = np.setdiff1d(np.arange(len(X)), scored)
    numbers = read_groups(groups, np.ones(len(X)))
    divided = paper_splits(len(scored), n_splits, seed)
    if numbers is not None:
        divided = _group_splits(numbers[scored], n_splits, seed)
    splits = enumerate(
        (np.concatenate([scored[training], unlabelled]), scored[test]) for training, test in divided
    )
    X = with_categories(X) if isinstance(estimator, DistanceLearner) else X
    data = (X, y) if sample_weight is None else (X, y, sample_weight)
    parts = run_tasks(
        partial(_predict_split, estimator, data, numbers, seed), splits, n_jobs, threads=False
    )
    # Threads share the filters, so one split could undo another's if they were not set here too.
    with warnings.catch_warnings(action="ignore", category=UnseenValueWarning):
        warnings.simplefilter("ignore", CalibrationWarning)
        return pd.concat(progress.track(parts, "Evaluating", n_splits), ignore_index=True)


def _group_splits(groups: Indices, n_splits: int, seed: int) -> Iterator[tuple[Indices, Indices]]:
    if len(distinct := np.unique(groups)) < 3:
        raise InputError(f"An evaluation needs at least 3 groups, and there are {len(distinct)}.")
    for training, _ in paper_splits(len(distinct), n_splits, seed):
        trains = np.isin(groups, distinct[training])
        yield np.flatnonzero(trains), np.flatnonzero(~trains)


def _rows_to_score(estimator: Any, y: Any, n_rows: int) -> Indices:
    for part in (estimator, *estimator.get_params().values()):  # a Pipeline lists its steps
        if isinstance(part, PottsClassifier):
            return part.labelled_rows(y)
    return np.arange(n_rows)


def _predict_split(
    estimator: Any,
    data: tuple[Any, ...],
    groups: Indices | None,
    seed: int,
    split: tuple[int, tuple[Indices, Indices]],
) -> pd.DataFrame:
    number, (training, test) = split
    model, (X, y, *_) = clone(estimator), data
    if model.get_params().get("random_state", "absent") is None:
        model.set_params(random_state=(seed + number) % 2**32)
    started = perf_counter()
    model.fit(
        *(_safe_indexing(part, training) for part in data), **_with_groups(model, groups, training)
    )
    effort = {
        "n_references": getattr(model, "n_references_", np.nan),
        "fit_seconds": perf_counter() - started,
    }
    with warnings.catch_warnings(action="ignore", category=UnseenValueWarning):  # a split's doing
        queries = _safe_indexing(X, test)
        predicted = model.predict(queries).reshape(len(test), -1)
        actual = pd.DataFrame(y).iloc[test]
        uncertainty = _intervals(model, queries) | _probabilities(model, queries, actual, predicted)
    return pd.concat(
        pd.DataFrame(
            {"split": number, "target": name, "row": test}
            | {"actual": column.to_numpy(), "predicted": predicted[:, s]}
            | effort
            | {key: values.reshape(len(test), -1)[:, s] for key, values in uncertainty.items()}
        )
        for s, (name, column) in enumerate(actual.items())
    )


def _with_groups(model: Any, groups: Indices | None, rows: Indices) -> dict[str, Indices]:
    """The argument of `fit`, for the estimators that take one."""
    name, last = model.steps[-1] if isinstance(model, Pipeline) else ("", model)
    if groups is None or not isinstance(last, DistanceLearner):
        return {}
    return {f"{name}__groups" if name else "groups": groups[rows]}


def _intervals(model: Any, queries: Any) -> dict[str, Floats]:
    if isinstance(model, Pipeline) and isinstance(model[-1], MLMRegressor | Surrogate):
        return _intervals(model[-1], model[:-1].transform(queries) if len(model) > 1 else queries)
    if not isinstance(model, MLMRegressor | Surrogate):
        return {}
    levels = {
        f"{end}{percent}": (100 + sign * percent) / 200
        for percent in INTERVALS
        for end, sign in (("lower", -1), ("upper", 1))
    }
    with warnings.catch_warnings(action="ignore", category=CalibrationWarning):  # it is measured
        ends = model.predict_quantiles(queries, list(levels.values()))
    return dict(zip(levels, ends.swapaxes(0, 1), strict=True))


def _probabilities(
    model: Any, queries: Any, actual: pd.DataFrame, predicted: Any
) -> dict[str, Floats]:
    if not (is_classifier(model) and hasattr(model, "predict_proba")) or actual.shape[1] > 1:
        return {}
    # A class that the split's training rows lack finds the last column, of zeros.
    shares = np.pad(model.predict_proba(queries), [(0, 0), (0, 1)])
    classes, rows = pd.Index(model.classes_), np.arange(len(actual))
    return {
        "probability": shares[rows, classes.get_indexer(actual.iloc[:, 0])],
        "confidence": shares[rows, classes.get_indexer(predicted[:, 0])],
    }


def coverage(held_out: pd.DataFrame) -> pd.Series:
    """Measure how often the intervals held the outcome. A 95% interval should, 95 times in 100.

    Args:
        held_out: What `held_out_predictions` returned for one of our regressors, or some rows
            of it.

    Returns:
        The share of outcomes inside each interval, indexed by its level in per cent.

    Examples:
        >>> from optmlm import MLMRegressor, datasets, evaluation
        >>> houses = datasets.houses(90)
        >>> X, y = houses.drop(columns="price"), houses.price
        >>> held_out = evaluation.held_out_predictions(MLMRegressor(30), X, y, n_splits=2)
        >>> print(evaluation.coverage(held_out)[95] > 0.85)
        True
    """
    slack = 1e-9 * held_out.actual.abs()  # an exact prediction has an interval of no width
    inside = {
        percent: held_out.actual.between(
            held_out[f"lower{percent}"] - slack, held_out[f"upper{percent}"] + slack
        )
        for percent in INTERVALS
    }
    return pd.DataFrame(inside).mean()


def score(held_out: pd.DataFrame, classes: bool) -> pd.DataFrame:
    """From what `held_out_predictions` returns to what `evaluate` does."""
    measure = _class_scores if classes else _errors
    return pd.DataFrame(
        {"split": split, "target": target}
        | measure(rows.actual, rows.predicted)
        | rows[["n_references", "fit_seconds"]].iloc[0].to_dict()
        | _uncertainty_scores(rows)
        for (split, target), rows in held_out.groupby(["split", "target"], sort=False)
    )


def _uncertainty_scores(rows: pd.DataFrame) -> dict[str, float]:
    if "probability" in rows:
        return {"log_loss": -np.log(rows.probability.clip(np.finfo(float).eps)).mean()}
    if "lower95" not in rows:
        return {}
    covered = coverage(rows)
    shares = {f"coverage_{percent}": covered[percent] for percent in REPORTED_INTERVALS}
    return shares | {"width_95": (rows.upper95 - rows.lower95).mean()}


def _errors(actual: pd.Series, predicted: pd.Series) -> dict[str, float]:
    errors, variance = predicted - actual, actual.var(ddof=0)
    mse = (errors**2).mean()
    return {
        "mse": mse,
        "mae": errors.abs().mean(),
        "r2": 1 - mse / variance if variance else np.nan,
    }


def _class_scores(actual: pd.Series, predicted: pd.Series) -> dict[str, float]:
    truth, found = np.split(pd.factorize(pd.concat([actual, predicted]))[0], 2)
    right = pd.Series(truth == found)
    return {
        "accuracy": right.mean(),
        "balanced_accuracy": right.groupby(truth).mean().mean(),
        "macro_f1": f1_score(truth, found, average="macro"),
    }


def summarize(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each target: each score's mean over the splits, and the first's deviation."""
    by_target = scores.drop(columns="split").groupby("target", sort=False)
    summary = by_target.mean()
    summary.insert(1, f"{summary.columns[0]}_std", by_target[summary.columns[0]].std())
    return summary
