"""Tables of ranges, wide or long, as chunks with a row a tag and a column an anchor."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats, Indices
from optmlm.cli.console import say
from optmlm.cli.io.dates import DateReader
from optmlm.cli.io.headers import ROW_NAMES
from optmlm.cli.io.tables import CHUNK_CELLS, CHUNK_ROWS, Table
from optmlm.cli.io.totals import summary_rows, without_totals
from optmlm.cli.positioning import rounds
from optmlm.cli.positioning.anchors import (
    ANCHOR,
    SIGMA,
    anchors_named,
    columns_called,
    require_positive,
)
from optmlm.cli.positioning.units import METRES, SECONDS, Lengths, split_unit
from optmlm.errors import InputError, unknown
from optmlm.positioning.inputs import impossible_range, size_of
from optmlm.preprocessing import folded
from optmlm.preprocessing.categories import codes_among
from optmlm.preprocessing.kinds import written_kind
from optmlm.preprocessing.notation import DURATION, is_date, is_numeral

CLOCKS = ("time", "timestamp", "t", "epoch", "frame", "date")
KEYS = ("tag", "id", "name", "device", *CLOCKS)
RANGE = ("range", "distance", "dist")


@dataclass(frozen=True)
class RangeChunk:
    ids: pd.DataFrame
    ranges: pd.DataFrame
    sigma: Floats
    """For each range, or NaN."""


def read_ranges(
    table: Table,
    anchors: pd.DataFrame,
    lengths: Lengths,
    ids: Sequence[str],
    ignore: Sequence[str],
    window: float | None,
) -> Iterator[RangeChunk]:
    """`ids` join the columns whose names say that they identify a tag or a moment."""
    names, reader = anchors.index, RangeReader(table, lengths, size_of(anchors.to_numpy()))
    given, skipped = ([table.column(name) for name in names] for names in (ids, ignore))
    columns = [table.column(name) for name in table.columns if name not in skipped]
    places = codes_among(list(names), columns)
    keyed = {*columns_called(table, KEYS)} - {*np.array(columns, object)[places >= 0]}
    keys = [name for name in columns if name in given or name in keyed]
    others = [name for name in columns if name not in keys]
    anchor, value, sigma = (
        [name for name in columns_called(table, usual) if name in others][:1]
        for usual in (ANCHOR, RANGE, SIGMA)
    )
    if not anchor:
        if window is not None:
            raise InputError(
                f"--window groups single ranges, and {table.source} has a round a row."
            )
        return _wide(reader, names, keys, others)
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
    clock = [name for name in columns_called(table, CLOCKS) if name in keys][:1]
    if window is not None and not (clock and window >= 0):
        raise InputError(
            f"--window must be 0 or more, and needs a column 'time' in {table.source}."
        )
    log = _log(reader, names, keys, clock, anchor[0], value + sigma)
    parts = rounds.rounds_of(log, keys, clock, window)
    return chain.from_iterable(_gridded(table, names, keys, *part) for part in parts)


@dataclass(frozen=True)
class RangeReader:
    table: Table
    lengths: Lengths
    size: float
    """The layout's, in the anchors' unit."""

    def numbers(
        self, chunk: pd.DataFrame, ranges: dict[str, str], sigma: list[str]
    ) -> pd.DataFrame:
        """In the anchors' unit. `ranges` maps each column to the part of its header that may name
        a unit."""
        table, columns = self.table, [*ranges, *sigma]
        for name, header in ranges.items():
            if (unit := split_unit(header)[1]) not in (None, *METRES) and not self.lengths.default:
                raise InputError(
                    f"{table.source}: {unit!r} in column {name!r} is no unit of length. If the "
                    f"column holds lengths, pass --unit with one of {', '.join(METRES)}."
                )
        values, faults = table.numbers_and_faults(chunk, columns, columns)
        table.refuse(faults, "Fix the cell, or leave it empty for a lost range.")
        require_positive(table, values[sigma])
        headers = [*ranges.values(), *sigma]
        factors = np.array([self.lengths.factor(table, each, *headers) for each in headers])
        size = self.size / factors[: len(ranges)].min()
        if fault := impossible_range(values[list(ranges)].to_numpy(), size):
            row, column, problem = fault
            raise InputError(
                f"{table.place(values.index[row], columns[column])}: the range "
                f"{values.iat[row, column]:g} is {problem}. For a lost range, leave the cell empty."
            )
        return values * factors


def _wide(
    reader: RangeReader, anchors: pd.Index, keys: list[str], others: list[str]
) -> Iterator[RangeChunk]:
    table, stems = reader.table, [split_unit(name) for name in others]
    whole = codes_among(list(anchors), others)  # an anchor's name may end like a unit
    bare = codes_among(list(anchors), [stem if unit in METRES else "" for stem, unit in stems])
    places = np.where(whole >= 0, whole, bare)
    plain = {name for name, place in zip(others, whole, strict=True) if place >= 0}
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
    headers = {name: "" if name in plain else name for name in heard}
    for chunk in chain([first], chunks):
        ranges, ids = reader.numbers(chunk, headers, []), chunk[carried]
        lines = without_totals(ranges, summary_rows(ids), table.source)
        ranges, ids = ranges.loc[lines].set_axis(names, axis=1), ids.loc[lines]
        ranges = ranges.reindex(columns=anchors).set_axis(_labels(ids))
        yield RangeChunk(ids, ranges, np.full(ranges.shape, np.nan))


def _log(
    reader: RangeReader,
    anchors: pd.Index,
    keys: list[str],
    clock: list[str],
    anchor: str,
    numeric: list[str],
) -> Iterator[pd.DataFrame]:
    """A long table in the form that `rounds` takes."""
    table, seconds = reader.table, None
    table.expect_numbers(numeric)
    for chunk in table.chunks([*keys, anchor, *numeric]):
        log = pd.DataFrame(
            {rounds.ANCHOR: anchors_named(table, chunk[anchor], anchors)}, chunk.index
        )
        for key in keys:  # equal cells share one string, which saves memory
            codes, cells = pd.factorize(chunk[key].str.strip())
            log[key] = cells[codes]
        for key in {keys[0], *clock}:
            if (blank := log[key] == "").any():
                raise table.refusal(blank.idxmax(), key, "the cell is empty")
        if clock:
            seconds = seconds or _clock(table, log[clock[0]])
        log[rounds.SECONDS] = seconds(log[clock[0]]) if seconds else np.nan
        values = reader.numbers(chunk, {numeric[0]: numeric[0]}, numeric[1:])
        log[rounds.RANGE] = values[numeric[0]]
        log[rounds.SIGMA] = values[numeric[1]] if numeric[1:] else np.nan
        yield log


def _clock(table: Table, first: pd.Series) -> Callable[[pd.Series], Any]:
    """What reads a column as seconds, or as NaN if it holds labels. A middle cell of the first
    few decides, so that one bad cell is refused and changes nothing else."""
    name, dates = str(first.name), DateReader(table)
    cell = statistics.median_low(first[:101])

    def seconds(cells: pd.Series) -> Any:
        if is_numeral(cell):
            unit = SECONDS.get(split_unit(name)[1] or "s", 1)
            return table.numbers(cells.to_frame(), [name])[name] * unit
        if DURATION.fullmatch(cell.replace(",", ".")):
            times = pd.to_timedelta(cells.str.replace(",", "."), errors="coerce")
        elif is_date(cell):
            iso = pd.to_datetime(dates.read(cells)[0], format="ISO8601", utc=True)
            times = iso - pd.Timestamp(0, tz="UTC")
        else:
            return np.nan
        if (bad := times.isna()).any():
            raise table.refusal(
                bad.idxmax(), name, f"{cells[bad].iloc[0]!r} is no time like {cell!r}"
            )
        return times / pd.Timedelta(seconds=1)

    return seconds


def _gridded(
    table: Table, anchors: pd.Index, keys: list[str], log: pd.DataFrame, rows: Indices
) -> Iterator[RangeChunk]:
    """A round is named by its earliest line."""
    slots = rows * len(anchors) + log[rounds.ANCHOR].to_numpy()
    order = slots.argsort(kind="stable")
    slots, values = slots[order], log[[rounds.RANGE, rounds.SIGMA]].to_numpy()
    earliest = pd.Series(log[rounds.SECONDS].fillna(0).to_numpy()).groupby(rows).idxmin()
    ids = log[keys].iloc[earliest].reset_index(drop=True)
    if len(again := np.flatnonzero(np.diff(slots) == 0)):
        row, place = divmod(slots[again[0]], len(anchors))
        before, line = log.index[order[again[0] : again[0] + 2]]
        raise InputError(
            f"{table.source}, line {line}: {' '.join(ids.iloc[row])!r} already has a range to "
            f"{anchors[place]!r}, in line {before}. Remove one, or pass --id for the column that "
            "tells them apart."
        )
    step = min(max(CHUNK_CELLS // len(anchors), 1), CHUNK_ROWS)
    for first in range(0, len(ids), step):
        some, origin = ids[first : first + step], first * len(anchors)
        within = slice(*slots.searchsorted([origin, origin + step * len(anchors)]))
        grid = np.full((2, len(some) * len(anchors)), np.nan)
        grid[:, slots[within] - origin] = values[order[within]].T
        ranges, sigma = grid.reshape(2, len(some), -1)
        yield RangeChunk(some, pd.DataFrame(ranges, _labels(some), anchors), sigma)


def _labels(ids: pd.DataFrame) -> pd.Index:
    """What the map calls the tags."""
    return pd.Index(ids.iloc[:, 0]) if ids.shape[1] else ids.index
