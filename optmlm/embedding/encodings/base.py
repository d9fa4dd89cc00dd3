"""What every encoding offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from optmlm._utils import progress
from optmlm._utils.arrays import Floats
from optmlm.embedding.bounds import Domain
from optmlm.embedding.components import quantile_label
from optmlm.embedding.features import FeatureSpace
from optmlm.embedding.milp import Affine, Milp, row_unit
from optmlm.embedding.milp_block import MilpBlock
from optmlm.embedding.source import Source
from optmlm.embedding.tabulation.asking import Asker, require_time
from optmlm.embedding.tabulation.boxes import Boxes, boxes_of
from optmlm.embedding.tabulation.cells import Ask, Tabulation
from optmlm.embedding.tabulation.rows import Tabulated
from optmlm.embedding.tabulation.sampling import on_a_grid
from optmlm.errors import InputError
from optmlm.results import Model

Part = TypeVar("Part")
FEW_ROWS = 4
"""So few are solved by the encoding's own rows, unless it knows their cells along one axis."""
MOST_COLUMNS = 3_000_000
IN_TARGETS_UNITS = "outputs", "spread", "quantiles"


@dataclass(frozen=True, eq=False)
class Prediction(Generic[Part]):
    """A model's *results*: as labels, as arrays with a row for each case, or as expressions."""

    outputs: Part | None = None
    spread: Part | None = None
    """The scale of each outcome's error."""
    probabilities: Part | None = None
    scores: Part | None = None
    predicted: Part | None = None
    """1 for the class that the model predicts, and 0 for the others."""
    quantiles: Part | None = None
    """Each level's in turn, where they are not linear in the outputs and the spreads."""

    def parts(self) -> dict[str, Part]:
        """Under the names of the block's variables."""
        return {name: part for name, part in vars(self).items() if part is not None}

    def only(self, names: Sequence[str]) -> "Prediction[Part]":
        return Prediction(**{name: part for name, part in self.parts().items() if name in names})


@dataclass(frozen=True, eq=False)
class Focus:
    """Where a finer encoding must be right, as rows that `predict` takes."""

    monotonicity: Floats
    """Of the user's model in each result, as (rows, results)."""
    answers: pd.DataFrame
    """Where a solver went, and the model did not bear it out."""
    candidates: pd.DataFrame
    """The best that is known by the model itself."""
    rivals: pd.DataFrame
    """Where a solver might go next."""


@dataclass(frozen=True, eq=False)
class Encoding(ABC):
    """Frozen data, which blocks and threads may share."""

    source: Source
    offered: Prediction[list[Any]]
    """The labels of all the results that it can write."""
    in_use: tuple[str, ...] = field(default=("outputs",), kw_only=True)
    """Those that it does write."""
    levels: tuple[float, ...] = field(default=(), kw_only=True)
    """Of the quantiles among them."""

    name: ClassVar[str]
    linear: ClassVar[bool] = False
    """Whether a MILP holds it."""
    imitates: ClassVar[bool] = False
    """Whether it predicts by a function of its own, which `optimize` refines."""
    uses_limits: ClassVar[bool] = False
    """Whether its rows rest on the constraints around the inputs, and not on their bounds alone."""

    @classmethod
    @abstractmethod
    def of(cls, source: Source, domain: Domain) -> Self | None:
        """None if the model is not of this encoding's kind."""

    @abstractmethod
    def predict(self, table: pd.DataFrame) -> Prediction[Floats]:
        """The results in use."""

    @abstractmethod
    def write(self, block: Model) -> None:
        """Add the rows that lead from `block.coordinates` to `block.results`."""

    @abstractmethod
    def settle(self, block: Model) -> None:
        """Give the results and the rows' own variables the values that follow from the inputs."""

    @property
    def space(self) -> FeatureSpace:
        return self.source.space

    @property
    def model_name(self) -> str:
        return self.source.plain.name

    @property
    def exact(self) -> bool:
        """Whether the rows state the model itself."""
        return not self.imitates

    @property
    def can_ask(self) -> bool:
        """Whether the model itself is at hand. A model file does not keep another library's."""
        return True

    @property
    def widens_its_spread(self) -> bool:
        """Whether `followed` may ask for a wider spread, though the rows state the model itself."""
        return False

    @property
    def coded_features(self) -> list[int]:
        """Numbers that the model may read as codes, and refuse between them."""
        return []

    @cached_property
    def labels(self) -> Prediction[list[Any]]:
        return self.offered.only(self.in_use)

    def using(self, *parts: str) -> Self:
        """With those of these results that it offers, too."""
        return replace(self, in_use=(*self.in_use, *self.offered.only(parts).parts()))

    def results(self, table: pd.DataFrame) -> Floats:
        return self.joined(self.predict(table), len(table))

    def joined(self, prediction: Prediction[Floats], count: int) -> Floats:
        return np.hstack([np.empty((count, 0)), *prediction.only(self.in_use).parts().values()])

    def followed(self, table: pd.DataFrame) -> Prediction[Floats]:
        """What the model itself gives."""
        return self.predict(table)

    def quantiles(self, table: pd.DataFrame, levels: Sequence[float]) -> Floats:
        """(rows, levels, targets)."""
        raise NotImplementedError

    def quantile_factors(self, level: float) -> Floats | None:
        """A quantile is the output plus its factor times the spread. None if it is not."""
        return None

    def with_quantile(self, level: float) -> Self:
        """As a result of its own."""
        levels = tuple(dict.fromkeys((*self.levels, level)))
        labels = [quantile_label(t, each) for each in levels for t in self.offered.outputs or ()]
        offered = replace(self.offered, quantiles=labels)
        return replace(self, offered=offered, levels=levels).using("quantiles")

    def __deepcopy__(self, memo: Any) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class MilpEncoding(Encoding):
    output_scale: Floats
    """How much each output varies."""

    linear = True

    @abstractmethod
    def formulate(self, milp: Milp, x: Affine, domain: Domain) -> Prediction[Affine]:
        """Write the results in use at the coordinates `x`. Both go through the rows in turn."""

    def own_cells(self, ask: Ask, boxes: Boxes, domain: Domain) -> Tabulation | None:
        """If the encoding knows where its function breaks or bends."""
        return None if len(boxes.axes) else on_a_grid(ask, boxes)

    def disagreement(self, table: pd.DataFrame, monotonicity: Floats) -> Floats:
        """If it imitates: by how many spreads each result exceeds the followed model's. The user's
        model has this `monotonicity` in each."""
        raise NotImplementedError

    def refined(self, focus: Focus) -> Self:
        return self

    def corrected(self, table: pd.DataFrame, monotonicity: Floats, margin: float) -> Self:
        """Moved as a whole to meet `followed` at these rows. A result that the user's model pushes
        one way only ever moves the other way, and further by `margin` times its miss."""
        return self

    @property
    def needs_bounds(self) -> bool:
        return True

    @cached_property
    def scale(self) -> Floats:
        """Of each result in use."""
        scales = [
            np.resize(self.output_scale if name in IN_TARGETS_UNITS else 1.0, len(labels))
            for name, labels in self.labels.parts().items()
        ]
        return np.concatenate([[], *scales])

    def tabulation(self, domain: Domain, solving: bool, anyhow: bool = False) -> Tabulation | None:
        """Cells in place of the encoding's own rows, where those are better for `solving` or for
        writing out."""
        n_rows, in_table = len(domain.rows), domain.rows.index is not None
        if not (anyhow or in_table or solving) or domain.unbounded.any():
            return None
        many = solving and n_rows > FEW_ROWS
        if (boxes := boxes_of(domain)) is None:
            return None
        if not anyhow and (len(boxes.axes) > 1 + many or (len(boxes) > 1 and not in_table)):
            return None
        ask = Asker(self.results, domain.rows, self.source.n_jobs)
        if (cells := self.own_cells(ask, boxes, domain)) is not None:
            return cells
        return on_a_grid(ask, boxes.cut_around(*domain.rows.extent)) if anyhow or many else None

    def milp(self, domain: Domain, solving: bool = False, anyhow: bool = False) -> Milp:
        """Its shared columns are the coordinates of all rows, and then their results."""
        rows, n, parts = domain.rows, domain.lower.size, self.labels.parts()
        inputs = np.arange(n).reshape(len(rows), -1)
        results = n + np.arange(len(rows) * len(self.scale)).reshape(len(rows), -1)
        milp = Milp(n + results.size)
        if not parts:
            return milp
        if (cells := self.tabulation(domain, solving, anyhow)) is not None:
            names = [*rows.names, *((name, each) for name in parts for each in parts[name])]
            columns = np.hstack([inputs, results])
            milp.tables.append(Tabulated(cells, columns, rows.labels, names, len(rows) > 1))
            return milp
        found, end = self.formulate(milp, milp.columns(inputs.ravel()), domain).parts(), 0
        for name, labels in parts.items():
            own = slice(end, end := end + len(labels))
            units = np.tile([row_unit(each) for each in self.scale[own]], len(rows))
            variables = milp.columns(results[:, own].ravel())
            milp.equal(f"define_{name}", rows.keys(labels), variables / units, found[name] / units)
        return milp

    def write(self, block: Model) -> None:
        block.add_component(self.name, rows := MilpBlock(concrete=True))
        rows.erase()

    def settle(self, block: Model) -> None:
        if any(variable.value is None for variable in block.coordinates):
            return
        values = self.results(block.table_of([each.value for each in block.coordinates]))
        for variable, value in zip(block.results, values.ravel().tolist(), strict=True):
            if not variable.fixed:
                variable.set_value(value, skip_validation=True)
        block.component(self.name).settle()


def each_row(milp: Milp, x: Affine, domain: Domain) -> Iterator[tuple[int, Affine]]:
    """Each row with its coordinates. What is written meanwhile gets that row's label."""
    rows, n = domain.rows, domain.lower.shape[1]
    for row in progress.track(range(len(rows)), "Writing the rows", len(rows)):
        require_time()
        if row == 1 and (needed := (milp.n_columns - milp.n_shared) * len(rows)) > MOST_COLUMNS:
            raise InputError(
                f"These {len(rows):,} rows would take about {needed:,} variables, and the limit is "
                f"{MOST_COLUMNS:,}. Leave at most two numbers a row open, or use a smaller model."
            )
        milp.prefix = rows.labels[row]
        yield row, x[row * n : (row + 1) * n]
    milp.prefix = ()
