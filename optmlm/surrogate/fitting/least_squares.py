"""Ridges that follow given values with as few breakpoints as will do, since each is a binary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.surrogate.classes import aims
from optmlm.surrogate.fitting.directions import STIFFNESS, DirectionSearch, stiffened
from optmlm.surrogate.ridges import Ridges

AXIS_KNOTS = np.arange(1, 12) / 12
CURVE_KNOTS = [2, 5, 8]
"""The knots of an axis at which a ridge may curve."""
RIDGES_A_STAGE = 3
STEPS_A_STAGE = 25
LEAST_GAIN = 0.1
"""A stage that takes less than this share off the misfit is the last."""
PRUNING_SHARE = 0.3
AIMING_STEPS = 40
NOISE_STIFFNESS = 1e-3


@dataclass(frozen=True)
class Sample:
    """Scaled features, the followed model's scaled values there, and each point's weight."""

    points: Floats
    values: Floats
    weights: Floats
    stiffness: float = STIFFNESS

    @classmethod
    def joined(cls, parts: Sequence["Sample"]) -> "Sample":
        """With the first one's stiffness."""
        arrays = zip(*((each.points, each.values, each.weights) for each in parts), strict=True)
        points, values, weights = map(np.concatenate, arrays)
        return cls(points, values, weights, parts[0].stiffness)

    def stressed(self, factors: Floats | float) -> "Sample":
        """For choosing breakpoints and directions, in which some values count for more."""
        return replace(self, values=self.values * factors)


def stiffness_for(spreads: Floats) -> float:
    """Sharp bends in noisy data are noise. They also loosen the MILP's relaxation."""
    return STIFFNESS + NOISE_STIFFNESS * float(spreads.min()) ** 2


def aimed(model: Ridges, sample: Sample, negligible: Floats | float = 1.0) -> Sample:
    """A sample of probabilities, with the scores that these terms can best give for them. Least
    squares and the choice of scores take turns."""
    terms = model.terms(sample.points)
    weighted = terms.T * sample.weights
    solution = np.linalg.solve(stiffened(weighted @ terms, 1 + model.n_features), weighted)
    values = aims(sample.values, terms @ model.coefficients, negligible)
    for _ in range(AIMING_STEPS):
        values = aims(sample.values, terms @ (solution @ values), negligible)
    return replace(sample, values=values)


def fit_ridges(sample: Sample, knots: dict[int, Floats], most: int, enough: float) -> Ridges:
    """Add ridges, up to `most`, until the squared misfit is `enough`. Then drop breakpoints.

    `knots` are the candidates, by axis.
    """
    model, curving = Ridges.linear(sample.points.shape[1], sample.values.shape[1]), []
    for axis, places in knots.items():
        if len(places) == len(AXIS_KNOTS):
            curving += [len(model.knots) + k for k in CURVE_KNOTS]
        model = model.with_knots(np.full(len(places), axis), places)
    search = DirectionSearch(model, np.array(curving, int), *vars(sample).values())
    misfit, room = search.misfit, most if model.n_features > 1 else 0
    while misfit > enough and room > 0:
        search.add_ridges(min(RIDGES_A_STAGE, room))
        search.turn(STEPS_A_STAGE)
        before, misfit, room = misfit, search.misfit, room - RIDGES_A_STAGE
        if misfit > (1 - LEAST_GAIN) * before:
            break
    return pruned(search.model, sample, PRUNING_SHARE * max(enough, misfit / 2))


def turned(model: Ridges, sample: Sample, steps: int) -> Ridges:
    """With the same breakpoints, and directions that suit this sample."""
    if not len(model.bends):
        return model
    curving = np.flatnonzero(model.directions[model.n_features :].any(axis=1))
    search = DirectionSearch(model, curving, *vars(sample).values())
    search.turn(steps)
    return search.model


def pruned(model: Ridges, sample: Sample, allowance: float) -> Ridges:
    """Least squares, less the breakpoints whose loss adds at most `allowance` to the misfit."""
    terms, n_free = model.terms(sample.points), 1 + model.n_features
    weighted = terms.T * sample.weights
    gram, moments = stiffened(weighted @ terms, n_free, sample.stiffness), weighted @ sample.values
    inverse = np.linalg.inv(gram)
    coefficients, kept = inverse @ moments, np.ones(len(gram), bool)
    optional = np.r_[False, ~model.directions.any(axis=1), np.ones(len(model.bends), bool)]
    optional[:n_free] = False
    while (candidates := np.flatnonzero(optional & kept)).size:
        losses = (coefficients[candidates] ** 2).sum(axis=1) / inverse[candidates, candidates]
        if (allowance := allowance - losses.min()) < 0:
            break
        term = candidates[losses.argmin()]
        column = inverse[:, term] / inverse[term, term]
        coefficients -= np.outer(column, coefficients[term])
        inverse -= np.outer(column, inverse[term])
        kept[term] = False
    coefficients[kept] = np.linalg.solve(gram[np.ix_(kept, kept)], moments[kept])
    return replace(model, coefficients=coefficients).keeping(np.flatnonzero(kept))
