"""What each library's reader hands back, and how a library's class is recognised."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from optmlm._utils.arrays import Floats, Indices
from optmlm.embedding.readers.plain import Link, Network, Trees
from optmlm.errors import InputError

LIBRARIES = ("sklearn.", "lightgbm.", "xgboost.", "catboost.")
MIXINS = ("sklearn.base", "sklearn.utils")
ANSWERING = {
    "predict", "predict_proba", "decision_function", "transform", "inverse_transform",
    "_decision_function", "_raw_predict", "_predict",
}  # fmt: skip


def origin(thing: Any) -> tuple[str, str]:
    """The module and name of the library's class whose behaviour `thing` has. Both are empty
    for any other object, and for a subclass that answers in its own way."""
    for each in (thing, *type(thing).__mro__):
        module = "" if each is thing else each.__module__
        if module.startswith(LIBRARIES) and not module.startswith(MIXINS):
            return module, each.__name__
        if ANSWERING & getattr(each, "__dict__", {}).keys():
            break
    return "", ""


def dense(values: Any) -> Floats:
    if isinstance(values, pd.DataFrame):
        return np.asarray(values.to_numpy(dtype=float, na_value=np.nan))
    return np.asarray(values.toarray() if issparse(values) else values, dtype=float)


def codes_of(values: tuple[Any, ...], cells: pd.Series) -> Indices:
    """Each cell's position among the values, or -1."""
    return np.asarray(pd.Index(values, dtype=object).get_indexer(cells.astype(object)))


@dataclass(frozen=True)
class NativeCategories:
    """The step by which a library turns its own categorical columns into codes."""

    n_features_in_: int
    values: dict[int, tuple[Any, ...]]
    """By position. A value's code is its place here."""
    coded: dict[int, tuple[Any, ...]] = field(default_factory=dict)
    """The same for columns that hold their codes already."""
    categorical: bool = False
    """Whether the columns of `values` must have pandas' dtype "category"."""
    given: tuple[int, ...] = ()
    """The columns that are neither numbers nor categories."""

    def transform(self, table: Any) -> Floats:
        table = pd.DataFrame(dense(table) if issparse(table) else table).copy(deep=False)
        for j, values in self.values.items():
            codes = codes_of(values, table.iloc[:, j])
            table.isetitem(j, np.where(codes < 0, np.nan, codes))
        return dense(table)

    def combinations(self) -> list[list[int]]:
        """For each feature that `transform` appends, the categorical columns that it depends on."""
        return []


@dataclass(frozen=True, eq=False)
class Reading:
    name: str
    core: Network | Trees | None = None
    link: Link = field(default_factory=Link)
    refusal: str | None = None
    """Why there is no core."""
    steps: tuple[tuple[str, Any], ...] = ()
    """The named transformers that come before the core."""
    labels: list[Any] | None = None
    """Of the columns that the last step takes, if it tells."""
    loses_spaces: bool = False
    """Whether each space in a label has become an underscore. The model takes both spellings."""
    sparse_is_missing: bool | None = False
    """Whether a zero that a sparse matrix leaves out counts as missing. None if trees differ."""
    predict: Callable[[Any], Any] | None = None
    """For a model without scikit-learn's methods: its predictions or probabilities."""
    classes: list[Any] | None = None
    """Of such a model."""

    def refused(self, reason: str) -> Self:
        return replace(self, core=None, refusal=f"{self.name} {reason}")


def named(names: list[str], prefix: str = "") -> list[Any]:
    """The names, or the positions if the library made the names up from them."""
    positions = list(range(len(names)))
    return positions if names in ([f"{p}{j}" for j in positions] for p in (prefix, "")) else names


def labels_of(thing: Any) -> list[Any] | None:
    names, count = getattr(thing, "feature_names_in_", None), getattr(thing, "n_features_in_", None)
    if names is not None:
        return np.asarray(names, dtype=object).tolist()
    return list(range(count)) if count else None


def several_outputs(name: str) -> InputError:
    return InputError(f"This {name} classifies several outputs. Give one classifier for each.")
