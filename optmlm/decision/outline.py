"""The user's linear model as arrays, with each surrogate's block found in it."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyomo.environ as pyo
from scipy.optimize import milp

from optmlm._utils.arrays import Floats, Indices
from optmlm.decision.piecewise.block import SurrogateBlock
from optmlm.results import Model
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.session import Deadline

FAINT = 1e-2


@dataclass(frozen=True)
class Place:
    """A block's columns."""

    block: SurrogateBlock
    numbers: Indices
    choices: Indices
    results: Indices
    """The outputs, then the spreads."""

    @property
    def inputs(self) -> Indices:
        return np.r_[self.numbers, self.choices]


class Outline:
    def __init__(self, model: Model, blocks: list[SurrogateBlock]) -> None:
        groups = [([*b.inputs.values()], [*b.choice.values()], _results(b)) for b in blocks]
        self.form = form = StandardForm(model, chain(*chain(*groups)))
        self.numbers = form.numbers()
        column_of = {id(variable): column for column, variable in enumerate(form.variables)}
        self.places = [
            Place(block, *(np.array([column_of[id(v)] for v in part], np.intp) for part in group))
            for block, group in zip(blocks, groups, strict=True)
        ]
        pieces = {id(row) for block in blocks for row in block.rows_of_pieces()}
        inner = pieces | {id(row) for block in blocks for row in _ties_and_region(block)}
        self.is_piece = np.array([id(row) in pieces for row in form.rows], bool)
        self.is_users = np.array([id(row) not in inner for row in form.rows], bool)

    def visible(self, cost: Floats) -> Floats:
        """The cost, enlarged if its units are so small that a solver would take it for none."""
        units = np.ones(len(cost))
        for place in self.places:
            units[place.results] = place.block.fitted.training.scale
        size = np.abs(cost * units).max()
        return cost / size if 0 < size < FAINT else cost

    def pulls(self, place: Place) -> Floats:
        """For each result: 1 if the model only gains by its rise, −1 by its fall, 0 if it is
        unused, and NaN if either may help."""
        numbers, rows, columns = self.numbers, ~self.is_piece, place.results
        weights = numbers.matrix[rows][:, columns].toarray()
        signs = np.vstack(
            [
                -numbers.cost[columns],
                weights[np.isfinite(numbers.row_lower[rows])],
                -weights[np.isfinite(numbers.row_upper[rows])],
                np.isfinite(numbers.lower[columns]),
                -1.0 * np.isfinite(numbers.upper[columns]),
            ]
        )
        up, down = (signs > 0).any(axis=0), (signs < 0).any(axis=0)
        return np.where(up & down, np.nan, 1.0 * up - down)


def _ties_and_region(block: SurrogateBlock) -> list[Any]:
    region = block.region.component_data_objects(pyo.Constraint) if block.within else ()
    return [*block.tie.values(), *region]


def _results(block: SurrogateBlock) -> list[Any]:
    return [*block.outputs.values(), *block.spread.values()]


def least(cost: Floats, bounds: Any, rows: Any, integers: Any, deadline: Deadline) -> Any:
    """SciPy's result for a side problem, such as a step of a search."""
    seconds = deadline.seconds_left()
    limits = {} if seconds is None else {"time_limit": seconds}
    return milp(cost, integrality=integers, bounds=bounds, constraints=rows, options=limits)
