"""What every encoding offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats
from optmlm.embedding.bounds import Domain
from optmlm.embedding.features import FeatureSpace
from optmlm.embedding.milp import Affine, Milp, row_unit
from optmlm.embedding.milp_block import MilpBlock
from optmlm.errors import InputError
from optmlm.results import Model

Part = TypeVar("Part")


@dataclass(frozen=True, eq=False)
class Prediction(Generic[Part]):
    """A model's *results*, as labels, as arrays with a row for each case, or as expressions."""

    outputs: Part
    spread: Part | None = None
    """The scale of each outcome's error."""

    def parts(self) -> dict[str, Part]:
        """Under the names of the block's variables."""
        return {name: part for name, part in vars(self).items() if part is not None}

    def joined(self: "Prediction[Floats]") -> Floats:
        return np.hstack(list(self.parts().values()))


@dataclass(frozen=True, eq=False)
class Focus:
    """Where a finer encoding must be right, as rows that `predict` takes."""

    answers: pd.DataFrame
    """Where a solver went, and the model did not bear it out."""
    candidates: pd.DataFrame
    """The best that is known by the model itself."""
    rivals: pd.DataFrame
    """Where a solver might go next."""


class Encoding(ABC):
    """Frozen data, which blocks and threads may share."""

    name: ClassVar[str]
    linear: ClassVar[bool] = False
    exact: bool = True
    """Whether the rows state the model itself. If not, `optimize` checks and refines them."""
    can_ask: bool = True
    """Whether the model itself is at hand. A model file does not keep another library's."""
    coded_features: Sequence[int] = ()
    """Numbers that the model may read as codes, and refuse between them."""
    space: FeatureSpace
    labels: Prediction[list[Any]]
    model_name: str

    @classmethod
    @abstractmethod
    def of(cls, model: Any) -> Self | None:
        """None if the model is not of this encoding's kind."""

    @abstractmethod
    def predict(self, table: pd.DataFrame) -> Prediction[Floats]:
        """What the rows give."""

    @abstractmethod
    def write(self, block: Model) -> None:
        """Add the rows that lead from `block.coordinates` to `block.results`."""

    @abstractmethod
    def settle(self, block: Model) -> None:
        """Give the results and the rows' own variables the values that follow from the inputs."""

    def followed(self, table: pd.DataFrame) -> Prediction[Floats]:
        """What the model itself gives."""
        return self.predict(table)

    def disagreement(self, table: pd.DataFrame) -> Floats:
        """How far each result is from the model's own, in spreads."""
        return np.zeros_like(self.predict(table).joined())

    def refined(self, focus: Focus) -> Self:
        return self

    def quantile_factors(self, levels: Any) -> Floats:
        """A quantile is the output plus its factor times the spread. The targets' axis is last."""
        raise InputError(
            f"This block has no quantiles. Embed Surrogate(model).fit(X, y), which measures the "
            f"errors of the {self.model_name}."
        )

    def __deepcopy__(self, memo: Any) -> Self:
        return self


class LinearEncoding(Encoding):
    """One that a MILP holds."""

    linear = True
    needs_bounds: ClassVar[bool] = True
    scale: Floats
    """How much each result varies."""

    @abstractmethod
    def formulate(self, milp: Milp, x: Affine, domain: Domain, row: int) -> Prediction[Affine]:
        """Write one row of the domain, whose coordinates are `x`."""

    def milp(self, domain: Domain) -> Milp:
        """Its shared columns are the coordinates of all rows, and then their results."""
        (n_rows, n), n_results = domain.lower.shape, len(self.scale)
        milp = Milp(n_rows * (n + n_results))
        for row, milp.prefix in enumerate(domain.rows.labels):
            found = self.formulate(milp, milp.shared[row * n : (row + 1) * n], domain, row)
            first, end = n_rows * n + row * n_results, 0
            for name, labels in self.labels.parts().items():
                own = np.arange(end, end := end + len(labels))
                units = [row_unit(each) for each in self.scale[own]]
                results, values = milp.shared[first + own], found.parts()[name]
                milp.equal(f"define_{name}", labels, results / units, values / units)
        return milp

    def write(self, block: Model) -> None:
        block.add_component(self.name, rows := MilpBlock(concrete=True))
        rows.erase()
        rows.require_bounded()

    def settle(self, block: Model) -> None:
        if any(variable.value is None for variable in block.coordinates):
            return
        values = self.predict(block.chosen()).joined().ravel().tolist()
        for variable, value in zip(block.results, values, strict=True):
            if not variable.fixed:
                variable.set_value(value, skip_validation=True)
        block.component(self.name).settle()
