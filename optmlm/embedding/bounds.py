"""How far a block's inputs can go. A MILP needs finite ranges, and is small where they are."""

from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any, Self

import numpy as np
import pyomo.environ as pyo
from numpy.typing import NDArray

from optmlm._utils.arrays import Floats, Indices
from optmlm.embedding.features import InputRows
from optmlm.embedding.menus import Menus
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
MOST_LIMITS = 2000


@dataclass(frozen=True, eq=False)
class Domain:
    """The points that an encoding must hold. Each array is (rows, coordinates)."""

    rows: InputRows
    lower: Floats
    upper: Floats
    integers: NDArray[np.bool_]
    levels: dict[int, Floats] = field(default_factory=dict)
    """For each number that takes few values: those, by row, filled up with NaN."""
    limits: LinearData | None = None
    """For one row, the constraints around its inputs, whose first columns are the coordinates."""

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

    def origins(self, rows: Any = slice(None)) -> Floats:
        """A point for each of these rows: 0 for a number that moves in any of them, and the first
        value of each category that is allowed."""
        lower, upper = self.lower[rows], self.upper[rows]
        return self._with_values(np.where((lower < upper).any(axis=0), 0, lower), upper)

    def sample(self, rows: Indices) -> Floats:
        """A random point for each of these rows."""
        random, (low, high) = np.random.default_rng(0), self.rows.extent
        usual = np.where(low <= high, [low, high], [[-1], [1]])[:, None]
        lower, upper = self.lower[rows], self.upper[rows]
        ends = np.where(self.unbounded[rows], usual.clip(lower, upper), [lower, upper])
        points = ends[0] + (ends[1] - ends[0]) * random.random(lower.shape)
        points = np.where(self.integers[rows], points.round(), points)
        for j, levels in self.levels.items():
            points[:, j] = levels[rows, random.integers(np.isfinite(levels[rows]).sum(axis=1))]
        return self._with_values(points, upper * (1 + random.random(lower.shape)))

    def _with_values(self, points: Floats, merits: Floats) -> Floats:
        for own in self.rows.indicators.values():
            points[:, own] = np.eye(own.stop - own.start)[merits[:, own].argmax(axis=1)]
        return points

    def serves(self, other: "Domain") -> bool:
        """Whether rows that were written for this domain are right for the other. A number that
        has become fixed is folded in anew, since it may lie between two cells of a tree."""
        numbers = slice(len(self.rows.numbers))
        fixed = (other.lower == other.upper) & (self.lower < self.upper)
        inside = (other.lower >= self.lower) & (other.upper <= self.upper)
        return bool(inside.all() and not fixed[:, numbers].any()) and self._as_narrow(other)

    def same_as(self, other: "Domain") -> bool:
        return self.serves(other) and other.serves(self)

    def _as_narrow(self, other: "Domain") -> bool:
        """Whether the other's integers, levels and limits are these."""
        same: list[Any] = [(self.integers, other.integers)]
        same += [(own, other.levels.get(j, [])) for j, own in self.levels.items()]
        if self.limits and other.limits:
            for name in ("lower", "upper", "row_lower", "row_upper"):
                same.append((getattr(self.limits, name), getattr(other.limits, name)))
            same.append((self.limits.matrix.toarray(), other.limits.matrix.toarray()))
        return all(np.array_equal(a, b, equal_nan=True) for a, b in same)

    def bounded_by(self, other: "Domain") -> "Domain":
        """With the other's range where this one has no end."""
        lower, upper = np.where(
            self.unbounded, [other.lower, other.upper], [self.lower, self.upper]
        )
        return Domain(self.rows, lower, upper, self.integers)

    def with_data(self) -> "Domain":
        """Widened to the data's range."""
        low, high = self.rows.extent
        return replace(self, lower=np.minimum(self.lower, low), upper=np.maximum(self.upper, high))


def domains_in(numbers: LinearData, blocks: list[tuple[Model, Indices]]) -> list[Domain]:
    """Under these rows and bounds, for each block with the columns of its coordinates."""
    numbers = replace(numbers.without_rows(numbers.quadratic_rows), products=None)
    for block, columns in blocks:
        numbers = _held(block, numbers, columns)
    # Rows that clash imply anything. The solver will find that out.
    lower, upper = implied_bounds(numbers) or (numbers.lower, numbers.upper)
    lower, upper = _tidied(lower, numbers.lower, upper), _tidied(upper, numbers.upper, lower)
    domains = []
    for block, columns in blocks:
        domain = Domain(block.rows, lower[columns], upper[columns], numbers.integers[columns])
        if 0 < domain.unbounded.sum() <= MOST_LPS:
            for place in map(tuple, np.argwhere(domain.unbounded)):
                domain.lower[place] = _least(numbers, columns[place], 1)
                domain.upper[place] = -_least(numbers, columns[place], -1)
        empty = domain.lower > domain.upper
        anywhere = np.nan_to_num(
            np.minimum(lower[columns], block.rows.extent[1]), posinf=0, neginf=0
        )
        domain.lower[empty] = domain.upper[empty] = anywhere[empty]
        limits = _limits(numbers, columns) if block.encoded and block.encoded.uses_limits else None
        domains.append(replace(domain, levels=_levels(domain, numbers, columns), limits=limits))
    return domains


def _levels(domain: Domain, numbers: LinearData, columns: Indices) -> dict[int, Floats]:
    """Of a number that is an integer, or is tied to one integer or to binaries of which at most
    one is 1."""
    levels, menus = {}, Menus(numbers)
    for j in range(len(domain.rows.numbers)) if numbers.integers.any() else ():
        ends, by_row = (
            zip(domain.lower[:, j].tolist(), domain.upper[:, j].tolist(), strict=True),
            [],
        )
        for column, (lower, upper) in zip(columns[:, j].tolist(), ends, strict=True):
            if (
                values := [lower] if lower == upper else menus.values(column, lower, upper)
            ) is None:
                break
            by_row.append(values or [lower])
        else:
            levels[j] = np.array(list(zip_longest(*by_row, fillvalue=np.nan))).T
    return levels


def _limits(numbers: LinearData, columns: Indices) -> LinearData | None:
    """The rows that hold the inputs or the variables next to them."""
    if len(columns) > 1:
        return None
    entries, near = abs(numbers.matrix), np.isin(np.arange(len(numbers.cost)), columns)
    for _ in range(2):
        rows = np.flatnonzero(entries @ near)
        near = near | (entries[rows].sum(axis=0) > 0)
    if max(len(rows), near.sum()) > MOST_LIMITS:
        rows, near = rows[:0], np.zeros_like(near)
    near[columns[0]] = False
    return numbers.with_rows(rows).with_columns(np.r_[columns[0], np.flatnonzero(near)])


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
    if block.within and block.region.active:
        low, high = block.box
        lower[columns] = np.clip(lower[columns], low, np.maximum(upper[columns], low))
        upper[columns] = np.maximum(np.minimum(upper[columns], high), lower[columns])
        lower = np.where(numbers.integers, np.ceil(lower - 1e-9), lower)
        upper = np.where(numbers.integers, np.floor(upper + 1e-9), upper)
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
    return form.numbers().without_rows(list(form.nonlinear_rows))


def domain_under(block: Model, constraints: list[Any]) -> Domain:
    """Under these of the model's constraints, which need not be complete enough to solve."""
    some = pyo.ConcreteModel()
    some.rows = pyo.Reference([*block.tie.values(), *constraints], ctype=pyo.Constraint)
    form = StandardForm(some, block.coordinates)
    columns = np.reshape(form.outputs, (len(block.rows), -1)).astype(np.intp)
    return domains_in(linear_part(form), [(block, columns)])[0]
