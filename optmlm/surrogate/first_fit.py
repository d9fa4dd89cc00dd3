"""Ridges that follow a model over the whole box, before any problem is known."""

from dataclasses import replace
from typing import Any

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.surrogate.fitted import TrainingRows
from optmlm.surrogate.fitting import AXIS_KNOTS, Sample, fit_ridges
from optmlm.surrogate.followed import Followed
from optmlm.surrogate.ridges import Ridges
from optmlm.surrogate.sampling import over_the_box

MOST_ROWS = 2000
ROWS_WEIGHT = 0.25
GUESSING = 3
"""Where the spread is over this many times the usual one, following closely is wasted."""
LEAST_MISFIT = 2e-3
"""In the targets' standard deviations. Even data without noise is followed no closer."""


def first_fit(
    followed: Followed, n_points: int, most_ridges: int, tolerance: float, random: Any
) -> tuple[Ridges, Sample]:
    training = followed.training
    rows = training.table.iloc[random.permutation(len(training.table))[:MOST_ROWS]]
    drawn = followed.askable(over_the_box(training, n_points, random))
    points = np.vstack([training.scaled(rows), training.scaled(drawn)])
    values = np.vstack([followed(rows), followed(drawn)])

    _, spreads = np.hsplit(values, 2)
    usual = np.median(spreads[: len(rows)], axis=0)
    shares = [ROWS_WEIGHT / len(rows), (1 - ROWS_WEIGHT) / n_points]
    doubts = (spreads / np.maximum(usual, LEAST_MISFIT)).mean(axis=1)
    weights = np.repeat(shares, [len(rows), n_points]) / np.maximum(doubts, GUESSING) ** 2
    sample = Sample(points, values, weights / weights.sum())

    enough = float(np.sum(np.maximum(tolerance * usual, LEAST_MISFIT) ** 2))
    ridges = fit_ridges(sample, _knots(training), most_ridges, enough)
    return _owning_its_misfit(ridges, sample, len(rows), followed.unseen_error()), sample


def _owning_its_misfit(ridges: Ridges, sample: Sample, n_rows: int, unseen: Floats) -> Ridges:
    """Raise the spreads, so that they allow for the pieces' own errors, and for the `unseen`
    errors of new rows, which a model that passes through its training rows does not show there."""
    own = ridges(sample.points)
    squares = np.add(*np.hsplit((own - sample.values)[:n_rows] ** 2, 2))
    wanted, given = np.hsplit(sample.values[:n_rows], 2)[1], np.hsplit(own, 2)[1]
    lacking = np.mean(np.sqrt(np.maximum(wanted, unseen) ** 2 + squares) - given[:n_rows], axis=0)
    coefficients = ridges.coefficients.copy()
    coefficients[0, len(lacking) :] += np.maximum(lacking, -np.quantile(given, 0.002, axis=0))
    return replace(ridges, coefficients=coefficients)


def _knots(training: TrainingRows) -> dict[int, Floats]:
    """By axis: at its values if they are few, and else between even spacing and the quantiles."""
    knots = {}
    for axis in np.flatnonzero(training.preprocessor.quantities).tolist():
        seen = np.unique(training.points[:, axis])
        if len(seen) <= 2:
            continue
        places = (AXIS_KNOTS + np.quantile(training.points[:, axis], AXIS_KNOTS)) / 2
        if len(seen) <= len(AXIS_KNOTS) + 2:
            apart = np.abs(AXIS_KNOTS[:, None] - seen).min(axis=1) > 0.05
            places = np.sort(np.r_[seen[1:-1], AXIS_KNOTS[apart]])
        knots[axis] = places
    return knots
