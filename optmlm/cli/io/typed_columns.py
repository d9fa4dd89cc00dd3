"""From a table's cells to typed columns. What becomes of those is the Preprocessor's business."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from optmlm.cli.console import say
from optmlm.cli.io.categories import is_bare_na
from optmlm.cli.io.dates import DateReader
from optmlm.cli.io.tables import Table
from optmlm.errors import alternatives
from optmlm.preprocessing import Preprocessor
from optmlm.preprocessing.notation import BOOLEANS, is_missing, is_numeral

NO_LIMIT = {"inf": np.inf, "+inf": np.inf, "-inf": -np.inf}
LINES_SHOWN = 10


@dataclass
class Lines:
    """How many lines, and the first few."""

    count: int = 0
    first: list[int] = field(default_factory=list)

    def add(self, lines: pd.Index) -> None:
        self.count += len(lines)
        self.first += lines[: LINES_SHOWN - len(self.first)].tolist()

    def __str__(self) -> str:
        return "line " + ", ".join(map(str, self.first)) + " and more" * (self.count > LINES_SHOWN)


class ColumnReader:
    """Reads chunks of one table, and keeps count of the rows that it was told to drop."""

    def __init__(self, table: Table, drop_incomplete: bool | None = None) -> None:
        """`drop_incomplete` is None for a verb without that flag."""
        self.table, self.lenient = table, bool(drop_incomplete)
        if drop_incomplete is False:
            table.remedy = "Fix the cell, or pass --drop-incomplete."
        self._dates: dict[str, DateReader] = defaultdict(lambda: DateReader(table))
        self._dropped, self._mentioned = Lines(), set[tuple[str, bool]]()

    def typed(
        self, chunk: pd.DataFrame, types: Mapping[str, str], required: Collection[str] = ()
    ) -> tuple[pd.DataFrame, dict[str, str]]:
        """Every row, with NaN for a missing or bad cell, and each bad column's first fault. In a
        `required` column of numbers, a missing value is a fault."""
        numeric = [name for name, kind in types.items() if kind in ("number", "boolean")]
        columns = {name: self.table.column(name) for name in types}
        is_text = chunk.dtypes == np.dtype(object)
        cells = {name: chunk[column] for name, column in columns.items() if is_text[column]}
        digits = chunk.copy(deep=False)
        for name in cells.keys() & numeric:
            digits[columns[name]] = _with_digits(cells[name])
        values, faults = self.table.numbers_and_faults(digits, numeric, {*numeric} - {*required})
        others = {}
        for name, kind in types.items():
            if kind == "date":
                others[name], fault = self._dates[name].read(cells[name])
                faults |= {name: fault} if fault else {}
            elif kind == "duration":
                others[name], fault = self._durations(cells[name])
                faults |= {name: fault} if fault else {}
            elif name not in values:
                places, distinct = pd.factorize(cells[name])
                texts = np.array([cell.strip() or None for cell in distinct], object)
                others[name] = pd.Series(texts[places], chunk.index, object)
                if "NA" in distinct:
                    others[name] = others[name].mask(is_bare_na(cells[name]), None)
        typed = pd.concat([values, pd.DataFrame(others, chunk.index)], axis=1) if others else values
        return typed[list(types)], {} if self.lenient else faults

    def _durations(self, cells: pd.Series) -> tuple[pd.Series, str | None]:
        values = pd.to_timedelta(cells.where(cells.str.contains(":")), errors="coerce")
        for line, cell in cells[values.isna()].items():
            if not is_missing(cell):
                place = self.table.place(line, str(cells.name))
                return values, f"{place}: {cell!r} is not a duration like 1:30:00."
        return values, None

    def complete(self, values: pd.DataFrame) -> pd.DataFrame:
        """With --drop-incomplete, only the rows without a missing value."""
        if not self.lenient:
            return values
        incomplete = values.isna().any(axis=1)
        self._dropped.add(values.index[incomplete])
        return values[~incomplete]

    def queries(
        self, chunk: pd.DataFrame, types: Mapping[str, str], names: Sequence[str], fit: Preprocessor
    ) -> pd.DataFrame:
        """The rows to predict, with a column for each of the fit's `names`. Those without a type
        are ones that the fit left out."""
        records = dict(zip(names, fit.columns, strict=True))
        # A model of format 1 has no mean to stand in for a missing value.
        required = [name for name in types if np.isnan(getattr(records[name], "mean", 0))]
        values, faults = self.typed(chunk, types, required)
        self.table.refuse(faults)
        for j, known in fit.categories.items():
            if "NA" in known and not records[names[j]].n_gaps:  # so its training file spelt it
                is_na = is_bare_na(chunk[self.table.column(names[j])])
                values.loc[is_na, names[j]] = "NA"
            cells = values[names[j]]
            unseen = cells[cells.notna() & (fit.codes(j, cells) < 0)]
            marks = unseen.map(is_missing).astype(bool)  # as pandas read NA for the fit
            values.loc[unseen.index if self.lenient else unseen.index[marks], names[j]] = None
            which = f", which has {alternatives(known)}" * (len(known) <= 12)
            self._mention(unseen[~marks], which)
        if not self.lenient:
            for name in values.columns[values.isna().any()]:
                if not records[name].n_gaps:
                    self._mention(values[name][values[name].isna()], "")
        return self.complete(values).reindex(columns=names)

    def _mention(self, cells: pd.Series, which: str) -> None:
        """Once a column, for missing values and for categories."""
        if self.lenient or cells.empty:
            return
        name, is_empty = str(cells.name), bool(pd.isna(cells.iloc[0]))
        if (name, is_empty) not in self._mentioned:
            self._mentioned.add((name, is_empty))
            place = self.table.place(cells.index[0], self.table.column(name))
            value = "a missing value" if is_empty else repr(cells.iloc[0])
            say(
                f"Warning: {place}: {value} was not in the training data{which}. A neutral value "
                "stands in, here and in any such row below."
            )

    def limits(self, chunk: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
        """Numbers, where inf and -inf stand for no limit."""
        cells = chunk[[self.table.column(name) for name in names]]
        endless = cells.map(lambda cell: NO_LIMIT.get(cell.strip().lower(), 0.0))
        finite = self.table.numbers(cells.where(endless == 0, "0"), names, self.lenient)
        return self.complete(finite + endless.to_numpy())

    def report(self, fate: str) -> None:
        if (lines := self._dropped).count:
            say(f"{self.table.source}: {lines.count:,} incomplete row(s) {fate}: {lines}.")


def _with_digits(column: pd.Series) -> pd.Series:
    """True and false as 1 and 0, as in Python. Among numbers they stay words, and are refused."""
    if any(map(is_numeral, cells := column.unique())):
        return column
    return column.map({c: BOOLEANS.get(c.strip().lower(), c) for c in cells}).astype(object)
