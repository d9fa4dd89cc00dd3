"""The rules of a batch, as a MILP over all its runs.

Runs are fixed one at a time. Each solve leaves the later ones open, so a pick always leaves a way
to finish the batch.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr.relational_expr import RelationalExpression
from scipy import sparse

from optmlm._utils.arrays import Floats, Indices
from optmlm.decision.experiments.history import History
from optmlm.decision.experiments.space import Space, total
from optmlm.errors import InputError, SolveError, unknown
from optmlm.results import Model, Status, StopReason, conflict_message
from optmlm.solvers import SolverConfig
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.compile.quadratic import quadratic_numbers
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.conflict import smallest_conflict
from optmlm.solvers.form_solving import solve_numbers
from optmlm.solvers.run import Deadline

Rules = Callable[[Model, list[Any]], Any]
GAP = 0.05
"""A solve only has to keep the rules. How near it comes to a wish matters less."""


class _Run(dict[Any, Any]):
    """A run's variables: by name for a number, and by (name, value) for one value of a list."""

    def __missing__(self, key: Any) -> NoReturn:
        raise unknown("variable", str(key), map(str, self), " of a run in rules")


def build_batch(history: History, n: int) -> tuple[Model, list[_Run], dict[str, str]]:
    """Also each run's variables, and the plan's requirements in words, by their rows' names."""
    space, m = history.space, pyo.ConcreteModel("batch")
    plan, runs = space.plan, [_Run() for _ in range(n)]
    m.suggested = b = pyo.Block()
    b.x, b.definitions, b.require = pyo.VarList(), pyo.ConstraintList(), pyo.ConstraintList()
    for run in runs:
        for (name, value), low, high in zip(space.factors, space.lower, space.upper, strict=True):
            run[name if value is None else (name, value)] = variable = b.x.add()
            variable.domain = (
                pyo.Reals if value is None and not plan.numbers[name].integer else pyo.Integers
            )
            variable.bounds = float(low), float(high)
        for name, levels in space.levels.items():
            b.definitions.add(sum(run[name, value] for value in levels) == 1)
        for name, values in ((n, each.values) for n, each in plan.numbers.items() if each.values):
            for number in values:
                run[name, number] = b.x.add()
                run[name, number].domain = pyo.Binary
            b.definitions.add(sum(run[name, value] for value in values) == 1)
            b.definitions.add(sum(value * run[name, value] for value in values) == run[name])
    cells, words = [dict(zip(space.factors, run.values(), strict=False)) for run in runs], {}
    for each in (each for each in plan.requirements if not history.split(each.terms)[0]):
        bodies = [total(each.terms, own) for own in cells]
        for body in bodies if each.over == "each" else [sum(bodies)]:
            for side, limit in each.sides.items():
                row = None if side == "max" else limit, body, None if side == "min" else limit
                words[b.require.add(row).name] = f"{each.name}: {each.asks(side)}"
    return m, runs, words


@dataclass(frozen=True, eq=False)
class Limits:
    """lower ≤ matrix · point ≤ upper: what the rules ask of one run, whatever the rest does."""

    space: Space
    matrix: Floats
    lower: Floats
    upper: Floats

    def violations(self, points: Floats) -> Floats:
        values = points @ self.matrix.T
        excess = np.abs(values - np.clip(values, self.lower, self.upper))
        return np.asarray(
            (excess / (np.abs(self.matrix) @ self.space.spans)).max(axis=1, initial=0)
        )

    def repaired(self, points: Floats) -> Floats:
        """Moved onto each row in turn: first by all numbers, and then by the free ones."""
        space = self.space
        if not len(self.matrix):
            return points
        alone = np.count_nonzero(self.matrix, axis=1) == 1
        least, most = space.lower.copy(), space.upper.copy()
        for row, low, high in zip(
            self.matrix[alone], self.lower[alone], self.upper[alone], strict=True
        ):
            [j] = np.flatnonzero(row)
            low, high = sorted([low / row[j], high / row[j]])
            least[j], most[j] = max(least[j], low), min(most[j], high)
        rows = list(zip(self.matrix[~alone], self.lower[~alone], self.upper[~alone], strict=True))
        for moving in (np.arange(len(least)) < len(space.ranges), space.is_free):
            points = np.clip(points, least, most)
            for row, low, high in 3 * rows:
                lack = np.clip(points @ row, low, high) - points @ row
                room = np.where(lack[:, None] * row > 0, points < most, points > least)
                steps = room * (moving * row * space.spans**2)
                sizes = np.divide(lack, steps @ row, np.zeros_like(lack), where=steps.any(axis=1))
                points = np.clip(points + sizes[:, None] * steps, least, most)
            points = space.snapped(points)
        return points


class Batch:
    def __init__(self, history: History, n: int, rules: Rules | None, config: SolverConfig) -> None:
        self.space, self.n, self.deadline = history.space, n, Deadline(config.time_limit)
        self.config = replace(config, rel_gap=config.rel_gap or GAP)
        m, runs, self.words = build_batch(history, n)
        if rules and _is_left_out(rules(m, runs)):
            raise InputError(
                "rules must add its constraints to the model, as m.stock = Constraint()."
            )
        size = len(self.space.factors)
        self.form = StandardForm(m, [v for run in runs for v in list(run.values())[:size]])
        if self.form.objective is not None:
            raise InputError("rules may add constraints and variables. The plan has the objective.")
        if (numbers := quadratic_numbers(self.form)) is None:
            raise InputError("A rule may multiply two variables, and must otherwise be linear.")
        self.numbers: LinearData = numbers
        self.first = numbers
        self.columns = np.reshape(self.form.outputs, (n, size))
        owners = (row.parent_component() for row in self.form.rows)
        self.rules = np.flatnonzero([each is not m.suggested.definitions for each in owners])
        self.has_rules = bool(rules or len(self.rules))
        self.shares_evenly = False
        """Whether a run may take only so much that the later ones could take the same."""
        self.fallback: Any = None
        """A whole batch that keeps the rules, should the time run out."""

    def fix(self, run: int, point: Floats) -> None:
        lower, upper = self.numbers.lower.copy(), self.numbers.upper.copy()
        lower[self.columns[run]] = upper[self.columns[run]] = point
        self.numbers = replace(self.numbers, lower=lower, upper=upper)

    def limits(self, run: int, solution: Floats | None = None) -> Limits:
        """With a `solution`, the rules' own integers keep their values in it."""
        numbers, own = self.numbers, self.columns[run]
        least, most = numbers.lower.copy(), numbers.upper.copy()
        if solution is not None:
            kept = numbers.integers & ~np.isin(np.arange(len(least)), self.columns)
            least[kept] = most[kept] = solution[kept]
        least[own] = most[own] = 0
        rows = np.setdiff1d(self.rules, numbers.quadratic_rows)
        rows = rows[abs(numbers.matrix[rows][:, own]).sum(axis=1) > 0]
        matrix = numbers.matrix[rows]
        up, down = matrix.maximum(0), matrix.minimum(0)
        lower = numbers.row_lower[rows] - (up @ most + down @ least)
        upper = numbers.row_upper[rows] - (up @ least + down @ most)
        return Limits(self.space, matrix[:, own].toarray(), lower, upper)

    def nearest(self, run: int, wishes: Floats) -> Floats | None:
        """A solution in which this run, and those after it, are near the `wishes`."""
        own, size = self.columns[run : run + len(wishes)].ravel(), wishes.size
        spans, eye = np.tile(self.space.spans, len(wishes)), sparse.eye_array(size)
        matrix = sparse.hstack([sparse.diags_array(1 / spans), eye, -eye])
        sides = wishes.ravel() / spans
        numbers = _extended(self.numbers, own, matrix, sides, sides, np.ones(2 * size), False)
        if self.shares_evenly and run + 1 < self.n:
            alike = self.columns[run:, self.space.numbers]
            ties = sparse.kron(
                np.diff(np.eye(len(alike)), axis=0), sparse.eye_array(alike.shape[1])
            )
            zeros = np.zeros(ties.shape[0])
            numbers = _extended(numbers, alike.ravel(), ties, zeros, zeros, np.empty(0), False)
        x = self._solved(numbers)
        if x is not None and (x[numbers.integers] % 1).any():
            # A binary of 1e-7 would let a trace of an ingredient through.
            lower, upper = (
                np.where(numbers.integers, x.round(), s) for s in (numbers.lower, numbers.upper)
            )
            x = self._solved(replace(numbers, lower=lower, upper=upper))
        return None if x is None else x[: len(self.numbers.cost)]

    def point(self, run: int, solution: Floats) -> Floats:
        return np.asarray(self.space.rounded(solution[None, self.columns[run]], 12)[0])

    def among(self, run: int, pool: Floats, options: list[Indices]) -> list[int] | None:
        """A different row of the pool for this run and for each later one, from its own `options`.
        This run's is as early among them as the rules allow."""
        scaled, spans, every = self.space.scaled(pool), self.space.spans, np.concatenate(options)
        own = self.columns[run:].ravel()
        ties = sparse.block_diag([sparse.csr_array(-scaled[each].T) for each in options])
        one = sparse.block_diag([np.ones((1, len(each))) for each in options])
        used = np.unique(every, return_inverse=True)[1]
        once = sparse.csr_array((np.ones(len(every)), (used, np.arange(len(every)))))
        scales = sparse.diags_array(np.tile(1 / spans, len(options)))
        matrix = sparse.block_array([[scales, ties], [None, one], [None, once]])
        sides = np.r_[np.tile(self.space.zeros / spans, len(options)), np.ones(len(options))]
        lower, upper = (np.pad(sides, (0, once.shape[0]), constant_values=v) for v in (0, 1))
        ranks = np.pad(np.arange(len(options[0])), (0, len(every) - len(options[0])))
        x = self._solved(_extended(self.numbers, own, matrix, lower, upper, ranks, True))
        return None if x is None else every[x[-len(every) :] > 0.5].tolist()

    def refuse(self, otherwise: str) -> NoReturn:
        """Name the rules that clash. If none do, it is as `otherwise` says."""

        def clash(rows: list[int]) -> bool:
            return self._solved(self.first.without_rows(np.setdiff1d(self.rules, rows))) is None

        rows = self.rules.tolist()
        if clash(rows):
            rows = smallest_conflict(rows, clash, self.deadline)
            names = (self.form.rows[row].name for row in rows)
            words = list(dict.fromkeys(self.words.get(name, name) for name in names))
            raise InputError(f"Within the inputs' limits, {conflict_message(words)}.")
        owners = (self.form.rows[row] for row in rows)
        words = list(
            dict.fromkeys(self.words.get(r.name, r.parent_component().name) for r in owners)
        )
        raise InputError(otherwise + f" The rules are: {'; '.join(words[:10])}." * bool(words))

    def _solved(self, numbers: LinearData) -> Floats | None:
        """None if there is no solution."""
        if self.deadline.seconds_left() == 0:
            raise TimeoutError
        run = solve_numbers(numbers, self.config, self.deadline)
        if run.x is not None and run.status is not Status.failed:
            return run.x
        if run.reason is StopReason.time_limit:
            raise TimeoutError
        if run.status is not Status.infeasible:
            raise SolveError(f"The solver found no batch: {run.message or run.status}.")
        return None


def _is_left_out(returned: Any) -> bool:
    """Whether `rules` has returned a constraint, or yielded some, instead of adding them."""
    if isinstance(returned, list | tuple):
        return any(map(_is_left_out, returned))
    if isinstance(returned, pyo.Constraint):
        return returned.parent_block() is None
    return isinstance(returned, Iterator | RelationalExpression)


def _extended(
    numbers: LinearData,
    shared: Indices,
    matrix: Any,
    lower: Floats,
    upper: Floats,
    cost: Any,
    binary: bool,
) -> LinearData:
    """With rows on the `shared` columns and on new ones, which are at least 0."""
    cost = np.pad(cost, (len(shared), 0)).astype(float)
    bounds = np.zeros_like(cost), np.full_like(cost, 1 if binary else np.inf)
    rows = sparse.csr_array(matrix), lower, upper
    return numbers.extended(
        LinearData(cost, 0.0, *rows, *bounds, np.full(len(cost), binary)), shared
    )
