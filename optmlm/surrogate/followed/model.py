"""The followed model as it is asked: its mean and a spread, or its probabilities.

There are two spreads. One is for a row like the training rows. The other is for a solver's answer,
and is wider, since a solver seeks out the places where the mean errs in its favour.
"""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from joblib import parallel_config

from optmlm._utils.arrays import Floats, Indices
from optmlm.errors import InputError
from optmlm.mlm import MLMClassifier, MLMRegressor
from optmlm.surrogate.fitted import UNMEASURED, Caution, TrainingRows

NEIGHBOURS = 3
ROUNDING = 1e-4
REMOTE, FARTHEST = 1.3, 3
"""Ordinary rows are seldom farther from their neighbours than the first, in usual distances."""
SELECTION, OVERFIT = 2.5, 0.3
"""At a solver's answer, the mean's error is larger by the first over the root of the rows. For a
model that does not know where it is unsure, it is larger by the second too."""
CLOSEST_SHARE = 0.25
"""No point counts as better known than the held-out rows at this quantile."""
FEW_ROWS, BLOCK_ROWS = 1000, 256
"""Fewer than the first are predicted sooner than a worker could be sent the model."""


def _in_this_process() -> Any:
    return parallel_config(backend="sequential")


def error_growth(remoteness: Floats, power: Any, remote: float) -> Floats:
    """Beyond the held-out rows no error can show the power, so there it is greater."""
    return np.asarray(((remoteness + 0.25) / 1.25) ** power * np.maximum(remoteness / remote, 1))


def knows_its_spread(estimator: Any) -> bool:
    return isinstance(estimator, MLMRegressor) and estimator.fitted_.calibration is not None


@dataclass(frozen=True)
class Followed:
    """The fields after `training` are described in `FittedSurrogate`."""

    estimator: Any
    training: TrainingRows
    error_size: Floats | None = None
    usual_distance: float = 0.0
    caution: Caution = UNMEASURED

    def __call__(self, table: pd.DataFrame) -> Floats:
        """Each target's scaled mean, then each one's scaled spread at a solver's answer."""
        means, _, spreads = self.with_spreads(table)
        return np.hstack([means, spreads])

    def predictions(self, table: pd.DataFrame) -> Floats:
        with _in_this_process() if len(table) < FEW_ROWS else nullcontext():
            found = np.asarray(self._asked("predict", table), float).reshape(len(table), -1)
        if found.shape[1] != self.training.targets.shape[1] or not np.isfinite(found).all():
            raise InputError(
                f"{type(self.estimator).__name__} must predict {self.training.targets.shape[1]} "
                "finite number(s) for any row within the inputs' ranges, and it does not."
            )
        return found

    def means(self, table: pd.DataFrame) -> Floats:
        """Scaled."""
        return self.training.scaled_targets(self.predictions(table))

    def with_spreads(
        self, table: pd.DataFrame, predictions: Floats | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """Scaled: the means, the spreads of ordinary rows, and those of a solver's answers."""
        training, caution = self.training, self.caution
        predictions = self.predictions(table) if predictions is None else predictions
        means, scale = training.scaled_targets(predictions), training.target_scale
        neighbours, distances = training.nearest(training.scaled(table), NEIGHBOURS)
        remoteness = distances.mean(axis=1, keepdims=True) / self.usual_distance
        selection = SELECTION / np.sqrt(len(training.targets))
        if self.error_size is None:
            spreads, noise_shares = self._own_spreads(table, predictions)
            chosen = spreads * np.sqrt(noise_shares + (1 + selection) ** 2 * (1 - noise_shares))
            chosen *= np.clip(remoteness / REMOTE, 1, FARTHEST) * caution.optimism
        else:
            spreads = self.error_size * error_growth(remoteness, caution.growth, caution.remote)
            chosen = np.maximum(spreads, self.error_size)
            chosen *= 1 + caution.instability * (OVERFIT + selection)
        # Where the model explains nothing, all that sets a point apart from the others is error.
        idle = np.broadcast_to(caution.unexplained**3, means.shape)
        if caution.saw_wild_rows:
            seen = training.scaled_targets(training.usual_targets)
            misled = np.isin(neighbours, training.wild).any(axis=1, keepdims=True)
            idle = np.where(misled | (means < seen.min(0)) | (means > seen.max(0)), 1, idle)
        chosen = np.hypot(chosen / scale, idle * means / caution.tail)
        return means, spreads / scale, chosen

    def remoteness(self, points: Floats) -> Floats:
        """The distance from the nearest rows, as a multiple of the usual one."""
        distances = self.training.nearest(points, NEIGHBOURS)[1]
        return np.asarray(distances.mean(axis=1) / self.usual_distance)

    def _own_spreads(self, table: pd.DataFrame, predictions: Floats) -> Floats:
        """An MLM's deviations, and the noise's share of their squares."""
        fitted, found = self.estimator.fitted_, []
        errors, queries = fitted.error_models[0], fitted.preprocessor.rows(self.as_fitted(table))
        least = [np.quantile(s.left_out_variances, CLOSEST_SHARE) for s in errors.error_scales]
        krigings = [each.kriging for each in errors.error_scales]
        for start in range(0, len(table), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            inputs = fitted.distance_map.standardized(queries[rows])
            variances = np.column_stack([k.variances(k.phi(inputs)) for k in krigings])
            variances = variances.clip(least)
            centres = fitted.logs.forward(predictions[rows])
            scales = errors.scales(inputs, centres, queries.unknown(rows), variances)
            found.append([scales * errors.sizes, [k.noise for k in krigings] / variances])
        return np.concatenate(found, axis=1)

    def _asked(self, method: str, table: pd.DataFrame) -> Any:
        """A model that encodes a number as a category refuses a solver's 1.9999999 for 2."""
        try:
            return getattr(self.estimator, method)(self.as_fitted(table))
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

    def as_fitted(self, table: pd.DataFrame) -> Any:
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

    def means(self, table: pd.DataFrame) -> Floats:
        return self(table)

    def predicted(self, table: pd.DataFrame) -> Indices:
        """The position of the class that the classifier's own `predict` gives."""
        with _in_this_process() if len(table) < FEW_ROWS else nullcontext():
            labels = np.ravel(self._asked("predict", table))
        return np.asarray(pd.Index(self.estimator.classes_).get_indexer(labels))
