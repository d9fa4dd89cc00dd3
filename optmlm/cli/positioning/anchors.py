"""The table of anchors: a name, two or three coordinates and perhaps a σ."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats
from optmlm.cli.console import say
from optmlm.cli.io.headers import ROW_NAMES
from optmlm.cli.io.tables import Table
from optmlm.errors import InputError

ANCHOR, SIGMA = ("anchor", "beacon", "station"), ("sigma", "std")
AXES = ("x", "east", "easting"), ("y", "north", "northing"), ("z", "height", "altitude", "depth")
SUFFIX = re.compile(r"([ _](id|name|[cm]?m|s|ms)|\s*[(\[].*[)\]])$")


def columns_called(table: Table, names: Collection[str]) -> list[str]:
    """The columns with one of these names, in their order. A unit or "id" may follow the name."""
    stems = [SUFFIX.sub("", column.casefold()) for column in table.columns]
    pairs = list(zip(table.columns, stems, strict=True))
    return [table.column(column) for name in names for column, stem in pairs if stem == name]


def read_anchors(table: Table) -> tuple[pd.DataFrame, Floats]:
    """The coordinates by name, and each anchor's σ or NaN."""
    if degrees := columns_called(table, ("lat", "latitude", "lon", "lng", "longitude")):
        raise InputError(
            f"{table.source}: column {degrees[0]!r} is in degrees. Project the anchors to x and y "
            "in the ranges' unit, such as UTM metres."
        )
    axes = [found[0] for names in AXES if (found := columns_called(table, names))]
    sigma = columns_called(table, SIGMA)[:1]
    others = [each for each in table.columns if each not in (*axes, *sigma)]
    names = columns_called(table, (*ANCHOR, "name", "id")) or others
    if not names or not all(columns_called(table, each) for each in AXES[:2]):
        raise InputError(
            f"{table.source} needs columns anchor, x, y and, in three dimensions, z. Its header "
            f"has {', '.join(map(repr, table.columns[:8]))}. If that is misread, pass "
            "--anchors-separator or --anchors-header-line."
        )
    if unused := [each for each in others if each not in (names[0], ROW_NAMES)]:
        say(
            f"{table.source}: the coordinates are {', '.join(axes)}, and {unused[0]!r} is left out."
        )
    cells = pd.concat(table.chunks([names[0], *axes, *sigma]))
    values, faults = table.numbers_and_faults(cells, axes + sigma, axes[2:] + sigma)
    table.refuse(faults)
    if len(axes) == 3 and (flat := values[axes[2]].isna()).any():
        if not flat.all():
            problem = "this anchor has two coordinates, and others have three"
            raise table.refusal(flat.idxmax(), axes[2], problem)
        axes.pop()
    labels = cells[names[0]].str.strip()
    if (blank := labels == "").any():
        raise table.refusal(blank.idxmax(), names[0], "the anchor has no name")
    if (again := labels.duplicated()).any():
        raise table.refusal(again.idxmax(), names[0], f"{labels[again].iloc[0]!r} is listed twice")
    require_positive(table, values[sigma])
    noise = values[sigma[0]].to_numpy() if sigma else np.full(len(values), np.nan)
    return values[axes].set_axis(pd.Index(labels, dtype=object)), noise


def require_positive(table: Table, sigma: pd.DataFrame) -> None:
    for name, column in sigma.items():
        if (bad := column <= 0).any():
            raise table.refusal(bad.idxmax(), name, f"{column[bad].iloc[0]:g} is not above zero")
