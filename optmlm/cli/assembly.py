"""From a config, flags and a table to an estimator and its data. Flags override the config."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from sklearn.base import is_classifier

from optmlm.cli.columns import Reader, Roles, training_data
from optmlm.config import Config, load_config
from optmlm.errors import InputError


def config_from(path: Path | None, kind: str | None = None) -> Config:
    config = Config() if path is None else load_config(path)
    return config if kind is None else config.of_kind(kind)


def number_or_word(text: str | None) -> int | float | str | None:
    """A flag as the estimator takes it: 100, 0.5 or a rule's name."""
    for kind in (int, float):
        with suppress(ValueError):
            return None if text is None else kind(text)
    return text


def new_estimator(config: Config, defaults: dict[str, Any], **flags: Any) -> Any:
    if not config.kind.startswith("mlm-"):
        raise InputError(f"A {config.kind} is fitted by `optmlm transduce`.")
    flags |= {name: number_or_word(flags[name]) for name in ("n_references", "smoothing")}
    given = {name: value for name, value in flags.items() if value is not None}
    return config.estimator(**(defaults | config.arguments | given))


def data_for(model: Any, reader: Reader, config: Config, **flags: Any) -> tuple[Any, Any, Any]:
    """X, indexed by row from 0, y and the sample weights. `flags` override the keys of [data]."""
    data = config.data.overridden(**flags)
    if not data.target:
        raise InputError("Name the column to predict: pass --target, or set target in [data].")
    # A column of bounds belongs to the queries, and need not be in the training table.
    limits = [name for sides in data.bounds.values() for name in sides.values()]
    left_out = [*data.ignore, *data.id, *filter(reader.table.has, limits)]
    roles = Roles(data.target, left_out, data.text, data.weight)
    X, y, weights, every_row = training_data(reader, roles, labels=is_classifier(model))
    X = X.set_axis(every_row.index.get_indexer(X.index))
    return X, y.iloc[:, 0] if y.shape[1] == 1 else y, weights
