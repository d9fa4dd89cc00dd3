"""Products with a triangular matrix. SciPy's own hold the interpreter, so threads would queue."""

import numpy as np

from optmlm._utils.arrays import Floats

PANEL_COLUMNS = 200


def times_upper(rows: Floats, triangle: Floats, out: Floats | None = None) -> Floats:
    """rows @ triangle, in panels that skip most of an upper triangle's zeros."""
    out = np.empty_like(rows) if out is None else out
    for start in range(0, len(triangle), PANEL_COLUMNS):
        end = start + PANEL_COLUMNS
        np.matmul(rows[:, :end], triangle[:end, start:end], out=out[:, start:end])
    return out
