"""The rows that each get a decision. A column is read when the plan first needs it."""

from typing import Any

import numpy as np
import pandas as pd

from optmlm.errors import InputError, unknown
from optmlm.preprocessing import folded
from optmlm.preprocessing.categories import codes_among
from optmlm.preprocessing.cells import durations

LARGEST = 1e15
"""Solvers refuse a larger coefficient."""


class Rows:
    """Every message about them starts with `source`."""

    source = "rows"

    def __init__(self, table: Any) -> None:
        if not isinstance(table, pd.DataFrame) or not len(table):
            raise InputError("rows must be a DataFrame, with a row for each decision.")
        self.table, self.names = table, [str(name) for name in table]
        if table.index.has_duplicates:
            raise InputError("rows has a label twice in its index. Use reset_index(drop=True).")
        self.known: dict[str, pd.Series] = {}
        """The columns that the model or the plan takes, as numbers, times or the model's values."""

    def cells(self, name: str) -> pd.Series:
        if self.names.count(name) > 1:
            raise InputError(f"{self.source} has two columns named {name!r}. Rename one.")
        return self.table.iloc[:, self.names.index(name)]

    def texts(self, name: str) -> pd.Series:
        """With NaN for an empty cell."""
        cells = self.cells(name).astype(object)
        texts = cells.map(lambda cell: str(cell).strip())
        return texts.where(cells.notna() & (texts != ""))

    def groups(self, name: str) -> pd.Series:
        """As text, in which spellings that differ only in case or spacing are one."""
        texts = self.filled(name, self.texts(name))
        return texts.groupby(texts.map(folded).to_numpy()).transform("first")

    def typed(self, name: str, kind: str) -> pd.Series:
        """As a "number", "boolean", "date" or "duration", with NaN for an empty cell."""
        cells = self.cells(name)
        if kind == "date":
            values = pd.to_datetime(cells, errors="coerce", format="ISO8601")
        elif kind == "duration":
            values = pd.to_timedelta(durations(cells), "D")
        else:
            values = pd.to_numeric(cells.astype(object), errors="coerce").astype(float)
        bad = pd.isna(values) & self.texts(name).notna()
        self.refuse(name, bad, f"{{!r}} is not a {kind}. Fix the cell.")
        return pd.Series(values, cells.index)

    def read(self, name: str, kind: str = "number", may_be_empty: bool = False) -> pd.Series:
        if name not in self.known:
            self.known[name] = self.typed(name, kind)
        values = self.known[name]
        if values.dtype.kind == "f":
            self.refuse(name, values.abs() >= LARGEST, "{!r} is too large. Fix the cell.")
        return values if may_be_empty else self.filled(name, values)

    def read_among(self, name: str, values: tuple[str, ...], may_be_empty: bool) -> pd.Series:
        texts = self.texts(name)
        codes = codes_among(values, texts)
        for row in np.flatnonzero((codes < 0) & texts.notna())[:1]:
            error = unknown("value", texts.iloc[row], values, ", which no training row has")
            raise InputError(f"{self.place(row, name)}: {error}")
        self.known[name] = pd.Series(np.array([*values, None], object)[codes], texts.index)
        return self.known[name] if may_be_empty else self.filled(name, self.known[name])

    def filled(self, name: str, values: pd.Series) -> pd.Series:
        self.refuse(name, values.isna(), "the value is missing. Fill it in, or remove the row.")
        return values

    def refuse(self, name: str, bad: Any, problem: str) -> None:
        """Name the first bad row. `problem` may have a place for its cell."""
        if len(rows := np.flatnonzero(bad)):
            problem = problem.replace("{!r}", repr(self.cells(name).tolist()[rows[0]]), 1)
            others = f" It is the first of {len(rows):,} such rows." * (len(rows) > 1)
            raise InputError(f"{self.place(rows[0], name)}: {problem}{others}")

    def place(self, row: int, name: str) -> str:
        return f"{self.source}, {row_in_words(self.table.index, row)}, column {name!r}"


def row_in_words(index: pd.Index, row: int) -> str:
    return f"{index.name or 'row'} {index[row]}"
