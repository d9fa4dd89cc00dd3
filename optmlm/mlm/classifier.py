"""The scikit-learn estimator for classification."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from optmlm.arrays import Floats, Indices, require_memory
from optmlm.mlm.learner import DistanceLearner
from optmlm.mlm.least_squares import Sample
from optmlm.mlm.output_distances import OutputDistances
from optmlm.mlm.selection import Task
from optmlm.mlm.validation import read_labels


class MLMClassifier(ClassifierMixin, DistanceLearner):
    """Minimal Learning Machine for classes of any type.

    Two different classes are at distance 1. A linear map estimates a query's distance d_c to each
    class, which is 1 − P(c | x), and the prediction is the class that minimises d_c.

    The parameters are those of `MLMRegressor` that concern the fit.

    Attributes
    ----------
    classes_ : array
    n_references_, reference_indices_, smoothing_, feature_weights_
        As for `MLMRegressor`.
    """

    def __init__(
        self,
        n_references: int | float | str = "auto",
        *,
        references: str | ArrayLike = "random",
        standardize: bool = True,
        metric: str = "euclidean",
        smoothing: float | str = 0.0,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_references = n_references
        self.references = references
        self.standardize = standardize
        self.metric = metric
        self.smoothing = smoothing
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        features = self._features(X)
        self.classes_, codes, self.target_names_ = read_labels(self, y, features)
        n_classes = len(self.classes_)
        require_memory(2 * len(codes) * n_classes, f"A fit of {n_classes:,} classes", "Use fewer.")
        indicators = (codes[:, None] == np.arange(n_classes)).astype(float)
        self._learn(features, indicators, sample_weight, Classification())
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probabilities that are nearest to 1 − d, a column for each of `classes_`."""
        return nearest_probabilities(1 - self.estimate_distances(X)[:, 0])

    def predict(self, X: ArrayLike) -> Any:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _check_state(self) -> None:
        super()._check_state()
        if self.distance_map_.shape != (1, len(self.classes_)) or len(self.target_names_) != 1:
            raise ValueError("the classes do not match the distance map")


class Classification(Task):
    """The anchors are the classes, and the loss is the Brier score."""

    n_groups = 1

    def outputs(self, targets: Floats, references: Indices) -> OutputDistances:
        return ClassDistances(targets.shape[1])

    def loss(self, outputs: OutputDistances, mixtures: Floats, count: int, truth: Sample) -> float:
        errors = nearest_probabilities(1 - mixtures) - truth.targets
        return float(truth.weights @ (errors**2).sum(axis=1))


class ClassDistances(OutputDistances):
    """Δ has only one distinct column a class."""

    def __init__(self, n_classes: int) -> None:
        self.anchors, self.joint = np.eye(n_classes), True

    def basis(self, targets: Floats) -> Floats:
        return 1 - targets


def nearest_probabilities(scores: Floats) -> Floats:
    """Each row's projection onto the simplex: lower all alike, and cut off at zero."""
    scores = scores - scores.max(axis=1, keepdims=True)
    falling = -np.sort(-scores, axis=1)
    shifts = (falling.cumsum(axis=1) - 1) / np.arange(1, scores.shape[1] + 1)
    return np.maximum(scores - shifts.max(axis=1, keepdims=True), 0)
