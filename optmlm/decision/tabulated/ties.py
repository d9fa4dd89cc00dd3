"""Where to look for an answer: in the rows that mix, and in those that are nearest to a tie."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.decision.tabulated.relaxation import Optimum, Priced
from optmlm.embedding.tabulation.cells import Mask, Tabulation


@dataclass(frozen=True, eq=False)
class Ties:
    """Of one table."""

    priced: Priced
    groups: Indices
    extras: Floats
    """How much more each cell costs than its row's best corner."""
    reaches: Floats
    """By row, the most that a cell may cost extra. It is negative where the row stays."""
    mixed: Mask

    @classmethod
    def nearest(cls, lp: Optimum, groups: list[Indices], count: int, rounding: float) -> list[Self]:
        """With the `count` groups of cells, in all tables, that are the cheapest to move to."""
        extras, rivals = [], []
        for each, points, own in zip(lp.priced, lp.points, groups, strict=True):
            cells, by_group = each.offer.cells, np.full(own.max() + 1, np.inf)
            extras.append(each.costs.min(axis=0) - cells.by_cell(each.best[1]))
            np.minimum.at(by_group, own, extras[-1])
            by_group[own[cells.least(cells.distances(points))]] = np.inf
            rivals.append(by_group)
        every = np.concatenate(rivals)
        nearest = np.argpartition(every, min(count, len(every) - 1))[:count]
        nearest = nearest[np.isfinite(every[nearest])]
        reach = every[nearest].max(initial=0) if len(nearest) == count else np.inf
        near = np.split(np.isin(np.arange(len(every)), nearest), np.cumsum([*map(len, rivals)]))
        found = []
        for t, each in enumerate(lp.priced):
            mixed = lp.reaches[t] >= 0
            rows = mixed | np.logical_or.reduceat(near[t][groups[t]], each.offer.cells.starts)
            reaches = np.where(rows, np.maximum(lp.reaches[t], reach) + rounding, -1)
            found.append(cls(each, groups[t], extras[t], reaches, mixed))
        return found

    def cells(self, whole_rows: Mask) -> Mask:
        """Those within reach, and all of these rows."""
        offer = self.priced.offer
        _, alive, cornerless = offer.judged
        reaches = np.where(whole_rows | cornerless, np.inf, self.reaches)
        return np.asarray(alive & (self.extras <= offer.cells.by_cell(reaches)))

    def corners(self, whole_rows: Mask) -> Tabulation:
        """Only the best corner of each such group, as a cell of its own. A choice among these is
        exact, and a solver finds a good one quickly however many constraints there are."""
        cells = np.flatnonzero(self.cells(whole_rows | self.mixed))
        cells = cells[np.argsort(self.extras[cells], kind="stable")]
        cells = np.sort(cells[np.unique(self.groups[cells], return_index=True)[1]])
        table, best = (
            self.priced.offer.cells.only(cells),
            self.priced.costs[:, cells].argmin(axis=0),
        )
        corners = table.corners[np.arange(len(cells)), best, None].repeat(table.corners.shape[1], 1)
        return replace(table, corners=corners, errors=0 * table.errors)
