"""A Pyomo model compiled, once, to rows and columns whose numbers follow its mutable Params."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyomo.environ as pyo
from scipy import sparse

from optmlm.arrays import SOLVER_INFINITY, Floats
from optmlm.errors import InputError
from optmlm.formulations import Formulation, Model, ProblemClass
from optmlm.solvers.entries import Entries
from optmlm.solvers.session import Probe, Run
from optmlm.solvers.terms import split

FEASIBILITY_TOLERANCE = 1e-6

_UNDERSTOOD = {
    pyo.Block, pyo.BuildAction, pyo.BuildCheck, pyo.Constraint, pyo.Expression,
    pyo.ExternalFunction, pyo.Objective, pyo.Param, pyo.RangeSet, pyo.Set, pyo.SetOf, pyo.Suffix,
    pyo.Var,
}  # fmt: skip


@dataclass(frozen=True)
class Numbers:
    """Minimise cost·x + offset, with row_lower ≤ matrix x ≤ row_upper and lower ≤ x ≤ upper.

    Nonlinear terms, where the form has them, add to the objective and to the rows.
    """

    cost: Floats
    offset: float
    matrix: sparse.csr_array
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats

    def posed(self, probe: Probe | None) -> "Numbers":
        """With the probe's objective, and the old one as a last row."""
        if probe is None:
            return self
        cost, lower, upper = np.zeros_like(self.cost), self.lower.copy(), self.upper.copy()
        cost[probe.column] = probe.sign
        for column, value in probe.fixed.items():
            lower[column] = upper[column] = value
        matrix = sparse.vstack([self.matrix, sparse.csr_array(self.cost[None])], format="csr")
        sides = np.r_[self.row_lower, -np.inf], np.r_[self.row_upper, probe.cap - self.offset]
        return Numbers(cost, 0.0, matrix, *sides, lower, upper)


class StandardForm:
    def __init__(self, model: Model, outputs: Iterable[Any] = ()) -> None:
        """`outputs` are variables that get a column even if no row mentions them."""
        _require_understood(model)
        self.model = model
        self.rows = list(model.component_data_objects(pyo.Constraint, active=True))
        self.objective = _only_objective(model)
        self.sign = 1 if self.objective is None else int(self.objective.sense)

        lowers, bodies, uppers = [], [], []
        for row in self.rows:
            lower, body, upper = row.to_bounded_expression()
            lowers.append(-np.inf if lower is None else lower)
            bodies.append(split(body, keep_params=True))
            uppers.append(np.inf if upper is None else upper)
        goal = split(
            0 if self.objective is None else self.sign * self.objective.expr, keep_params=True
        )

        self.nonlinear_objective = goal.nonlinear_expr
        self.nonlinear_rows = {
            index: body.nonlinear_expr
            for index, body in enumerate(bodies)
            if body.nonlinear_expr is not None
        }
        outputs = list(outputs)
        self.variables = _columns(model, [goal, *bodies], outputs)
        column_of = {id(variable): column for column, variable in enumerate(self.variables)}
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
        self._costs = Entries([*goal.linear_coefs, goal.constant])
        self._coefficients = Entries([coefficient for _, coefficient in terms])
        self._settled: Numbers | None = None
        self._constants = Entries([body.constant for body in bodies])
        self._row_lower, self._row_upper = Entries(lowers), Entries(uppers)
        self._lower = Entries([_side(v, v.lower, -np.inf) for v in self.variables])
        self._upper = Entries([_side(v, v.upper, np.inf) for v in self.variables])
        self._all_free = not self.integers.any() and all(
            v.lower is None and v.upper is None and not v.fixed for v in self.variables
        )

    @cached_property
    def problem_class(self) -> ProblemClass:
        if self.nonlinear_rows or self.nonlinear_objective is not None:
            return ProblemClass.MINLP if self.integers.any() else ProblemClass.NLP
        return ProblemClass.MILP if self.integers.any() else ProblemClass.LP

    def numbers(self) -> Numbers:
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

    def _all_but_the_sides(self) -> Numbers:
        """From one query of an LP to the next, only the rows' sides move."""
        costs, cost = self._costs.now(), np.zeros(len(self.variables))
        self._require_usable(costs, [self.objective] * len(costs))
        cost[self._cost_columns] = costs[:-1]
        entries = self._coefficients.now(), self._indices, self._starts
        matrix = sparse.csr_array(entries, shape=(len(self.rows), len(self.variables)))
        self._require_coefficients(matrix, np.abs(matrix.data) < SOLVER_INFINITY, "a solver")
        lower = self._sides(self._lower.now(), -1, self.variables)
        upper = self._sides(self._upper.now(), +1, self.variables)
        return Numbers(cost, float(costs[-1]), matrix, np.empty(0), np.empty(0), lower, upper)

    def _require_coefficients(self, matrix: sparse.csr_array, fine: Any, reader: str) -> None:
        if not fine.all():
            entry = int(np.argmin(fine))
            row = self.rows[int(np.searchsorted(self._starts, entry, side="right")) - 1]
            raise InputError(
                f"{row.name} has the coefficient {matrix.data[entry]:g}, which {reader} would "
                "drop or misread. Rescale the model."
            )

    def require_visible(
        self, numbers: Numbers, least_coefficient: float, least_cost: float, solver: str
    ) -> None:
        """Refuse what a simplex solver would drop: a coefficient out of its range, or a cost
        that it takes for zero where the variable has room to matter."""
        sizes = np.abs(numbers.matrix.data)
        kept = (sizes == 0) | ((sizes > least_coefficient) & (sizes < 1e15))
        self._require_coefficients(numbers.matrix, kept, solver)
        costs = np.abs(numbers.cost)
        for column in np.flatnonzero((costs > 0) & (costs <= least_cost)):
            if costs[column] * (numbers.upper[column] - numbers.lower[column]) > 1e-7:
                raise InputError(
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

    def distance_rows(self, formulation: Formulation) -> sparse.csr_array:
        """How far each row's upper side moves with each d[s, k] of an LP, in d's flat order."""
        position = {id(row): index for index, row in enumerate(self.rows)}
        moves = sparse.lil_array((len(self.model.d), len(self.rows)))
        for name, direction in formulation.distance_rows:
            family = self.model.component(name) or {}
            for flat, index in enumerate(self.model.d):
                if index in family and id(family[index]) in position:
                    moves[flat, position[id(family[index])]] = direction
        return moves.tocsr()

    def distance_duals(self, formulation: Formulation, run: Run) -> Floats | None:
        """∂objective / ∂d[s, k], if the run has duals and the formulation is an LP."""
        if run.duals is None or not formulation.distance_rows:
            return None
        duals: Floats = self.sign * self.distance_rows(formulation) @ run.duals
        return duals.reshape(len(self.model.S), -1) + 0.0

    def start(self) -> Floats:
        """The variables' present values, and 0 where they have none."""
        return np.array([variable.value or 0.0 for variable in self.variables], float)

    def load(self, values: Sequence[float | None]) -> None:
        for variable, value in zip(self.variables, values, strict=True):
            if not variable.fixed:
                variable.set_value(value, skip_validation=True)

    def objective_at(self, numbers: Numbers, x: Floats) -> float:
        terms = [] if self.nonlinear_objective is None else [self.nonlinear_objective]
        return float(numbers.cost @ x + numbers.offset + self._evaluate(terms, x).sum())

    def violation(self, numbers: Numbers, x: Floats) -> str | None:
        """The name of a row or variable that `x` does not satisfy, if there is one."""
        rows, curved = numbers.matrix @ x, np.zeros(len(self.rows))
        if self.nonlinear_rows:
            curved[list(self.nonlinear_rows)] = self._evaluate([*self.nonlinear_rows.values()], x)
            rows += curved
        outside_rows = np.maximum(numbers.row_lower - rows, rows - numbers.row_upper)
        if not outside_rows.max(initial=0) <= FEASIBILITY_TOLERANCE:
            sizes = (
                1 + abs(numbers.matrix) @ np.abs(x) + np.abs(curved)
            )  # large terms may be off more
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
            return np.array([pyo.value(term) for term in terms], float)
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


def _columns(model: Model, bodies: list[Any], outputs: list[Any]) -> list[Any]:
    """The variables in use, in the order of their declaration."""
    used = {id(variable): variable for variable in outputs}
    for body in bodies:
        used.update((id(v), v) for v in (*body.linear_vars, *body.nonlinear_vars))
    for variable in used.values():
        if not (variable.is_continuous() or variable.is_integer() or variable.fixed):
            raise InputError(f"{variable.name} must have a continuous or an integer domain.")
    declared = list(model.component_data_objects(pyo.Var))
    for variable in declared:
        if variable.fixed and variable.value is not None:
            _require_within_bounds(variable)
    return [used.pop(id(v)) for v in declared if id(v) in used] + list(used.values())


def _require_within_bounds(fixed: Any) -> None:
    lower = fixed.lb if fixed.has_lb() else -np.inf
    upper = fixed.ub if fixed.has_ub() else np.inf
    if max(lower - fixed.value, fixed.value - upper) > FEASIBILITY_TOLERANCE:
        raise InputError(f"{fixed.name} is fixed at {fixed.value:g}, outside {fixed.bounds}.")


def _only_objective(model: Model) -> Any:
    objectives = list(model.component_data_objects(pyo.Objective, active=True))
    if len(objectives) > 1:
        names = ", ".join(objective.name for objective in objectives)
        raise InputError(f"The model has several active objectives ({names}). Keep one active.")
    return objectives[0] if objectives else None


def _require_understood(model: Model) -> None:
    """An SOS or a disjunction that we passed over would change the answer without a sign."""
    if not isinstance(model, pyo.Block) or not model.is_constructed():
        raise InputError(f"Expected a Pyomo ConcreteModel, not {type(model).__name__}.")
    for kind in model.collect_ctypes(active=True) - _UNDERSTOOD:
        if hasattr(kind, "deactivate"):
            raise InputError(
                f"The model has an active {kind.__name__}, which optmlm cannot pass to a solver. "
                "Transform it into plain constraints first."
            )
