"""A problem as a session takes it: numbers, with or without a Pyomo model behind them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from optmlm._utils.arrays import SOLVER_INFINITY, Floats
from optmlm.errors import InputError
from optmlm.results import FEASIBILITY_TOLERANCE, Model, ProblemClass
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.compile.quadratic import simplest

Namer = Callable[[int], str]


class OutOfRangeError(InputError):
    """A number that a solver would drop, unless the model is scaled first."""


class MatrixForm:
    """A model that is at most quadratic. `StandardForm` extends it to any Pyomo model."""

    model: Model = None
    outputs: Sequence[int] = ()
    nonlinear_rows: Mapping[int, Any] = {}
    nonlinear_objective: Any = None

    def __init__(self, numbers: LinearData, start: Floats | None = None, sign: int = 1) -> None:
        """A `sign` of -1 says that the user maximises the negative of this objective."""
        self.integers, self.sign, self._start = numbers.integers, sign, start
        if not numbers.matrix.has_canonical_format:
            numbers = replace(numbers, matrix=numbers.matrix.copy())
            numbers.matrix.sum_duplicates()
        self._numbers = simplest(
            self._with_sides(self._checked(numbers), numbers.row_lower, numbers.row_upper)
        )

    @cached_property
    def problem_class(self) -> ProblemClass:
        return ProblemClass("MI" * bool(self.integers.any()) + self._relaxed_class())

    def _relaxed_class(self) -> ProblemClass:
        if self._numbers.products is not None:
            return ProblemClass.QCP
        return ProblemClass.LP if self._numbers.hessian is None else ProblemClass.QP

    def numbers(self) -> LinearData:
        return self._numbers

    def expanded(self) -> LinearData:
        """The numbers with every term in them, of a model that is at most quadratic."""
        return self.numbers()

    def values(self) -> Floats:
        """The variables' present values, and NaN where they have none."""
        return np.full(len(self.integers), np.nan) if self._start is None else self._start

    def start(self) -> Floats:
        """The same, with 0 for NaN."""
        return np.nan_to_num(self.values())

    def row_name(self, row: int) -> str:
        return f"row {row}"

    def column_name(self, column: int) -> str:
        return f"column {column}"

    def objective_name(self) -> str:
        return "the objective"

    def objective_at(self, numbers: LinearData, x: Floats) -> float:
        return numbers.objective(x)

    def activities(self, numbers: LinearData, x: Floats) -> Floats:
        """Each row's value, without its constant."""
        return numbers.activities(x)

    def violation(self, numbers: LinearData, x: Floats) -> str | None:
        """The name of a row or variable that `x` does not satisfy, if there is one."""
        rows = self.activities(numbers, x)
        outside_rows = np.maximum(numbers.row_lower - rows, rows - numbers.row_upper)
        if not outside_rows.max(initial=0) <= FEASIBILITY_TOLERANCE:
            # Large terms may be off by more.
            sizes = 1 + abs(numbers.matrix) @ np.abs(x) + np.abs(rows - numbers.matrix @ x)
            if (terms := numbers.products) is not None:
                sizes += replace(terms, weights=abs(terms.weights)).totals(abs(x), len(rows))[1:]
            if name := _first_beyond(outside_rows / sizes, self.row_name):
                return name
        outside_bounds = np.maximum(numbers.lower - x, x - numbers.upper) / (1 + np.abs(x))
        fractions = self.integers * np.abs(x - x.round()) / 10
        return _first_beyond(np.maximum(outside_bounds, fractions), self.column_name)

    def require_visible(
        self, numbers: LinearData, least_coefficient: float, least_cost: float, solver: str
    ) -> None:
        """Refuse what a simplex solver would drop: a coefficient out of its range, or a cost
        that it takes for zero where the variable has room to matter."""
        sizes = np.abs(numbers.matrix.data)
        kept = (sizes == 0) | ((sizes > least_coefficient) & (sizes < 1e15))
        self._require_coefficients(numbers.matrix, kept, solver)
        costs = np.abs(numbers.cost)
        for column in np.flatnonzero((costs > 0) & (costs <= least_cost)).tolist():
            if costs[column] * (numbers.upper[column] - numbers.lower[column]) > 1e-7:
                raise OutOfRangeError(
                    f"{self.column_name(column)} has a cost of size {costs[column]:g}, which "
                    f"{solver} would take for zero. Rescale the objective."
                )

    def _require_coefficients(self, matrix: sparse.csr_array, fine: Any, reader: str) -> None:
        if not fine.all():
            entry = int(np.argmin(fine))
            row = int(np.searchsorted(matrix.indptr, entry, side="right")) - 1
            raise OutOfRangeError(
                f"{self.row_name(row)} has the coefficient {matrix.data[entry]:g}, which {reader} "
                "would drop or misread. Rescale the model."
            )

    def _checked(self, numbers: LinearData) -> LinearData:
        """All but the rows' sides. Refuses what a solver would misread, and rounds an integer's
        bounds inwards."""
        matrix = numbers.matrix
        require_finite(np.append(numbers.cost, numbers.offset), lambda _: self.objective_name())
        self._require_coefficients(matrix, np.abs(matrix.data) < SOLVER_INFINITY, "a solver")
        if (terms := numbers.products) is not None:
            require_finite(terms.weights, lambda term: self._owner_name(int(terms.rows[term])))
        lower = _sides(numbers.lower, -1, self.column_name)
        upper = _sides(numbers.upper, +1, self.column_name)
        lower = np.where(self.integers, np.ceil(lower - 1e-9), lower) + 0.0
        upper = np.where(self.integers, np.floor(upper + 1e-9), upper)
        return replace(numbers, lower=lower, upper=upper)

    def _owner_name(self, row: int) -> str:
        return self.objective_name() if row < 0 else self.row_name(row)

    def _with_sides(self, numbers: LinearData, lower: Floats, upper: Floats) -> LinearData:
        return replace(
            numbers,
            row_lower=_sides(lower, -1, self.row_name),
            row_upper=_sides(upper, +1, self.row_name),
        )


def require_finite(values: Floats, name: Namer) -> None:
    usable = np.abs(values) < SOLVER_INFINITY
    if not usable.all():
        first = int(np.argmin(usable))
        raise InputError(
            f"{name(first)} holds a number of size {abs(values[first]):g}. A solver "
            f"needs finite numbers below {SOLVER_INFINITY:g}."
        )


def _sides(values: Floats, direction: int, name: Namer) -> Floats:
    """Bounds, where a huge one on its open side is no bound."""
    absent = direction * values >= SOLVER_INFINITY
    require_finite(np.where(absent, 0, values), name)
    return np.where(absent, direction * np.inf, values)


def _first_beyond(excess: Floats, name: Namer) -> str | None:
    beyond = np.flatnonzero(~(excess <= FEASIBILITY_TOLERANCE))
    return name(int(beyond[0])) if len(beyond) else None
