"""Where a search starts: the two points at which the spheres round F anchors meet."""

from functools import lru_cache
from itertools import combinations
from math import comb

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.formulations.ranging import LONG, SHORT
from optmlm.positioning.batch import Batch, Flags

RESOLUTION = 1e-5
"""Starts are only ranked, so single precision serves, and this is all the detail it keeps."""
LENIENCE = 2.0
"""A start rests on few ranges, so it may miss the others by this many times their noise."""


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


def lenient(precision: Floats, ranges: Floats) -> Floats:
    """The precision to which a start can be held."""
    return np.minimum(precision, 1 / (RESOLUTION * (1 + ranges))) / LENIENCE


class Starts:
    """Each tag's starts, with a rough cost for each. A start that is spent costs infinity."""

    def __init__(self, batch: Batch, loss: str, most: int) -> None:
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

    def _fill(self, batch: Batch, tags: slice, loss: str) -> None:
        anchors, known, ranges, precision, lower, upper = (
            each[..., tags].astype(np.float32) for each in vars(batch).values()
        )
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
        total, excess, part = np.zeros((3, *points.shape[1:]), np.float32)
        for k in range(len(ranges)):
            excess[:] = known[k]
            for point, anchor in zip(points, anchors[:, k], strict=True):
                excess += np.square(np.subtract(point, anchor, out=part), out=part)
            np.subtract(ranges[k], np.sqrt(excess, out=excess), out=excess)
            excess *= precision[k]
            if loss == "robust":
                np.clip(excess, -SHORT, LONG, out=excess)
            total += (np.abs if loss == "absolute" else np.square)(excess, out=excess)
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
