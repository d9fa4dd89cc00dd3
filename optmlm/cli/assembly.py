"""From a config, flags and a table to an estimator and its data. Flags override the config."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from optmlm.cli.console import say
from optmlm.cli.tables import Table
from optmlm.config import Config, load_config
from optmlm.errors import InputError
from optmlm.persistence import load
from optmlm.solvers import SolverConfig

SET_AT_PREDICTION = ("formulation", "break_ties", "n_jobs")


def config_from(path: Path | None) -> Config:
    return Config() if path is None else load_config(path)


def count_or_rule(text: str | None) -> int | float | str | None:
    """--n-references as the estimator takes it: 100, 0.5 or a rule's name."""
    for kind in (int, float):
        try:
            return None if text is None else kind(text)
        except ValueError:
            continue
    return text


def new_estimator(config: Config, defaults: dict[str, Any], **flags: Any) -> Any:
    given = {name: value for name, value in flags.items() if value is not None}
    return config.estimator(**(defaults | config.arguments | given))


def training_columns(
    table: Table, config: Config, targets: list[str] | None, ignored: list[str] | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The features and the targets."""
    wanted = [table.column(name) for name in targets or config.data.target]
    if not wanted:
        raise InputError("Name the column to predict: pass --target, or set target in [data].")
    left_out = wanted + [table.column(name) for name in ignored or config.data.ignore]
    features = [name for name in table.columns if name not in left_out]
    if not features:
        raise InputError(f"{table.source} has no column left to predict from.")
    numbers = pd.concat(table.numbers(chunk, features + wanted) for chunk in table.chunks())
    return numbers[features], numbers[wanted]


def saved_estimator(
    path: Path,
    config_path: Path | None,
    formulation: str | None,
    solver: str | None = None,
    jobs: int | None = None,
) -> Any:
    """A saved model, with the settings that may change after a fit."""
    model, config = load(path), config_from(config_path)
    for name, value in config.arguments.items():
        if name in SET_AT_PREDICTION:
            model.set_params(**{name: value})
        elif str(value) != str(fitted := getattr(model, name, None)):
            say(f"{name} = {value!r} is not applied: {path} was fitted with {fitted!r}.")
    if formulation is not None:
        model.set_params(formulation=formulation)
    if jobs is not None:
        model.set_params(n_jobs=jobs)
    if config.solver.model_fields_set:
        model.set_params(solver=config.solver_config())
    if solver is not None:
        model.set_params(solver=SolverConfig.of(model.solver).named(solver))
    return model


def queries(model: Any, table: Table) -> Iterator[pd.DataFrame]:
    """The model's features, matched by name, a chunk of rows at a time."""
    named = hasattr(model, "feature_names_in_")
    if not named and len(table.columns) != model.n_features_in_:
        raise InputError(
            f"The model was fitted without column names, so {table.source} must have just its "
            f"{model.n_features_in_} features, in order. It has {len(table.columns)} columns."
        )
    for chunk in table.chunks():
        if named:
            yield table.numbers(chunk, model.feature_names_in_)
        else:
            yield table.numbers(chunk, table.columns).set_axis(range(len(table.columns)), axis=1)


def query_at(model: Any, table: Table, row: int) -> pd.DataFrame:
    passed = 0
    for chunk in queries(model, table):
        if row < passed + len(chunk):
            return chunk.iloc[[row - passed]]
        passed += len(chunk)
    raise InputError(f"There is no --row {row}: the rows of {table.source} are 0 to {passed - 1}.")
