"""What a block's users index: by a row's label if it has several rows, and then by target."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from pyomo.core.base.var import IndexedVar

from optmlm.errors import unknown


class ByTarget(IndexedVar):
    """The last index is a target's name or its position."""

    targets: list[str]

    def __getitem__(self, index: Any) -> Any:
        *row, target = index if type(index) is tuple else (index,)
        if isinstance(target, str):
            if target not in self.targets:
                raise unknown("target", target, self.targets)
        elif isinstance(target, Integral) and -len(self.targets) <= int(target) < len(self.targets):
            index = (*row, self.targets[target]) if row else self.targets[target]
        return super().__getitem__(index)


class ByValue(IndexedVar):
    """The last index is a category's value, as it is or as text."""

    def __getitem__(self, index: Any) -> Any:
        if type(index) is tuple and isinstance(index[-1], Real | np.bool_):
            *start, value = index
            forms = (value, float(value), int(value)) if float(value).is_integer() else (value,)
            keys = [(*start, str(form)) for form in forms]
            index = next((key for key in keys if key in self), keys[0])
        return super().__getitem__(index)


class ByClass(IndexedVar):
    """The last index is a class."""

    targets: list[Any]

    def __getitem__(self, index: Any) -> Any:
        label = index[-1] if type(index) is tuple else index
        if isinstance(label, str | Real) and label not in self.targets:
            raise unknown("class", label, map(repr, self.targets))
        return super().__getitem__(index)


class Predicts:
    """For a table: one class's binaries, by row."""

    def __init__(self, predicted: ByClass, label: Any, index: pd.Index) -> None:
        self.predicted, self.label, self.index = predicted, label, index

    def __getitem__(self, row: Any) -> Any:
        return self.predicted[row, self.label]

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in self.index.tolist())

    def __len__(self) -> int:
        return len(self.index)


def quantile_label(target: str, level: float) -> str:
    return f"{target} at {level:.12g}"


class Quantiles:
    """Linear expressions, indexed as the outputs are. Without `factors`, they are variables."""

    def __init__(self, block: Any, level: float, factors: list[float] | None) -> None:
        self.outputs, self.level = block.outputs, level
        self.terms = block.quantiles if factors is None else block.spread
        self.factors = factors and dict(zip(self.outputs.targets, factors, strict=True))

    def __getitem__(self, index: Any) -> Any:
        key = (output := self.outputs[index]).index()
        *row, target = key if type(key) is tuple else (key,)
        if not self.factors:
            return self.terms[*row, quantile_label(target, self.level)]
        return output + self.factors[target] * self.terms[key]

    def __iter__(self) -> Iterator[Any]:
        return (self[key] for key in self.outputs)

    def __len__(self) -> int:
        return len(self.outputs)
