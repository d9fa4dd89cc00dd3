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
    given = {name: value for name, value in flags.items() if value is not None}
    return config.estimator(**(defaults | config.arguments | given))


def data_for(model: Any, reader: Reader, config: Config, **flags: Any) -> tuple[Any, Any, Any]:
    """X, y and the sample weights. `flags` override the keys of [data]."""
    data = config.data.model_copy(update={name: value for name, value in flags.items() if value})
    # A column of bounds belongs to the queries, and need not be in the training table.
    limits = {name for sides in data.bounds.values() for name in sides.values()}
    left_out = [*data.ignore, *data.id, *limits.intersection(reader.table.columns)]
    roles = Roles(data.target, left_out, data.text, data.weight)
    X, y, weights = training_data(reader, roles, labels=is_classifier(model))
    return X, y.iloc[:, 0] if y.shape[1] == 1 else y, weights
