"""Linear rows that keep a block's inputs close to the data.

For one row, that is all of the data. For each row of a table, it is that row's *neighbours*: the
training rows that are most like it in its known features. With the coordinates z and those
training rows scaled to the unit box:

    box:   z lies within their range
    hull:  z = Σ share_i row_i, with shares ≥ 0 that sum to 1
    near:  z lies in a small box around one of them, which a binary picks
"""

from collections import defaultdict
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr import LinearExpression
from scipy.spatial import ConvexHull, KDTree, QhullError

from optmlm._utils.arrays import Floats, Indices
from optmlm.embedding.features import InputRows
from optmlm.errors import InputError
from optmlm.results import Model

REGIONS = ("box", "hull", "near")
MOST_ROWS = 10_000
MOST_RADIUS = 0.25
FEW_COORDINATES = 6
FEWEST_NEIGHBOURS, MOST_NEIGHBOURS = 20, 100
GAPS_BEYOND = 3
"""A sample ends short of its range, so a box goes this many usual gaps past the neighbours."""


def add_region(block: Model, within: str) -> None:
    """Add the child block `region`, and note each row's range in `block.box`."""
    inputs, n = block.rows, len(block.rows.numbers)
    if not len(inputs.data):
        raise InputError(f"within={within!r} needs the model's training rows. Pass data=(X, y).")
    _require_inside(block)
    origin, widths = (
        np.r_[inputs.extent[0][:n], np.zeros(len(inputs.names) - n)],
        inputs.widths.copy(),
    )
    widths[n:] = 1
    points, region = (inputs.data - origin) / widths, _Region(inputs, within)
    variables = np.fromiter(block.coordinates, object).reshape(len(inputs), -1)
    boxes, shapes = [], []
    for rows, (lower, upper) in _neighbours(inputs, within == "box"):
        boxes.append((lower, upper))
        shapes.append(None if within == "box" else region.shape_of(points, rows))
    block.box = lower, upper = np.array(boxes)[inputs.alike].swapaxes(0, 1)
    for row, label in enumerate(inputs.labels):
        z = [
            (v - a) / b
            for v, a, b in zip(variables[row], origin.tolist(), widths.tolist(), strict=True)
        ]
        ends = ((each[row] - origin) / widths for each in (lower, upper))
        for name, *sides in zip(
            inputs.names, next(ends).tolist(), z, next(ends).tolist(), strict=True
        ):
            region.rows["in_box"][*label, name] = tuple(sides)
        if (shape := shapes[inputs.alike[row]]) is not None:
            shape(label, z)
    region.finish(block)


class _Region:
    def __init__(self, inputs: InputRows, within: str) -> None:
        self.inputs, self.within, self.block = inputs, within, pyo.Block(concrete=True)
        self.rows: dict[str, dict[Any, Any]] = defaultdict(dict)
        domain = pyo.NonNegativeReals if within == "hull" else pyo.Binary
        self.weights = pyo.Var(pyo.Any, dense=False, within=domain)
        self.block.add_component("share" if within == "hull" else "pick", self.weights)

    def finish(self, block: Model) -> None:
        block.region = self.block
        for name, rows in self.rows.items():
            rows = {key[0] if len(key) == 1 else key: row for key, row in rows.items()}
            self.block.add_component(
                name, pyo.Constraint(pyo.Set(initialize=list(rows), dimen=None), rule=rows)
            )

    def shape_of(self, points: Floats, rows: Indices) -> Any:
        """What writes the region of these rows for a label and its coordinates, if more than their
        box is needed."""
        points, firsts = np.unique(points[rows], axis=0, return_index=True)
        if len(points) > MOST_ROWS:
            raise InputError(
                f"within={self.within!r} takes {MOST_ROWS:,} distinct training rows, and there are "
                f"{len(points):,}. Use within='box', or fit on fewer rows."
            )
        rows, in_table = rows[firsts], self.inputs.index is not None
        if self.within == "near":
            radius = _usual_distance(points)
            if in_table and points.shape[1] == 1:
                # Boxes that overlap are one, and with one box in all there is nothing to pick.
                apart = np.flatnonzero(np.diff(points[:, 0]) > max(2 * radius, MOST_RADIUS / 2))
                lows, highs = np.r_[0, apart + 1], np.r_[apart, -1]
                ends = points[lows] - radius, points[highs] + radius
                return (partial(self._add_picks, rows[lows], *ends)) if len(apart) else None
            return partial(self._add_picks, rows, points - radius, points + radius)
        if in_table and points.shape[1] == 1:
            return None
        corners = (
            np.unique([0, len(points) - 1]) if points.shape[1] == 1 else np.arange(len(points))
        )
        if (
            1 < points.shape[1] <= FEW_COORDINATES
        ):  # then most rows lie inside, and need no variable
            with suppress(QhullError):  # the rows lie in a plane
                hull = ConvexHull(points)
                if in_table and points.shape[1] == 2:
                    return partial(self._add_facets, hull.equations)
                corners = np.sort(hull.vertices)
        return partial(self._add_shares, rows[corners], points[corners])

    def _add_facets(self, equations: Floats, label: Any, z: list[Any]) -> None:
        for k, (a, b, offset) in enumerate(equations.round(12).tolist()):
            self.rows["in_hull"][*label, k] = a * z[0] + b * z[1] <= -offset

    def _add_shares(self, rows: Indices, points: Floats, label: Any, z: list[Any]) -> None:
        parts = self._parts(label, rows)
        for name, own, column in zip(self.inputs.names, z, points.T, strict=True):
            self.rows["in_hull"][*label, name] = own == _mixture(column, parts)

    def _add_picks(
        self, rows: Indices, lows: Floats, highs: Floats, label: Any, z: list[Any]
    ) -> None:
        parts = self._parts(label, rows)
        for name, own, low, high in zip(self.inputs.names, z, lows.T, highs.T, strict=True):
            if np.ptp(sizes := high - low) < 1e-12:
                radius = float(sizes[0] / 2)
                row = -radius, own - _mixture((low + high) / 2, parts), radius
                self.rows["near"][*label, name] = row
            else:
                self.rows["near"][*label, name, "from"] = own >= _mixture(low, parts)
                self.rows["near"][*label, name, "to"] = own <= _mixture(high, parts)

    def _parts(self, label: Any, rows: Indices) -> Any:
        parts = np.fromiter(
            (self.weights[*label, k] if label else self.weights[k] for k in rows.tolist()), object
        )
        self.rows["whole"][label or ("all",)] = pyo.quicksum(parts) == 1
        return parts


def _mixture(values: Floats, parts: Any) -> Any:
    used = np.abs(values) > 1e-9
    return LinearExpression(linear_coefs=values[used].tolist(), linear_vars=list(parts[used]))


def _neighbours(inputs: InputRows, widened: bool) -> list[tuple[Indices, Floats]]:
    """For each distinct row of known cells: its neighbours, and the two ends of their range."""
    space, data, points = inputs.space, inputs.space.data, inputs.data
    assert data is not None
    if inputs.index is None:
        return [(np.arange(len(data)), np.array(inputs.extent))]
    known = space.coded(inputs.known.iloc[np.unique(inputs.alike, return_index=True)[1]])
    numbers = [j for j in space.positions("number") if j not in inputs.numbers]
    texts = [j for j in space.positions("category") if j not in inputs.categories]
    widths = np.ptp(data[:, numbers], axis=0) + 1e-300
    found: list[Any] = [None] * len(known)
    groups, of_row = np.unique(known[:, texts], axis=0, return_inverse=True)
    for number, group in enumerate(groups):
        matches = (data[:, texts] == group).sum(axis=1)
        pool, own = np.flatnonzero(matches == matches.max()), np.flatnonzero(of_row == number)
        ends = np.array([points[pool].min(axis=0), points[pool].max(axis=0)])
        count = int(np.clip(1.5 * len(pool) ** 0.5, FEWEST_NEIGHBOURS, MOST_NEIGHBOURS))
        if not numbers or len(pool) <= count:
            for row in own:
                found[row] = pool, ends
            continue
        tree = KDTree(data[pool][:, numbers] / widths)
        queries = known[own][:, numbers] / widths
        distances, nearest = tree.query(queries, count)
        for row, query, reach, near in zip(own, queries, distances, nearest, strict=True):
            if reach[-1] == reach[-2]:  # rows that are just as near are not left out
                near = tree.query_ball_point(query, reach[-1] * (1 + 1e-9))
            rows = pool[near]
            box = np.array([points[rows].min(axis=0), points[rows].max(axis=0)])
            if widened and reach[-1] > 0:
                n = len(inputs.numbers)
                box[:, :n] += np.outer([-1, 1], box[1, :n] - box[0, :n]) * GAPS_BEYOND / len(rows)
            found[row] = rows, box.clip(*ends)
    return found


def _require_inside(block: Model) -> None:
    inputs = block.rows
    for k, j in enumerate(inputs.numbers) if inputs.index is None else ():
        (low, high), [term] = (side[k] for side in inputs.extent), block.terms[j]
        if isinstance(term, float) and max(low - term, term - high) > 1e-9 * inputs.widths[k]:
            raise InputError(
                f"{inputs.subject(0, k)} cannot lie in the data's range: it is {term:g}, and the "
                f"training rows span {low:g} to {high:g}. Leave out within={block.within!r}."
            )


def _usual_distance(points: Floats) -> float:
    """The median distance from a row to the next, in the coordinate where they differ most."""
    distances, _ = KDTree(points).query(points[:: max(len(points) // 1000, 1)], [2], p=np.inf)
    return min(float(np.median(distances)), MOST_RADIUS)
