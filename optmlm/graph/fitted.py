"""What a PottsClassifier's fit leaves. The fields are also the schema of its model file."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from optmlm._utils.arrays import Floats, Indices
from optmlm._utils.records import saved_as
from optmlm.errors import InputError
from optmlm.graph.features import sparse_rows
from optmlm.graph.knn.neighbours import neighbours_of
from optmlm.graph.knn.weights import METRICS, SIMILARITIES, placed, pnn_weights, rbf_weights
from optmlm.graph.results import Diagnostics
from optmlm.graph.rowwise import normalised
from optmlm.preprocessing import Preprocessor


@saved_as("sparse_rows")
@dataclass(frozen=True, eq=False)
class SparseRows:
    """The parts of a CSR array."""

    data: Floats
    indices: Indices
    indptr: Indices
    shape: tuple[int, int]

    def __post_init__(self) -> None:
        self.matrix.check_format()

    @property
    def matrix(self) -> Any:
        return sparse.csr_array((self.data, self.indices, self.indptr), self.shape)


@dataclass(frozen=True, eq=False)
class FittedPotts:
    preprocessor: Preprocessor
    target_names: list[str]
    centre: Floats
    scale: Floats
    X: Floats | SparseRows
    """The rows, less `centre` and over `scale`. A precomputed graph keeps only its shape."""
    n_neighbors: int
    sigma: float
    similarity: str
    classes: Any
    codes: Indices
    label_distributions: Floats
    unreached: Any
    diagnostics: Diagnostics
    metric: str = "euclidean"

    def __post_init__(self) -> None:
        n_rows, n_classes = self.X.shape[0], len(self.classes)
        n_columns = len(self.preprocessor.origins)
        consistent = (
            self.X.shape == (n_rows, n_columns)
            and self.centre.shape == self.scale.shape == (n_columns,)
            and self.codes.shape == self.unreached.shape == (n_rows,)
            and self.label_distributions.shape == (n_rows, n_classes)
            and np.isin(self.codes, range(n_classes)).all()
            and np.isfinite(self.X.data if isinstance(self.X, SparseRows) else self.X).all()
            and (self.scale > 0).all()
            and 1 <= self.n_neighbors <= n_rows
            and self.sigma >= 0
            and self.similarity in SIMILARITIES
            and self.metric in (*METRICS, "precomputed")
        )
        if not consistent:
            raise ValueError("its arrays do not fit together")

    @property
    def transduction(self) -> Any:
        return self.classes[self.codes]

    @property
    def n_iter(self) -> int:
        return max(self.diagnostics.iterations, 1)

    def probabilities(self, X: Any) -> Floats:
        queries = self._queries(X)
        if self.metric == "precomputed":
            return self._weighted_votes(queries)
        points = self.X.matrix if isinstance(self.X, SparseRows) else self.X
        k, is_pnn = self.n_neighbors, self.similarity == "pnn"
        indices, squared, _ = neighbours_of(
            placed(queries, self.metric),
            placed(points, self.metric),
            min(k + is_pnn, len(self.codes)),
        )
        # Only the ratios count, and a far query's own weights would all be 0.
        squared = squared - squared[:, :1]
        weights = pnn_weights(squared, k) if is_pnn else rbf_weights(squared, self.sigma)
        votes = np.zeros((len(indices), len(self.classes)))
        np.add.at(votes, (np.arange(len(indices))[:, None], self.codes[indices[:, :k]]), weights)
        return votes / votes.sum(axis=1, keepdims=True)

    def _queries(self, X: Any) -> Any:
        """Dense or sparse, as the fit's rows are."""
        if isinstance(self.X, SparseRows):
            rows = sparse_rows(
                X if sparse.issparse(X) else sparse.csr_array(self.preprocessor.transform(X)), "X"
            )
            if rows.shape[1] != self.X.shape[1]:
                raise InputError(
                    f"X has {rows.shape[1]} columns, and the fit had {self.X.shape[1]}."
                )
            return rows
        rows = self.preprocessor.transform(X.toarray() if sparse.issparse(X) else X)
        return (rows - self.centre) / self.scale

    def _weighted_votes(self, weights: Any) -> Floats:
        """A query without edges gets the classes' shares."""
        if (weights.data < 0).any():
            raise InputError("A precomputed graph holds weights, which cannot be negative.")
        members = np.eye(len(self.classes))[self.codes]
        votes = weights @ members
        votes[~votes.any(axis=1)] = members.mean(axis=0)
        return np.asarray(normalised(votes))
