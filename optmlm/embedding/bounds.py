"""How far a block's inputs can go. A MILP needs finite ranges, and is small where they are."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyomo.environ as pyo
from numpy.typing import NDArray

from optmlm._utils.arrays import Floats, Indices
from optmlm.embedding.features import InputRows
from optmlm.errors import InputError
from optmlm.results import Model, Status
from optmlm.solvers import SolverConfig
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.form_solving import solve_numbers
from optmlm.solvers.run import Deadline
from optmlm.solvers.verify.tightening import implied_bounds

FARTHEST = 1e5
"""An input that may go this many of the data's ranges beyond the data counts as unbounded."""
MOST_LPS = 200


@dataclass(frozen=True, eq=False)
class Domain:
    """The points that an encoding must hold. Each array is (rows, coordinates)."""

    rows: InputRows
    lower: Floats
    upper: Floats
    integers: NDArray[np.bool_]

    @property
    def unbounded(self) -> NDArray[np.bool_]:
        low, high = self.rows.extent
        if not len(self.rows.data):
            return ~np.isfinite(self.upper - self.lower)
        return np.maximum(low - self.lower, self.upper - high) > FARTHEST * self.rows.widths

    def require_bounded(self) -> Self:
        for row, j in np.argwhere(self.unbounded)[:1]:
            low, high = (side[j] for side in self.rows.extent)
            data = f", and the training rows span {low:g} to {high:g}" * (low <= high).item()
            raise InputError(
                f"{self.rows.subject(row, j)} is unbounded: it may go from {self.lower[row, j]:g} "
                f"to {self.upper[row, j]:g}{data}. Bound it before add_predictor"
                + (", or pass within='box'." if data else ".")
            )
        return self

    def serves(self, other: "Domain") -> bool:
        """Whether rows that were written for this domain are right for the other. A number that
        has become fixed is folded in anew, since it may lie between two cells of a tree."""
        numbers = slice(len(self.rows.numbers))
        fixed = (other.lower == other.upper) & (self.lower < self.upper)
        inside = (other.lower >= self.lower) & (other.upper <= self.upper)
        return bool(inside.all() and not fixed[:, numbers].any())

    def same_as(self, other: "Domain") -> bool:
        return np.array_equal(self.lower, other.lower) and np.array_equal(self.upper, other.upper)

    def bounded_by(self, other: "Domain") -> "Domain":
        """With the other's range where this one has no end."""
        lower, upper = np.where(
            self.unbounded, [other.lower, other.upper], [self.lower, self.upper]
        )
        return replace(self, lower=lower, upper=upper)

    def with_data(self) -> "Domain":
        """Widened to the data's range."""
        low, high = self.rows.extent
        return replace(self, lower=np.minimum(self.lower, low), upper=np.maximum(self.upper, high))


def domains_in(numbers: LinearData, blocks: list[tuple[Model, Indices]]) -> list[Domain]:
    """Under these rows and bounds, for each block with the columns of its coordinates."""
    for block, columns in blocks:
        numbers = _held(block, numbers, columns)
    # Rows that clash imply anything. The solver will find that out.
    lower, upper = implied_bounds(numbers) or (numbers.lower, numbers.upper)
    lower, upper = _tidied(lower, numbers.lower, upper), _tidied(upper, numbers.upper, lower)
    domains = []
    for block, columns in blocks:
        domain = Domain(block.rows, lower[columns], upper[columns], numbers.integers[columns])
        if block.encoded.needs_bounds and 0 < domain.unbounded.sum() <= MOST_LPS:
            for place in map(tuple, np.argwhere(domain.unbounded)):
                domain.lower[place] = _least(numbers, columns[place], 1)
                domain.upper[place] = -_least(numbers, columns[place], -1)
        empty = domain.lower > domain.upper
        anywhere = np.nan_to_num(
            np.minimum(lower[columns], block.rows.extent[1]), posinf=0, neginf=0
        )
        domain.lower[empty] = domain.upper[empty] = anywhere[empty]
        domains.append(domain)
    return domains


def _tidied(implied: Floats, stated: Floats, opposite: Floats) -> Floats:
    """Implied bounds are rounded outwards, and 0.75 should not be written as 0.7500000000000016."""
    tidy, moved = implied.copy(), np.flatnonzero(implied != stated)
    short = np.array([float(f"{each:.11g}") for each in implied[moved].tolist()])
    room = 1e-9 * np.minimum(np.abs(opposite - implied)[moved], np.abs(implied[moved]) + 1e3)
    short[np.abs(short) < 1e-3 * room] = 0
    tidy[moved] = np.where(np.abs(short - implied[moved]) <= room, short, implied[moved])
    return tidy


def _held(block: Model, numbers: LinearData, columns: Indices) -> LinearData:
    """With what the block itself knows as exact bounds: the given numbers, and its region's box."""
    lower, upper = numbers.lower.copy(), numbers.upper.copy()
    if block.within:
        low, high = block.rows.extent
        lower[columns] = np.clip(lower[columns], low, np.maximum(upper[columns], low))
        upper[columns] = np.maximum(np.minimum(upper[columns], high), lower[columns])
    for own, j in zip(columns.T, block.rows.numbers, strict=False):
        for column, term in zip(own.tolist(), block.terms[j], strict=True):
            if isinstance(term, float) or term.is_fixed():
                lower[column] = upper[column] = pyo.value(term)
    return replace(numbers, lower=lower, upper=upper)


def _least(numbers: LinearData, column: int, sign: int) -> float:
    cost, relaxed = np.zeros_like(numbers.cost), np.zeros_like(numbers.integers)
    cost[column] = sign
    lp = replace(numbers, cost=cost, offset=0.0, integers=relaxed, hessian=None)
    run = solve_numbers(lp, SolverConfig("highs"), Deadline(None))
    if run.status is Status.optimal and run.objective is not None:
        return run.objective - 1e-9 * abs(run.objective)
    return np.inf if run.status is Status.infeasible else -np.inf


def linear_part(form: StandardForm) -> LinearData:
    """The form's numbers, in which a nonlinear row asks for nothing."""
    numbers, curved = form.numbers(), list(form.nonlinear_rows)
    lower, upper = numbers.row_lower.copy(), numbers.row_upper.copy()
    lower[curved], upper[curved] = -np.inf, np.inf
    return replace(numbers, row_lower=lower, row_upper=upper)


def domain_under(block: Model, constraints: list[Any]) -> Domain:
    """Under these of the model's constraints, which need not be complete enough to solve."""
    some = pyo.ConcreteModel()
    some.rows = pyo.Reference([*block.tie.values(), *constraints], ctype=pyo.Constraint)
    form = StandardForm(some, block.coordinates)
    columns = np.reshape(form.outputs, (len(block.rows), -1)).astype(np.intp)
    return domains_in(linear_part(form), [(block, columns)])[0]
