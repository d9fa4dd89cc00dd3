"""The search for each tag's best fit, and for the rivals that come close to it.

It starts from the two points at which the spheres round F anchors meet, for many choices of them.
"""

from functools import lru_cache
from itertools import combinations, product
from math import comb

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.formulations.ranging import LONG, SHORT
from optmlm.positioning.batch import Flags, TagBatch
from optmlm.positioning.local_fits import FITS, LENIENCE, RESOLUTION, LocalFit, lenient

MARGIN = 6.0
"""A fit that costs this much more, in σ², is a twentieth as likely."""
FEW_SUBSETS, MANY_SUBSETS = {1: 6, 2: 10, 3: 20}, 120
MOST_ROUNDS = 8
TIE = 1e-5

Candidates = list[tuple[Indices, LocalFit]]
"""Fits, each with the tags that it is for."""


def multistart(
    batch: TagBatch, loss: str, rounds: int | None = None
) -> tuple[LocalFit, Candidates]:
    """Each tag's best fit, and all that were found. A few starts settle most tags, and the rest
    get many. With `rounds`, the search is a hasty one that follows only so many."""
    n_free, n_ranges, n_tags = batch.anchors.shape
    centres = np.clip(batch.anchors.mean(axis=1), batch.lower, batch.upper)
    nothing = np.zeros((n_ranges, n_tags), bool)
    best = LocalFit(centres, nothing, np.full(n_tags, np.inf), np.zeros(n_tags, bool))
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
    best: LocalFit, batch: TagBatch, among: Indices, loss: str, n_subsets: int, rounds: int
) -> Candidates:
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


def _from_outside(best: LocalFit, batch: TagBatch, loss: str) -> Candidates:
    """Ranges that miss by a share of the layout make minima far from where any spheres meet."""
    misses = np.abs(batch.ranges - batch.measure(best.points)[1]).max(axis=0)
    tags, found = np.flatnonzero(misses > 0.03), []
    centres, reach = batch.anchors[..., tags].mean(axis=1), batch.ranges[:, tags].mean(axis=0)
    for corner in product((-1, 1), repeat=batch.n_free) if len(tags) else ():
        found += _follow(best, batch, tags, centres + np.outer(corner, reach), loss)
    return found


def _follow(
    best: LocalFit, batch: TagBatch, tags: Indices, points: Floats, loss: str
) -> Candidates:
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


@lru_cache(maxsize=256)
def subsets(n_ranges: int, size: int, most: int) -> Indices:
    """(size, M): all subsets of the ranges, or `most` that overlap little."""
    if comb(n_ranges, size) <= most:
        return np.array(list(combinations(range(n_ranges), size))).T
    shuffled = np.random.default_rng(0).random((8 * most, n_ranges)).argsort(axis=1)
    pool = np.unique(np.sort(shuffled[:, :size]), axis=0)
    crowding, chosen = np.zeros(len(pool)), []
    for _ in range(min(most, len(pool))):
        chosen.append(pool[crowding.argmin()])
        shared = (pool[:, :, None] == chosen[-1]).sum(axis=(1, 2))
        crowding += np.where(shared == size, np.inf, shared**2)
    return np.array(chosen).T


class Starts:
    """Each tag's starts, with a rough cost for each. A start that is spent costs infinity."""

    def __init__(self, batch: TagBatch, loss: str, most: int) -> None:
        n_free, n_ranges, n_tags = batch.anchors.shape
        self.subsets = subsets(n_ranges, n_free, most)
        n_subsets = self.subsets.shape[1]
        self.feet, self.normals = np.empty((2, n_free, n_subsets, n_tags), np.float32)
        self.heights = np.empty((n_subsets, n_tags), np.float32)
        self.costs = np.empty((2, n_subsets, n_tags), np.float32)
        block = max(32_000 // n_subsets, 1)  # so that the work stays in the processor's cache
        with np.errstate(all="ignore"):  # a wild range overflows, and its starts are dropped
            for first in range(0, n_tags, block):
                self._fill(batch, slice(first, first + block), loss)
        self.costs[np.isnan(self.costs)] = np.inf

    def _fill(self, batch: TagBatch, tags: slice, loss: str) -> None:
        anchors, known, ranges, precision, lower, upper = (
            each[..., tags].astype(np.float32) for each in vars(batch).values()
        )
        ranges = np.maximum(ranges, 0)
        precision = lenient(precision, ranges)
        # The nudge gives anchors that coincide, or lie in a line, a plane of their own.
        nudge = np.random.default_rng(0).uniform(-1, 1, (*anchors.shape[:2], 1)) * RESOLUTION / 4
        corners = (anchors + nudge.astype(np.float32))[:, self.subsets].swapaxes(0, 1)
        foot, normal, height2 = _meeting(corners, np.maximum(ranges**2 - known, 0)[self.subsets])
        # In the anchors' plane there may be a saddle, which Newton's method would never leave.
        least = (ranges / precision)[self.subsets[0]] / (4 * LENIENCE)
        height = np.sqrt(np.maximum(height2, least))
        self.feet[..., tags], self.normals[..., tags] = foot, normal
        self.heights[:, tags] = height
        points = np.stack([foot - height * normal, foot + height * normal], axis=1)
        np.maximum(points, lower[:, None, None], out=points)
        np.minimum(points, upper[:, None, None], out=points)
        total, residuals, part = np.zeros((3, *points.shape[1:]), np.float32)
        for k in range(len(ranges)):
            residuals[:] = known[k]
            for point, anchor in zip(points, anchors[:, k], strict=True):
                residuals += np.square(np.subtract(point, anchor, out=part), out=part)
            np.subtract(ranges[k], np.sqrt(residuals, out=residuals), out=residuals)
            residuals *= precision[k]
            if loss == "robust":
                np.clip(residuals, -SHORT, LONG, out=residuals)
            total += (np.abs if loss == "absolute" else np.square)(residuals, out=residuals)
        self.costs[..., tags] = total

    def best(self, tags: Indices, ceiling: Floats) -> tuple[Indices, Floats]:
        """Spend each tag's best start, if it costs less than `ceiling`: those tags, and where."""
        costs = self.costs.reshape(-1, self.costs.shape[-1]).take(tags, axis=1)
        hopeful = np.flatnonzero(costs.min(axis=0) < ceiling)
        side, subset = np.divmod(costs.take(hopeful, axis=1).argmin(axis=0), len(self.heights))
        tags = tags[hopeful]
        self.costs[side, subset, tags] = np.inf
        rise = (2 * side - 1) * self.heights[subset, tags]
        return tags, np.ascontiguousarray(
            self.feet[:, subset, tags] + rise * self.normals[:, subset, tags], float
        )

    def spend(self, tags: Indices, points: Floats, kept: Flags) -> None:
        """Spend the starts that would lead to these fits: of kept ranges, and on the same side."""
        offsets = points.astype(np.float32)[:, None] - self.feet.take(tags, axis=-1)
        above = np.einsum("imn,imn->mn", offsets, self.normals.take(tags, axis=-1)) > 0
        trusted, spent = kept[self.subsets].all(axis=0), np.zeros(self.costs.shape, bool)
        spent[..., tags] = trusted & ~above, trusted & above
        np.putmask(self.costs, spent, np.inf)


def _meeting(corners: Floats, radii2: Floats) -> tuple[Floats, Floats, Floats]:
    """Spheres meet at foot ± height · normal. Returns the foot, the normal and height²."""
    foot, height2 = corners[0], radii2[0]
    axes: list[Floats] = []
    for corner, radius2 in zip(corners[1:], radii2[1:], strict=True):
        edge = across = corner - corners[0]
        for axis in axes:
            across = across - _dot(across, axis) * axis
        length = np.sqrt(_dot(across, across))
        axes.append(across / length)
        power = (radii2[0] - radius2 + _dot(edge, edge)) / 2 - _dot(foot - corners[0], edge)
        reach = np.sqrt(np.maximum(height2, 0))
        move = np.minimum(np.maximum(power / length, -reach), reach)
        foot, height2 = foot + move * axes[-1], height2 - move**2
    if len(axes) == 2:
        (a, b, c), (d, e, f) = axes
        return foot, np.stack([b * f - c * e, c * d - a * f, a * e - b * d]), height2
    return foot, np.stack([-axes[0][1], axes[0][0]]) if axes else np.ones_like(foot), height2


def _dot(left: Floats, right: Floats) -> Floats:
    return np.einsum("i...,i...->...", left, right)
