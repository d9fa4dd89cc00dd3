"""What an MLMClassifier's fit leaves, and its probabilities."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.mlm.fitted import FittedMLM
from optmlm.mlm.uncertainty.probabilities import ProbabilityLink
from optmlm.parallel import run_tasks


@dataclass(frozen=True, eq=False)
class FittedClassifier(FittedMLM):
    classes: Any
    link: ProbabilityLink | None = None
    """Format 1 had none, and took the probabilities nearest to the scores."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.distance_map.shape != (1, len(self.classes)) or len(self.target_names) != 1:
            raise ValueError("the classes do not match the distance map")
        if self.link and self.link.offsets.shape != (len(self.classes),):
            raise ValueError("the classes do not match the calibration")

    def probabilities(self, X: Any) -> Floats:
        return self.probabilities_at(self.distances(X))

    def probabilities_at(self, distances: Floats) -> Floats:
        """From distances of shape (rows, 1, classes)."""
        found, step = np.empty(distances[:, 0].shape), self.distance_map.block_rows
        for start in range(0, len(found), step):
            scores = 1 - distances[start : start + step, 0]
            found[start : start + step] = (self.link or nearest_probabilities)(scores)
        return found

    def predict(self, X: Any) -> Any:
        """The most probable classes, with only a block of rows' distances in memory at a time."""
        rows, step = self.preprocessor.rows(X), self.distance_map.block_rows

        def most_probable(start: int) -> Indices:
            scores = 1 - self.distance_map(rows[start : start + step])[:, 0]
            return (self.link.logits(scores) if self.link else scores).argmax(axis=1)

        starts = range(0, len(rows), step)
        chosen = (run_tasks if len(starts) > 1 else map)(most_probable, starts)
        return self.classes[np.concatenate(list(chosen))]


def nearest_probabilities(scores: Floats) -> Floats:
    """Each row's projection onto the simplex: lower all alike, and cut off at zero."""
    scores = scores - scores.max(axis=1, keepdims=True)
    falling = -np.sort(-scores, axis=1)
    shifts = (falling.cumsum(axis=1) - 1) / np.arange(1, scores.shape[1] + 1)
    return np.maximum(scores - shifts.max(axis=1, keepdims=True), 0)
