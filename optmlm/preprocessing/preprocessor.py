"""The fitted map from a table's columns to an estimator's features."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from optmlm._utils.arrays import SOLVER_INFINITY, Floats, Indices, require_usable, unmasked
from optmlm._utils.records import saved_as
from optmlm.errors import InputError, UnseenValueWarning, alternatives
from optmlm.preprocessing.categories import codes_among
from optmlm.preprocessing.cells import are_words, as_table, only_numbers
from optmlm.preprocessing.column_fit import learn_columns
from optmlm.preprocessing.columns import AnyColumn, Category, LeftOut, Number
from optmlm.preprocessing.gap_filler import GapFiller
from optmlm.preprocessing.sentinels import warn_of_missing_codes
from optmlm.preprocessing.summary import summarize
from optmlm.preprocessing.target_encoding import Target


@saved_as("preprocessor")
@dataclass(frozen=True)
class Preprocessor:
    """The fitted map from a table's columns to the numbers that an estimator works with.

    Each column becomes one feature or more, side by side in the table's order. `n_features` counts
    the table's columns, `categories` has each text column's values by its position, and `filler`
    estimates a missing number from the others in its row. Format 1 kept no `columns`: it had only
    numbers and indicators.
    """

    n_features: int
    names: tuple[str, ...] | None
    categories: dict[int, list[str]]
    columns: tuple[AnyColumn, ...] = ()
    filler: GapFiller | None = None

    def __post_init__(self) -> None:
        if not self.columns:
            sizes = [len(self.categories.get(j, ())) for j in range(self.n_features)]
            columns = tuple(Category(0, size) if size else Number() for size in sizes)
            object.__setattr__(self, "columns", columns)
        text = {j for j, kind in enumerate(self.kinds) if kind == "category"}
        if len(self.columns) != self.n_features or text != set(self.categories):
            raise ValueError("the columns do not match their number or their categories")

    @classmethod
    def fit(cls, X: Any) -> Self:
        """Learn each column's kind and values, without a target."""
        return cls.learn(X, Target())[0]

    @classmethod
    def learn(cls, X: Any, target: Target) -> tuple[Self, Floats]:
        """The preprocessor, and the features to train on. Unlike `transform`'s, these keep each
        row's own target out of the encoding of its categories."""
        table = as_table(X)
        named = isinstance(table, pd.DataFrame) and all(isinstance(n, str) for n in table.columns)
        names = tuple(pd.DataFrame(table).columns) if named else None
        columns, categories, values, cross_fitted = learn_columns(table, target)
        filler = GapFiller.fit(columns, values, target.weights(len(values)))
        fitted = cls(len(columns), names, categories, tuple(columns), filler)
        features = FeatureRows(fitted, values)[:]
        for j, points in cross_fitted.items():
            features[:, np.flatnonzero(fitted.origins == j)[: points.shape[1]]] = points
        return fitted, features

    @property
    def kinds(self) -> tuple[str, ...]:
        """A word for each column: "number", "boolean", "category", "date" or "id"."""
        return tuple(column.kind for column in self.columns)

    def summary(self) -> str:
        """What the fit did with each column: a line for each treatment, as `optmlm fit` says."""
        estimated = self.filler.positions.tolist() if self.filler else []
        return summarize(self._labels, self.columns, estimated)

    def transform(self, X: Any) -> Floats:
        """The features of a table whose columns are in the order of the fit."""
        return self.rows(X)[:]

    def rows(self, X: Any) -> "FeatureRows":
        """Check all rows and warn once, but make their features only as slices are taken."""
        table = as_table(X)
        if (width := table.shape[1]) != self.n_features:
            raise InputError(
                f"X has {width} features, but optmlm is expecting {self.n_features} features as "
                "input."
            )
        new: dict[int, Indices] = {}
        if self.plain and only_numbers(table):
            values = np.asarray(table, dtype=float)
        else:
            values = np.zeros(table.shape, order="F")
            for j, (_, cells) in enumerate(pd.DataFrame(table).items()):
                if isinstance(column := self.columns[j], Number):
                    if column.may_be_codes and (words := are_words(cells)).any():
                        new[j], cells = np.flatnonzero(words), cells.mask(words)
                    values[:, j] = column.read(cells)
                elif j in self.categories:
                    values[:, j] = np.where(cells.isna(), np.nan, self.codes(j, cells))
                    new[j] = np.flatnonzero(values[:, j] < 0)
        self._check(values, table, new)
        self._warn_of_constants(values)
        return FeatureRows(self, values)

    def codes(self, position: int, values: Any) -> Indices:
        """Each value's place among that column's categories, or -1 if it has none."""
        return codes_among(self.categories[position], values)

    @cached_property
    def plain(self) -> bool:
        """Whether the features are just the columns, as they are for complete numbers."""
        return all(type(column) is Number and not column.n_gaps for column in self.columns)

    @property
    def origins(self) -> Indices:
        """For each column that `transform` gives, the position of the one that it came from."""
        return np.repeat(range(self.n_features), [column.width for column in self.columns])

    @property
    def quantities(self) -> NDArray[np.bool_]:
        """Which features are in the user's units. The rest, such as indicators, have a scale."""
        origins = self.origins
        first = np.diff(origins, prepend=-1) > 0
        return np.asarray(first & np.array([column.quantity for column in self.columns])[origins])

    def standardization(self, features: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The weighted means and standard deviations. The scale is 1 for a feature that is constant
        but for rounding, and for an indicator, where a rare category would otherwise dominate."""
        centre = np.average(features, axis=0, weights=weights)
        deviations = np.sqrt(np.average((features - centre) ** 2, axis=0, weights=weights))
        low, high = features.min(axis=0), features.max(axis=0)
        constant = high - low <= 4 * np.finfo(float).eps * np.maximum(-low, high)
        return centre, np.where(constant | ~self.quantities | (deviations == 0), 1.0, deviations)

    def missing_in(self, features: Floats) -> NDArray[np.bool_]:
        """By row and column of the table, the numbers and dates that features mark as missing."""
        marked = [isinstance(column, Number) and column.n_gaps > 0 for column in self.columns]
        lasts = np.cumsum([column.width for column in self.columns]) - 1
        return np.asarray((features[:, lasts] > 0.5) & marked)

    def without(self, position: int, features: Floats) -> Floats:
        """The features with one column hidden, as if its number were missing or its category
        new."""
        values = features[:, self.origins.searchsorted(range(self.n_features))]
        values[:, list(self.categories)] = -1
        if isinstance(self.columns[position], Number):
            values[:, position] = np.nan
        return np.where(self.origins == position, FeatureRows(self, values)[:], features)

    def one_row(self, x: Any) -> Any:
        """A table of one row, from a vector, a Series, a mapping by name, or such a table."""
        names = self.names
        if isinstance(x, pd.Series) and names and not pd.api.types.is_integer_dtype(x.index):
            x = x.to_dict()
        if isinstance(x, Mapping):
            if names is None:
                raise InputError("This model was fitted without feature names. Pass a vector.")
            for name, column in zip(names, self.columns, strict=True):
                if name not in x and not isinstance(column, LeftOut):
                    raise InputError(f"The query has no value for feature {name!r}.")
            x = [x.get(name) for name in names]
        row = x if isinstance(x, pd.DataFrame) else np.atleast_2d(np.asarray(unmasked(x), object))
        if row.shape != (1, self.n_features):
            raise InputError(
                f"A problem is one query of {self.n_features} features, not an array of "
                f"shape {np.shape(x)}."
            )
        if names and isinstance(row, np.ndarray):
            return pd.DataFrame(row.tolist(), columns=names)
        return row

    @property
    def _labels(self) -> Sequence[Any]:
        return self.names or range(self.n_features)

    @cached_property
    def _ranges(self) -> Floats:
        return np.array(
            [(c.low, c.high) if type(c) is Number else (np.nan, np.nan) for c in self.columns]
        )

    def _check(self, values: Floats, table: Any, new: dict[int, Indices]) -> None:
        """Refuse infinity, and warn of what training never saw, such as the `new` cells."""
        low, high = values.min(), values.max()
        unseen = {}
        if not -SOLVER_INFINITY < low <= high < SOLVER_INFINITY:
            missing = np.isnan(values)
            require_usable(np.where(missing, 0, values), "X", self.names)
            for j, rows in new.items():
                missing[rows, j] = False
            unseen = {
                j: self._missing_note(j, missing[:, j])
                for j in np.flatnonzero(missing.any(0)).tolist()
            }
        if not -99 < low <= high < 999:
            warn_of_missing_codes(values, "X", self._labels, self._ranges)
        notes = [note for note in unseen.values() if note]
        for j, rows in new.items():
            if rows.size:
                value = str(pd.DataFrame(table).iloc[rows[0], j])
                known = self.categories.get(j)
                expected = alternatives(known[:12]) if known else "a number"
                rather = "a new category" if known and len(known) > 12 else f"not {expected}"
                notes.append(f"{self._place(j, rows)}: {value!r} is {rather}.")
        if notes:
            fate = "Training had nothing like that, so a neutral value stands in for it."
            warnings.warn(" ".join([*notes, fate]), UnseenValueWarning, stacklevel=2)

    def _warn_of_constants(self, values: Floats) -> None:
        notes = []
        for j, column in enumerate(self.columns):
            if isinstance(column, Number) and column.high - column.low <= 1e-15 * abs(column.high):
                rounding = 1e-7 * abs(column.high) if type(column) is Number else 0  # of float32
                if (np.abs(values[:, j] - column.high) > rounding).any():
                    notes.append(repr(self._labels[j]))
        if notes:
            names = ", ".join(notes[:5]) + f" and {len(notes) - 5:,} more" * (len(notes) > 5)
            warnings.warn(
                f"X has a new value in a column that never varied in training: {names}. Nothing "
                "is known of its effect, so neither the prediction nor its interval allows for it.",
                UnseenValueWarning,
                stacklevel=2,
            )

    def _missing_note(self, j: int, missing: NDArray[np.bool_]) -> str | None:
        column, place = self.columns[j], self._place(j, np.flatnonzero(missing))
        if isinstance(column, Number) and np.isnan(column.mean):
            raise InputError(
                f"{place}: NaN is not usable by a model from an earlier optmlm. Fill it in, or "
                "fit the model again."
            )
        return None if column.n_gaps else f"{place}: the value is missing."

    def _place(self, j: int, rows: Indices) -> str:
        more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        return f"X, row {rows[0]}{more}, column {self._labels[j]!r}"


@dataclass(frozen=True, eq=False)
class FeatureRows:
    """A table's features, made a slice of rows at a time. So it holds only `values`: one number a
    cell, with a code for each category."""

    preprocessor: Preprocessor
    values: Floats

    def __len__(self) -> int:
        return len(self.values)

    def unknown(self, rows: slice) -> NDArray[np.bool_]:
        """By row and column, the missing numbers and the categories that training never saw."""
        values = self.values[rows]
        found = np.isnan(values)
        for j in self.preprocessor.categories:
            found[:, j] &= not self.preprocessor.columns[j].n_gaps
            found[:, j] |= values[:, j] < 0
        return np.asarray(found)

    def __getitem__(self, rows: slice) -> Floats:
        values, columns = self.values[rows], self.preprocessor.columns
        if self.preprocessor.plain and not np.isnan(values.min(initial=0)):
            return values
        features, start = np.zeros((len(values), sum(column.width for column in columns))), 0
        for column, cells in zip(columns, values.T, strict=True):
            column.write(cells, features[:, start : start + column.width])
            start += column.width
        if filler := self.preprocessor.filler:
            features[:, self.preprocessor.origins.searchsorted(filler.positions)] = filler(values)
        return features
