"""What a block's users index: by a row's label if it has several rows, and then by target."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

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


class Quantiles:
    """Linear expressions, indexed as the outputs are."""

    def __init__(self, block: Any, factors: list[float]) -> None:
        self.outputs, self.spread = block.outputs, block.spread
        self.factors = dict(zip(self.outputs.targets, factors, strict=True))

    def __getitem__(self, index: Any) -> Any:
        output = self.outputs[index]
        key = output.index()
        return output + self.factors[key[-1] if type(key) is tuple else key] * self.spread[key]

    def __iter__(self) -> Iterator[Any]:
        return (self[key] for key in self.outputs)

    def __len__(self) -> int:
        return len(self.outputs)
