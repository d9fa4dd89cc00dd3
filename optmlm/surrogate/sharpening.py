"""A surrogate that equals the followed model at chosen rows, and follows it closely near them."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats
from optmlm.surrogate.fitted import FittedSurrogate
from optmlm.surrogate.fitting import stiffened
from optmlm.surrogate.followed import Followed
from optmlm.surrogate.ridges import Ridges
from optmlm.surrogate.sampling import around

POINTS_A_ROW = 300
NEARBY_WEIGHT = 3.0
"""Of the points around one row together, where those over the whole box weigh 1."""
OWN_WEIGHT = 1e3
KNOT_GAP = 0.01


@dataclass
class Sharpener:
    """Starts from the first fit, so that no answer depends on earlier optimisations."""

    fitted: FittedSurrogate
    followed: Followed
    points: list[Floats] = field(default_factory=list)
    values: list[Floats] = field(default_factory=list)
    weights: list[Floats] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.model: Ridges = self.fitted.ridges
        self.random = np.random.RandomState(0)

    def add(self, row: pd.DataFrame, candidate: bool) -> None:
        """Follow closely around this row. Knots go through a `candidate`, since a solver's answer
        lies where pieces meet."""
        training = self.fitted.training
        nearby = around(training, row, POINTS_A_ROW, self.random)
        table = pd.concat([nearby.iloc[:1], self.followed.askable(nearby.iloc[1:])])
        z = training.scaled(table)
        self.points.append(z)
        self.values.append(self.followed(table))
        self.weights.append(np.r_[OWN_WEIGHT, np.full(len(z) - 1, NEARBY_WEIGHT / len(z))])
        for axis in training.axes.values() if candidate else ():
            taken = np.r_[0, 1, self.model.knots[self.model.axes == axis]]
            if np.abs(taken - z[0, axis]).min() > KNOT_GAP:
                self.model = self.model.with_knots(np.array([axis]), z[0, [axis]])

    def sharpened(self) -> FittedSurrogate:
        fitted = self.fitted
        terms = self.model.terms(np.vstack([fitted.points, *self.points]))
        weighted = terms.T * np.concatenate([fitted.weights, *self.weights])
        gram = stiffened(weighted @ terms, 1 + self.model.n_features)
        coefficients = np.linalg.solve(gram, weighted @ np.vstack([fitted.values, *self.values]))
        return replace(fitted, sharpened=replace(self.model, coefficients=coefficients))
