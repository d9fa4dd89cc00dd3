"""Ridges that follow a model over the whole box, before any problem is known."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from optmlm._utils.arrays import Floats
from optmlm.surrogate.classes import spreads_of
from optmlm.surrogate.fitted import TrainingRows
from optmlm.surrogate.fitting import (
    AXIS_KNOTS,
    STEPS_A_STAGE,
    Sample,
    aimed,
    fit_ridges,
    pruned,
    turned,
)
from optmlm.surrogate.followed import Followed, FollowedClassifier
from optmlm.surrogate.ridges import Ridges
from optmlm.surrogate.sampling import over_the_box

MOST_ROWS, FRESH_ROWS = 2000, 300
ROWS_WEIGHT = 0.25
PASSES = 3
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
    shares = [ROWS_WEIGHT / len(rows), (1 - ROWS_WEIGHT) / n_points]
    weights = np.repeat(shares, [len(rows), n_points])
    if isinstance(followed, FollowedClassifier):
        sample = Sample(points, values, weights)
        return _fit_scores(sample, _knots(training), most_ridges, tolerance), sample

    _, spreads = np.hsplit(values, 2)
    usual = np.median(spreads[: len(rows)], axis=0)
    doubts = (spreads / np.maximum(usual, LEAST_MISFIT)).mean(axis=1)
    weights = weights / np.maximum(doubts, GUESSING) ** 2
    sample = Sample(points, values, weights / weights.sum())

    enough = float(np.sum(np.maximum(tolerance * usual, LEAST_MISFIT) ** 2))
    ridges = fit_ridges(sample, _knots(training), most_ridges, enough)
    ridges = _owning_its_misfit(ridges, followed, rows)
    others = _neighbours_of(rows, random)
    # On a grid, many of those are training rows again.
    if (new := training.nearest(training.scaled(others), 1)[1][:, 0] > 0).any():
        ridges = _owning_its_misfit(ridges, followed, others[new])
    return _never_negative(ridges, points), sample


def _fit_scores(sample: Sample, knots: dict[int, Floats], most: int, tolerance: float) -> Ridges:
    """A fit to the probabilities shows which scores may pass 0 or 1, and is then fitted again."""
    enough = float(np.sum((tolerance * sample.weights @ spreads_of(sample.values)) ** 2))
    ridges = fit_ridges(sample, knots, most, enough)
    for _ in range(PASSES):
        scores = aimed(ridges, sample)
        ridges = pruned(turned(ridges, scores, STEPS_A_STAGE), scores, 0)
    return ridges


def _neighbours_of(rows: pd.DataFrame, random: Any) -> pd.DataFrame:
    """Rows like these: each has one value from another row."""
    table = rows.iloc[random.randint(len(rows), size=FRESH_ROWS)].reset_index(drop=True)
    changed = random.randint(table.shape[1], size=FRESH_ROWS)
    for position, (_, column) in enumerate(table.items()):
        sources = np.where(changed == position, random.permutation(FRESH_ROWS), table.index)
        table.isetitem(position, column.array.take(sources))
    return table


def _owning_its_misfit(ridges: Ridges, followed: Followed, rows: pd.DataFrame) -> Ridges:
    """Raise the spreads, so that at these rows they allow for the pieces' own errors, and for the
    errors of new rows, which a model that passes through its training rows does not show there."""
    own, values = ridges(followed.training.scaled(rows)), followed(rows)
    (misses, spread_misses), given = np.hsplit(np.abs(own - values), 2), np.hsplit(own, 2)[1]
    wanted = np.maximum(np.hsplit(values, 2)[1], followed.unseen_error())
    usually = np.mean(np.sqrt(wanted**2 + misses**2 + spread_misses**2) - given, axis=0)
    # Where the misfit dwarfs the noise, the 90% interval must still reach the followed model.
    at_worst = np.quantile(misses / ndtri(0.95) - given, 0.95, axis=0)
    return _raised(ridges, np.maximum(usually, at_worst))


def _never_negative(ridges: Ridges, points: Floats) -> Ridges:
    return _raised(ridges, -np.quantile(np.hsplit(ridges(points), 2)[1], 0.002, axis=0))


def _raised(ridges: Ridges, amounts: Floats) -> Ridges:
    coefficients = ridges.coefficients.copy()
    coefficients[0, len(amounts) :] += np.maximum(amounts, 0)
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
