"""Cells from a model's answers: on a grid for any model, or at the kinks where those are known."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.embedding.tabulation.boxes import Boxes
from optmlm.embedding.tabulation.cells import Ask, Tabulation, error_after_halving

GRIDS = {1: (8, 16, 32, 64, 128), 2: (4, 8, 16, 32)}
"""Cells along each axis, by the number of axes."""
FEW_POINTS, MOST_POINTS = 10_000, 4_000_000
TRIAL_POINTS = 3_000
HIDDEN = 0.02
"""The highest peak that a cell may hide, as a share of how much its result varies."""


def on_a_grid(ask: Ask, boxes: Boxes, count: int | None = None) -> Tabulation:
    """With `count` cells along each axis. Without a count, the coarsest grid that hides no peak in
    a few of the boxes. Refinement does the rest."""
    if not (n_axes := len(axes := boxes.axes)):
        return Tabulation.exact(ask, axes, boxes.rows, np.stack([boxes.lower, boxes.upper]))
    count = count or _coarsest(ask, boxes)
    stops, values = _stops(boxes, count), _values(ask, boxes, count)
    box, *places = np.indices((len(boxes), *[count] * n_axes)).reshape(n_axes + 1, -1)
    along = np.array([[stops[box, k + end, a] for a, k in enumerate(places)] for end in (0, 1)])
    corners = (
        box[:, None],
        *(k[:, None] + end for k, end in zip(places, axes.stencil().T, strict=True)),
    )
    ends = boxes.ends(box, np.moveaxis(along, 1, 2))
    table = Tabulation.exact(ask, axes, boxes.rows[box], ends, values[corners])

    errors = np.zeros_like(values)
    for axis in range(1, n_axes + 1):
        line = np.moveaxis(values, axis, 0)
        stencils = np.array([line[:-2], line[1:-1], line[2:]])
        inner = error_after_halving(np.abs(np.diff(line, 2, axis=0)) / 2, np.ptp(stencils, axis=0))
        errors += np.moveaxis(np.concatenate([inner[:1], inner, inner[-1:]]), 0, axis)
    errors = errors[corners].max(axis=1) * axes.divisible(*ends).any(axis=1, keepdims=True)
    errors[errors < 1e-13 * table.ranges[table.n_inputs :]] = 0
    # A row in which an axis is fixed, or a short range of integers, repeats cells.
    flat = (boxes.lower == boxes.upper)[box][:, axes.inputs].T & (np.array(places) == 0)
    return replace(table, errors=errors).only(((along[0] < along[1]) | flat).all(axis=0))


def _coarsest(ask: Ask, boxes: Boxes) -> int:
    sizes = {count: (count + 1) ** len(boxes.axes) for count in GRIDS[len(boxes.axes)]}
    cheap, finest = (
        max(
            (count for count, size in sizes.items() if size * len(boxes) <= most),
            default=min(sizes),
        )
        for most in (FEW_POINTS, MOST_POINTS)
    )
    if cheap == finest:
        return finest
    sample = np.linspace(0, len(boxes) - 1, max(TRIAL_POINTS // sizes[finest], 3))
    truth = _values(ask, boxes.only(sample.astype(np.intp)), finest)
    return next(count for count in sizes if count >= cheap and not _hides_peaks(truth, count))


def _stops(boxes: Boxes, count: int) -> Floats:
    """(boxes, count + 1, axes)."""
    ends = boxes.lower[:, boxes.axes.inputs], boxes.upper[:, boxes.axes.inputs]
    stops = np.linspace(*ends, count + 1, axis=1)
    return np.where(boxes.axes.integers, stops.round(), stops)


def _values(ask: Ask, boxes: Boxes, count: int) -> Floats:
    """(boxes, count + 1 for each axis, results)."""
    stops = np.repeat(boxes.lower[None], count + 1, axis=0)
    stops[:, :, boxes.axes.inputs] = _stops(boxes, count).swapaxes(0, 1)
    points = boxes.axes.spanned(stops)
    values = ask(points.reshape(-1, points.shape[2]), boxes.rows.repeat(points.shape[1]))
    return values.reshape(len(boxes), *[count + 1] * len(boxes.axes), values.shape[1])


def _hides_peaks(truth: Floats, count: int) -> bool:
    """Whether values lie well outside those at the corners of their cell, in a coarser grid."""
    axes, step = tuple(range(1, truth.ndim - 1)), (truth.shape[1] - 1) // count
    below = np.arange(truth.shape[1]) // step * step
    above = np.minimum(below + step, truth.shape[1] - 1)
    least = most = truth
    for axis in axes:
        least = np.minimum(least.take(below, axis), least.take(above, axis))
        most = np.maximum(most.take(below, axis), most.take(above, axis))
    peaks = np.maximum(least - truth, truth - most).max(axis=(0, *axes))
    return bool((peaks > HIDDEN * np.ptp(truth, axis=axes).max(axis=0)).any())


def at_kinks(
    ask: Ask, boxes: Boxes, layers: Iterable[Callable[[Floats, Indices], Floats]]
) -> Tabulation:
    """Exact cells along one axis, for a function that bends only where a unit of a layer is 0.
    Between the kinks of the layers before it, each unit is linear."""
    [axis] = boxes.axes.inputs
    box = np.arange(len(boxes)).repeat(2)
    x = np.c_[boxes.lower[:, axis], boxes.upper[:, axis]].ravel()

    def at(function: Callable[[Floats, Indices], Floats]) -> Floats:
        points = boxes.lower[box]
        points[:, axis] = x
        return function(points, boxes.rows[box])

    for layer in layers:
        units = at(layer)
        k, unit = np.nonzero((units[:-1] * units[1:] < 0) & (np.diff(box) == 0)[:, None])
        kinks = x[k] + (x[k + 1] - x[k]) * units[k, unit] / (units[k, unit] - units[k + 1, unit])
        if boxes.axes.integers[0]:
            k, kinks = np.tile(k, 2), np.r_[np.floor(kinks), np.ceil(kinks)]
        order = np.lexsort([x := np.r_[x, kinks], box := np.r_[box, box[k]]])
        box, x = box[order], x[order]

    inside = np.diff(box) == 0
    k = np.flatnonzero(inside & ((np.diff(x) > 0) | (boxes.lower == boxes.upper)[box[1:], axis]))
    values, ends = at(ask), boxes.ends(box[k], np.stack([x[k], x[k + 1]])[:, :, None])
    return Tabulation.exact(ask, boxes.axes, boxes.rows[box[k]], ends, values[np.c_[k, k + 1]])
