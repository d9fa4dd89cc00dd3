"""What an MLMClassifier's fit leaves, and its probabilities."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.mlm.fitted import FittedMLM


@dataclass(frozen=True, eq=False)
class FittedClassifier(FittedMLM):
    classes: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.distance_map.shape != (1, len(self.classes)) or len(self.target_names) != 1:
            raise ValueError("the classes do not match the distance map")

    def probabilities(self, X: Any) -> Floats:
        return nearest_probabilities(1 - self.distances(X)[:, 0])


def nearest_probabilities(scores: Floats) -> Floats:
    """Each row's projection onto the simplex: lower all alike, and cut off at zero."""
    scores = scores - scores.max(axis=1, keepdims=True)
    falling = -np.sort(-scores, axis=1)
    shifts = (falling.cumsum(axis=1) - 1) / np.arange(1, scores.shape[1] + 1)
    return np.maximum(scores - shifts.max(axis=1, keepdims=True), 0)
