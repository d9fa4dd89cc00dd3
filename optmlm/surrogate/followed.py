"""The model that a surrogate follows: its mean and a spread that grows away from the data, or its
probabilities."""

import warnings
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import parallel_config
from scipy.special import ndtr, ndtri

from optmlm._utils.arrays import Floats, Indices
from optmlm.errors import CalibrationWarning, InputError
from optmlm.mlm import MLMClassifier, MLMRegressor
from optmlm.mlm.metric import SAME_POINT
from optmlm.surrogate.fitted import TrainingRows
from optmlm.surrogate.followed_fits import held_out_predictions

NEIGHBOURS = 3
N_LEVELS = 101
ROUNDING = 1e-4
REMOTE = 1.3
"""Ordinary rows are seldom farther from their neighbours than this many usual distances."""
SELECTION = 1.2
"""How much larger the mean's error is at a point that a solver chose."""
FEW_ROWS = 1000
"""Fewer are predicted sooner than a worker could be sent the model."""


def _in_this_process() -> Any:
    return parallel_config(backend="sequential")


def _growth(remoteness: Floats) -> Floats:
    """Of the errors, with the distance from the rows as a multiple of the usual one."""
    return np.asarray((1 + remoteness * np.minimum(remoteness, 2)) / 2)


@dataclass(frozen=True)
class Followed:
    estimator: Any
    training: TrainingRows
    error_size: Floats | None = None
    usual_distance: float = 0.0

    @property
    def knows_its_spread(self) -> bool:
        return isinstance(self.estimator, MLMRegressor)

    def __call__(self, table: pd.DataFrame) -> Floats:
        """Each target's scaled mean, then each one's scaled spread."""
        training = self.training
        _, distances = training.nearest(training.scaled(table), NEIGHBOURS)
        remoteness = distances.mean(axis=1, keepdims=True) / self.usual_distance
        with _in_this_process() if len(table) < FEW_ROWS else nullcontext():
            if self.error_size is None:
                means, spreads = self.estimator.predict(self._as_fitted(table), return_std=True)
                spreads = spreads.reshape(len(table), -1) * self._caution(table, remoteness)
            else:
                means = self._asked("predict", table)
                spreads = _growth(remoteness) * self.error_size
        values = np.column_stack([np.asarray(means, float), spreads])
        if values.shape[1] != len(training.scale) or not np.isfinite(values).all():
            raise InputError(
                f"{type(self.estimator).__name__} must predict {training.targets.shape[1]} finite "
                "number(s) for any row within the inputs' ranges, and it does not."
            )
        return (values - training.centre) / training.scale

    def _asked(self, method: str, table: pd.DataFrame) -> Any:
        """A model that encodes a number as a category refuses a solver's 1.9999999 for 2."""
        try:
            return getattr(self.estimator, method)(self._as_fitted(table))
        except ValueError as error:
            known, columns = self.askable(table), list(self.codes)
            moves = np.abs(known.iloc[:, columns] - table.iloc[:, columns].astype(float)).max()
            if 0 < np.max(moves.to_numpy(), initial=0) < ROUNDING:
                return self._asked(method, known)
            raise InputError(
                f"{type(self.estimator).__name__} refused a row within the inputs' ranges: "
                f"{error}. If it reads a column of numbers as categories, give that column the "
                "dtype 'category' before the fit, so that only its own values are chosen."
            ) from error

    def askable(self, table: pd.DataFrame) -> pd.DataFrame:
        """With the nearest training value in each column that may be read as codes."""
        table = table.copy()
        for position, codes in self.codes.items():
            values = table.iloc[:, position].to_numpy(float)
            table.isetitem(position, codes[np.abs(values[:, None] - codes).argmin(axis=1)])
        return table

    @cached_property
    def codes(self) -> dict[int, Floats]:
        """A foreign model may encode an integer column with few values, and know no others."""
        columns = {j: self.training.table.iloc[:, j].dropna() for j in self.training.axes}
        foreign = not isinstance(self.estimator, MLMRegressor | MLMClassifier)
        return {
            j: column.unique().astype(float)
            for j, column in columns.items()
            if foreign and column.dtype.kind in "biu" and column.nunique() <= 20
        }

    def calibrated(
        self, random: Any, n_jobs: int | None, groups: Indices | None
    ) -> tuple[Self, Floats, Floats]:
        """With its spread, some levels, and at each the quantile's distance from the mean in
        spreads."""
        training, n_rows = self.training, len(self.training.targets)
        levels = ndtr(np.linspace(1, -1, N_LEVELS) * ndtri(1 / (n_rows + 1)))
        _, distances = training.nearest(training.points, NEIGHBOURS + 1)
        others = distances[:, 1:].mean(axis=1, keepdims=True)
        usual = max(float(np.sqrt(np.mean(others**2))), 0.25 / n_rows ** (1 / len(training.inputs)))
        followed = replace(self, usual_distance=usual)
        if self.knows_its_spread:
            with _in_this_process():
                return followed, levels, self._own_factors(levels)
        X, y = self._as_fitted(training.table), training.targets
        errors = y - held_out_predictions(self.estimator, X, y, random, n_jobs, groups)
        errors /= _growth(others / usual)
        size = np.maximum(
            np.sqrt(np.mean(errors**2, axis=0)), 1e-9 * np.split(training.scale, 2)[0]
        )
        factors = np.quantile(errors / size, levels, axis=0, method="weibull")
        return replace(followed, error_size=size), levels, factors

    def unseen_error(self) -> Floats:
        """Each target's scaled spread on rows that the model was not fitted to."""
        scale, _ = np.split(self.training.scale, 2)
        if self.error_size is not None:
            return np.asarray(self.error_size / scale)
        fitted = self.estimator.fitted_
        # Within a wider radius, the repeats are of specimens, and a decision is for a new one.
        left_out = (fitted.known_radius == SAME_POINT and fitted.repeats) or fitted.calibration
        mean_error = np.abs(left_out.targets - left_out.predictions).mean(axis=0)
        return np.asarray(np.sqrt(np.pi / 2) * mean_error / scale)

    def _caution(self, table: pd.DataFrame, remoteness: Floats) -> Floats:
        """A deviation averages the noise with the mean's own error. But that error is the same on
        every use of a decision, and a solver seeks it out, so here the two add up."""
        fitted = self.estimator.fitted_
        inputs = fitted.distance_map.standardized(fitted.preprocessor.transform(table))
        krigings = [each.kriging for each in fitted.error_models[0].error_scales]
        noise_shares = np.column_stack([each.noise / each.variances(inputs) for each in krigings])
        summed = np.sqrt(noise_shares) + SELECTION * np.sqrt(1 - noise_shares)
        return np.asarray(summed * np.sqrt(np.clip(remoteness / REMOTE, 1, 3)))

    def _own_factors(self, levels: Floats) -> Floats:
        table = self.training.table
        X = self._as_fitted(table.iloc[:: max(len(table) // 50, 1)])
        with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
            quantiles = self.estimator.predict_quantiles(X, levels).reshape(len(X), len(levels), -1)
        means, spreads = (
            each.reshape(len(X), 1, -1) for each in self.estimator.predict(X, return_std=True)
        )
        return np.asarray(np.median((quantiles - means) / np.maximum(spreads, 1e-300), axis=0))

    def _as_fitted(self, table: pd.DataFrame) -> Any:
        preprocessor = self.training.preprocessor
        return table if preprocessor.names or preprocessor.categories else table.to_numpy()


@dataclass(frozen=True)
class FollowedClassifier(Followed):
    @property
    def has_probabilities(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    def __call__(self, table: pd.DataFrame) -> Floats:
        """Each class's probability. Without any, the predicted class has 1."""
        n_classes = self.training.targets.shape[1]
        if not self.has_probabilities:
            return np.eye(n_classes)[self.predicted(table)]
        with _in_this_process() if len(table) < FEW_ROWS else nullcontext():
            values = np.asarray(self._asked("predict_proba", table), float)
        if values.shape[1:] != (n_classes,) or not np.allclose(values.sum(axis=1), 1, atol=1e-3):
            raise InputError(
                f"{type(self.estimator).__name__} must give {n_classes} probabilities that sum to "
                "1 for any row within the inputs' ranges, and it does not."
            )
        return values

    def predicted(self, table: pd.DataFrame) -> Indices:
        """The position of the class that the classifier's own `predict` gives."""
        with _in_this_process() if len(table) < FEW_ROWS else nullcontext():
            labels = np.ravel(self._asked("predict", table))
        return np.asarray(pd.Index(self.estimator.classes_).get_indexer(labels))
