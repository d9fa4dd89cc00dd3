"""The scikit-learn estimator for classification."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from optmlm._utils.arrays import Floats, require_memory
from optmlm.estimator.base import FromFitted
from optmlm.mlm.fitted_classifier import FittedClassifier
from optmlm.mlm.fitting.least_squares import Sample
from optmlm.mlm.fitting.tasks import Classification
from optmlm.mlm.learner import DistanceLearner
from optmlm.mlm.uncertainty.probabilities import FEWEST_ROWS, ProbabilityLink
from optmlm.mlm.validation import read_class_weights, read_classes, read_weights


class MLMClassifier(ClassifierMixin, DistanceLearner):
    """A Minimal Learning Machine for classes, whose labels may be of any type.

    The fit picks K training rows as *references*. Two different classes are taken to be at
    distance 1. From a new row's distances to the references, the model estimates its distance d_c
    to each class c, which stands for 1 − P(c | x). The probabilities come from those distances.
    They are calibrated on the distances that the training rows get when each is left out, and the
    prediction is the most probable class.

    Start with `MLMClassifier.accurate()`, which has nothing to tune. The plain constructor gives
    the published method. Both work wherever a scikit-learn classifier does.

    Args:
        n_references: K, as a count or as a fraction of the rows. "cv" chooses K by a ten-fold
            search, which is slow on a large table. "auto" makes a quicker search up to 1,000, or
            takes every row if there are 30 or fewer. With smoothing, "auto" needs no search, and
            takes every row up to 2,000.
        references: How the references are picked. "random" draws them. "maximin" takes each next
            one as far as possible from the rest. "kmeans" takes the rows nearest to K cluster
            centres. You may also give a list of row positions.
        standardize: Whether to scale each numeric input to a mean of 0 and a deviation of 1, so
            that its units do not matter.
        metric: How the distance between two rows of inputs is measured. "euclidean" is the straight
            line, and "cityblock" adds up the differences. "learned" finds a weight for each column.
            "adaptive" is the mean of the "learned" and the "euclidean" fits.
        smoothing: How much noise the fit allows for. 0 is the published least-squares fit, a larger
            number follows the training rows less closely, and "auto" estimates it from the data.
        n_jobs: Worker processes, as in joblib, for the fit and the search. None uses the threads of
            this process.
        random_state: A seed or a `RandomState`. The same seed gives the same fit.
        class_weight: A dictionary from a class to a factor for the weights of its rows, which is 1
            for a class that is not named. "balanced" gives all classes the same total weight. The
            probabilities follow the weights, so give none if you need the true frequencies.

    Attributes:
        classes_ (numpy.ndarray): The classes, in the order of `predict_proba`'s columns.
        n_references_ (int): K, the number of references.
        reference_indices_ (Indices): The references' positions in the training table.
        smoothing_ (float): The smoothing that was used, which is of interest after "auto".
        search_counts_ (Indices | None): Each K that the search tried, or None without a search.
        search_errors_ (Floats | None): The validation error of each of those, as a mean squared
            error of the probabilities (the Brier score).
        target_names_ (list[str]): The name of `y`, or "prediction" if it had none.
        n_features_in_ (int): The number of columns of `X`.
        feature_names_in_ (numpy.ndarray): Their names. It is absent if `X` had none.
        preprocessor_ (Preprocessor): What turns a table into numbers. Its `summary()` says how
            each column was read.
        distance_map_ (DistanceMap): The learned map, which `estimate_distances` applies.

    Examples:
        Fit to every other flower, and test on the rest:

        >>> from sklearn.datasets import load_iris
        >>> from optmlm import MLMClassifier
        >>> iris = load_iris()
        >>> X, y = iris.data, iris.target_names[iris.target]
        >>> model = MLMClassifier.accurate(random_state=0).fit(X[::2], y[::2])
        >>> print(model.score(X[1::2], y[1::2]) > 0.9)
        True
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

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose the references, learn the distances, and calibrate the probabilities.

        Args:
            X: The inputs, as a DataFrame or an array with a row for each observation. Columns may
                hold numbers, text, dates or booleans, and may have missing values.
            y: Each row's class, as text, a whole number or a boolean. No class may be missing.
            sample_weight: A weight for each row. A row of weight 2 counts twice, and one of weight
                0 is never picked as a reference.
            groups: A label for each row, such as its specimen or its site, if you will predict for
                new ones. A group's rows are left out together when the fit measures its errors.
                Rows with the same or nearly the same inputs are found without it.

        Returns:
            This classifier.

        Raises:
            InputError: If a setting or the data cannot be used.

        Examples:
            >>> from sklearn.datasets import load_iris
            >>> from optmlm import MLMClassifier
            >>> iris = load_iris()
            >>> X, y = iris.data, iris.target_names[iris.target]
            >>> model = MLMClassifier(30, random_state=0).fit(X, y)
            >>> model.classes_.tolist()
            ['setosa', 'versicolor', 'virginica']
        """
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
        fitted, data, found = self._fit_settings().learn(
            preprocessor, features, indicators, names, in_fit, groups, Classification()
        )
        means = np.bincount(codes, weighted) / np.maximum(np.bincount(codes, weights > 0), 1)

        def link_for(rows: Sample, distances: Floats) -> ProbabilityLink:
            if len(rows) <= 5 * FEWEST_ROWS and len(np.unique(rows.inputs, axis=0)) < FEWEST_ROWS:
                return ProbabilityLink.usual(class_weights)
            scores, shares = 1 - distances[:, 0], rows.weights * (rows.targets @ in_link)
            return ProbabilityLink.fit(scores, rows.targets, shares, means)

        link, folds = link_for(data.calibration, found.left_out), data.folds
        repeats: dict[str, Any] = {}
        if folds and folds.open_ended and found.held_out is not None and folds.share_classes():
            if radius := folds.groups.known_radius:
                repeats = {"repeats_link": link, "known_radius": radius}
            link = link_for(folds.held_out.rows, found.held_out)
        self.fitted_ = FittedClassifier(**vars(fitted), classes=classes, link=link, **repeats)
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Predict the probability of each class.

        Args:
            X: Rows with the training table's columns.

        Returns:
            An array with a row for each row of `X`, and a column for each of `classes_`. Each row
                adds up to 1, and no probability is exactly 0.

        Examples:
            >>> from sklearn.datasets import load_iris
            >>> from optmlm import MLMClassifier
            >>> iris = load_iris()
            >>> X, y = iris.data, iris.target_names[iris.target]
            >>> model = MLMClassifier(30, random_state=0).fit(X, y)
            >>> model.predict_proba(X[[0, 70]]).round(1).tolist()
            [[1.0, 0.0, 0.0], [0.0, 0.7, 0.3]]
        """
        return self._fitted_for(X).probabilities(X)

    def predict(self, X: ArrayLike) -> Any:
        """Predict each row's most probable class.

        It works on a block of rows at a time, so it needs less memory than `predict_proba`.

        Args:
            X: Rows with the training table's columns.

        Returns:
            An array with one of `classes_` for each row.

        Examples:
            >>> from sklearn.datasets import load_iris
            >>> from optmlm import MLMClassifier
            >>> iris = load_iris()
            >>> X, y = iris.data, iris.target_names[iris.target]
            >>> model = MLMClassifier(30, random_state=0).fit(X, y)
            >>> model.predict(X[[0, 50, 100]]).tolist()
            ['setosa', 'versicolor', 'virginica']
        """
        return self._fitted_for(X).predict(X)
