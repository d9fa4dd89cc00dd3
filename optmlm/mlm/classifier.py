"""The scikit-learn estimator for classification."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from optmlm._utils.arrays import Floats, require_memory
from optmlm.estimator.face import FromFitted
from optmlm.mlm.fitted_classifier import FittedClassifier, nearest_probabilities
from optmlm.mlm.fitting.goals import Classification
from optmlm.mlm.learner import DistanceLearner
from optmlm.mlm.validation import read_classes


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

    fitted_type = FittedClassifier
    classes_ = FromFitted()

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
        preprocessor, features = self._start_fit(X, y, sample_weight)
        classes, codes, names = read_classes(self, y, features)
        n_classes = len(classes)
        require_memory(2 * len(codes) * n_classes, f"A fit of {n_classes:,} classes", "Use fewer.")
        indicators = (codes[:, None] == np.arange(n_classes)).astype(float)
        fitted, _ = self._recipe().learn(
            preprocessor, features, indicators, names, sample_weight, Classification()
        )
        self.fitted_ = FittedClassifier(**vars(fitted), classes=classes)
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probabilities that are nearest to 1 − d, a column for each of `classes_`."""
        return nearest_probabilities(1 - self.estimate_distances(X)[:, 0])

    def predict(self, X: ArrayLike) -> Any:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
