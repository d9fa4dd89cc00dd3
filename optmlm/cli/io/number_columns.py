"""From a table's cells to floats, with one decimal mark a file and one unit a column."""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd

from optmlm._utils.arrays import SOLVER_INFINITY, Floats
from optmlm.cli.console import say
from optmlm.cli.io import numerals
from optmlm.cli.io.delimited import Layout
from optmlm.errors import InputError


class NumberColumns:
    """Remembers from chunk to chunk what the cells have shown, and what the user was told."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._mark_is_settled = layout, layout.decimal is not None
        self._units: dict[str, str] = {}
        self._gap_marks = {""}

    def read(self, cells: pd.DataFrame, optional: Collection[str]) -> tuple[Floats, dict[str, str]]:
        """The values, with NaN where a cell is not usable, and the first fault of each column.
        In an `optional` column, a gap is no fault."""
        is_text = (cells.dtypes == np.dtype(object)).to_numpy()
        values = np.empty(cells.shape, order="F")
        texts = {j: cells.iloc[:, j].to_numpy() for j in np.flatnonzero(is_text)}
        values[:, ~is_text] = typed = cells.loc[:, ~is_text].to_numpy(float)
        if not self._layout.decimal and (typed > np.floor(typed)).any():
            self._layout.decimal = self._layout.usual_mark
        for text in texts.values():
            self._layout.decimal = self._layout.decimal or numerals.evident_mark(pd.unique(text))
        for j in texts:
            values[:, j] = self._parsed(cells.iloc[:, j])
        unusable, faults = ~(np.abs(values) < SOLVER_INFINITY), {}
        for j in np.flatnonzero(unusable.any(axis=0)):
            suspects = cells.iloc[unusable[:, j], j].astype(object).fillna("").drop_duplicates()
            if suspects.name in optional:
                suspects = self._without_gaps(suspects)
            if len(suspects):
                faults[suspects.name] = self._fault(suspects)
            values[unusable[:, j], j] = np.nan
        return values, faults

    def _parsed(self, column: pd.Series) -> Floats:
        layout, text = self._layout, column.to_numpy()
        joined = "".join(text)
        plain = (layout.usual_mark == "." or "." not in joined) and "_" not in joined  # 1_0 is ten
        if plain and self._units.get(str(column.name), "") == "":
            with suppress(ValueError):
                values: Floats = np.where(column.isin(("", "NA")), "nan", text).astype(float)
                if np.nan_to_num(values).any():
                    self._units[str(column.name)] = ""
                return values
        parts = [numerals.without_unit(cell) for cell in text]
        if layout.decimal is None and layout.separator == "," and any(u == "$" for _, u in parts):
            layout.decimal = "."
        if not self._mark_is_settled:
            self._check_mark(column, [number for number, _ in parts])
        values = np.array([numerals.parse(number, layout.decimal or ".") for number, _ in parts])
        return self._in_one_unit(column, values, np.array([unit for _, unit in parts]))

    def _in_one_unit(self, column: pd.Series, values: Floats, units: np.ndarray) -> Floats:
        """A plain number may stand among prices, but 14 beside 14% could mean either."""
        name, values = str(column.name), np.where(units == "%", values / 100, values)
        counted = np.abs(values) > 0
        marked = np.flatnonzero(counted & (units != ""))
        if not self._units.get(name) and len(marked):
            first = marked[0]
            if units[first] != "%" or name not in self._units:
                self._units[name], cell = str(units[first]), column.iloc[first].strip()
                place = self._layout.place(column.index[first], name)
                say(f"{place}: {cell!r} is read as {values[first]:.15g}, and the rest likewise.")
        unit = self._units.setdefault(name, "") if counted.any() else ""
        foreign = (units != unit) & ((units != "") | (unit == "%"))
        return np.where(counted & foreign, np.nan, values)

    def _check_mark(self, column: pd.Series, numbers: list[str]) -> None:
        """Never read 1,234 or 1.234 as thousands in silence, nor on slight evidence."""
        usual, decimal = self._layout.usual_mark, self._layout.decimal
        for line, cell, number in zip(column.index, column, numbers, strict=True):
            if (usual and usual in number) or not numerals.is_ambiguous(number):
                continue
            place = self._layout.place(line, str(column.name))
            if decimal is None or decimal == self._layout.separator:
                raise InputError(
                    f"{place}: in {cell.strip()!r} the mark may be decimal or may group thousands. "
                    "Pass --decimal . or --decimal ,"
                )
            value = numerals.parse(number, decimal)
            say(f"{place}: {cell.strip()!r} is read as {value:.0f}. If it is not, pass --decimal.")
            self._mark_is_settled = True
            return

    def _without_gaps(self, cells: pd.Series) -> pd.Series:
        gaps = cells.map(numerals.is_gap).astype(bool)
        for line, mark in cells[gaps].str.strip().items():
            if mark not in self._gap_marks:
                place = self._layout.place(line, str(cells.name))
                say(f"{place}: {mark!r} is read as a gap, as in every column of numbers.")
                self._gap_marks.add(mark)
        return cells[~gaps]

    def _fault(self, cells: pd.Series) -> str:
        cell, decimal = cells.iloc[0].strip(), self._layout.decimal
        number = numerals.without_unit(cell)[0]
        value = numerals.parse(number, decimal or ".")
        if not cell:
            problem = "the cell is empty"
        elif abs(value) >= SOLVER_INFINITY or cell.lower().lstrip("+-") in ("inf", "infinity"):
            problem = f"{cell!r} is too large (the limit is {SOLVER_INFINITY:g})"
        elif not np.isnan(value):
            problem = f"{cell!r} is not in the unit of the other cells"
        else:
            problem = f"{cell!r} is not a number"
            if numerals.evident_mark([number]):
                problem += f" with {decimal!r} as the decimal mark (see --decimal)"
        return f"{self._layout.place(cells.index[0], str(cells.name))}: {problem}."
