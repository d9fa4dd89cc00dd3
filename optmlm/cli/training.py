"""From a config, flags and a table to an estimator and its data. Flags override the config."""

from pathlib import Path
from typing import Any

from sklearn.base import is_classifier

from optmlm.cli.console import say
from optmlm.cli.flags import DataFlags, Dialect, Training, by_name, given
from optmlm.cli.io.tables import Table
from optmlm.cli.io.training_data import training_data
from optmlm.cli.io.typed_columns import ColumnReader
from optmlm.config import ESTIMATORS, Config, DataTable, config_or_defaults
from optmlm.errors import InputError, unknown


def new_estimator(training: Training, **defaults: Any) -> tuple[Any, Config]:
    config = config_or_defaults(training.config)
    config = config if training.kind is None else config.of_kind(training.kind)
    if not config.kind.startswith("mlm-"):
        raise InputError(f"A {config.kind} is fitted by `optmlm transduce`.")
    config = config.with_model(**given(accurate=training.accurate))
    flags = given(**vars(training.model), class_weight=_class_weight(training.class_weight))
    if "class_weight" in flags and config.kind != "mlm-classifier":
        raise InputError("--class-weight needs a classifier. Pass --kind mlm-classifier.")
    if training.accurate:
        _mention_overrides(config, flags)
    return config.estimator(**defaults | config.arguments | flags), config


def _mention_overrides(config: Config, flags: dict[str, Any]) -> None:
    """A flag usually wins over the file, so say where --accurate does not."""
    kind = ESTIMATORS[config.kind]
    plain, best = kind().get_params(), kind.accurate().get_params()
    for name, value in config.arguments.items():
        if name not in flags and best[name] not in (plain[name], value):
            say(f"The config's {name} = {value!r} replaces the accurate setting, {best[name]!r}.")


def _class_weight(pairs: list[str] | None) -> Any:
    form = "LABEL=WEIGHT, like fraud=5, or else balanced alone"
    return "balanced" if pairs == ["balanced"] else by_name("--class-weight", pairs, float, form)


def data_for(model: Any, training: Training, config: Config) -> tuple[Any, Any, Any, Any]:
    """X, y, the sample weights and the groups."""
    reader = ColumnReader(Table(training.table, training.dialect), training.drop_incomplete)
    data = config.data.overridden(**vars(training.data), group=training.group)
    X, y, weights, groups = _read(reader, data, labels=is_classifier(model))
    if isinstance(by_class := getattr(model, "class_weight", None), dict):
        classes = y.unique().tolist()
        if strange := by_class.keys() - classes:
            raise unknown("class", min(strange), map(str, classes), " in class_weight")
    return X, y, weights, groups


def read_training(
    table: Path,
    dialect: Dialect,
    config: Config,
    flags: DataFlags,
    drop_incomplete: bool,
) -> tuple[Any, Any, Any, Any]:
    """X, y, the sample weights and the groups."""
    reader = ColumnReader(Table(table, dialect), drop_incomplete)
    labels = config.kind == "mlm-classifier"
    return _read(reader, config.data.overridden(**vars(flags)), labels)


def _read(reader: ColumnReader, data: DataTable, labels: bool = False) -> tuple[Any, Any, Any, Any]:
    """X is indexed by row, from 0."""
    if not data.target:
        raise InputError("Name the column to predict: pass --target, or set target in [data].")
    carried, groups = [data.group] if data.group else [], None
    X, y, weights, every_row = training_data(reader, data, labels=labels, carried=carried)
    if carried:
        [name] = every_row.columns
        if name in y or (weights is not None and name == weights.name):
            raise InputError(f"{reader.table.source}: column {name!r} is asked for twice.")
        groups = every_row[name].loc[X.index].astype("string").str.strip().fillna("")
        if (empty := groups.index[groups == ""]).size:
            raise InputError(f"{reader.table.place(empty[0], name)}: the group is missing.")
    X = X.set_axis(every_row.index.get_indexer(X.index))
    return X, y.iloc[:, 0] if y.shape[1] == 1 else y, weights, groups
