"""Solved queries as a table."""

from typing import Any

import pandas as pd

from optmlm.arrays import Floats
from optmlm.solvers import Locations


def solution_table(found: Locations, objectives: Floats, targets: list[str]) -> pd.DataFrame:
    """The targets under their own names, then the diagnostics. A diagnostic whose name a target
    already has gets a trailing underscore."""
    diagnostics: list[tuple[str, Any]] = [
        ("status", [str(report.status) for report in found.reports]),
        ("objective", objectives),
    ]
    for s, target in enumerate(targets):
        diagnostics.append((f"{target}_lower", found.intervals[:, s, 0]))
        diagnostics.append((f"{target}_upper", found.intervals[:, s, 1]))
    diagnostics.append(("solver", [report.solver for report in found.reports]))
    diagnostics.append(("message", [report.message for report in found.reports]))

    columns: dict[str, Any] = dict(zip(targets, found.y.T, strict=True))
    for name, values in diagnostics:
        while name in columns:
            name += "_"
        columns[name] = values
    return pd.DataFrame(columns)
