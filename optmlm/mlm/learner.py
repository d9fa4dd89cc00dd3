"""What the MLM estimators share: choosing references and fitting the distance map."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from optmlm.arrays import Floats, Indices, require_usable
from optmlm.errors import unknown
from optmlm.mlm.distance_map import DistanceMap, Term
from optmlm.mlm.distance_regression import DistanceRegression, require_room
from optmlm.mlm.least_squares import Sample
from optmlm.mlm.metric import Metric
from optmlm.mlm.output_distances import OutputDistances
from optmlm.mlm.references import RULES, given_references, reference_count
from optmlm.mlm.selection import Fold, paper_plan, quick_plan
from optmlm.mlm.validation import feature_names, random_source, require_flag

TINY_TABLE = 30


class Task(ABC):
    """What tells regression from classification, as far as a fit is concerned."""

    n_groups: int

    @abstractmethod
    def outputs(self, targets: Floats, references: Indices) -> OutputDistances: ...

    @abstractmethod
    def loss(self, outputs: OutputDistances, mixtures: Floats, count: int, truth: Sample) -> float:
        """The weighted sum of the held-out rows' losses, with the first `count` references."""


class DistanceLearner(BaseEstimator):
    n_references: Any
    references: Any
    standardize: bool
    n_jobs: int | None
    random_state: Any

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "distance_map_")

    def estimate_distances(self, X: ArrayLike) -> Floats:
        """The estimated output distances d, of shape (rows, G, anchors)."""
        queries = self._queries(X)
        return self.distance_map_(queries)

    def _forget(self) -> None:
        """A failed refit must not leave half a model."""
        self.__dict__.pop("distance_map_", None)

    def _learn(self, features: Floats, targets: Floats, task: Task) -> None:
        require_flag("standardize", self.standardize)
        random = random_source(self.random_state)
        centre = features.mean(axis=0)
        scale = _scale(features) if self.standardize else np.ones(features.shape[1])
        sample = Sample((features - centre) / scale, targets, np.ones(len(features)))
        metrics = [Metric.euclidean(features.shape[1])]

        indices = self._choose_references(sample, task, metrics, random)
        require_room(len(indices), task.n_groups)
        references, outputs = sample.inputs[indices], task.outputs(targets, indices)
        terms = [
            Term(
                metric,
                DistanceRegression(sample, references, metric, outputs, self.n_jobs).coefficients(),
            )
            for metric in metrics
        ]
        self.n_references_, self.reference_indices_ = len(indices), indices
        self.distance_map_ = DistanceMap(centre, scale, references, terms)

    def _choose_references(
        self, sample: Sample, task: Task, metrics: list[Metric], random: np.random.RandomState
    ) -> Indices:
        self.search_counts_: Indices | None = None
        self.search_errors_: Floats | None = None
        if not isinstance(self.references, str):
            return given_references(self.references, self.n_references, len(sample))
        if self.references != "random":
            raise unknown("references", self.references, ["random"])
        rule = self.n_references if isinstance(self.n_references, str) else None
        if rule not in RULES:
            count = reference_count(self.n_references, len(sample))
        elif len(sample) <= (TINY_TABLE if rule == "auto" else 1):
            count = len(sample)
        else:
            plan = (quick_plan if rule == "auto" else paper_plan)(len(sample), random)
            require_room(plan.counts.max(), task.n_groups)
            errors = plan.errors(partial(fold_losses, sample, task, metrics), self.n_jobs)
            self.search_counts_, self.search_errors_ = plan.counts, errors
            count = int(plan.counts[np.argmin(errors)])
        return np.sort(random.permutation(len(sample))[:count])

    def _queries(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        queries: Floats = validate_data(self, X, reset=False, dtype=float, ensure_all_finite=False)
        require_usable(queries, "X", feature_names(self))
        return queries

    def _check_state(self) -> None:
        """Raise unless a loaded model's parts fit together."""
        if self.distance_map_.references.shape != (self.n_references_, self.n_features_in_):
            raise ValueError("the references do not match their count")
        if self.reference_indices_.shape != (self.n_references_,):
            raise ValueError("the references' rows do not match their count")


def fold_losses(sample: Sample, task: Task, metrics: list[Metric], fold: Fold) -> Floats:
    """Each count's held-out loss, when the first so many training rows are the references."""
    training, held_out = sample[fold.training], sample[fold.held_out]
    indices, counts = np.arange(fold.counts.max()), fold.counts.tolist()
    outputs = task.outputs(training.targets, indices)
    estimates = [
        DistanceRegression(training, training.inputs[indices], metric, outputs).nested_mixtures(
            held_out.inputs, counts
        )
        for metric in metrics
    ]
    return np.array(
        [
            task.loss(outputs, np.mean(mixtures, axis=0), count, held_out)
            for count, *mixtures in zip(counts, *estimates, strict=True)
        ]
    )


def _scale(features: Floats) -> Any:
    """Standard deviations, and 1 for a feature that is constant but for rounding."""
    low, high = features.min(axis=0), features.max(axis=0)
    constant = high - low <= 4 * np.finfo(float).eps * np.maximum(-low, high)
    deviations = features.std(axis=0)
    return np.where(constant | (deviations == 0), 1.0, deviations)
