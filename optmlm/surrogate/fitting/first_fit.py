"""Ridges that follow a model where its data are and around them, before any problem is known."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats, Indices
from optmlm.parallel import single_threaded_blas
from optmlm.surrogate.classes import spreads_of
from optmlm.surrogate.fitted import STRAIGHT, TrainingRows
from optmlm.surrogate.fitting.least_squares import (
    AXIS_KNOTS,
    STEPS_A_STAGE,
    Sample,
    aimed,
    fit_ridges,
    pruned,
    stiffness_for,
    turned,
)
from optmlm.surrogate.fitting.spreads import with_calibrated_spreads
from optmlm.surrogate.followed import Followed
from optmlm.surrogate.followed.held_out import HeldOut
from optmlm.surrogate.ridges import Ridges
from optmlm.surrogate.sampling import among_the_rows, drawn_in, over_the_box

MOST_ROWS = 2000
ROWS_WEIGHT = 0.35
PASSES = 3
REACH = 2.0
"""In usual distances from the rows. Beyond, the followed model is followed ever less."""
LEFT_OUTSIDE = 0.15
"""The share of the points over the box that are not drawn in to the data."""
GUESSING = 3
"""Where the spread is over this many times the usual one, following closely is wasted."""
LEAST_MISFIT, WIDEST_SPREAD = 2e-3, 0.3
"""In the targets' standard deviations. Data without noise is followed no closer than the first,
and noisy data as closely as if its spread were the second."""
SPREAD_STRESS = 0.1
"""How much a spread's misfit counts, beside a mean's."""
SMOOTHING = 0.7
SPARED_SHARE, MOST_FLATTERY = 0.2, 2


@single_threaded_blas()  # the systems are small, so its threads would mostly spin
def fit_to_regressor(
    followed: Followed, held_out: HeldOut, n_points: int, most: int, tolerance: float, random: Any
) -> tuple[Ridges, Sample, Floats, Floats]:
    """The ridges, what a refinement must follow, and the quantiles' levels and factors."""
    training, held_out = (
        followed.training,
        held_out.only(random.permutation(len(held_out.rows))[:MOST_ROWS]),
    )
    n_rows, scale = len(held_out.rows), training.target_scale
    table, weights = _where_to_ask(followed, held_out.rows, n_points, random)
    points, (means, spreads, chosen) = training.scaled(table), followed.with_spreads(table)
    spreads[:n_rows] = held_out.spreads / scale
    usual = np.maximum(np.median(spreads[:n_rows], axis=0), LEAST_MISFIT)
    weights /= np.maximum((spreads / usual).mean(axis=1), GUESSING) ** 2
    weights *= _worth(training, means) / np.maximum(followed.remoteness(points), REACH) ** 4
    values = np.hstack([means, np.minimum(spreads, GUESSING * usual)])
    sample = Sample(points, values, weights / weights.sum())

    bends = means[:n_rows] - training.scaled_targets(held_out.predictions)
    ridges = pruned(Ridges.linear(points.shape[1], values.shape[1]), sample, 0)
    misses = np.zeros_like(bends)
    if np.abs(np.hsplit(ridges(points) - values, 2)[0]).max() > STRAIGHT:
        # Where a model explains little, its bend towards each row is noise, and takes many pieces.
        values = values.copy()
        values[:n_rows, : len(scale)] -= SMOOTHING * followed.caution.unexplained * bends
        smoothed = replace(sample, values=values, stiffness=stiffness_for(usual))
        enough = np.maximum(tolerance * usual.clip(max=WIDEST_SPREAD), LEAST_MISFIT)
        ridges, flattery = _fit_means(smoothed, n_rows, _knots(training), most, enough @ enough)
        if held_out.fits:
            errors = held_out.errors(training) / held_out.widening / scale
            totals = errors + _misses_by_fold(ridges, smoothed, table, followed, held_out)
            misses = _flattery(totals) * totals - errors
        else:
            misses = means[:n_rows] - np.hsplit(ridges(points[:n_rows]), 2)[0]
            misses = flattery * _beside(misses, bends)
    ridges, levels, factors = with_calibrated_spreads(
        ridges, replace(sample, values=spreads), held_out, misses, training
    )
    return ridges, replace(sample, values=np.hstack([means, chosen])), levels, factors


def _fit_means(
    sample: Sample, n_rows: int, knots: dict[int, Floats], most: int, enough: float
) -> tuple[Ridges, Any]:
    """Also how many times closer the pieces are to the rows that they have seen than to others.
    Some rows sit out to show that."""
    n_targets, n_spared = sample.values.shape[1] // 2, int(SPARED_SHARE * n_rows)
    stressed = sample.stressed(np.repeat([1, SPREAD_STRESS], n_targets))
    weights = sample.weights * (np.arange(len(sample.weights)) >= n_spared)
    ridges = fit_ridges(replace(stressed, weights=weights), knots, most, enough)
    misses = (ridges(sample.points[:n_rows]) - sample.values[:n_rows])[:, :n_targets]
    return pruned(ridges, sample, 0), _flattery(misses)


def _flattery(misses: Floats) -> Any:
    """The first rows are those that sat out. The ratio is less what chance could explain."""
    if not (n_spared := int(SPARED_SHARE * len(misses))):
        return 1.0
    unseen, seen = (np.abs(each).mean(axis=0) + STRAIGHT for each in np.split(misses, [n_spared]))
    return np.clip(unseen / seen * (1 - n_spared**-0.5), 1, MOST_FLATTERY)


def _misses_by_fold(
    ridges: Ridges, sample: Sample, table: pd.DataFrame, followed: Followed, held_out: HeldOut
) -> Floats:
    """Of the same pieces, fitted to the model without each row. They smooth a jagged model, so
    these misses may cancel a part of its errors."""
    values = np.hstack([replace(followed, estimator=m).means(table) for _, m in held_out.fits])
    fitted = pruned(ridges, replace(sample, values=values), -np.inf)
    rows = slice(len(held_out.rows))
    by_fold = np.hsplit(values[rows] - fitted(sample.points[rows]), len(held_out.fits))
    return np.select([np.isin(held_out.rows, own)[:, None] for own, _ in held_out.fits], by_fold)


def _beside(misses: Floats, bends: Floats) -> Floats:
    """The model bends towards a row that it has seen. That the pieces do not is no misfit."""
    unfollowed = (misses * bends).sum(axis=0) / np.maximum((bends**2).sum(axis=0), 1e-300)
    return np.asarray(misses - unfollowed.clip(0, 1) * bends)


def _worth(training: TrainingRows, means: Floats) -> Floats:
    """Little where the model runs far past all targets. More for a large logarithm."""
    seen = training.scaled_targets(training.usual_targets)
    beyond = np.abs(means - means.clip(seen.min(axis=0), seen.max(axis=0)))
    worth = 1 / (1 + (2 * beyond / np.ptp(seen, axis=0).clip(1)).max(axis=1) ** 4)
    for link in training.links:
        sign = np.sign(link.places[0] + link.places[-1])
        logs = np.minimum(sign * means, (sign * seen).max(axis=0))[:, link.column]
        logs *= training.scale[link.column]
        worth *= 1 + np.exp(logs) / np.exp(logs).mean()
    return np.asarray(worth)


@single_threaded_blas()
def fit_to_classifier(
    followed: Followed, n_points: int, most: int, tolerance: float, random: Any
) -> tuple[Ridges, Sample]:
    training = followed.training
    rows = random.permutation(len(training.table))[:MOST_ROWS]
    table, weights = _where_to_ask(followed, rows, n_points, random)
    points = training.scaled(table)
    weights /= np.maximum(followed.remoteness(points), REACH) ** 4
    sample = Sample(points, followed(table), weights / weights.sum())
    return _fit_scores(sample, _knots(training), most, tolerance), sample


def _where_to_ask(
    followed: Followed, rows: Indices, n_points: int, random: Any
) -> tuple[pd.DataFrame, Floats]:
    """These rows, then points among all rows and around them. Also each one's weight."""
    training, half = followed.training, n_points // 2
    reach = REACH * followed.usual_distance * random.uniform(0.6, 1.2, half)
    reach[random.random(half) < LEFT_OUTSIDE] = training.points.shape[1]
    outer = drawn_in(training, over_the_box(training, half, random), reach, random)
    drawn = followed.askable(pd.concat([among_the_rows(training, half, random), outer]))
    table = pd.concat([training.table.iloc[rows], drawn], ignore_index=True)
    shares = [ROWS_WEIGHT / len(rows), (1 - ROWS_WEIGHT) / len(drawn)]
    return table, np.repeat(shares, [len(rows), len(drawn)])


def _fit_scores(sample: Sample, knots: dict[int, Floats], most: int, tolerance: float) -> Ridges:
    """A fit to the probabilities shows which scores may pass 0 or 1, and is then fitted again."""
    enough = float(np.sum((tolerance * sample.weights @ spreads_of(sample.values)) ** 2))
    ridges = fit_ridges(sample, knots, most, enough)
    for _ in range(PASSES):
        scores = aimed(ridges, sample)
        ridges = pruned(turned(ridges, scores, STEPS_A_STAGE), scores, 0)
    return ridges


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
