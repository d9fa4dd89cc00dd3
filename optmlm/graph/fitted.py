"""What a PottsClassifier's fit leaves. The fields are also the schema of its model file."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.graph.knn.neighbours import neighbours_of
from optmlm.graph.knn.weights import SIMILARITIES, pnn_weights, rbf_weights
from optmlm.graph.results import Diagnostics
from optmlm.preprocessing import Preprocessor


@dataclass(frozen=True, eq=False)
class FittedPotts:
    preprocessor: Preprocessor
    target_names: list[str]
    centre: Floats
    scale: Floats
    X: Floats
    """The rows, less `centre` and over `scale`."""
    n_neighbors: int
    sigma: float
    similarity: str
    classes: Any
    codes: Indices
    label_distributions: Floats
    unreached: Any
    diagnostics: Diagnostics

    def __post_init__(self) -> None:
        n_rows, n_classes = len(self.X), len(self.classes)
        n_columns = len(self.preprocessor.origins)
        consistent = (
            self.X.shape == (n_rows, n_columns)
            and self.centre.shape == self.scale.shape == (n_columns,)
            and self.codes.shape == self.unreached.shape == (n_rows,)
            and self.label_distributions.shape == (n_rows, n_classes)
            and np.isin(self.codes, range(n_classes)).all()
            and np.isfinite(self.X).all()
            and (self.scale > 0).all()
            and 1 <= self.n_neighbors <= n_rows
            and self.sigma >= 0
            and self.similarity in SIMILARITIES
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
        queries = (self.preprocessor.transform(X) - self.centre) / self.scale
        k, is_pnn = self.n_neighbors, self.similarity == "pnn"
        indices, squared, _ = neighbours_of(queries, self.X, min(k + is_pnn, len(self.X)))
        # Only the ratios count, and a far query's own weights would all be 0.
        squared = squared - squared[:, :1]
        weights = pnn_weights(squared, k) if is_pnn else rbf_weights(squared, self.sigma)
        votes = np.zeros((len(queries), len(self.classes)))
        np.add.at(votes, (np.arange(len(queries))[:, None], self.codes[indices[:, :k]]), weights)
        return votes / votes.sum(axis=1, keepdims=True)
