"""Transduction on a kNN graph, as a scikit-learn classifier."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from optmlm._utils.arrays import (
    Floats,
    Indices,
    as_floats,
    is_number,
    require_flag,
    require_usable,
)
from optmlm._utils.display import summary_html
from optmlm.errors import InputError, unknown
from optmlm.estimator.base import Estimator, FromFitted
from optmlm.graph.features import sparse_rows
from optmlm.graph.fitted import FittedPotts, SparseRows
from optmlm.graph.inputs import is_unlabelled, labelled_graph
from optmlm.graph.knn.neighbours import neighbours_of
from optmlm.graph.knn.weights import METRICS, KnnGraph, build_knn, placed
from optmlm.graph.results import GraphWarning, Transduction, cautions, facts_of
from optmlm.graph.settings import MAX_SWEEPS, Settings, checked_settings
from optmlm.graph.transduction import transduce_checked, warn_of_blanks
from optmlm.preprocessing import Preprocessor


class PottsClassifier(ClassifierMixin, Estimator):
    """Labels the unlabelled rows of X by the Potts model on their kNN graph.

    A new point is classified by the weighted vote of its neighbours' labels.

    Args:
        beta: "anneal", one of the rules "node", "max" and "mean", or a number, as for `transduce`.
        n_neighbors: How many neighbours each row chooses.
        similarity: "pnn" or "rbf", as for `knn_matrix`.
        class_prior: Known class shares, as {label: share}.
        unlabelled: The value of y that means no label. None, NaN and masked values always do.
        method: "auto", "potts", "bethe", "label_propagation" or "lgc", as for `transduce`.
        standardize: Whether to z-score dense features first.
        search: "auto", "exact" or "approximate", as for `knn_matrix`.
        max_iter: A solve that needs more sweeps than this warns.
        metric: "euclidean", "cosine" or "precomputed". With the last, X is the graph: a square
            matrix of weights, not distances, and a new point is its row of weights to those nodes.
        n_jobs: The joblib workers for the runs with labels held out.

    Attributes:
        classes_: The labels, in sorted order.
        transduction_: Each row's label.
        label_distributions_: Each row's marginals, with a column for each class.
        unreached_: Marks the rows that no label reaches. They take the nearest reached row's class.
        diagnostics_: How the solve went.

    Examples:
        >>> from optmlm import PottsClassifier, datasets
        >>> table, truth = datasets.moons_table(300, n_labels=6)
        >>> model = PottsClassifier().fit(table[["x", "y"]], table.label)
        >>> bool((model.transduction_ == truth).mean() > 0.95)
        True
        >>> model.predict(table[["x", "y"]].head(2)).tolist() == truth.head(2).tolist()
        True
    """

    fitted_type = FittedPotts
    classes_, transduction_, label_distributions_ = FromFitted(), FromFitted(), FromFitted()
    unreached_, n_neighbors_ = FromFitted(), FromFitted()
    diagnostics_, n_iter_ = FromFitted(), FromFitted()

    def __init__(
        self,
        beta: str | float | None = None,
        n_neighbors: int = 10,
        similarity: str = "pnn",
        class_prior: Any = None,
        unlabelled: Any = -1,
        *,
        method: str = "auto",
        standardize: bool = False,
        search: str = "auto",
        max_iter: int = MAX_SWEEPS,
        metric: str = "euclidean",
        n_jobs: int | None = None,
    ) -> None:
        self.beta = beta
        self.n_neighbors = n_neighbors
        self.similarity = similarity
        self.class_prior = class_prior
        self.unlabelled = unlabelled
        self.method = method
        self.standardize = standardize
        self.search = search
        self.max_iter = max_iter
        self.metric = metric
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not self.standardize
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Build the graph of the rows, and spread the labels over it.

        Args:
            X: A row for each point, labelled or not. It may be sparse.
            y: Each row's label, or the mark for none.

        Returns:
            This model.
        """
        self.fit_transduce(X, y)
        if self.unreached_.any():
            outcome = (
                "commonest class. Label some of them."
                if self.metric == "precomputed"
                else "class of the nearest reached point. Label some of them, or raise n_neighbors."
            )
            warnings.warn(
                f"{self.unreached_.sum():,} points are unreached by any label, and take the "
                f"{outcome}",
                GraphWarning,
                stacklevel=2,
            )
        return self

    def predict(self, X: Any) -> Any:
        """Classify new points. The labels of the fit's own rows are in `transduction_`.

        Args:
            X: A row for each point, with the columns of the fit.

        Returns:
            The class with the largest vote for each.
        """
        chosen = self.predict_proba(X).argmax(axis=1)
        return self.classes_[chosen]

    def predict_proba(self, X: Any) -> Floats:
        """Take the weighted vote of each new point's neighbours.

        Args:
            X: A row for each point, with the columns of the fit.

        Returns:
            Each class's share of the vote, in the order of `classes_`.
        """
        return self._fitted_for(X).probabilities(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the accuracy of `predict`.

        Args:
            X: A row for each point.
            y: Their labels. A row without one is left out.
            sample_weight: How much each row counts.

        Returns:
            The share of the labelled rows that are right.
        """
        predicted = self.predict(X)
        rows, labels = self._known_labels(y, len(predicted))
        weights = None if sample_weight is None else as_floats(sample_weight, "sample_weight")[rows]
        right = predicted[rows].astype(object) == labels.astype(object)
        return float(np.average(right, weights=weights))

    def labelled_rows(self, y: Any) -> Indices:
        """Find the rows that have a label.

        Args:
            y: Labels and marks for none, as for `fit`.

        Returns:
            Their positions.
        """
        return np.asarray(self._known_labels(y, len(y))[0])

    def settings(self) -> Settings:
        """Check the arguments that this model shares with `transduce`.

        Returns:
            Their values, with the defaults filled in.
        """
        return checked_settings(
            self.method, self.beta, self.class_prior, self.max_iter, self.n_jobs
        )

    def fit_transduce(
        self, X: Any, y: Any, start: Transduction | None = None
    ) -> tuple[Any, Transduction]:
        """Fit, and keep the full result, with its confidence and its suspects.

        Args:
            X: A row for each point, labelled or not.
            y: Each row's label, or the mark for none.
            start: An earlier result to go on from.

        Returns:
            The matrix of weights, and what `transduce` made of it. Unreached rows are left open.
        """
        settings = self.settings()
        preprocessor, points = self._points(X)
        rows, labels = self._known_labels(y, points.shape[0])
        centre, scale = np.zeros(points.shape[1]), np.ones(points.shape[1])
        if self.standardize:
            centre, scale = preprocessor.standardization(points, np.ones(len(points)))
        if not sparse.issparse(points):
            points = (points - centre) / scale
        if self.metric == "precomputed":
            (weights, k, sigma), points = KnnGraph(points, 1, 0.0), sparse.csr_array(points.shape)
        else:
            weights, k, sigma = build_knn(
                placed(points, self.metric), self.n_neighbors, self.similarity, self.search
            )
        known = dict(zip(rows.tolist(), labels, strict=True))
        graph = labelled_graph(weights, known)
        warn_of_blanks(graph.classes, [""])
        result = transduce_checked(graph, settings, start=start)
        classes = result.probabilities.columns
        codes, distributions = classes.get_indexer(result.labels), result.probabilities.to_numpy()
        unreached = result.labels.isna().to_numpy()
        sources = self._stand_ins(points, codes, unreached)
        names = [str(y.name) if isinstance(y, pd.Series) and y.name is not None else "label"]
        if sparse.issparse(points):
            points = SparseRows(points.data, points.indices, points.indptr, points.shape)
        self.fitted_ = FittedPotts(
            preprocessor, names, centre, scale, points, k, sigma, self.similarity,
            np.fromiter(classes.tolist(), labels.dtype, len(classes)),
            codes[sources], distributions[sources], unreached.copy(), result.diagnostics,
            self.metric,
        )  # fmt: skip
        return weights, result

    def _fitted_html(self) -> str:
        graph = {"rows": len(self.fitted_.codes), "metric": self.metric}
        if self.metric != "precomputed":
            graph |= {"neighbours": self.n_neighbors_, "similarity": self.fitted_.similarity}
        sizes = np.bincount(self.fitted_.codes, minlength=len(self.classes_))
        return summary_html(
            f"{type(self).__name__}, fitted",
            graph | facts_of(self.diagnostics_),
            {"Classes": pd.DataFrame({"rows": sizes}, self.classes_)},
            cautions(self.diagnostics_, int(self.unreached_.sum())),
        )

    def _points(self, X: Any) -> tuple[Preprocessor, Any]:
        require_flag("standardize", self.standardize)
        if not isinstance(self.metric, str) or self.metric not in (*METRICS, "precomputed"):
            raise unknown("metric", self.metric, (*METRICS, "precomputed"))
        if self.metric != "precomputed" and not sparse.issparse(X):
            return self._start_fit(X)
        self.__dict__.pop("fitted_", None)
        if self.standardize:
            raise InputError("standardize needs dense features. Pass standardize=False.")
        if not sparse.issparse(X):
            X = np.atleast_2d(as_floats(X, "X"))
            require_usable(X, "X")
            if len(X) > 2 and not X.diagonal().any() and np.count_nonzero(X) == X.size - len(X):
                message = (
                    "X looks like distances. A precomputed graph needs weights: large if near."
                )
                warnings.warn(message, GraphWarning, stacklevel=4)
        points = sparse_rows(sparse.coo_array(X), "X")
        return Preprocessor(points.shape[1], None, {}), points

    def _stand_ins(self, points: Any, codes: Indices, unreached: Any) -> Indices:
        """For each row, the reached one whose answer it takes."""
        sources, reached = np.arange(len(codes)), np.flatnonzero(~unreached)
        if unreached.any() and self.metric == "precomputed":
            sources[unreached] = np.argmax(codes == np.bincount(codes[reached]).argmax())
        elif unreached.any():
            points = placed(points, self.metric)
            nearest = neighbours_of(points[unreached], points[reached], 1).indices[:, 0]
            sources[unreached] = reached[nearest]
        return sources

    def _known_labels(self, y: Any, n_rows: int) -> tuple[Any, Any]:
        """The labelled rows, and their labels."""
        if y is None:
            raise InputError("PottsClassifier requires y to be passed, but the target y is None.")
        if np.ma.is_masked(y):
            y = np.where(y.mask, np.array(None), y.data.astype(object))
        # As objects, since NumPy would turn -1 into text beside "cat".
        values = np.asarray(y, dtype=object if isinstance(y, list | tuple | pd.Series) else None)
        values = column_or_1d(values, warn=True) if values.ndim != 1 else values
        if len(values) != n_rows:
            raise InputError(f"X has {n_rows:,} rows and y has {len(values):,} labels.")
        marks = (self.unlabelled, str(self.unlabelled))
        rows = np.flatnonzero([not is_unlabelled(v) and v not in marks for v in values.tolist()])
        if not len(rows):
            raise InputError(f"There are no labels: every y is {self.unlabelled!r} or missing.")
        labels = values[rows]
        if labels.dtype == object and all(is_number(v) or isinstance(v, bool) for v in labels):
            labels = np.array(labels.tolist())
        if labels.dtype.kind in "fc":
            require_usable(np.abs(labels), "y")
            check_classification_targets(labels)
        return rows, labels
