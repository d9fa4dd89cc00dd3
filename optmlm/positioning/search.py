"""The search for each tag's best fit, and for the rivals that come close to it."""

from itertools import product
from math import comb

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.formulations.ranging import LONG
from optmlm.positioning.batch import Batch
from optmlm.positioning.fits import FITS, Fit
from optmlm.positioning.starts import Starts

MARGIN = 6.0
"""A fit that costs this much more, in σ², is a twentieth as likely."""
FEW_SUBSETS, MANY_SUBSETS = {1: 6, 2: 10, 3: 20}, 120
MOST_ROUNDS = 8
TIE = 1e-5

Found = list[tuple[Indices, Fit]]
"""Fits, each with the tags that it is for."""


def search(batch: Batch, loss: str, rounds: int | None = None) -> tuple[Fit, Found]:
    """Each tag's best fit, and all that were found. A few starts settle most tags, and the rest
    get many. With `rounds`, the search is a hasty one that follows only so many."""
    n_free, n_ranges, n_tags = batch.anchors.shape
    centres = np.clip(batch.anchors.mean(axis=1), batch.lower, batch.upper)
    nothing = np.zeros((n_ranges, n_tags), bool)
    best = Fit(centres, nothing, np.full(n_tags, np.inf), np.zeros(n_tags, bool))
    few = MANY_SUBSETS if loss == "absolute" else FEW_SUBSETS[n_free]
    found = _improve(best, batch, np.arange(n_tags), loss, few, rounds or MOST_ROUNDS)
    if rounds:
        return best, found
    if loss != "robust":
        return best, found + _from_outside(best, batch, loss)
    spare = best.kept.sum(axis=0) - n_free
    doubtful = np.flatnonzero((spare < 5) & (best.cost > 2 * LONG**2 + 2 * (n_ranges - n_free)))
    if len(doubtful) and few < comb(n_ranges, n_free):
        found += _improve(best, batch, doubtful, loss, MANY_SUBSETS, MOST_ROUNDS)
    return best, found


def _improve(
    best: Fit, batch: Batch, among: Indices, loss: str, n_subsets: int, rounds: int
) -> Found:
    """Follow starts, the best first, while one may lead to a fit within the margin."""
    starts, found = Starts(batch.take(among), loss, n_subsets), []
    active = np.arange(len(among))
    for _ in range(rounds):
        active, points = starts.best(active, best.cost[among[active]] + MARGIN)
        if not len(active):
            break
        fits = _follow(best, batch, among[active], points, loss)
        found += fits
        if loss != "absolute":  # which has a local minimum at many a start
            starts.spend(active, fits[0][1].points, fits[0][1].kept)
    return found


def _from_outside(best: Fit, batch: Batch, loss: str) -> Found:
    """Ranges that miss by a share of the layout make minima far from where any spheres meet."""
    misses = np.abs(batch.ranges - batch.sight(best.points)[1]).max(axis=0)
    tags, found = np.flatnonzero(misses > 0.03), []
    centres, reach = batch.anchors[..., tags].mean(axis=1), batch.ranges[:, tags].mean(axis=0)
    for corner in product((-1, 1), repeat=batch.n_free) if len(tags) else ():
        found += _follow(best, batch, tags, centres + np.outer(corner, reach), loss)
    return found


def _follow(best: Fit, batch: Batch, tags: Indices, points: Floats, loss: str) -> Found:
    """Fit from these starts, and keep in `best` what is better."""
    part = batch.take(tags)
    # A start outside the bounds bounces back in: a bound in the anchors' plane holds a saddle.
    edge, most = np.clip(points, part.lower, part.upper), (part.upper - part.lower).clip(0, 0.1) / 4
    fit, *others = FITS[loss](part, edge + np.clip(edge - points, -most, most))
    # Of mirror images the lower wins, as anchors tend to hang above their tags.
    lower = (fit.points - best.points[:, tags]).T @ 1e3 ** np.arange(batch.n_free) < 0
    wins = np.flatnonzero(fit.cost < best.cost[tags] + np.where(lower, TIE, -TIE))
    best.put(tags[wins], fit.take(wins))
    return [(tags, each) for each in (fit, *others)]
