"""A Pyomo model compiled, once, to rows and columns whose numbers follow its mutable Params."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from optmlm._utils.arrays import SOLVER_INFINITY, Floats
from optmlm.errors import InputError
from optmlm.results import FEASIBILITY_TOLERANCE, Model, ProblemClass
from optmlm.solvers.compile.linear_data import LinearData


class OutOfRangeError(InputError):
    """A number that a solver would drop, unless the model is scaled first."""


class StandardForm:
    def __init__(self, model: Model, outputs: Iterable[Any] = ()) -> None:
        """`outputs` are variables that get a column even if no row mentions them."""
        # These load Pyomo, which a closed form never needs.
        from optmlm.solvers.compile.components import active_rows, columns, only_objective
        from optmlm.solvers.compile.param_vector import ParamVector
        from optmlm.solvers.compile.pyomo_internals import split

        self.model, self.rows, self.objective = model, active_rows(model), only_objective(model)
        self.sign = 1 if self.objective is None else int(self.objective.sense)

        lowers, bodies, uppers = [], [], []
        for row in self.rows:
            lower, body, upper = row.to_bounded_expression()
            lowers.append(-np.inf if lower is None else lower)
            bodies.append(split(body, keep_params=True))
            uppers.append(np.inf if upper is None else upper)
        minimised = 0 if self.objective is None else self.sign * self.objective.expr
        goal = split(minimised, keep_params=True)

        self.nonlinear_objective = goal.nonlinear_expr
        self.nonlinear_rows = {
            index: body.nonlinear_expr
            for index, body in enumerate(bodies)
            if body.nonlinear_expr is not None
        }
        outputs = list(outputs)
        self.variables = columns(model, [goal, *bodies], outputs)
        column_of = {id(variable): column for column, variable in enumerate(self.variables)}
        self._column_of = column_of
        self.outputs = [column_of[id(variable)] for variable in outputs]
        self.integers = np.array([v.is_integer() and not v.fixed for v in self.variables], bool)

        self._cost_columns = [column_of[id(variable)] for variable in goal.linear_vars]
        terms = [
            term
            for body in bodies
            for term in sorted(
                zip([column_of[id(v)] for v in body.linear_vars], body.linear_coefs, strict=True)
            )
        ]  # sorted here, or SciPy would sort the shared indices in place
        self._indices = np.array([column for column, _ in terms], "i4")
        self._starts = np.cumsum([0] + [len(body.linear_vars) for body in bodies], dtype="i4")
        self._costs = ParamVector([*goal.linear_coefs, goal.constant])
        self._coefficients = ParamVector([coefficient for _, coefficient in terms])
        self._settled: LinearData | None = None
        self._constants = ParamVector([body.constant for body in bodies])
        self._row_lower, self._row_upper = ParamVector(lowers), ParamVector(uppers)
        self._lower = ParamVector([_side(v, v.lower, -np.inf) for v in self.variables])
        self._upper = ParamVector([_side(v, v.upper, np.inf) for v in self.variables])
        self._all_free = not self.integers.any() and all(
            v.lower is None and v.upper is None and not v.fixed for v in self.variables
        )

    @cached_property
    def problem_class(self) -> ProblemClass:
        if self._quadratic is not None:
            return ProblemClass.MIQP if self.integers.any() else ProblemClass.QP
        if self.nonlinear_rows or self.nonlinear_objective is not None:
            return ProblemClass.MINLP if self.integers.any() else ProblemClass.NLP
        return ProblemClass.MILP if self.integers.any() else ProblemClass.LP

    @cached_property
    def _quadratic(self) -> tuple[Any, Floats, float] | None:
        """The objective's nonlinear term as it now stands, if that makes the model a convex QP."""
        from optmlm.solvers.compile.quadratic import is_convex, quadratic_parts

        term = self.nonlinear_objective
        if self.nonlinear_rows or term is None or term.polynomial_degree() not in (0, 1, 2):
            return None
        parts = quadratic_parts(term, self._column_of)
        self._require_usable(parts[0].data, [self.objective] * parts[0].nnz)
        return parts if is_convex(parts[0]) else None

    def numbers(self) -> LinearData:
        """The numbers as the Params now stand. Refuses those that a solver would misread."""
        moving = [self._costs, self._coefficients, self._lower, self._upper]
        if self._settled is None or any(entries.live for entries in moving):
            self._settled = self._all_but_the_sides()
        constants = self._constants.now()
        self._require_usable(constants, self.rows)
        return replace(
            self._settled,
            row_lower=self._sides(self._row_lower.now() - constants, -1, self.rows),
            row_upper=self._sides(self._row_upper.now() - constants, +1, self.rows),
        )

    def _all_but_the_sides(self) -> LinearData:
        """From one query of an LP to the next, only the rows' sides move."""
        costs, cost = self._costs.now(), np.zeros(len(self.variables))
        self._require_usable(costs, [self.objective] * len(costs))
        cost[self._cost_columns] = costs[:-1]
        entries = self._coefficients.now(), self._indices, self._starts
        matrix = sparse.csr_array(entries, shape=(len(self.rows), len(self.variables)))
        self._require_coefficients(matrix, np.abs(matrix.data) < SOLVER_INFINITY, "a solver")
        lower = self._sides(self._lower.now(), -1, self.variables)
        upper = self._sides(self._upper.now(), +1, self.variables)
        lower = np.where(self.integers, np.ceil(lower - 1e-9), lower) + 0.0
        upper = np.where(self.integers, np.floor(upper + 1e-9), upper)
        hessian, more, constant = self._quadratic or (None, 0.0, 0.0)
        offset, none = float(costs[-1]) + constant, np.empty(0)
        return LinearData(
            cost + more, offset, matrix, none, none, lower, upper, self.integers, hessian
        )

    def constants(self) -> Floats:
        """What `numbers` has moved from each row's body to its sides."""
        return self._constants.now()

    def amended(self, numbers: LinearData) -> bool:
        """Whether `numbers` has dropped a huge side, or rounded an integer's bound."""
        sides = np.r_[self._row_lower.now(), self._row_upper.now()]
        rounded = (self._lower.now() != numbers.lower) | (self._upper.now() != numbers.upper)
        return bool(rounded.any() or (np.abs(sides[np.isfinite(sides)]) >= SOLVER_INFINITY).any())

    def _require_coefficients(self, matrix: sparse.csr_array, fine: Any, reader: str) -> None:
        if not fine.all():
            entry = int(np.argmin(fine))
            row = self.rows[int(np.searchsorted(self._starts, entry, side="right")) - 1]
            raise OutOfRangeError(
                f"{row.name} has the coefficient {matrix.data[entry]:g}, which {reader} would "
                "drop or misread. Rescale the model."
            )

    def require_visible(
        self, numbers: LinearData, least_coefficient: float, least_cost: float, solver: str
    ) -> None:
        """Refuse what a simplex solver would drop: a coefficient out of its range, or a cost
        that it takes for zero where the variable has room to matter."""
        sizes = np.abs(numbers.matrix.data)
        kept = (sizes == 0) | ((sizes > least_coefficient) & (sizes < 1e15))
        self._require_coefficients(numbers.matrix, kept, solver)
        costs = np.abs(numbers.cost)
        for column in np.flatnonzero((costs > 0) & (costs <= least_cost)):
            if costs[column] * (numbers.upper[column] - numbers.lower[column]) > 1e-7:
                raise OutOfRangeError(
                    f"{self.variables[column].name} has a cost of size {costs[column]:g}, which "
                    f"{solver} would take for zero. Rescale the objective."
                )

    def _sides(self, values: Floats, direction: int, owners: Sequence[Any]) -> Floats:
        """Bounds, where a huge one on its open side is no bound."""
        absent = direction * values >= SOLVER_INFINITY
        self._require_usable(np.where(absent, 0, values), owners)
        return np.where(absent, direction * np.inf, values)

    @staticmethod
    def _require_usable(values: Floats, owners: Sequence[Any]) -> None:
        usable = np.abs(values) < SOLVER_INFINITY
        if not usable.all():
            first = int(np.argmin(usable))
            raise InputError(
                f"{owners[first].name} holds a number of size {abs(values[first]):g}. A solver "
                f"needs finite numbers below {SOLVER_INFINITY:g}."
            )

    def start(self) -> Floats:
        """The variables' present values, and 0 where they have none."""
        return np.array([variable.value or 0.0 for variable in self.variables], float)

    def load(self, values: Sequence[float | None]) -> None:
        for variable, value in zip(self.variables, values, strict=True):
            if not variable.fixed:
                variable.set_value(value, skip_validation=True)

    def objective_at(self, numbers: LinearData, x: Floats) -> float:
        counted = self.nonlinear_objective is None or numbers.hessian is not None
        terms = [] if counted else [self.nonlinear_objective]
        return numbers.objective(x) + float(self._evaluate(terms, x).sum())

    def activities(self, numbers: LinearData, x: Floats) -> Floats:
        """Each row's value, without its constant."""
        rows: Floats = numbers.matrix @ x
        if self.nonlinear_rows:
            rows[list(self.nonlinear_rows)] += self._evaluate([*self.nonlinear_rows.values()], x)
        return rows

    def violation(self, numbers: LinearData, x: Floats) -> str | None:
        """The name of a row or variable that `x` does not satisfy, if there is one."""
        rows = self.activities(numbers, x)
        outside_rows = np.maximum(numbers.row_lower - rows, rows - numbers.row_upper)
        if not outside_rows.max(initial=0) <= FEASIBILITY_TOLERANCE:
            # Large terms may be off by more.
            sizes = 1 + abs(numbers.matrix) @ np.abs(x) + np.abs(rows - numbers.matrix @ x)
            if name := _first_beyond(outside_rows / sizes, self.rows):
                return name
        if self._all_free and np.isfinite(x).all():
            return None
        outside_bounds = np.maximum(numbers.lower - x, x - numbers.upper) / (1 + np.abs(x))
        fractions = self.integers * np.abs(x - x.round()) / 10
        return _first_beyond(np.maximum(outside_bounds, fractions), self.variables)

    def _evaluate(self, terms: Sequence[Any], x: Floats) -> Floats:
        if not terms:
            return np.zeros(0)
        before = [variable.value for variable in self.variables]
        self.load(x.tolist())
        try:
            return np.array([term() for term in terms], float)
        except (ArithmeticError, TypeError, ValueError):
            return np.full(len(terms), np.nan)  # x is outside a function's domain
        finally:
            self.load(before)


def _first_beyond(excess: Floats, owners: Sequence[Any]) -> str | None:
    beyond = np.flatnonzero(~(excess <= FEASIBILITY_TOLERANCE))
    return str(owners[beyond[0]].name) if len(beyond) else None


def _side(variable: Any, bound: Any, default: float) -> Any:
    if variable.fixed:
        return variable
    return default if bound is None else bound
