"""What the MLM estimators share: choosing the metric and references, and fitting the map."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from optmlm import progress
from optmlm.arrays import Floats, Indices, is_number, require_flag
from optmlm.errors import InputError, unknown
from optmlm.features import feature_names, origins, read_features, standardization
from optmlm.mlm import references, tuning
from optmlm.mlm.distance_map import DistanceMap, Term, floored
from optmlm.mlm.distance_regression import DistanceRegression, require_room
from optmlm.mlm.least_squares import Sample
from optmlm.mlm.metric import Metric
from optmlm.mlm.selection import Setting, Task, fold_losses, paper_plan, quick_plan
from optmlm.mlm.smoothed_regression import SmoothedRegression
from optmlm.mlm.validation import random_source, read_weights
from optmlm.parallel import run_tasks

METRICS = ("euclidean", "cityblock", "learned")
SMOOTHED_MAX_REFERENCES = 2000
CALIBRATION_ROWS = 1000


class DistanceLearner(BaseEstimator):
    n_references: Any
    references: Any
    standardize: bool
    metric: str
    smoothing: Any
    n_jobs: int | None
    random_state: Any

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "distance_map_")

    @property
    def feature_weights_(self) -> pd.Series:
        """Each column's share of the distance between standardized rows, by name."""
        check_is_fitted(self)
        source, shares = origins(self), np.zeros(self.n_features_in_)
        for term in self.distance_map_.terms:
            weights = np.bincount(source, term.metric.weights) / np.bincount(source)
            shares += weights / (weights.sum() or 1) / len(self.distance_map_.terms)
        return pd.Series(shares, feature_names(self), name="weight")

    def estimate_distances(self, X: ArrayLike) -> Floats:
        """The estimated output distances d, of shape (rows, groups, anchors)."""
        queries = self._queries(X)
        return self.distance_map_(queries)

    def _features(self, X: ArrayLike) -> Floats:
        """Starts a fit. One that then fails must not leave half a model."""
        self.__dict__.pop("distance_map_", None)
        return read_features(self, X, reset=True)

    def _queries(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return read_features(self, X, reset=False)

    def _learn(self, features: Floats, targets: Floats, sample_weight: Any, task: Task) -> None:
        require_flag("standardize", self.standardize)
        random, weights = random_source(self.random_state), read_weights(sample_weight, features)
        counted = slice(None) if weights.all() else np.flatnonzero(weights)
        centre, scale = standardization(self, features[counted], weights[counted])
        scale = scale if self.standardize else np.ones_like(scale)
        table = Sample((features - centre) / scale, targets, weights)
        sample, settings = table[counted], self._tune(table[counted], random)

        self.search_counts_: Indices | None = None
        self.search_errors_: Floats | None = None
        if isinstance(self.references, str):
            indices = np.flatnonzero(weights)[self._choose(sample, task, settings, random)]
        else:
            indices = references.given(self.references, self.n_references, len(table))
        require_room(len(indices), task.n_groups * len(settings))
        inputs, outputs = table.inputs[indices], task.outputs(targets, indices)

        terms, left_out = [], []
        checked = sample[random.permutation(len(sample))[:CALIBRATION_ROWS]]
        for metric, smoothing in settings:
            if smoothing:
                fit = SmoothedRegression(sample, inputs, metric, smoothing, outputs, self.n_jobs)
                terms.append(fit.term())
                left_out.append(fit.left_out_mixtures(checked))
            else:
                plain = DistanceRegression(sample, inputs, metric, outputs, self.n_jobs)
                terms.append(Term(metric, plain.coefficients()))
        floor = outputs.anchors.T if self.metric == "learned" and not outputs.joint else None
        if left_out:
            distances = outputs.expand(np.mean(left_out, axis=0))
            distances = distances if floor is None else floored(distances, floor)
            self._calibrate(outputs.anchors, distances, checked)
        self.n_references_, self.reference_indices_ = len(indices), indices
        self.smoothing_ = float(np.mean([setting.smoothing for setting in settings]))
        self.distance_map_ = DistanceMap(centre, scale, inputs, terms, floor)

    def _calibrate(self, anchors: Floats, left_out: Floats, rows: Sample) -> None:
        """Learn from the distances that these training rows get from a fit without them."""

    def _tune(self, sample: Sample, random: np.random.RandomState) -> list[Setting]:
        if not isinstance(self.metric, str) or self.metric not in METRICS:
            raise unknown("metric", self.metric, METRICS)
        automatic = isinstance(self.smoothing, str) and self.smoothing == "auto"
        if not automatic and not (is_number(self.smoothing) and 0 <= self.smoothing < np.inf):
            raise InputError(
                f"smoothing must be a number, 0 or more, or 'auto', not {self.smoothing!r}."
            )
        if self.metric == "learned":
            # The mean of two fits is better than either: one suits steps, and one smooth trends.
            learn = partial(tuning.best_metric, tuning.tuning_rows(sample, random))
            found = progress.track(run_tasks(learn, (1, 2), self.n_jobs), "Learning the metric", 2)
            return [Setting(m, best if automatic else float(self.smoothing)) for m, best in found]
        metric = getattr(Metric, self.metric)(sample.inputs.shape[1])
        if not automatic:
            return [Setting(metric, float(self.smoothing))]
        return [Setting(metric, tuning.best_smoothing(tuning.tuning_rows(sample, random), metric))]

    def _choose(
        self, sample: Sample, task: Task, settings: list[Setting], random: np.random.RandomState
    ) -> Indices:
        if self.references not in references.METHODS:
            raise unknown("references", self.references, references.METHODS)
        rule = self.n_references if isinstance(self.n_references, str) else None
        if rule == "auto" and (distinct := references.all_of_a_tiny_table(sample)) is not None:
            return distinct
        points = settings[-1].metric.stretched(sample.inputs)
        if rule not in references.RULES:
            count = references.count(self.n_references, len(sample))
        elif len(sample) == 1 or (rule == "auto" and settings[0].smoothing):
            count = min(len(sample), SMOOTHED_MAX_REFERENCES)  # smoothing stops them overfitting
        else:
            if rule == "cv":  # it tries every row as a reference
                require_room(len(sample), task.n_groups)
            plan = (quick_plan if rule == "auto" else paper_plan)(len(sample), random)
            if self.references == "maximin":
                plan = plan.reordered(lambda rows, k: references.maximin(points[rows], k))
            errors = plan.errors(partial(fold_losses, sample, task, settings), self.n_jobs)
            self.search_counts_, self.search_errors_ = plan.counts, errors
            count = int(plan.counts[np.argmin(errors)])
        require_room(count, task.n_groups)
        return references.pick(self.references, points, count, random)

    def _check_state(self) -> None:
        """Raise unless a loaded model's parts fit together."""
        if self.distance_map_.references.shape != (self.n_references_, len(origins(self))):
            raise ValueError("the references do not match their count")
        if self.reference_indices_.shape != (self.n_references_,):
            raise ValueError("the references' rows do not match their count")
