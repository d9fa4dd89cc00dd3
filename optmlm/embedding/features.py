"""A model's columns, and rows of them in which some cells are open for a solver to fill."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats, Indices
from optmlm.preprocessing.categories import codes_among
from optmlm.surrogate.fitted import TrainingRows


@dataclass(frozen=True)
class Feature:
    label: Any
    """The column's label as the model takes it, which is its position if it has no name."""
    kind: str = "number"
    """A "number" or a "category" can be decided, and an "id" is unused. Any other kind, such as
    a "date", must be given."""
    values: tuple[Any, ...] = ()
    """A category's values, as the model takes them. Empty if the model does not tell."""
    categorical: bool = False
    """Whether the model wants the column with pandas' dtype "category"."""

    @property
    def name(self) -> str:
        return str(self.label)

    @property
    def texts(self) -> list[str]:
        return [str(value) for value in self.values]

    def column(self, codes: Indices) -> Any:
        """The values with these codes, as the model takes them."""
        values = pd.Index(self.values)
        return pd.Categorical.from_codes(codes, values) if self.categorical else values[codes].array

    def codes(self, cells: Any) -> Indices:
        """Each cell's position among `values`, or -1."""
        return codes_among(self.texts, cells)

    def nearest(self, numbers: Floats) -> Indices:
        """The position of the nearest value to each number, where the values are numbers."""
        return np.asarray(np.abs(numbers[..., None] - np.array(self.values, float)).argmin(axis=-1))


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    features: list[Feature]
    data: Floats | None = None
    """The rows that the model has seen, with a code for each category. NaN is of no account."""
    training: TrainingRows | None = None

    @classmethod
    def of(cls, training: TrainingRows) -> Self:
        features, data = [], np.full(training.table.shape, np.nan)
        numbers = training.preprocessor.transform(training.table)
        for j, (label, each) in enumerate(zip(training.table, training.inputs, strict=True)):
            if each.categories:
                features.append(Feature(label, "category", tuple(training.text_values(j))))
                data[:, j] = features[j].codes(training.table.iloc[:, j])
            elif each.is_number:
                features.append(Feature(label))
                data[:, j] = numbers[:, training.axes[j]]
            else:
                features.append(Feature(label, "date" if each.kind == "date" else "id"))
        return cls(features, data, training)

    @property
    def is_named(self) -> bool:
        return any(each.label != j for j, each in enumerate(self.features))

    def coded(self, table: pd.DataFrame) -> Floats:
        """Rows in the form of `data`. A missing number takes the column's mean."""
        coded = np.full(table.shape, np.nan)
        for j, feature in enumerate(self.features):
            cells = table.iloc[:, j]
            if feature.kind == "number":
                numbers = pd.to_numeric(cells, errors="coerce").astype(float)
                usual = numbers.mean() if self.data is None else self.data[:, j].mean()
                coded[:, j] = np.nan_to_num(numbers.fillna(usual))
            elif feature.kind == "category":
                coded[:, j] = feature.codes(cells)
                if cells.dtype.kind in "iuf" and not any(
                    isinstance(v, str) for v in feature.values
                ):
                    coded[:, j] = feature.nearest(cells.to_numpy(float))
        return coded

    def typed(self, table: pd.DataFrame) -> pd.DataFrame:
        """With each category's values spelt and typed as the model has them, where it has them."""
        table = table.copy()
        for j in self.positions("category"):
            feature, cells = self.features[j], table.iloc[:, j]
            if (codes := feature.codes(cells)).min() >= 0 or feature.categorical:
                table.isetitem(j, feature.column(codes))
            else:
                table.isetitem(j, np.where(codes < 0, cells.astype(object), feature.column(codes)))
        return table

    def as_fitted(self, table: pd.DataFrame) -> Any:
        return table if self.is_named or self.positions("category") else table.to_numpy()

    def positions(self, kind: str) -> list[int]:
        return [j for j, each in enumerate(self.features) if each.kind == kind]


@dataclass(frozen=True, eq=False)
class InputRows:
    """The rows of one block. A *point* has a *coordinate* for each open number, and then an
    indicator for each value of each open category."""

    space: FeatureSpace
    index: pd.Index | None
    """None for a single row, which needs no label."""
    known: pd.DataFrame
    """A column for each feature. What stands in an open one does not count."""
    numbers: list[int]
    categories: list[int]
    """The open features, by position."""
    constants: frozenset[int] = frozenset()
    """The open numbers in which no row has a variable."""
    others: pd.DataFrame | None = None
    """The columns of the user's table that the model does not take."""

    def __len__(self) -> int:
        return len(self.known)

    @cached_property
    def labels(self) -> list[tuple[Any, ...]]:
        """What each row puts before the index of a Pyomo component."""
        if self.index is None:
            return [()]
        return [each if isinstance(each, tuple) else (each,) for each in self.index.tolist()]

    @cached_property
    def alike(self) -> Indices:
        """A number for each row, which rows with the same known cells share."""
        known = self.known.drop(columns=self.known.columns[self.numbers + self.categories])
        if known.columns.empty:
            return np.zeros(len(self), np.intp)
        grouped = known.groupby(list(known), sort=False, dropna=False, observed=True)
        return np.asarray(grouped.ngroup())

    def keys(self, names: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
        """Of a Pyomo component with these names in each row."""
        return ((*label, name) for label, name in product(self.labels, names))

    @cached_property
    def indicators(self) -> dict[int, slice]:
        """The coordinates of each open category."""
        sizes = [len(self.space.features[j].values) for j in self.categories]
        starts = np.cumsum([len(self.numbers), *sizes]).tolist()
        return {j: slice(*starts[k : k + 2]) for k, j in enumerate(self.categories)}

    @cached_property
    def names(self) -> list[str]:
        """Of the coordinates."""
        features = self.space.features
        options = [f"{features[j].name} is {t}" for j in self.categories for t in features[j].texts]
        return [features[j].name for j in self.numbers] + options

    @cached_property
    def data(self) -> Floats:
        """The rows that the model has seen, as points."""
        features, data = self.space.features, self.space.data
        if data is None:
            return np.empty((0, len(self.names)))
        indicators = [data[:, [j]] == range(len(features[j].values)) for j in self.categories]
        return np.hstack([data[:, self.numbers], *indicators])

    @cached_property
    def extent(self) -> tuple[Floats, Floats]:
        """The least and the greatest of each coordinate in the data. (∞, −∞) without data."""
        return self.data.min(axis=0, initial=np.inf), self.data.max(axis=0, initial=-np.inf)

    @cached_property
    def widths(self) -> Floats:
        """Each coordinate's scale, which is its range in the data if it has one."""
        low, high = np.nan_to_num(self.extent, posinf=0, neginf=0)
        return np.where(high - low > 1e-12 * np.abs(low), high - low, np.abs(low) + 1)

    def place(self, row: int) -> str:
        """How a message speaks of a row."""
        return "" if self.index is None else f" in row {self.index[row]}"

    def subject(self, row: int, coordinate: int) -> str:
        return f"Input {self.names[coordinate]!r}{self.place(row)}"

    def table(self, points: Floats, rows: Indices | None = None) -> pd.DataFrame:
        """What `predict` takes for each point, with the known cells of its row. Without `rows`,
        the points go through all rows in turn."""
        count = len(self) if rows is None else len(rows)
        points = np.reshape(points, (-1 if self.names else count, len(self.names)))
        rows = np.arange(len(points)) % len(self) if rows is None else rows
        table = self.known.iloc[rows].reset_index(drop=True)
        for j, column in zip(self.numbers, points.T, strict=False):
            table.isetitem(j, column)
        for j, own in self.indicators.items():
            table.isetitem(j, self.space.features[j].column(points[:, own].argmax(axis=1)))
        return table
