"""What a fit learns of one column, and the features that it makes of that column's values."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats, Indices
from optmlm._utils.records import saved_as
from optmlm.preprocessing import cells
from optmlm.preprocessing.target_encoding import Target, encode, signatures

MAX_INDICATORS = 50
COMMON_ROWS = 10
"""Among many categories, the commonest keep an indicator, if they have at least this many rows."""

CYCLES = {"time of day": 1.0, "day of the week": 7.0, "time of year": 365.2425}


@dataclass(frozen=True)
class Column:
    """Where training had missing values (`n_gaps`), the last feature is an indicator of them."""

    n_gaps: int = 0

    quantity: ClassVar[bool] = False
    """Whether the first feature has the user's units, and so needs standardizing."""

    @property
    def width(self) -> int:
        return 1 + bool(self.n_gaps)

    def write(self, values: Floats, features: Floats) -> None:
        """Fill in `width` columns of zeros."""
        if self.n_gaps:
            features[:, -1] = np.isnan(values)


@saved_as("left_out_column")
@dataclass(frozen=True)
class LeftOut(Column):
    """An id, or a column without any value. Its one feature is always 0."""

    kind: str = "id"


@saved_as("number_column")
@dataclass(frozen=True)
class Number(Column):
    """Without a `GapFiller`, a missing value takes the mean, which format 1 did not keep."""

    mean: float = np.nan
    low: float = np.nan
    high: float = np.nan
    kind: str = "number"
    may_be_codes: bool = False
    """A few numbers that came as objects or text. With a word among them, which a fold may lack,
    they would be categories, so a word in a query is a new value and no mistake."""

    quantity = True

    def read(self, column: pd.Series) -> Floats:
        return cells.numbers(column)

    def write(self, values: Floats, features: Floats) -> None:
        super().write(values, features)
        features[:, 0] = np.where(np.isnan(values), self.mean, values)


@saved_as("date_column")
@dataclass(frozen=True)
class Date(Number):
    """Days since 1970, then a point on a circle for each cycle. A duration has no zone."""

    kind: str = "date"
    zone: str | None = None
    cycles: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return super().width + 2 * len(self.cycles)

    def read(self, column: pd.Series) -> Floats:
        return cells.durations(column) if self.zone is None else cells.days(column, self.zone)

    def write(self, values: Floats, features: Floats) -> None:
        super().write(values, features)
        for place, cycle in enumerate(self.cycles):
            angles = 2 * np.pi * (values / CYCLES[cycle] % 1)
            features[:, 1 + 2 * place] = np.nan_to_num(np.cos(angles))
            features[:, 2 + 2 * place] = np.nan_to_num(np.sin(angles))


def cycles_in(days: Floats) -> tuple[str, ...]:
    """Those that the dates are fine enough to show, and go round at least one and a half times."""
    distinct = np.unique(days[~np.isnan(days)])
    step, span = np.diff(distinct).min(initial=np.inf), np.ptp(distinct)
    return tuple(name for name, period in CYCLES.items() if 2 * step <= period <= span / 1.5)


@saved_as("category_column")
@dataclass(frozen=True)
class Category(Column):
    """An indicator for each category. Its values are codes, and -1, for an unseen category, sets
    none of them."""

    n_indicators: int = 0

    kind = "category"

    @property
    def width(self) -> int:
        return self.n_indicators + bool(self.n_gaps)

    def write(self, values: Floats, features: Floats) -> None:
        super().write(values, features)
        rows = np.flatnonzero(values >= 0)
        features[rows, values[rows].astype(int)] = 1


@saved_as("encoded_column")
@dataclass(frozen=True, eq=False, kw_only=True)
class Encoded(Column):
    """One of many categories: its row of `points`, then indicators of the common ones."""

    points: Floats
    common: Indices
    by_target: bool

    kind = "category"

    @classmethod
    def learn(cls, values: Floats, n_codes: int, target: Target) -> tuple[Self, Floats]:
        """The column, and the points that the training rows take."""
        missing, scores = np.isnan(values), target.scores(len(values))
        codes = np.where(missing, n_codes, values).astype(int)
        if scores is None:
            points = signatures(n_codes + 1)
            by_row = points[codes]
        else:
            points, by_row = encode(codes, n_codes + 1, scores, target.weights(len(codes)))
        by_row[missing] = 0
        counts = np.bincount(codes[~missing], minlength=n_codes)
        common = (counts >= COMMON_ROWS) & (counts > np.sort(counts)[-MAX_INDICATORS - 1])
        column = cls(
            int(missing.sum()),
            points=points[:-1],
            common=np.flatnonzero(common),
            by_target=scores is not None,
        )
        return column, by_row

    @property
    def width(self) -> int:
        return self.points.shape[1] + len(self.common) + bool(self.n_gaps)

    def write(self, values: Floats, features: Floats) -> None:
        super().write(values, features)
        rows, start = np.flatnonzero(values >= 0), self.points.shape[1]
        features[rows, :start] = self.points[values[rows].astype(int)]
        features[:, start : start + len(self.common)] = values[:, None] == self.common


AnyColumn = LeftOut | Number | Category | Encoded
