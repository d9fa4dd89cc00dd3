"""From a start to a local optimum: a point, and the ranges that it keeps."""

from dataclasses import dataclass

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.formulations.ranging import LONG, SHORT
from optmlm.positioning.batch import TINY, Flags, PerTag, TagBatch, inverse, outer_sum
from optmlm.positioning.newton import PINNED, descend, rounded_absolute, squares

RESOLUTION = 1e-5
"""Starts are only ranked, so single precision serves, and this is all the detail it keeps."""
LENIENCE = 2.0
"""A start rests on few ranges, so it may miss the others by this many times their noise."""


@dataclass(frozen=True)
class LocalFit(PerTag):
    points: Floats
    kept: Flags
    cost: Floats
    converged: Flags


@dataclass(frozen=True)
class Switch(PerTag):
    """The most promising range to set aside or take back, and what a linear model expects of it."""

    which: Indices
    cost: Floats
    points: Floats

    def applied(self, kept: Flags) -> Flags:
        return kept ^ (np.arange(len(kept))[:, None] == self.which)


def lenient(precision: Floats, ranges: Floats) -> Floats:
    """The precision to which a start can be held."""
    return np.minimum(precision, 1 / (RESOLUTION * (1 + abs(ranges)))) / LENIENCE


def fit_squared(batch: TagBatch, start: Floats) -> list[LocalFit]:
    points, converged = descend(batch, start, squares, np.ones_like(batch.ranges))
    cost = np.square(batch.measure(points)[2]).sum(axis=0)
    return [LocalFit(points, np.ones(batch.ranges.shape, bool), cost, converged)]


def fit_absolute(batch: TagBatch, start: Floats) -> list[LocalFit]:
    points, radius = start, np.abs(batch.measure(start)[2]).mean(axis=0, keepdims=True) + 1e-3
    for share in 10.0 ** -np.arange(2, 8):
        points, converged = descend(batch, points, rounded_absolute, share * radius)
    cost = np.abs(batch.measure(points)[2]).sum(axis=0)
    return [LocalFit(points, np.ones(batch.ranges.shape, bool), cost, converged)]


def fit_robust(batch: TagBatch, start: Floats) -> list[LocalFit]:
    """Least squares on the ranges that agree with the start, then one switch at a time while that
    pays. The second fit is the best switch that did not pay."""
    residuals = (batch.ranges - batch.measure(start)[1]) * lenient(batch.precision, batch.ranges)
    fit, switch = _refit(batch, start, (residuals < LONG) & (residuals > -SHORT))
    tags = np.flatnonzero(switch.cost < fit.cost)
    while len(tags):
        kept = switch.take(tags).applied(fit.kept.take(tags, axis=1))
        new_fit, new_switch = _refit(batch.take(tags), fit.points.take(tags, axis=1), kept)
        paid = new_fit.cost < fit.cost[tags] - 1e-6
        switch.cost[tags], switch.points[:, tags] = new_fit.cost, new_fit.points
        tags, paying = tags[paid], np.flatnonzero(paid)
        fit.put(tags, new_fit.take(paying))
        switch.put(tags, new_switch.take(paying))
        tags = tags[switch.cost[tags] < fit.cost[tags]]
    near = np.clip(switch.points, batch.lower, batch.upper)
    # A linear model may promise what a curved valley or a bound does not allow.
    cost = np.where((near == switch.points).all(axis=0), np.maximum(switch.cost, fit.cost), np.inf)
    return [fit, LocalFit(near, switch.applied(fit.kept), cost, fit.converged.copy())]


def _refit(batch: TagBatch, start: Floats, kept: Flags) -> tuple[LocalFit, Switch]:
    weights = kept.astype(float)
    points, converged = descend(batch, start, squares, weights, tolerance=1e-5)
    residuals, leverage, influence = linearised(batch, points, weights)
    price = LONG**2 + (SHORT**2 - LONG**2) * (residuals < 0)
    cost = (weights * residuals**2 + (1 - weights) * price).sum(axis=0)
    sign = 1 - 2 * weights
    left_out = residuals / np.maximum(1 + sign * leverage, 1e-3)
    change = sign * (residuals * left_out - price)
    which, tags = change.argmin(axis=0), np.arange(batch.n_tags)
    moved = points + influence[:, which, tags] * (sign * left_out)[which, tags]
    return LocalFit(points, kept, cost, converged), Switch(which, cost + change[which, tags], moved)


def linearised(batch: TagBatch, points: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Each range's residual, its leverage, and how far one σ of it moves the point."""
    offsets, distances, residuals = batch.measure(points)
    slopes = offsets * (batch.precision / distances)
    information = outer_sum(slopes, weights)
    pinned = (points <= batch.lower) | (points >= batch.upper)
    damping = 1e-12 * np.trace(information) + TINY + PINNED * pinned
    influence = np.einsum("ijn,jkn->ikn", inverse(information, damping)[0], slopes)
    return residuals, np.einsum("ikn,ikn->kn", influence, slopes), influence


FITS = {"robust": fit_robust, "squared": fit_squared, "absolute": fit_absolute}
