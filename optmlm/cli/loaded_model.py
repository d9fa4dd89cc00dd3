"""A saved model, as a config and flags adjust it, put to the rows of a table."""

import warnings
from collections.abc import Iterator
from typing import Any

import pandas as pd

from optmlm._utils import progress
from optmlm.cli.console import say
from optmlm.cli.io.margins import ROW_NAMES
from optmlm.cli.io.reader import Reader
from optmlm.cli.io.tables import Table
from optmlm.cli.settings import Queries, given
from optmlm.config import Config, config_or_defaults
from optmlm.errors import InputError
from optmlm.persistence import load
from optmlm.preprocessing import UnseenValueWarning
from optmlm.preprocessing.columns import Date, LeftOut
from optmlm.solvers import SolverConfig

SET_AT_PREDICTION = ("formulation", "break_ties", "bounds", "constraints", "n_jobs")


class LoadedModel:
    def __init__(
        self,
        queries: Queries,
        solver: str | None = None,
        jobs: int | None = None,
        ids: list[str] | None = None,
        drop_incomplete: bool | None = None,
    ) -> None:
        self.path, self.estimator = queries.model, load(queries.model)
        config = config_or_defaults(queries.config)
        self._adjust(config, solver, given(formulation=queries.formulation, n_jobs=jobs))
        self.data, self.fitted = config.data.overridden(id=ids), self.estimator.fitted_
        self.table = table = Table(queries.table, queries.dialect)
        self.reader = Reader(table, drop_incomplete)
        self._features = self._feature_names()
        self._types = {
            name: "duration" if isinstance(column, Date) and column.zone is None else column.kind
            for name, column in zip(self._features, self.fitted.preprocessor.columns, strict=True)
            if not isinstance(column, LeftOut)
        }
        table.require(list(self._types))
        columns = {table.column(name): kind for name, kind in self._types.items()}
        numeric = {name for name, kind in columns.items() if kind == "number"}
        as_typed = filter(table.has, [*self.data.id, *self.data.bound_columns])
        table.expect_numbers(numeric - set(map(table.column, as_typed)))
        warnings.simplefilter("ignore", UnseenValueWarning)  # the reader says it, with the line

    def _adjust(self, config: Config, solver: str | None, flags: dict[str, Any]) -> None:
        path, saved, changes = self.path, self.estimator.get_params(), {}
        for name, value in config.arguments.items():
            if name in SET_AT_PREDICTION:
                changes[name] = value
                if name != "n_jobs" and saved.get(name) and str(value) != str(saved[name]):
                    say(f"{name} = {value!r} replaces {saved[name]!r}, which {path} has.")
            elif str(value) != str(saved.get(name)):
                say(f"{name} = {value!r} is not applied: {path} has {saved.get(name)!r}.")
        if config.solver.model_fields_set:
            changes["solver"] = config.solver_config()
        if solver is not None:
            before = changes.get("solver", saved.get("solver", "auto"))
            changes["solver"] = SolverConfig.of(before).named(solver)
        if foreign := (changes | flags).keys() - saved.keys():
            kind = type(self.estimator).__name__
            raise InputError(f"{path} holds a {kind}, which has no {foreign.pop()}.")
        self.estimator.set_params(**changes | flags)

    def _feature_names(self) -> list[str]:
        preprocessor, table = self.fitted.preprocessor, self.table
        if preprocessor.names is not None:
            return list(preprocessor.names)
        ids = [table.column(name) for name in self.data.id]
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
        if not self.data.bound_columns or queries.empty:
            return queries, None
        limits = self.reader.limits(chunk.loc[queries.index], self.data.bound_columns)
        return queries.loc[limits.index], {
            target: {side: limits[name].to_numpy() for side, name in sides.items()}
            for target, sides in self.data.bounds.items()
        }

    @property
    def regressor(self) -> Any:
        if not hasattr(self.estimator, "problem"):
            raise InputError(f"{self.path} holds a classifier, and this verb needs a regressor.")
        return self.estimator

    def chunks(self) -> Iterator[pd.DataFrame]:
        needed = [*self._types, *self.data.id, *self.data.bound_columns]
        return self.table.chunks([self.table.column(n) for n in needed if self.table.has(n)])

    def problem(self, row: int) -> Any:
        return self.regressor.problem(*self.query(row))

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
        model, start = self.regressor, 0
        for chunk in self.chunks():
            self.read(chunk)  # a bad cell is refused before the rows above it are worked on
            for place in progress.track(range(len(chunk)), doing, len(chunk)):
                yield start + place, model.problem(*self.read(chunk.iloc[[place]]))
            start += len(chunk)
