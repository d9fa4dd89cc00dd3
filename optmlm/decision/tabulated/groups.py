"""Cells that share one binary, and so may be mixed.

That relaxes the MILP, and loses nothing where the function bends the way the prices push it.
Elsewhere a group spans only a short stretch, and is parted once an answer has mixed its cells.
"""

import numpy as np

from optmlm._utils.arrays import Floats, Indices, distinct
from optmlm.embedding.tabulation.cells import Tabulation

STRETCHES = 4


def groups_of(cells: Tabulation, prices: Floats | None, partings: list[Floats]) -> Indices:
    """A number for each cell. `partings` have a point for each row, or NaN."""
    axes, alone = cells.axes.inputs, np.arange(len(cells))
    if not len(axes) or (prices is None and len(axes) == 1 and not cells.errors.any()):
        return alone
    if prices is None:  # nothing tells which way it is pushed, until a row has been caught mixing
        caught = (
            np.isfinite(partings).any(axis=(0, 2))
            if partings
            else np.array([len(cells.starts) == 1])
        )
        return np.where(
            cells.by_cell(np.broadcast_to(caught, len(cells.starts))),
            alone,
            cells.by_cell(cells.starts),
        )
    middles = (cells.lower + cells.upper)[:, axes] / 2
    sides = np.zeros_like(middles)
    for points in partings:
        at = cells.by_cell(points[:, axes])
        sides += 1 * (cells.upper[:, axes] > at) + (cells.lower[:, axes] > at)
    if len(axes) > 1:
        lowest = cells.by_cell(np.minimum.reduceat(cells.lower[:, axes], cells.starts))
        stretches = (middles - lowest) / cells.axes.widths * STRETCHES // 1
        return distinct(np.c_[cells.rows, stretches, sides, np.delete(cells.lower, axes, axis=1)])[
            1
        ]
    first, last = cells.weighed(prices)[0]
    slopes = (last - first) / (cells.upper - cells.lower)[:, axes[0]].clip(1e-300)
    joined = (cells.corners[:-1, 1] == cells.corners[1:, 0]).all(axis=1)
    joined &= (np.diff(cells.rows) == 0) & (np.diff(sides[:, 0]) == 0)
    # Where it bends the wrong way, a group takes a share of the row's bend, and spans no ridge.
    wrong = np.cumsum(np.r_[0, joined * (slopes[:-1] - slopes[1:]).clip(0)])
    wrong -= cells.by_cell(wrong[cells.starts])
    shares = wrong / cells.by_cell(np.maximum.reduceat(wrong, cells.starts)).clip(1e-300)
    joined &= (np.diff(np.ceil(shares * STRETCHES)) == 0) & ((slopes[:-1] <= 0) | (slopes[1:] >= 0))
    return np.cumsum(np.r_[0, ~joined])
