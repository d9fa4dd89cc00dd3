"""Sentinel values, such as -999, which a model takes for data though they may mean "missing"."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.errors import MissingCodeWarning

_NINES = 10.0 ** np.arange(3, 13) - 1
MISSING_CODES = np.r_[_NINES, -_NINES, -99, -99.9, -99.99, -999.9, -999.25, -9999.9, 999.9, 9999.9]
FAR = 3
"""A code is suspect when it lies this many times the other values' range away from them."""


def warn_of_missing_codes(
    values: Floats, name: str, columns: Sequence[Any], ranges: Floats | None = None
) -> None:
    """Warn if a column's least or greatest value is a usual code, and lies far from that column's
    `ranges`, which by default are those of its other values. `name` is the table's."""
    found = []
    for extremes in (np.fmin.reduce(values), np.fmax.reduce(values)):
        coded = (np.abs(extremes[:, None] - MISSING_CODES) < 1e-3).any(axis=1)  # float32 rounds
        for j in np.flatnonzero(coded).tolist():
            code, column = extremes[j], values[:, j]
            others = np.unique(column[(column != code) & ~np.isnan(column)])
            if ranges is None and len(others) < 5:
                continue
            low, high = others[[0, -1]] if ranges is None else ranges[j]
            if max(low - code, code - high) > FAR * (high - low) > 0:
                found.append(
                    f"{name}, column {columns[j]!r} has {code:.12g}, far from its other values "
                    f"({low:g} to {high:g})."
                )
    if found:
        remedy = "If that is a code for 'missing', replace it with NaN."
        warnings.warn(" ".join([*dict.fromkeys(found), remedy]), MissingCodeWarning, stacklevel=2)
