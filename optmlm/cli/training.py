"""From a config, flags and a table to an estimator and its data. Flags override the config."""

from typing import Any

from sklearn.base import is_classifier

from optmlm.cli.io.columns import training_data
from optmlm.cli.io.reader import Reader
from optmlm.cli.io.tables import Table
from optmlm.cli.settings import Training, given
from optmlm.config import Config, config_or_defaults
from optmlm.errors import InputError


def new_estimator(training: Training, **defaults: Any) -> tuple[Any, Config]:
    config = config_or_defaults(training.config)
    config = config if training.kind is None else config.of_kind(training.kind)
    if not config.kind.startswith("mlm-"):
        raise InputError(f"A {config.kind} is fitted by `optmlm transduce`.")
    return config.estimator(**defaults | config.arguments | given(**vars(training.model))), config


def data_for(model: Any, training: Training, config: Config) -> tuple[Any, Any, Any]:
    """X, indexed by row from 0, y and the sample weights."""
    reader = Reader(Table(training.table, training.dialect), training.drop_incomplete)
    data = config.data.overridden(**vars(training.data))
    if not data.target:
        raise InputError("Name the column to predict: pass --target, or set target in [data].")
    X, y, weights, every_row = training_data(reader, data, labels=is_classifier(model))
    X = X.set_axis(every_row.index.get_indexer(X.index))
    return X, y.iloc[:, 0] if y.shape[1] == 1 else y, weights
