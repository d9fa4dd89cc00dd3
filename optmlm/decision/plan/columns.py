"""What a plan needs to know of its tables, before anything is fitted."""

import warnings
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from optmlm.decision.plan.rows import Rows
from optmlm.errors import InputError, unknown
from optmlm.preprocessing import Preprocessor, folded
from optmlm.preprocessing.categories import categories_of, codes_among
from optmlm.preprocessing.cells import as_table
from optmlm.preprocessing.columns import Date, Number


class Columns:
    """The targets' names, and the inputs by what can be done with them."""

    def __init__(self, X: Any, y: Any, rows: Rows | None = None) -> None:
        if not (isinstance(y, pd.DataFrame) or getattr(y, "name", None) is not None):
            raise InputError("A plan names its targets, so y must be a named Series or DataFrame.")
        self.outcomes, self.rows = pd.DataFrame(y).rename(columns=str).infer_objects(), rows
        self.targets = list(self.outcomes)
        self.class_targets = [n for n, c in self.outcomes.items() if c.dtype.kind not in "biuf"]
        """Those of text, and those of which the plan has named a class."""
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
        self.kinds = dict(zip(self.table, (c.kind for c in preprocessor.columns), strict=True))
        for position, (name, cells) in enumerate(self.table.items()):
            column = preprocessor.columns[position]
            if texts := preprocessor.categories.get(position):
                self.texts[name] = tuple(texts)
            elif isinstance(column, Date):
                (self.durations if column.zone is None else self.dates).append(name)
                self.kinds[name] = "duration" if column.zone is None else "date"
            elif isinstance(column, Number):
                values = column.read(cells)
                self.numbers[name] = np.unique(values[~np.isnan(values)])
                self.booleans += [name] * (column.kind == "boolean")
            else:
                self.left_out.append(name)
        if rows:
            features = [name for name in self.table if name not in self.left_out]
            spelt = [*features, *self.targets]
            rows.names = [
                own if (found := spelling(own, spelt)) in rows.names else found or own
                for own in rows.names
            ]
        self.names = list(dict.fromkeys([*self.table, *self.targets, *self.in_rows]))

    @property
    def in_rows(self) -> list[str]:
        return self.rows.names if self.rows else []

    def named(self, name: str, place: str) -> str:
        """The tables' spelling of the name of an input, a target or a column of the rows."""
        if (found := spelling(str(name), self.names)) is None:
            kind = "column" if self.rows else "input or target"
            raise unknown(kind, name, self.names, f" in {place}")
        if found in self.left_out and found not in self.in_rows:
            raise InputError(f"{place} names {found!r}, an id or an empty column. Remove it.")
        return found

    def known(self, ruled: Collection[str]) -> list[str]:
        """Read the inputs that the rows have. An empty column that has a rule is to be decided."""
        if (rows := self.rows) is None:
            return []
        features = [name for name in self.table if name not in self.left_out]
        for name in ruled:
            if name in rows.names and rows.texts(name).notna().any():
                raise InputError(
                    f"{name!r} in [decide.inputs] is a column of {rows.source}, so it is known. "
                    "Remove it from the plan or, to decide it, rename that column."
                )
        spare = {folded(n): n for n in rows.names if n not in (*features, *self.targets)}
        for name in (name for name in features if name not in (*rows.names, *ruled)):
            for alike in get_close_matches(folded(name), spare, 1, 0.8):
                raise InputError(
                    f"{rows.source} has {spare[alike]!r} and no {name!r}. Rename that column or, "
                    f"to decide {name!r}, list it in [decide.inputs]."
                )
        known = [name for name in features if name in rows.names and name not in ruled]
        for name in known:
            may_be_empty = bool(self.table[name].isna().any())
            if name in self.texts:
                rows.read_among(name, self.texts[name], may_be_empty)
            else:
                rows.read(name, self.kinds[name], may_be_empty)
        return known

    def row_numbers(self, written: str, place: str) -> str:
        """Read the column of the rows that stands for a number, and give its name."""
        assert self.rows is not None
        name = self.named(written, place)
        if name not in self.rows.names or self.kinds.get(name) in ("category", "date", "duration"):
            raise InputError(f"{place} must be a number, or a column of numbers in the rows.")
        self.rows.read(name)
        return name

    def values_of(self, name: str) -> tuple[str, ...]:
        """Of a text input, of a target's classes, or of another column of the rows."""
        if name in self.targets:
            return tuple(categories_of(self.outcomes[name]))
        if name in self.texts or self.rows is None or name not in self.rows.names:
            return self.texts.get(name, ())
        return tuple(self.rows.groups(name).unique())

    def text_value(self, name: str, value: Any, place: str) -> str:
        known = self.values_of(name)
        if not isinstance(value, str | int | float) or (code := codes_among(known, [value])[0]) < 0:
            raise unknown("value", value, known, f" of {name!r} in {place}")
        return str(known[code])

    def span(self, name: str) -> tuple[float, float]:
        return float(self.numbers[name][0]), float(self.numbers[name][-1])

    def is_whole(self, name: str) -> bool:
        return not (self.numbers[name] % 1).any()


def spelling(name: str, names: Collection[str]) -> str | None:
    """The same name, or the only one that is the same but for case and spaces."""
    alike = [name] if name in names else [each for each in names if folded(each) == folded(name)]
    return alike[0] if len(alike) == 1 else None
