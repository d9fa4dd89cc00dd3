"""A Pyomo model compiled, once, to rows and columns whose numbers follow its mutable Params."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from optmlm._utils.arrays import Floats
from optmlm.errors import InputError
from optmlm.results import Model, ProblemClass
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.compile.matrix_form import MatrixForm, require_finite
from optmlm.solvers.compile.quadratic import simplest

if TYPE_CHECKING:
    from optmlm.solvers.compile.expansion import Expansion


class StandardForm(MatrixForm):
    def __init__(self, model: Model, outputs: Iterable[Any] = ()) -> None:
        """`outputs` are variables that get a column even if no row mentions them."""
        # These load Pyomo, which a closed form never needs.
        from optmlm.solvers.compile.components import active_rows, columns, only_objective
        from optmlm.solvers.compile.param_vector import ParamVector
        from optmlm.solvers.compile.pyomo_internals import split

        self.model, self.rows, self.objective = model, active_rows(model), only_objective(model)
        self.sign = 1 if self.objective is None else int(self.objective.sense)

        lowers, bodies, uppers = [], [], []
        owner = self.objective
        try:
            goal = split(0 if owner is None else self.sign * owner.expr, keep_params=True)
            for owner in self.rows:
                lower, body, upper = owner.to_bounded_expression()
                lowers.append(-np.inf if lower is None else lower)
                bodies.append(split(body, keep_params=True))
                uppers.append(np.inf if upper is None else upper)
        except (ArithmeticError, ValueError) as error:
            raise InputError(f"{owner.name} cannot be given to a solver: {error}") from error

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
        self.outputs: list[int] = [column_of[id(variable)] for variable in outputs]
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

    def _relaxed_class(self) -> ProblemClass:
        if not self.nonlinear_rows and self.nonlinear_objective is None:
            return ProblemClass.LP
        if self._expansion is None:
            return ProblemClass.NLP
        if self.nonlinear_rows or simplest(self._expand(self._linear())).products is not None:
            return ProblemClass.QCP
        return ProblemClass.QP

    @cached_property
    def _expansion(self) -> "Expansion | None":
        from optmlm.solvers.compile.expansion import Expansion

        goal = {} if self.nonlinear_objective is None else {-1: self.nonlinear_objective}
        return Expansion.of({**goal, **self.nonlinear_rows}, self._column_of)

    def numbers(self) -> LinearData:
        """The numbers as the Params now stand. Refuses those that a solver would misread.

        Only a convex QP's hold its nonlinear terms: a local solver does better with them as the
        user wrote them."""
        linear = self._linear()
        if self.nonlinear_objective is None or not self.problem_class.convex:
            return linear
        numbers = self._expand(linear)
        assert numbers.products is not None
        hessian = numbers.products.hessian(len(numbers.cost))
        return replace(numbers, matrix=linear.matrix, hessian=hessian, products=None)

    def expanded(self) -> LinearData:
        return self.numbers() if self.problem_class.convex else self._expand(self._linear())

    def _expand(self, linear: LinearData) -> LinearData:
        assert self._expansion is not None
        numbers = self._checked(self._expansion.added_to(linear))
        return self._with_sides(numbers, numbers.row_lower, numbers.row_upper)

    def _linear(self) -> LinearData:
        moving = [self._costs, self._coefficients, self._lower, self._upper]
        if self._settled is None or any(entries.live for entries in moving):
            self._settled = self._all_but_the_sides()
        constants = self._constants.now()
        require_finite(constants, self.row_name)
        lower, upper = self._row_lower.now() - constants, self._row_upper.now() - constants
        return self._with_sides(self._settled, lower, upper)

    def _all_but_the_sides(self) -> LinearData:
        """From one query of an LP to the next, only the rows' sides move."""
        costs, cost = self._costs.now(), np.zeros(len(self.variables))
        cost[self._cost_columns] = costs[:-1]
        entries = self._coefficients.now(), self._indices, self._starts
        matrix = sparse.csr_array(entries, shape=(len(self.rows), len(self.variables)))
        bounds, none = (self._lower.now(), self._upper.now()), np.empty(0)
        return self._checked(
            LinearData(cost, float(costs[-1]), matrix, none, none, *bounds, self.integers)
        )

    def constants(self) -> Floats:
        """What `numbers` has moved from each row's body to its sides."""
        return self._constants.now()

    def row_name(self, row: int) -> str:
        return str(self.rows[row].name)

    def column_name(self, column: int) -> str:
        return str(self.variables[column].name)

    def objective_name(self) -> str:
        return super().objective_name() if self.objective is None else str(self.objective.name)

    def values(self) -> Floats:
        return np.array([variable.value for variable in self.variables], float)

    def load(self, values: Sequence[float | None]) -> None:
        for variable, value in zip(self.variables, values, strict=True):
            if not variable.fixed:
                variable.set_value(value, skip_validation=True)

    @contextmanager
    def holding(self, x: Floats) -> Iterator[None]:
        """The model at `x`, for as long as the block lasts."""
        before = [variable.value for variable in self.variables]
        try:
            self.load(x.tolist())
            yield
        finally:
            self.load(before)

    def objective_at(self, numbers: LinearData, x: Floats) -> float:
        counted = self.nonlinear_objective is None or not numbers.is_linear
        terms = [] if counted else [self.nonlinear_objective]
        return numbers.objective(x) + float(self._evaluate(terms, x).sum())

    def activities(self, numbers: LinearData, x: Floats) -> Floats:
        rows = super().activities(numbers, x)
        if self.nonlinear_rows and numbers.products is None:
            rows[list(self.nonlinear_rows)] += self._evaluate([*self.nonlinear_rows.values()], x)
        return rows

    def _evaluate(self, terms: Sequence[Any], x: Floats) -> Floats:
        if not terms:
            return np.zeros(0)
        try:
            with self.holding(x):
                return np.array([term() for term in terms], float)
        except (ArithmeticError, TypeError, ValueError):
            return np.full(len(terms), np.nan)  # x is outside a function's domain


def _side(variable: Any, bound: Any, default: float) -> Any:
    if variable.fixed:
        return variable
    return default if bound is None else bound
