"""Targets that nothing explains, such as one that was mistyped."""

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.surrogate.fitted import TrainingRows
from optmlm.surrogate.followed.held_out import HeldOut

NEIGHBOURS = 8
FEWEST_ROWS, MOST_SHARE = 12, 0.05
GAP = 2
"""A wild target is this many times farther from all its neighbours' than any other is."""
DEVIATIONS = 6
BEYOND = 0.5
"""Of the other targets' range. A real best or worst row seldom lies so far outside it."""
REMOTE = 3
"""A row that is this many usual distances from the others may well have a target of its own."""


def wild_rows(training: TrainingRows, held_out: HeldOut, predictions: Floats) -> Indices:
    """Rows whose target is far from its prediction, from the target of each row near it, and from
    all others. So neither a heavy tail, nor a jump, nor a steep trend is taken for one."""
    y, n_rows = training.linked(training.targets), len(training.targets)
    if n_rows < FEWEST_ROWS:
        return np.zeros(0, np.intp)
    errors = y - training.linked(predictions)
    errors[held_out.rows] = held_out.errors(training) / held_out.widening
    errors = np.abs(errors - np.median(errors, axis=0))
    neighbours, distances = training.neighbours(NEIGHBOURS)
    isolation = np.abs(y[:, None] - y[neighbours]).min(axis=1)
    is_near = distances[:, 0] <= REMOTE * np.sqrt(np.mean(distances**2))
    wild, most = np.zeros(n_rows, bool), 1 + int(MOST_SHARE * n_rows)
    for own, misses, targets in zip(isolation.T, errors.T, y.T, strict=True):
        order = np.argsort(-own)[: most + 1]
        [gaps] = np.nonzero(own[order[:-1]] > GAP * own[order[1:]])
        suspects = order[: gaps.max(initial=-1) + 1]
        others = np.delete(targets, suspects)
        beyond = np.maximum(others.min() - targets, targets - others.max())[suspects]
        is_wild = (beyond > BEYOND * np.ptp(others)) & is_near[suspects]
        is_wild &= misses[suspects] > DEVIATIONS * 1.48 * np.median(misses)
        # Where the other targets are all alike, a different one is a rare event.
        wild[suspects] |= is_wild & (len(np.unique(others)) > 2)
    return np.flatnonzero(wild)
