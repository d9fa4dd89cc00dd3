"""Moving outcomes onto the user's constraints."""

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.formulations.restrictions import Restrictions

MOST_SWEEPS = 100
TOLERANCE = 1e-10
"""As a share of the usual error along a constraint."""


def projected(
    outcomes: Floats, centres: Floats, sizes: Floats, constraints: Restrictions, limits: Floats
) -> Floats:
    """(rows, n, targets) outcomes, each moved to a feasible point nearby. Each row has a feasible
    centre, its own limits, and the sizes of its errors: a less certain target gives way more.

    The equalities are met in one step, and the inequalities by alternating projections.
    """
    matrix, (lower, upper) = constraints.matrix, constraints.sides.T
    identity, equal = np.eye(matrix.shape[1]), lower == upper
    normals = np.vstack([matrix[~equal], -matrix[~equal], identity, -identity])
    found = np.full_like(outcomes, np.nan)
    for i in np.flatnonzero(np.isfinite(centres).all(axis=1)):
        centre, (low, high) = centres[i], limits[i].T
        size = np.maximum(sizes[i], 1e-9 * sizes[i].max()) if sizes[i].any() else 1.0
        # In these units, each target's usual error is 1 and the centre is 0.
        points, fixed = (
            (outcomes[i] - centre) / size,
            np.vstack([matrix[equal], identity[low == high]]) * size,
        )
        allowed = identity - np.linalg.pinv(fixed) @ fixed if len(fixed) else identity
        room = np.maximum(np.r_[upper[~equal], -lower[~equal], high, -low] - normals @ centre, 0)
        lengths = np.linalg.norm(faces := normals * size @ allowed, axis=1)
        real = np.isfinite(room) & (lengths > TOLERANCE * np.linalg.norm(normals * size, axis=1))
        moved = _inside(
            points @ allowed, faces[real] / lengths[real, None], room[real] / lengths[real]
        )
        found[i] = np.where(moved == points, outcomes[i], centre + size * moved)
    return found


def _inside(points: Floats, normals: Floats, room: Floats) -> Floats:
    """Where faces meet at so sharp an angle that the sweeps do not settle, the rest of the way is
    straight towards the centre."""
    outside = np.arange(len(points))
    for _ in range(MOST_SWEEPS):
        outside = outside[(points[outside] @ normals.T > room + TOLERANCE).any(axis=1)]
        if not outside.size:
            return points
        for normal, limit in zip(normals, room, strict=True):
            points[outside] -= np.maximum(points[outside] @ normal - limit, 0)[:, None] * normal
    points[outside] /= np.max(points[outside] @ normals.T / (room + TOLERANCE), 1, initial=1)[
        :, None
    ]
    return points
