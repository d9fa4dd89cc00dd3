"""A saved model, as a config and flags adjust it, put to the rows of a table."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from optmlm._utils import progress
from optmlm.cli.console import say
from optmlm.cli.flags import Queries, given
from optmlm.cli.io.headers import ROW_NAMES
from optmlm.cli.io.tables import Table, read_ahead
from optmlm.cli.io.typed_columns import ColumnReader
from optmlm.errors import InputError, UnseenValueWarning
from optmlm.mlm.prediction.predictor import PredictionSettings, Predictor
from optmlm.persistence.kinds import REGRESSOR
from optmlm.persistence.model_file import read_model
from optmlm.preprocessing.columns import Date, LeftOut
from optmlm.solvers import SolverConfig

SET_AT_PREDICTION = ("formulation", "break_ties", "bounds", "constraints", "n_jobs")


class LoadedModel:
    """It works from the fitted record, so that a verb waits for scikit-learn only if it asks for
    the `estimator`."""

    def __init__(
        self,
        queries: Queries,
        solver: str | None = None,
        jobs: int | None = None,
        ids: list[str] | None = None,
        drop_incomplete: bool | None = None,
    ) -> None:
        self.path, self.saved = queries.model, read_model(queries.model)
        self.fitted, self.ids = self.saved.fitted, ids or []
        self.bounds: dict[str, dict[str, str]] = {}
        self._bound_columns: list[str] = []
        changes = self._configured(queries.config) if queries.config else {}
        self._adjust(changes | given(formulation=queries.formulation, n_jobs=jobs), solver)
        self.table = table = Table(queries.table, queries.dialect)
        self.reader = ColumnReader(table, drop_incomplete)
        self._features = self._feature_names()
        self._types = {
            name: "duration" if isinstance(column, Date) and column.zone is None else column.kind
            for name, column in zip(self._features, self.fitted.preprocessor.columns, strict=True)
            if not isinstance(column, LeftOut)
        }
        table.require(list(self._types))
        columns = {table.column(name): kind for name, kind in self._types.items()}
        numeric = {name for name, kind in columns.items() if kind == "number"}
        as_typed = filter(table.has, [*self.ids, *self._bound_columns])
        table.expect_numbers(numeric - set(map(table.column, as_typed)))
        # The reader tells of a missing value or a new category, with its line.
        warnings.filterwarnings("ignore", "X, row", UnseenValueWarning)

    def _configured(self, config_file: Path) -> dict[str, Any]:
        """Take the config's columns, and return the settings that it changes."""
        from optmlm.config import load_config  # its checks need pydantic and the estimators

        config = load_config(config_file)
        self.ids, self.bounds = self.ids or config.data.id, config.data.bounds
        self._bound_columns = config.data.bound_columns
        path, saved, changes = self.path, self.saved.estimator().get_params(), {}
        for name, value in config.arguments.items():
            if name in SET_AT_PREDICTION:
                changes[name] = value
                if name != "n_jobs" and saved.get(name) and str(value) != str(saved[name]):
                    say(f"{name} = {value!r} replaces {saved[name]!r}, which {path} has.")
            elif str(value) != str(saved.get(name)):
                say(f"{name} = {value!r} is not applied: {path} has {saved.get(name)!r}.")
        if config.solver.model_fields_set:
            changes["solver"] = config.solver_config()
        return changes

    def _adjust(self, changes: dict[str, Any], solver: str | None) -> None:
        saved = self.saved
        if solver is not None:
            before = (saved.settings | changes).get("solver", "auto")
            changes = changes | {"solver": SolverConfig.of(before).named(solver)}
        if foreign := changes.keys() - saved.settings.keys():
            raise InputError(f"{self.path} holds a {saved.kind.name}, which has no {min(foreign)}.")
        self.saved = replace(saved, settings=saved.settings | changes)

    @cached_property
    def estimator(self) -> Any:
        return self.saved.estimator()

    @property
    def solves(self) -> bool:
        """Whether each prediction is an optimization problem."""
        return self.saved.kind is REGRESSOR

    @property
    def classifies(self) -> bool:
        return getattr(self.fitted, "classes", None) is not None

    @cached_property
    def predictor(self) -> Predictor:
        if not self.solves:
            held, needed = "a Surrogate", "an MLMRegressor"
            if self.classifies:
                held, needed = "a classifier", "a regressor"
            raise InputError(f"{self.path} holds {held}, and this verb needs {needed}.")
        return PredictionSettings.among(self.saved.settings).predictor(self.fitted)

    def _feature_names(self) -> list[str]:
        preprocessor, table = self.fitted.preprocessor, self.table
        if preprocessor.names is not None:
            return list(preprocessor.names)
        ids = [table.column(name) for name in self.ids]
        names = [name for name in table.columns if name not in (*ids, ROW_NAMES)]
        if len(names) != preprocessor.n_features:
            raise InputError(
                f"The model was fitted without column names, so {table.source} must have just "
                f"its {preprocessor.n_features} features, in order. It has {len(names)}."
            )
        return names

    def read(self, chunk: pd.DataFrame) -> tuple[pd.DataFrame, Any]:
        """The queries, and each one's own bounds from the columns that [data.bounds] names."""
        preprocessor = self.fitted.preprocessor
        queries = self.reader.queries(chunk, self._types, self._features, preprocessor)
        if preprocessor.names is None:
            queries.columns = range(preprocessor.n_features)
        if not self._bound_columns or queries.empty:
            return queries, None
        limits = self.reader.limits(chunk.loc[queries.index], self._bound_columns)
        return queries.loc[limits.index], {
            target: {side: limits[name].to_numpy() for side, name in sides.items()}
            for target, sides in self.bounds.items()
        }

    def chunks(self) -> Iterator[pd.DataFrame]:
        needed = [*self._types, *self.ids, *self._bound_columns]
        return self.table.chunks([self.table.column(n) for n in needed if self.table.has(n)])

    def problem(self, row: int) -> Any:
        return self.predictor.problem(*self.query(row))

    def query(self, row: int) -> tuple[pd.DataFrame, Any]:
        """That row, counted from 0, and its own bounds."""
        start = 0
        for chunk in self.chunks():
            if row < start + len(chunk):
                return self.read(chunk.iloc[[row - start]])
            start += len(chunk)
        raise InputError(f"There is no --row {row}: {self.table.source} has rows 0 to {start - 1}.")

    def each_problem(self, doing: str, only: int | None = None) -> Iterator[tuple[int, Any]]:
        """Every row's number and problem, one at a time, or only that row's."""
        if only is not None:
            yield only, self.problem(only)
            return
        model, start = self.predictor, 0
        for chunk in read_ahead(self.chunks(), self.read):
            for place in progress.track(range(len(chunk)), doing, len(chunk)):
                yield start + place, model.problem(*self.read(chunk.iloc[[place]]))
            start += len(chunk)
