"""What an MLMClassifier's fit leaves, and its probabilities."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.mlm.fitted import FittedMLM
from optmlm.mlm.metric import SAME_POINT, nearest
from optmlm.mlm.uncertainty.probabilities import ProbabilityLink
from optmlm.parallel import run_tasks


@dataclass(frozen=True, eq=False)
class FittedClassifier(FittedMLM):
    classes: Any
    link: ProbabilityLink | None = None
    """Format 1 had none, and took the probabilities nearest to the scores."""
    repeats_link: ProbabilityLink | None = None
    """If rows come in groups, `link` is for a new group, and this for a known one."""
    known_radius: float = SAME_POINT
    """So near to a reference, a query belongs to its group."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.distance_map.shape != (1, len(self.classes)) or len(self.target_names) != 1:
            raise ValueError("the classes do not match the distance map")
        links = filter(None, (self.link, self.repeats_link))
        if any(link.offsets.shape != (len(self.classes),) for link in links):
            raise ValueError("the classes do not match the calibration")

    def probabilities(self, X: Any) -> Floats:
        return self._by_block(self.probabilities_at, X)

    def probabilities_at(self, features: Floats) -> Floats:
        scores = 1 - self.distance_map(features)[:, 0]
        found = (self.link or nearest_probabilities)(scores)
        if self.repeats_link:
            inputs = self.distance_map.standardized(features)
            known = nearest(inputs, self.distance_map.references)[1] <= self.known_radius
            found[known] = self.repeats_link(scores[known])
        return found

    def predict(self, X: Any) -> Any:
        """The most probable classes, with only a block of rows' distances in memory at a time."""
        return self.classes[self._by_block(lambda rows: self.probabilities_at(rows).argmax(1), X)]

    def _by_block(self, answer: Callable[[Floats], Any], X: Any) -> Any:
        rows, step = self.preprocessor.rows(X), self.distance_map.block_rows
        starts = range(0, len(rows), step)
        run = run_tasks if len(starts) > 1 else map
        return np.concatenate(list(run(lambda start: answer(rows[start : start + step]), starts)))


def nearest_probabilities(scores: Floats) -> Floats:
    """Each row's projection onto the simplex: lower all alike, and cut off at zero."""
    scores = scores - scores.max(axis=1, keepdims=True)
    falling = -np.sort(-scores, axis=1)
    shifts = (falling.cumsum(axis=1) - 1) / np.arange(1, scores.shape[1] + 1)
    return np.maximum(scores - shifts.max(axis=1, keepdims=True), 0)
