"""Δ, the distances from targets to anchors, in a form that is cheap to multiply by."""

from itertools import product
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from optmlm._utils.arrays import Floats
from optmlm.parallel import run_tasks

CACHED_NUMBERS = 30_000
"""A block of so many stays in the processor's cache through all its passes."""
BLOCKS_A_TASK = 9


class OutputDistances:
    """Δ as a product H D, where H has a row a target and D depends on the anchors alone.

    For one output, |y − t_k| is piecewise linear in y with knots at the anchors. H then holds two
    interpolation weights a row, so HᵀΦ takes O(NK), and D is applied by prefix sums. In a joint
    space of several outputs, H is Δ itself.
    """

    def __init__(self, anchors: Floats, groups: list[slice], targets: Floats) -> None:
        self.anchors = anchors
        self.joint = len(groups) < anchors.shape[1]
        ends = np.vstack([targets.min(axis=0), targets.max(axis=0)])
        self.knots = [] if self.joint else [np.unique(t) for t in np.vstack([anchors, ends]).T]
        self.starts = np.cumsum([0, *map(len, self.knots)])

    def basis(self, targets: Floats) -> Any:
        """H for these rows: sparse, unless the space is joint."""
        if self.joint:
            return cdist(targets, self.anchors)
        columns, weights = [], []
        for y, knots, start in zip(targets.T, self.knots, self.starts, strict=False):
            above = np.searchsorted(knots, y)
            below = np.maximum(above - 1, 0)
            gaps = knots[above] - knots[below]
            share = (knots[above] - y) / np.where(gaps > 0, gaps, 1)
            columns += [start + below, start + above]
            weights += [share, 1 - share]
        rows = np.tile(np.arange(len(targets)), len(columns))
        entries = np.concatenate(weights), (rows, np.concatenate(columns))
        return sparse.csc_array(entries, shape=(len(targets), self.starts[-1]))

    def expand(self, mixtures: Floats, count: int | None = None) -> Floats:
        """Rows that mix H's columns, times D: (rows, G, K) for the first `count` anchors."""
        if self.joint:
            return mixtures[:, None, :count]
        anchors = self.anchors[:count]
        distances = np.empty((len(mixtures), *anchors.T.shape))
        places = [np.searchsorted(*each) for each in zip(self.knots, anchors.T, strict=True)]
        step = CACHED_NUMBERS // max(map(len, self.knots)) + 1

        def fill(firsts: range) -> None:
            for start, (s, knots) in product(firsts, enumerate(self.knots)):
                own = mixtures[start : start + step, self.starts[s] : self.starts[s + 1]]
                distances[start : start + step, s] = _to_knots(own, knots).take(places[s], axis=1)

        firsts = range(0, len(mixtures), step)
        parts = [firsts[i : i + BLOCKS_A_TASK] for i in range(0, len(firsts), BLOCKS_A_TASK)]
        list(run_tasks(fill, parts, 1, threads=len(parts) > 1))
        return distances


def _to_knots(mixtures: Floats, knots: Floats) -> Floats:
    """Each row's weighted sum of the knots' distances, from every knot."""
    mixtures = np.ascontiguousarray(mixtures)
    mass, steps = np.cumsum(mixtures, axis=1), np.empty_like(mixtures)
    steps[:, 0] = mixtures @ (knots - knots[0])
    # From one knot to the next, the mass behind moves away and the rest comes nearer.
    np.multiply(mass[:, :-1] - mass[:, -1:] / 2, 2 * np.diff(knots), out=steps[:, 1:])
    return np.cumsum(steps, axis=1, out=steps)
