"""Newton's method within bounds, on all tags at once."""

from collections.abc import Callable

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.positioning.batch import TINY, Flags, TagBatch, inverse, outer_sum

MOST_STEPS = 100
PINNED = 1e60

Loss = Callable[[Floats, Floats], tuple[Floats, Floats, Floats]]
"""From the excesses and a setting for each: the loss, and half its slope and its curvature."""


def squares(residuals: Floats, kept: Floats) -> tuple[Floats, Floats, Floats]:
    slope = kept * residuals
    return slope * residuals, slope, kept


def rounded_absolute(residuals: Floats, radius: Floats) -> tuple[Floats, Floats, Floats]:
    """|e| with its corner rounded off."""
    value = np.sqrt(residuals**2 + radius**2)
    return value, residuals / (2 * value), radius**2 / (2 * value**3)


def descend(
    batch: TagBatch, start: Floats, loss: Loss, setting: Floats, tolerance: float = 1e-7
) -> tuple[Floats, Flags]:
    """The local minimum below each start, and whether it was reached. A step that promises a fall
    of less than `tolerance` is the last."""
    found, converged = start.copy(), np.zeros(batch.n_tags, bool)
    tags: Indices = np.arange(batch.n_tags)
    points, step = start, np.zeros_like(start)
    cost, promise, radius = np.full((3, batch.n_tags), np.inf)
    for _ in range(MOST_STEPS):
        trial = np.clip(points + step, batch.lower, batch.upper)
        trial_cost, new_step, new_promise = _newton_step(batch, trial, loss, setting)
        better = trial_cost <= cost
        length, new_length = np.abs(step).max(axis=0), np.abs(new_step).max(axis=0)
        radius = np.where(better, np.maximum(2 * length, np.minimum(radius, 0.5)), length / 4)
        share = radius / np.maximum(new_length, radius + TINY)
        points, cost = np.where(better, trial, points), np.where(better, trial_cost, cost)
        step = np.where(better, new_step * share, step / 4)
        promise = np.where(better, new_promise, promise / 4)
        settled = promise <= tolerance + 1e-13 * cost
        converged[tags] |= settled
        if 4 * settled.sum() >= len(tags):  # dropping a few costs more than carrying them
            polish = np.abs(step).max(axis=0) * batch.precision.max(axis=0) < 0.1
            found[:, tags] = np.clip(points + step * polish, batch.lower, batch.upper)
            if settled.all():
                return found, converged
            rest = np.flatnonzero(~settled)
            batch, tags = batch.take(rest), tags[rest]
            points, step, cost, promise, radius, setting = (
                each.take(rest, axis=-1) for each in (points, step, cost, promise, radius, setting)
            )
    found[:, tags] = points
    return found, converged


def _newton_step(
    batch: TagBatch, points: Floats, loss: Loss, setting: Floats
) -> tuple[Floats, Floats, Floats]:
    """The cost at the points, the step from them, and the fall in cost that it promises."""
    offsets, distances, residuals = batch.measure(points)
    value, slope, curvature = loss(residuals, setting)
    scale = batch.precision / distances
    pull = slope * scale
    downhill = np.einsum("ikn,kn->in", offsets, pull)
    along = curvature * scale**2
    hessian, bend = outer_sum(offsets, along + pull / distances**2), -pull.sum(axis=0)
    at_lower, at_upper = points <= batch.lower, points >= batch.upper
    pinned = (at_lower & (downhill < 0)) | (at_upper & (downhill > 0))
    damping = 1e-12 * np.abs(np.trace(hessian)) + TINY + PINNED * pinned
    inverted, definite = inverse(hessian, bend + damping)
    if not definite.all():  # there, Gauss-Newton's matrix, damped by the curvature left out
        odd = np.flatnonzero(~definite)
        safe = outer_sum(offsets.take(odd, axis=-1), along.take(odd, axis=-1))
        inverted[..., odd] = inverse(safe, np.abs(bend[odd]) / 4 + damping[:, odd])[0]
    step = np.einsum("ijn,jn->in", inverted, downhill)
    return value.sum(axis=0), step, np.einsum("in,in->n", step, downhill)
