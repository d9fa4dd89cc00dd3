"""The scikit-learn estimator for classification."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from optmlm._utils.arrays import Floats, require_memory
from optmlm.estimator.face import FromFitted, fitted_of
from optmlm.mlm.fitted_classifier import FittedClassifier
from optmlm.mlm.fitting.goals import Classification
from optmlm.mlm.learner import DistanceLearner
from optmlm.mlm.uncertainty.probabilities import FEWEST_ROWS, ProbabilityLink
from optmlm.mlm.validation import read_class_weights, read_classes, read_weights


class MLMClassifier(ClassifierMixin, DistanceLearner):
    """Minimal Learning Machine for classes of any type.

    Two different classes are at distance 1. A linear map estimates a query's distance d_c to each
    class, which is 1 − P(c | x), and the prediction is the class that minimises d_c.

    The probabilities are calibrated on the distances that training rows get when each is left out.

    Parameters
    ----------
    n_references, references, standardize, metric, smoothing, n_jobs, random_state
        As for `MLMRegressor`, but "adaptive" is the mean of the "learned" and "euclidean" fits.
    class_weight : {class: weight}, "balanced" or None
        Multiplies the weight of each row of a class, which is 1 for a class that is not named.
        "balanced" gives all classes the same total. The probabilities follow the weights.

    Attributes
    ----------
    classes_ : array
    n_references_, reference_indices_, smoothing_, feature_weights_
        As for `MLMRegressor`.
    """

    fitted_type = FittedClassifier
    classes_ = FromFitted()
    class_weight: Mapping[Any, float] | str | None = None  # for pickles from before it existed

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
        class_weight: Mapping[Any, float] | str | None = None,
    ) -> None:
        self.n_references = n_references
        self.references = references
        self.standardize = standardize
        self.metric = metric
        self.smoothing = smoothing
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.class_weight = class_weight

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        preprocessor, features = self._start_fit(X, y, sample_weight)
        classes, codes, names = read_classes(self, y, features)
        n_classes = len(classes)
        require_memory(2 * len(codes) * n_classes, f"A fit of {n_classes:,} classes", "Use fewer.")
        weights = read_weights(sample_weight, features)
        class_weights = read_class_weights(self.class_weight, classes, np.bincount(codes, weights))
        weighted = weights * class_weights[codes]
        indicators = (codes[:, None] == np.arange(n_classes)).astype(float)
        # Smoothing takes a heavy row for an exact one, so there the link alone weighs the classes.
        in_fit, in_link = (
            (weights, class_weights) if self.smoothing else (weighted, np.ones(n_classes))
        )
        fitted, left_out = self._recipe().learn(
            preprocessor, features, indicators, names, in_fit, Classification()
        )
        rows, link = left_out.rows, ProbabilityLink.usual(class_weights)
        if len(rows) > 5 * FEWEST_ROWS or len(np.unique(rows.inputs, axis=0)) >= FEWEST_ROWS:
            means = np.bincount(codes, weighted) / np.maximum(np.bincount(codes, weights > 0), 1)
            scores, shares = 1 - left_out.distances[:, 0], rows.weights * (rows.targets @ in_link)
            link = ProbabilityLink.fit(scores, rows.targets, shares, means)
        self.fitted_ = FittedClassifier(**vars(fitted), classes=classes, link=link)
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Calibrated probabilities, none of them 0, with a column for each of `classes_`."""
        return fitted_of(self).probabilities_at(self.estimate_distances(X))

    def predict(self, X: ArrayLike) -> Any:
        """Each row's most probable class. Memory does not grow with rows × classes."""
        steps = "predict_proba", "estimate_distances"
        if all(getattr(type(self), step) is getattr(MLMClassifier, step) for step in steps):
            return self._fitted_for(X).predict(X)
        best = self.predict_proba(X).argmax(axis=1)  # a subclass has changed them
        return self.classes_[best]
