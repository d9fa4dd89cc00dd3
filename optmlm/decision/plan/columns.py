"""What a plan needs to know of its table, before anything is fitted."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from optmlm.errors import InputError, unknown
from optmlm.preprocessing import Preprocessor, folded
from optmlm.preprocessing.categories import codes_among
from optmlm.preprocessing.cells import as_table
from optmlm.preprocessing.columns import Date, Number


class Columns:
    """The targets' names, and the inputs by what can be done with them."""

    def __init__(self, X: Any, y: Any) -> None:
        if not (isinstance(y, pd.DataFrame) or getattr(y, "name", None) is not None):
            raise InputError("A plan names its targets, so y must be a named Series or DataFrame.")
        self.targets = [str(name) for name in pd.DataFrame(y)]
        self.table = pd.DataFrame(as_table(X)).rename(columns=str)
        if both := set(self.table) & set(self.targets):
            raise InputError(f"{min(both)!r} is both an input and a target. Drop it from X.")
        with warnings.catch_warnings(action="ignore"):  # the fit gives them
            preprocessor = Preprocessor.fit(X)
        self.numbers: dict[str, Any] = {}
        """Each one's distinct values, rising."""
        self.texts: dict[str, tuple[str, ...]] = {}
        self.booleans: list[str] = []
        self.dates: list[str] = []
        self.durations: list[str] = []
        self.left_out: list[str] = []
        for position, (name, cells) in enumerate(self.table.items()):
            column = preprocessor.columns[position]
            if texts := preprocessor.categories.get(position):
                self.texts[name] = tuple(texts)
            elif isinstance(column, Date):
                (self.durations if column.zone is None else self.dates).append(name)
            elif isinstance(column, Number):
                values = column.read(cells)
                self.numbers[name] = np.unique(values[~np.isnan(values)])
                self.booleans += [name] * (column.kind == "boolean")
            else:
                self.left_out.append(name)

    def named(self, name: str, place: str) -> str:
        """The table's spelling of an input's or a target's name."""
        names = [*self.table, *self.targets]
        alike = [each for each in names if folded(each) == folded(str(name))]
        if name not in names and len(alike) != 1:
            raise unknown("input or target", name, names, f" in {place}")
        found = name if name in names else alike[0]
        if found in self.left_out:
            raise InputError(f"{place} names {found!r}, an id or an empty column. Remove it.")
        return found

    def text_value(self, name: str, value: Any, place: str) -> str:
        known = self.texts[name]
        if not isinstance(value, str | int | float) or (code := codes_among(known, [value])[0]) < 0:
            raise unknown("value", value, known, f" of {name!r} in {place}")
        return str(known[code])

    def span(self, name: str) -> tuple[float, float]:
        return float(self.numbers[name][0]), float(self.numbers[name][-1])

    def is_whole(self, name: str) -> bool:
        return not (self.numbers[name] % 1).any()
