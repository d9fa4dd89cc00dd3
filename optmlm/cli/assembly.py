"""From a config, flags and a table to an estimator and its data. Flags override the config."""

from pathlib import Path
from typing import Any

import pandas as pd

from optmlm.cli.tables import Table
from optmlm.config import Config, load_config
from optmlm.errors import InputError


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
    left_out += [name for sides in config.data.bounds.values() for name in sides.values()]
    features = [name for name in table.columns if name not in left_out]
    if not features:
        raise InputError(f"{table.source} has no column left to predict from.")
    numbers = pd.concat(table.numbers(chunk, features + wanted) for chunk in table.chunks())
    return numbers[features], numbers[wanted]
