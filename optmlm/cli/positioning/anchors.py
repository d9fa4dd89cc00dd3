"""The table of anchors: a name, two or three coordinates and perhaps a σ."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats, Indices
from optmlm.cli.console import say
from optmlm.cli.io.headers import ROW_NAMES
from optmlm.cli.io.tables import Table
from optmlm.cli.positioning.units import Lengths, split_unit
from optmlm.errors import InputError, unknown
from optmlm.preprocessing.categories import codes_among

ANCHOR, SIGMA = ("anchor", "beacon", "station"), ("sigma", "std")
AXES = ("x", "east", "easting"), ("y", "north", "northing"), ("z", "height", "altitude", "depth")
SUFFIX = re.compile(r"[ _](id|name)$")


def columns_called(table: Table, names: Collection[str]) -> list[str]:
    """The columns with one of these names, in their order. A unit or "id" may follow the name."""
    stems = [SUFFIX.sub("", split_unit(column)[0].casefold()) for column in table.columns]
    pairs = list(zip(table.columns, stems, strict=True))
    return [table.column(column) for name in names for column, stem in pairs if stem == name]


def read_anchors(table: Table, unit: str | None) -> tuple[pd.DataFrame, Floats, Lengths]:
    """The coordinates by name, each anchor's σ or NaN, and the unit that they are in."""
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
    lengths = Lengths(axes[0], unit)
    values *= [lengths.factor(table, name, axes[0]) for name in values.columns]
    noise = values[sigma[0]].to_numpy() if sigma else np.full(len(values), np.nan)
    # A coordinate that was converted must not keep its old unit in the output.
    names = [
        name if lengths.factor(table, name, axes[0]) == 1 else split_unit(name)[0] for name in axes
    ]
    return (
        pd.DataFrame(values[axes].to_numpy(), pd.Index(labels, dtype=object), names),
        noise,
        lengths,
    )


def anchors_named(table: Table, cells: pd.Series, anchors: pd.Index) -> Indices:
    """The place among the anchors of each name in a column."""
    codes, names = pd.factorize(cells.str.strip())
    places = codes_among(list(anchors), list(names))[codes]
    if (places < 0).any():
        line, name = cells.index[places.argmin()], names[codes[places.argmin()]]
        place = table.place(line, str(cells.name))
        raise InputError(f"{place}: {unknown('anchor', name, anchors)}")
    return places


def require_positive(table: Table, sigma: pd.DataFrame) -> None:
    for name, column in sigma.items():
        if (bad := column <= 0).any():
            raise table.refusal(bad.idxmax(), name, f"{column[bad].iloc[0]:g} is not above zero")
