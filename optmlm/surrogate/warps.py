"""Other scales, for an input or a target that spans many decades.

Each is piecewise linear, so a function that is piecewise linear on that scale is so in the user's
units too.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm._utils.records import saved_as

INPUT_SEGMENTS = 12
EVEN_SHARE = 0.2
"""Of an input's scale. The rest follows its quantiles."""
TARGET_RATIO, MOST_TARGET_SEGMENTS, TARGET_ROOM = 1.5, 40, 3
"""From one breakpoint of a logarithm to the next, and from the targets' ends to its own."""


@saved_as("column_warp")
@dataclass(frozen=True, eq=False)
class Warp:
    """A rising map of one column, through `heights` at `places`, and straight beyond them."""

    column: int
    places: Floats
    heights: Floats

    @classmethod
    def by_quantiles(cls, column: int, values: Floats) -> Self:
        """Of the unit interval onto itself."""
        seen, heights = np.unique(values), np.linspace(0, 1, INPUT_SEGMENTS + 1)
        ranks = EVEN_SHARE * seen + (1 - EVEN_SHARE) * np.linspace(0, 1, len(seen))
        return cls(column, np.interp(heights, ranks, seen), heights)

    @classmethod
    def logarithm(cls, column: int, values: Floats, sign: float, shift: float) -> Self:
        """Close to sign · log(sign · value + shift)."""
        if sign < 0:
            mirrored = cls.logarithm(column, -values, 1, shift)
            return cls(column, -mirrored.places[::-1], -mirrored.heights[::-1])
        ends = np.log([(values.min() + shift) / TARGET_ROOM, (values.max() + shift) * TARGET_ROOM])
        count = min(int(np.ptp(ends) / np.log(TARGET_RATIO)), MOST_TARGET_SEGMENTS)
        heights = np.linspace(ends[0], ends[1], count + 1)
        return cls(column, np.exp(heights) - shift, heights)

    def __call__(self, values: Floats) -> Floats:
        return _along(values, self.places, self.heights)

    def inverse(self, heights: Floats) -> Floats:
        return _along(heights, self.heights, self.places)


def warped(warps: tuple[Warp, ...], values: Floats, inverse: bool = False) -> Floats:
    """The last axis has the columns."""
    values = np.array(values, float) if warps else values
    for warp in warps:
        values[..., warp.column] = (warp.inverse if inverse else warp)(values[..., warp.column])
    return values


def _along(x: Floats, places: Floats, heights: Floats) -> Floats:
    k = np.searchsorted(places[1:-1], x)
    return np.asarray(heights[k] + (x - places[k]) * (np.diff(heights) / np.diff(places))[k])
