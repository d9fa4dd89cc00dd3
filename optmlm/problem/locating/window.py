"""A far anchor or distance would set the scale, and hide the others below a solver's tolerance.

Within a window on y, a far term is a constant or a straight line, wherever beyond the window it
bends. So it can be drawn in to the window's edge, and the optima inside stay where they were.
"""

import numpy as np

from optmlm._utils.arrays import Floats

FAR = 100
"""A value is far at this many times the anchors' usual spread."""


def window_round(intervals: Floats, margins: Floats) -> Floats:
    """(S, 2) sides, on a grid so that neighbouring queries share one model."""
    steps = 2 ** np.ceil(np.log2(np.maximum(margins, np.ptp(intervals, axis=1))))
    middles = np.round(intervals.mean(axis=1) / steps) * steps
    return np.column_stack([middles - 2 * steps, middles + 2 * steps])


def drawn_in(anchors: Floats, distances: Floats, window: Floats) -> tuple[Floats, Floats]:
    """(K, S) anchors and (S, K) distances that differ in objective by a constant in the window."""
    near, width = np.clip(anchors, *window.T), np.ptp(window, axis=1, keepdims=True)
    beyond = np.abs(anchors - near).T
    return near, np.clip(distances - beyond, -width, width)
