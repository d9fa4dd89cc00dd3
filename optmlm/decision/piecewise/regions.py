"""Linear rows that keep a block's inputs close to the training rows."""

from typing import Any

import numpy as np
import pyomo.environ as pyo
from scipy.spatial import ConvexHull, KDTree, QhullError

from optmlm._utils.arrays import Floats
from optmlm.decision.piecewise.encoding import dot
from optmlm.errors import InputError
from optmlm.results import Model

REGIONS = ("box", "hull", "near")
MOST_ROWS = 10_000
MOST_RADIUS = 0.25
FEW_COORDINATES = 6


def add_region(block: Model, within: str, coordinates: dict[str, Any], rows: Floats) -> None:
    """`coordinates` are the inputs in the unit box, by name, and `rows` the data in those terms.

    box:   0 ≤ z ≤ 1
    hull:  z = Σ share_i row_i, with shares ≥ 0 that sum to 1
    near:  |z − Σ pick_i row_i| ≤ radius in each coordinate, with one binary pick
    """
    z, names = coordinates, list(coordinates)
    rows, places = np.unique(rows, axis=0, return_index=True)
    if within != "box" and len(rows) > MOST_ROWS:
        raise InputError(
            f"within={within!r} takes {MOST_ROWS:,} distinct training rows, and there are "
            f"{len(rows):,}. Use within='box', or fit on fewer rows."
        )
    ends = dict(zip(names, zip(rows.min(axis=0), rows.max(axis=0), strict=True), strict=True))
    block.in_box = pyo.Constraint(names, rule={j: (ends[j][0], z[j], ends[j][1]) for j in names})
    if within == "hull":
        corners = _corners(rows)
        block.share = pyo.Var(places[corners].tolist(), bounds=(0, None))
        mix = _mixture(block, block.share, names, rows[corners])
        block.in_hull = pyo.Constraint(names, rule={j: z[j] == mix[j] for j in names})
    if within == "near":
        block.pick = pyo.Var(places.tolist(), within=pyo.Binary)
        mix, radius = _mixture(block, block.pick, names, rows), _usual_gap(rows)
        block.near = pyo.Constraint(names, rule={j: (-radius, z[j] - mix[j], radius) for j in z})


def _mixture(block: Model, weights: Any, names: list[str], rows: Floats) -> dict[str, Any]:
    parts = list(weights.values())
    block.whole = pyo.Constraint(expr=dot(np.ones(len(parts)), parts) == 1)
    return {name: dot(column, parts) for name, column in zip(names, rows.T, strict=True)}


def _corners(rows: Floats) -> Any:
    """With few coordinates most rows lie inside the hull, and need no variable."""
    if rows.shape[1] == 1:
        return np.unique([0, len(rows) - 1])
    if rows.shape[1] <= FEW_COORDINATES:
        try:
            return np.sort(ConvexHull(rows).vertices)
        except QhullError:  # the rows lie in a plane
            pass
    return np.arange(len(rows))


def _usual_gap(rows: Floats) -> float:
    """The median distance from a row to the next, in the coordinate where they differ most."""
    distances, _ = KDTree(rows).query(rows[:: max(len(rows) // 1000, 1)], [2], p=np.inf)
    return min(float(np.median(distances)), MOST_RADIUS)
