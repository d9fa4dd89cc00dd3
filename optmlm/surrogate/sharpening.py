"""A surrogate that equals the followed model at chosen rows, and follows it closely near them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats
from optmlm.surrogate.fitted import FittedSurrogate
from optmlm.surrogate.fitting import Sample, pruned, turned
from optmlm.surrogate.followed import Followed
from optmlm.surrogate.sampling import around

POINTS_A_ROW = 100
NEARBY_WEIGHT = 0.5
RIVALS_WEIGHT = 2.0
"""Each is of a group of points together, where those over the whole box weigh 1."""
PIN_WEIGHT_FOR_TURNING, PIN_WEIGHT = 0.05, 1e3
KNOT_GAP = 0.01
TURNING_STEPS = 20


class Sharpener:
    """Starts from the first fit, so that no answer depends on earlier optimisations."""

    def __init__(self, fitted: FittedSurrogate, followed: Followed, n_blocks: int) -> None:
        self.fitted, self.followed, self.model = fitted, followed, fitted.ridges
        self.samples = [Sample(fitted.points, fitted.values, fitted.weights)]
        self.pinned: list[Sample] = []
        self.n_blocks, self.random = n_blocks, np.random.RandomState(0)

    def follow(self, rows: pd.DataFrame, weight: float = RIVALS_WEIGHT) -> None:
        self.samples.append(self._sample(self.followed.askable(rows), weight / self.n_blocks))

    def pin(self, row: pd.DataFrame, candidate: bool) -> None:
        """Agree at this row. Knots go through a `candidate` for the answer, since a solver's
        answer lies where pieces meet."""
        training = self.fitted.training
        self.pinned.append(self._sample(row, PIN_WEIGHT_FOR_TURNING))
        self.follow(around(training, row, POINTS_A_ROW, self.random), NEARBY_WEIGHT)
        [z] = self.pinned[-1].points
        for axis in training.axes.values() if candidate else ():
            taken = np.r_[0, 1, self.model.knots[self.model.axes == axis]]
            if np.abs(taken - z[axis]).min() > KNOT_GAP:
                self.model = self.model.with_knots(np.array([axis]), z[[axis]])

    def sharpened(self) -> FittedSurrogate:
        self.model = turned(self.model, _joined(self.samples + self.pinned), TURNING_STEPS)
        held = [replace(each, weights=np.array([PIN_WEIGHT])) for each in self.pinned]
        return replace(self.fitted, sharpened=pruned(self.model, _joined(self.samples + held), 0))

    def _sample(self, rows: pd.DataFrame, weight: float) -> Sample:
        points = self.fitted.training.scaled(rows)
        return Sample(points, self.followed(rows), np.full(len(rows), weight / len(rows)))


def _joined(samples: list[Sample]) -> Sample:
    parts: list[tuple[Floats, ...]] = [tuple(vars(sample).values()) for sample in samples]
    return Sample(*(np.concatenate(each) for each in zip(*parts, strict=True)))
