"""Linear rows that keep a block's inputs close to the training rows."""

from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr import LinearExpression
from scipy.spatial import ConvexHull, KDTree, QhullError

from optmlm._utils.arrays import Floats
from optmlm.errors import InputError
from optmlm.results import Model

REGIONS = ("box", "hull", "near")
MOST_ROWS = 10_000
MOST_RADIUS = 0.25
FEW_COORDINATES = 6


def add_region(predictor: Model, within: str) -> None:
    """Add the child block `region`. With the coordinates z and the rows scaled to the unit box:

    box:   0 ≤ z ≤ 1
    hull:  z = Σ share_i row_i, with shares ≥ 0 that sum to 1
    near:  |z − Σ pick_i row_i| ≤ radius in each coordinate, with one binary pick
    """
    inputs, block = predictor.rows, pyo.Block(concrete=True)
    predictor.region, names, n = block, inputs.names, len(inputs.numbers)
    _require_inside(predictor)
    origin, widths = np.r_[inputs.extent[0][:n], np.zeros(len(names) - n)], inputs.widths.copy()
    widths[n:] = 1
    scales = zip(names, predictor.coordinates, origin.tolist(), widths.tolist(), strict=True)
    z = {name: (variable - low) / width for name, variable, low, width in scales}
    rows = (inputs.data - origin) / widths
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
        mix, radius = _mixture(block, block.pick, names, rows), _usual_distance(rows)
        block.near = pyo.Constraint(names, rule={j: (-radius, z[j] - mix[j], radius) for j in z})


def _require_inside(predictor: Model) -> None:
    inputs = predictor.rows
    for k, j in enumerate(inputs.numbers):
        (low, high), [term] = (side[k] for side in inputs.extent), predictor.terms[j]
        if isinstance(term, float) and max(low - term, term - high) > 1e-9 * inputs.widths[k]:
            raise InputError(
                f"{inputs.subject(0, k)} cannot lie in the data's range: it is {term:g}, and the "
                f"training rows span {low:g} to {high:g}. Leave out within={predictor.within!r}."
            )


def _mixture(block: Model, weights: Any, names: list[str], rows: Floats) -> dict[str, Any]:
    parts = np.fromiter(weights.values(), object)
    block.whole = pyo.Constraint(expr=pyo.quicksum(parts) == 1)
    return {
        name: LinearExpression(linear_coefs=column[used].tolist(), linear_vars=list(parts[used]))
        for name, column, used in zip(names, rows.T, np.abs(rows.T) > 1e-9, strict=True)
    }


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


def _usual_distance(rows: Floats) -> float:
    """The median distance from a row to the next, in the coordinate where they differ most."""
    distances, _ = KDTree(rows).query(rows[:: max(len(rows) // 1000, 1)], [2], p=np.inf)
    return min(float(np.median(distances)), MOST_RADIUS)
