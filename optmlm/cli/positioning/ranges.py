"""Tables of ranges, wide or long, as chunks with a row a tag and a column an anchor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats
from optmlm.cli.console import say
from optmlm.cli.io.headers import ROW_NAMES
from optmlm.cli.io.tables import CHUNK_CELLS, CHUNK_ROWS, Table
from optmlm.cli.io.totals import summary_rows, without_totals
from optmlm.cli.positioning.anchors import ANCHOR, SIGMA, columns_called, require_positive
from optmlm.errors import InputError, unknown
from optmlm.preprocessing import folded
from optmlm.preprocessing.categories import codes_among
from optmlm.preprocessing.kinds import written_kind

KEYS = ("tag", "id", "name", "device", "time", "timestamp", "t", "date", "epoch", "frame")
RANGE = ("range", "distance", "dist")


@dataclass(frozen=True)
class RangeChunk:
    ids: pd.DataFrame
    ranges: pd.DataFrame
    sigma: Floats | None = None

    def sigma_or(self, by_anchor: Floats) -> Floats:
        if self.sigma is None:
            return by_anchor
        return np.where(np.isnan(self.sigma), by_anchor, self.sigma)


def read_ranges(
    table: Table, anchors: pd.Index, ids: Sequence[str], ignore: Sequence[str]
) -> Iterator[RangeChunk]:
    """`ids` join the columns whose names say that they identify a tag or a moment."""
    given, skipped = ([table.column(name) for name in names] for names in (ids, ignore))
    columns = [table.column(name) for name in table.columns if name not in skipped]
    places = codes_among(list(anchors), columns)
    usual = {*columns_called(table, KEYS)} - {*np.array(columns, object)[places >= 0]}
    keys = [name for name in columns if name in given or name in usual]
    others = [name for name in columns if name not in keys]
    anchor, value, sigma = (
        [name for name in columns_called(table, names) if name in others][:1]
        for names in (ANCHOR, RANGE, SIGMA)
    )
    if not anchor:
        return _wide(table, anchors, keys, others)
    keys = [name for name in keys if name in given or folded(name) != "id"] or keys
    if not value or not keys:
        raise InputError(
            f"{table.source} has a column {anchor[0]!r}, so it needs 'tag' and 'range' too. "
            "Rename yours, or name the tags' column with --id."
        )
    if unused := [name for name in columns if name not in (*keys, *anchor, *value, *sigma)]:
        say(
            f"{table.source}: column {unused[0]!r} is left out. If it tells fixes apart, pass --id."
        )
    return _long(table, anchors, keys, anchor[0], value + sigma)


def _wide(
    table: Table, anchors: pd.Index, keys: list[str], others: list[str]
) -> Iterator[RangeChunk]:
    places = codes_among(list(anchors), others)
    heard = [name for name, place in zip(others, places, strict=True) if place >= 0]
    if not heard:
        raise InputError(
            f"{table.source}: no column is named for an anchor, like {anchors[0]!r}. The header "
            f"has {', '.join(map(repr, table.columns[:8]))}. Give a column an anchor, or columns "
            "tag, anchor and range."
        )
    table.expect_numbers(heard)
    chunks = table.chunks(keys + others)
    first = next(chunks)
    for name in (name for name in others if name not in heard):
        if name != ROW_NAMES and written_kind(first[name]) in ("number", "quantity"):
            error = unknown("anchor", name, anchors, f" in the header of {table.source}")
            raise InputError(f"{error} If that column holds no ranges, pass --id or --ignore.")
    if len(names := anchors[places[places >= 0]]) > len(set(names)):
        twice = names[names.duplicated()][0]
        raise InputError(f"{table.source} has two columns for anchor {twice!r}. Keep one.")
    if len(silent := anchors.difference(names, sort=False)):
        say(f"{table.source} has no column for {len(silent):,} anchor(s), such as {silent[0]!r}.")
    carried = [name for name in table.columns if name in keys + others and name not in heard]
    for chunk in chain([first], chunks):
        ranges, ids = _numbers(table, chunk, heard, []), chunk[carried]
        lines = without_totals(ranges, summary_rows(ids), table.source)
        ranges, ids = ranges.loc[lines], ids.loc[lines]
        yield RangeChunk(ids, ranges.set_axis(names, axis=1).set_axis(_labels(ids)))


def _long(
    table: Table, anchors: pd.Index, keys: list[str], anchor: str, numeric: list[str]
) -> Iterator[RangeChunk]:
    """A tag's rows may lie anywhere, so all are gathered first, as a few numbers each."""
    table.expect_numbers(numeric)
    tags: dict[tuple[str, ...], int] = {}
    parts = []
    for chunk in table.chunks([*keys, anchor, *numeric]):
        codes, names = pd.factorize(chunk[anchor].str.strip())
        places = codes_among(list(anchors), list(names))[codes]
        if (places < 0).any():
            line, name = chunk.index[places.argmin()], names[codes[places.argmin()]]
            raise InputError(f"{table.place(line, anchor)}: {unknown('anchor', name, anchors)}")
        cells = [chunk[key].str.strip() for key in keys]
        if (blank := cells[0] == "").any():
            raise table.refusal(blank.idxmax(), keys[0], "the cell is empty")
        rows = np.array([tags.setdefault(key, len(tags)) for key in zip(*cells, strict=True)])
        values = _numbers(table, chunk, numeric[:1], numeric[1:]).to_numpy()
        parts.append((rows * len(anchors) + places, chunk.index.to_numpy(), values))
    slots, lines, values = map(np.concatenate, zip(*parts, strict=True))
    del parts
    order = slots.argsort(kind="stable")
    slots, ids = slots[order], pd.DataFrame(list(tags), columns=keys, dtype=object)
    if len(again := np.flatnonzero(np.diff(slots) == 0)):
        row, place = divmod(slots[again[0]], len(anchors))
        raise InputError(
            f"{table.source}, line {lines[order[again[0] + 1]]}: {' '.join(ids.iloc[row])!r} "
            f"already has a range to {anchors[place]!r}, in line {lines[order[again[0]]]}. Remove "
            "one, or pass --id for the column that tells them apart."
        )
    step = min(max(CHUNK_CELLS // len(anchors), 1), CHUNK_ROWS)
    for first in range(0, len(ids), step):
        some, origin = ids[first : first + step], first * len(anchors)
        within = slice(*slots.searchsorted([origin, origin + step * len(anchors)]))
        grid = np.full((len(numeric), len(some) * len(anchors)), np.nan)
        grid[:, slots[within] - origin] = values[order[within]].T
        ranges, *sigma = grid.reshape(len(numeric), len(some), -1)
        yield RangeChunk(some, pd.DataFrame(ranges, _labels(some), anchors), *sigma)


def _numbers(
    table: Table, chunk: pd.DataFrame, ranges: list[str], sigma: list[str]
) -> pd.DataFrame:
    values, faults = table.numbers_and_faults(chunk, ranges + sigma, ranges + sigma)
    table.refuse(faults, "Fix the cell, or leave it empty for a lost range.")
    if (negative := values[ranges].to_numpy() < 0).any():
        row, column = np.argwhere(negative)[0]
        raise InputError(
            f"{table.place(values.index[row], ranges[column])}: the range "
            f"{values.iat[row, column]:g} is negative. For a lost range, leave the cell empty."
        )
    require_positive(table, values[sigma])
    return values


def _labels(ids: pd.DataFrame) -> pd.Index:
    """What the map calls the tags."""
    return pd.Index(ids.iloc[:, 0]) if ids.shape[1] else ids.index
