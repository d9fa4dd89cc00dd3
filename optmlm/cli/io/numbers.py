"""From a table's cells to floats, with one decimal mark a file and one unit a column."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from optmlm._utils.arrays import SOLVER_INFINITY, Floats
from optmlm.cli.console import say
from optmlm.cli.io.layout import Layout, StoredNumber
from optmlm.errors import InputError
from optmlm.preprocessing.notation import decimal_marks, is_missing, to_float, without_unit


class NumberReader:
    """Remembers from chunk to chunk what the cells have shown, and what the user was told."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._mark_is_settled = layout, layout.decimal is not None
        self.units: dict[str, str] = {}
        self._missing_marks = {""}

    def read(self, cells: pd.DataFrame, optional: Collection[str]) -> tuple[Floats, dict[str, str]]:
        """The values, with NaN where a cell is not usable, and the first fault of each column.
        In an `optional` column, a missing value is no fault."""
        is_text = (cells.dtypes == np.dtype(object)).to_numpy()
        texts = {j: cells.iloc[:, j].to_numpy() for j in np.flatnonzero(is_text)}
        if texts:
            values = np.empty(cells.shape, order="F")
            values[:, ~is_text] = typed = cells.loc[:, ~is_text].to_numpy(float)
        else:
            values = typed = cells.to_numpy(float)
        usual = self._layout.usual_mark
        if usual and not self._layout.decimal and any((c > np.floor(c)).any() for c in typed.T):
            self._layout.decimal = usual
        for text in texts.values():
            self._layout.decimal = self._layout.decimal or evident_mark(pd.unique(text))
        for j in texts:
            values[:, j] = self._parsed(cells.iloc[:, j])
        faults = {}
        # What came as numbers is usable, or NaN.
        for j in np.flatnonzero(is_text | np.isnan(values.max(axis=0, initial=0))):
            if not (unusable := ~(np.abs(values[:, j]) < SOLVER_INFINITY)).any():
                continue
            suspects = cells.iloc[unusable, j].astype(object).fillna("").drop_duplicates()
            if suspects.name in optional:
                suspects = self._without_missing(suspects)
            if len(suspects):
                faults[suspects.name] = self._fault(suspects)
            if is_text[j]:
                values[unusable, j] = np.nan
        return values, faults

    def require_evident_point(self, name: str, cells: dict[int, str]) -> None:
        """Refuse 1.200 among the likes of 850, though the separator or another column has made the
        point decimal. Who writes 850 for a whole number would not pad a fraction with zeros."""
        if self._layout.usual_mark != "." or not re.search(r"\.\d\d0\b", " ".join(cells.values())):
            return
        texts = {n: without_unit(c)[0].strip() for n, c in cells.items() if type(c) is str}
        dotted = {line: text for line, text in texts.items() if "." in text}
        padded = [line for line, text in dotted.items() if text.endswith("0")]
        has_hundreds = any(re.fullmatch(r"[1-9]\d\d", text) for text in texts.values())
        if padded and has_hundreds and all(map(_is_ambiguous, dotted.values())):
            place = self._layout.place(padded[0], name)
            raise _ambiguous(place, cells[padded[0]], f"{self._layout.flag}decimal")

    def _parsed(self, column: pd.Series) -> Floats:
        layout, text = self._layout, column.to_numpy()
        joined = "".join(text)
        plain = (layout.usual_mark == "." or "." not in joined) and "_" not in joined  # 1_0 is ten
        if plain and self.units.get(str(column.name), "") == "":
            with suppress(ValueError):
                values: Floats = np.where(column.isin(("", "NA")), "nan", text).astype(float)
                if np.nan_to_num(values).any():
                    self.units[str(column.name)] = ""
                return values
        parts = [without_unit(cell) for cell in text]
        if layout.decimal is None and layout.separator == "," and any(u == "$" for _, u in parts):
            layout.decimal = "."
        if not self._mark_is_settled:
            self._check_mark(column, [number for number, _ in parts])
        values = np.array([_number(number, layout.decimal or ".") for number, _ in parts])
        return self._in_one_unit(column, values, np.array([unit for _, unit in parts]))

    def _in_one_unit(self, column: pd.Series, values: Floats, units: np.ndarray) -> Floats:
        """A plain number may stand among prices, but 14 beside 14% could mean either."""
        name, values = str(column.name), np.where(units == "%", values / 100, values)
        counted = np.abs(values) > 0
        marked = np.flatnonzero(counted & (units != ""))
        if not self.units.get(name) and len(marked):
            first = marked[0]
            if units[first] != "%" or name not in self.units:
                self.units[name], cell = str(units[first]), column.iloc[first].strip()
                place = self._layout.place(column.index[first], name)
                say(f"{place}: {cell!r} is read as {values[first]:.15g}, and the rest likewise.")
        unit = self.units.setdefault(name, "") if counted.any() else ""
        foreign = (units != unit) & ((units != "") | (unit == "%"))
        return np.where(counted & foreign, np.nan, values)

    def _check_mark(self, column: pd.Series, numbers: list[str]) -> None:
        """Never read 1,234 or 1.234 as thousands in silence, nor on slight evidence."""
        usual, decimal = self._layout.usual_mark, self._layout.decimal
        for line, cell, number in zip(column.index, column, numbers, strict=True):
            if (usual and usual in number) or not _is_ambiguous(number):
                continue
            place, flag = self._layout.place(line, str(column.name)), f"{self._layout.flag}decimal"
            if decimal is None or decimal == self._layout.separator:
                raise _ambiguous(place, cell, flag)
            value = _number(number, decimal)
            say(f"{place}: {cell.strip()!r} is read as {value:.0f}. If it is not, pass {flag}.")
            self._mark_is_settled = True
            return

    def _without_missing(self, cells: pd.Series) -> pd.Series:
        missing = cells.map(is_missing).astype(bool)
        for line, mark in cells[missing].str.strip().items():
            if mark not in self._missing_marks:
                place = self._layout.place(line, str(cells.name))
                say(f"{place}: {mark!r} is read as missing, as in every column of numbers.")
                self._missing_marks.add(mark)
        return cells[~missing]

    def _fault(self, cells: pd.Series) -> str:
        cell, decimal = cells.iloc[0].strip(), self._layout.decimal
        number = without_unit(cell)[0]
        value = _number(number, decimal or ".")
        if not cell:
            problem = "the cell is empty"
        elif abs(value) >= SOLVER_INFINITY or cell.lower().lstrip("+-") in ("inf", "infinity"):
            problem = f"{cell!r} is too large (the limit is {SOLVER_INFINITY:g})"
        elif not np.isnan(value):
            problem = f"{cell!r} is not in the unit of the other cells"
        else:
            problem = f"{cell!r} is not a number"
            if evident_mark([number]):
                problem += f" with {decimal!r} as the decimal mark (see {self._layout.flag}decimal)"
        return f"{self._layout.place(cells.index[0], str(cells.name))}: {problem}."


def are_usable(column: pd.Series) -> bool:
    """Whether a library's reading will do: numbers or NaN, and none that a message must quote."""
    if column.dtype.kind not in "iuf":
        return False
    values = np.asarray(column)
    least, most = np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)
    return bool(least > -SOLVER_INFINITY and most < SOLVER_INFINITY)


def evident_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that is a number with one mark only."""
    marked = (c for c in cells if ("." in c or "," in c) and not isinstance(c, StoredNumber))
    return next((marks[0] for marks in map(decimal_marks, marked) if len(marks) == 1), None)


def _number(cell: str, decimal_mark: str) -> float:
    return float(cell) if isinstance(cell, StoredNumber) else to_float(cell, decimal_mark)


def _is_ambiguous(cell: str) -> bool:
    """Whether the cell, like 1,234, is a different number with each mark."""
    return abs(_number(cell, ".") - _number(cell, ",")) > 0


def _ambiguous(place: str, cell: str, flag: str) -> InputError:
    return InputError(
        f"{place}: in {cell.strip()!r} the mark may be decimal or may group thousands. "
        f"Pass {flag} . or {flag} ,"
    )
