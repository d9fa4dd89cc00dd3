"""Quantiles from estimated distances.

d_k estimates E|Y − t_k|, whose slope in t is 2 F(t) − 1. So the α-quantile is the t_k that
minimises d_k + (1 − 2α) t_k, and that choice can only move up as α rises.
"""

from typing import Any

import numpy as np
from scipy.special import expit, logit

from optmlm._utils.arrays import Floats, as_floats
from optmlm.errors import InputError

LEVELS = expit(np.linspace(-7, 7, 57))
"""The levels at which coverage is measured, closer together in the tails."""
PRIOR_ROWS = 30
"""The stated level counts as this many rows beside the measured coverage."""
MAX_SHIFT = 0.7
"""In log-odds. Further out, the quantile jumps to distant anchors for little more coverage."""


def read_levels(quantiles: Any) -> Floats:
    levels = np.atleast_1d(as_floats(quantiles, "quantiles"))
    if levels.ndim != 1 or not levels.size or not ((levels > 0) & (levels < 1)).all():
        raise InputError(f"Quantiles are numbers between 0 and 1, such as 0.1: not {quantiles!r}.")
    return levels


def quantiles_of(anchors: Floats, distances: Floats, levels: Floats) -> Floats:
    """(rows, levels), for one target."""
    centred = anchors - anchors.mean()
    picks = [np.argmin(distances + (1 - 2 * level) * centred, axis=1) for level in levels]
    found, order = anchors[np.transpose(picks)], np.argsort(levels)
    found[:, order] = np.maximum.accumulate(found[:, order], axis=1)  # against rounding in ties
    return found


def coverage(anchors: Floats, left_out: Floats, truth: Floats, weights: Floats) -> Floats:
    """For each of LEVELS, the share of targets below that quantile of their left-out estimate."""
    below = (1 + np.sign(quantiles_of(anchors, left_out, LEVELS) - truth[:, None])) / 2
    measured = np.average(below, axis=0, weights=weights)
    return np.asarray((len(truth) * measured + PRIOR_ROWS * LEVELS) / (len(truth) + PRIOR_ROWS))


def calibrated(levels: Floats, covered: Floats) -> Floats:
    """The levels to ask for, so as to get the coverage that `levels` state."""
    odds = logit(levels)
    wanted = logit(np.interp(levels, covered, LEVELS))
    return np.asarray(expit(np.clip(wanted, odds - MAX_SHIFT, odds + MAX_SHIFT)))
