"""A domain as boxes, one for each row and each combination of its discrete choices."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from optmlm._utils.arrays import Floats, Indices, distinct
from optmlm.embedding.bounds import Domain
from optmlm.embedding.tabulation.cells import Axes

MOST_AXES = 2
GENEROUS = 4
"""Are bounds this many times as far apart as the data's ends."""
MOST_BOXES = (3_000_000, 300_000, 30_000)
"""By the number of axes."""


@dataclass(frozen=True, eq=False)
class Boxes:
    axes: Axes
    rows: Indices
    lower: Floats
    upper: Floats

    def __len__(self) -> int:
        return len(self.rows)

    def only(self, boxes: Indices) -> Self:
        return type(self)(self.axes, self.rows[boxes], self.lower[boxes], self.upper[boxes])

    def distinct(self, alike: Indices) -> tuple[Self, Indices]:
        """Without those that repeat another in a row that is alike. Also each one's place there."""
        firsts, places = distinct(np.c_[alike[self.rows], self.lower, self.upper])
        return self.only(firsts), places

    def cut_around(self, low: Floats, high: Floats) -> Self:
        """With the data's range as a box of its own, where one grid would step over it."""
        boxes, widths = self, self.axes.widths.copy()
        for a, j in enumerate(self.axes.inputs):
            if not 0 < GENEROUS * (span := high[j] - low[j]) < widths[a]:
                continue
            widths[a] = 2 * span
            cuts = np.array([-np.inf, low[j] - span / 2, high[j] + span / 2, np.inf])
            cuts = cuts.round() if self.axes.integers[a] else cuts
            ends = cuts.clip(boxes.lower[:, [j]], boxes.upper[:, [j]])
            kept = np.diff(ends) > 0
            kept[:, 0] |= ~kept.any(axis=1)
            box, part = np.nonzero(kept)
            boxes = boxes.only(box)
            boxes.lower[:, j], boxes.upper[:, j] = ends[box, part], ends[box, part + 1]
        return replace(boxes, axes=replace(self.axes, widths=widths))

    def ends(self, boxes: Indices, along: Floats) -> Floats:
        """Of smaller boxes, from their ends (2, cells, axes) along the axes of these."""
        ends = np.stack([self.lower[boxes]] * 2)
        ends[:, :, self.axes.inputs] = along
        return ends


def axes_of(domain: Domain) -> list[int] | None:
    """The open numbers that are not gone through value by value. None if there are too many."""
    n, rows = len(domain.rows.numbers), domain.rows
    moving = np.flatnonzero((domain.lower < domain.upper)[:, :n].any(axis=0)).tolist()
    axes = [j for j in moving if j not in domain.levels]
    counts = {j: np.isfinite(domain.levels[j]).sum(axis=1) for j in moving if j not in axes}
    choices = [(domain.upper[:, own] > 0).sum(axis=1) for own in rows.indicators.values()]
    while len(axes) <= MOST_AXES:
        combinations = np.prod([np.ones(len(rows)), *counts.values(), *choices], axis=0)
        if combinations.sum() <= MOST_BOXES[len(axes)]:
            return sorted(axes)
        if not counts:
            break
        axes.append(most := max(counts, key=lambda j: counts[j].max()))
        del counts[most]
    return None


def boxes_of(domain: Domain) -> Boxes | None:
    if (axes := axes_of(domain)) is None:
        return None
    rows, lower = np.arange(len(domain.rows)), domain.lower.copy()
    for j in domain.levels.keys() - axes:
        kept, level = np.nonzero(np.isfinite(domain.levels[j])[rows])
        rows, lower = rows[kept], lower[kept]
        lower[:, j] = domain.levels[j][rows, level]
    for own in domain.rows.indicators.values():
        allowed = domain.upper[:, own] > 0
        allowed[~allowed.any(axis=1), 0] = True  # the solver will find that it is not
        kept, value = np.nonzero(allowed[rows])
        rows, lower = rows[kept], lower[kept]
        lower[:, own] = value[:, None] == np.arange(own.stop - own.start)
    upper = lower.copy()
    upper[:, axes] = domain.upper[rows][:, axes]
    widths = (domain.upper - domain.lower)[:, axes].max(axis=0)
    integers = np.asarray(domain.integers[:, axes].all(axis=0))
    return Boxes(Axes(np.array(axes, np.intp), widths, integers), rows, lower, upper)
