"""A saved model, as a config and flags adjust it, put to the rows of a table."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from optmlm.cli.console import say
from optmlm.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from optmlm.cli.columns import Reader
    from optmlm.cli.tables import Table

SET_AT_PREDICTION = ("formulation", "break_ties", "bounds", "constraints", "n_jobs")


class SavedModel:
    def __init__(
        self,
        path: Path,
        config_path: Path | None,
        formulation: str | None,
        solver: str | None = None,
        jobs: int | None = None,
        ids: list[str] | None = None,
    ) -> None:
        from optmlm.cli.assembly import config_from
        from optmlm.persistence import load
        from optmlm.solvers import SolverConfig

        self.path, self.estimator, config = path, load(path), config_from(config_path)
        self.data, fitted = config.data.overridden(id=ids), self.estimator.get_params()
        changes = {}
        for name, value in config.arguments.items():
            if name in SET_AT_PREDICTION:
                changes[name] = value
                if name != "n_jobs" and fitted.get(name) and str(value) != str(fitted[name]):
                    say(f"{name} = {value!r} replaces {fitted[name]!r}, which {path} has.")
            elif str(value) != str(fitted.get(name)):
                say(f"{name} = {value!r} is not applied: {path} has {fitted.get(name)!r}.")
        if config.solver.model_fields_set:
            changes["solver"] = config.solver_config()
        if solver is not None:
            before = changes.get("solver", fitted.get("solver", "auto"))
            changes["solver"] = SolverConfig.of(before).named(solver)
        flags = {"formulation": formulation, "n_jobs": jobs}
        changes |= {name: value for name, value in flags.items() if value is not None}
        if foreign := changes.keys() - fitted.keys():
            kind = type(self.estimator).__name__
            raise InputError(f"{path} holds a {kind}, which has no {foreign.pop()}.")
        self.estimator.set_params(**changes)

    def read(self, reader: "Reader", chunk: "pd.DataFrame") -> tuple["pd.DataFrame", Any]:
        """The queries, and each one's own bounds from the columns that [data.bounds] names."""
        queries = self._features(reader, chunk)
        names = {name for sides in self.data.bounds.values() for name in sides.values()}
        if not names or queries.empty:
            return queries, None
        limits = reader.limits(chunk.loc[queries.index], sorted(names))
        return queries.loc[limits.index], {
            target: {side: limits[name].to_numpy() for side, name in sides.items()}
            for target, sides in self.data.bounds.items()
        }

    def _features(self, reader: "Reader", chunk: "pd.DataFrame") -> "pd.DataFrame":
        model, table = self.estimator, reader.table
        if hasattr(model, "feature_names_in_"):
            names = list(model.feature_names_in_)
            text = {names[j]: known for j, known in model.categories_.items()}
            return reader.read(chunk, names, text)
        ids = [table.column(name) for name in self.data.id]
        names = [name for name in table.columns if name not in ids]
        if len(names) != model.n_features_in_:
            raise InputError(
                f"The model was fitted without column names, so {table.source} must have just "
                f"its {model.n_features_in_} features, in order. It has {len(names)}."
            )
        return reader.read(chunk, names, {}).set_axis(range(len(names)), axis=1)

    def problems(self, table: "Table") -> Iterator[tuple[int, Any]]:
        rows = (chunk.iloc[[row]] for chunk in table.chunks() for row in range(len(chunk)))
        return enumerate(self._problem(table, row) for row in rows)

    def problem_at(self, table: "Table", row: int) -> Any:
        passed = 0
        for chunk in table.chunks():
            if row < passed + len(chunk):
                return self._problem(table, chunk.iloc[[row - passed]])
            passed += len(chunk)
        raise InputError(f"There is no --row {row}: {table.source} has rows 0 to {passed - 1}.")

    def _problem(self, table: "Table", row: "pd.DataFrame") -> Any:
        from optmlm.cli.columns import Reader

        if not hasattr(self.estimator, "problem"):
            raise InputError(f"{self.path} holds a classifier, and this verb needs a regressor.")
        return self.estimator.problem(*self.read(Reader(table), row))
