"""The tables of surveyed tags and of offsets, and the rows of a long file that calibrate it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats, Indices
from optmlm.cli.console import say
from optmlm.cli.io.tables import CHUNK_CELLS, CHUNK_ROWS, Table
from optmlm.cli.positioning.anchors import ANCHOR, AXES, anchors_named, columns_called
from optmlm.cli.positioning.ranges import CLOCKS, RangeChunk
from optmlm.cli.positioning.units import Lengths
from optmlm.errors import InputError
from optmlm.positioning.calibration import DEFAULTS
from optmlm.preprocessing.categories import codes_among


class Surveyed:
    """Known positions, matched to the fixes by the columns that both have."""

    def __init__(self, table: Table, lengths: Lengths, free: Sequence[int]) -> None:
        found = [columns_called(table, AXES[axis])[:1] for axis in free]
        if [] in found:
            lacking = AXES[free[found.index([])]][0]
            raise InputError(f"{table.source} needs a column {lacking!r} for the surveyed tags.")
        axes, cells = [each[0] for each in found], pd.concat(table.chunks())
        values, faults = table.numbers_and_faults(cells, axes, axes)
        table.refuse(faults)
        values = values.dropna(how="all") * [lengths.factor(table, each, *axes) for each in axes]
        for name, lacks in values.isna().items():
            if lacks.any():
                raise table.refusal(lacks.idxmax(), name, "this position lacks a coordinate")
        self.table, self.n_matched = table, 0
        self._cells, self._positions = cells.loc[values.index], values.to_numpy()

    def positions(self, ids: pd.DataFrame) -> Floats:
        """A row for each of `ids`, with NaN where it is not surveyed."""
        table = self.table
        if not (shared := [name for name in ids.columns if table.has(name)]):
            raise InputError(
                f"{table.source} needs a column that says which fixes are surveyed, such as "
                f"{[*ids.columns, 'tag'][0]!r}, and the ranges need it too."
            )
        ours: list[Indices] = []
        theirs: list[Indices] = []
        for name in shared:
            cells = [self._cells[table.column(name)].str.strip(), ids[name].str.strip()]
            if table.column(name) in columns_called(table, CLOCKS):
                cells = [each.str.replace(",", ".") for each in cells]  # 1,50 is 1.5
            spellings = list(cells[1].unique())
            for codes, each in zip((ours, theirs), cells, strict=True):
                codes.append(codes_among(spellings, each))
        present = np.flatnonzero(np.min(ours, axis=0) >= 0)
        index = pd.MultiIndex.from_arrays(ours)[present]
        if index.has_duplicates:
            line = self._cells.index[present[index.duplicated().argmax()]]
            raise table.refusal(line, table.column(shared[0]), "this fix is surveyed twice")
        rows = np.append(present, -1)[index.get_indexer(pd.MultiIndex.from_arrays(theirs))]
        self.n_matched += int((rows >= 0).sum())
        return np.vstack([self._positions, np.full(self._positions.shape[1], np.nan)])[rows]

    def require_match(self) -> None:
        if not self.n_matched:
            raise InputError(
                f"No row of {self.table.source} names a fix. Write its tags and times as the "
                "output does, or leave out the time for a tag that stood still."
            )
        say(f"{self.n_matched:,} fix(es) are surveyed in {self.table.source}.")


def read_offsets(table: Table, anchors: pd.Index, lengths: Lengths) -> pd.DataFrame:
    """A table that --save-offsets wrote, or just its columns anchor and offset."""
    columns = {name: found[0] for name in DEFAULTS if (found := columns_called(table, [name]))}
    if not (names := columns_called(table, ANCHOR)) or "offset" not in columns:
        raise InputError(f"{table.source} needs columns anchor and offset.")
    cells, headers = pd.concat(table.chunks()), list(columns.values())
    values, faults = table.numbers_and_faults(cells, headers, headers)
    table.refuse(faults)
    for name in {"offset", "std", "sigma"} & columns.keys():
        values[columns[name]] *= lengths.factor(table, columns[name], columns["offset"], lengths.x)
    index = anchors[anchors_named(table, cells[names[0]], anchors)]
    return pd.DataFrame(values.to_numpy(), index, list(columns))


class Sample:
    """A chunk's worth of rows, drawn evenly from all the chunks but favouring the surveyed."""

    def __init__(self) -> None:
        self.n_chunks, self._random = 0, np.random.default_rng(0)
        self._parts: list[Any] = []

    def add(self, chunk: RangeChunk, known: Floats) -> None:
        lots = self._random.random(len(chunk.ids)) ** np.where(np.isnan(known[:, 0]), 1, 8)
        parts = [lots, chunk.ranges.to_numpy(), chunk.sigma, known]
        if self.n_chunks:
            parts = [np.concatenate(pair) for pair in zip(self._parts, parts, strict=True)]
        most = min(CHUNK_CELLS // chunk.ranges.shape[1] + 1, CHUNK_ROWS)
        rows = np.sort(parts[0].argsort()[: max(most, len(lots))])
        self._parts, self.n_chunks = [each[rows] for each in parts], self.n_chunks + 1

    def rows(self) -> list[Floats]:
        """Their ranges, σ and surveyed positions."""
        return self._parts[1:]
