"""The user's model, compiled once. It can then be solved again and again, with other bounds,
objectives or encodings, since each encoding's arrays are stacked under it only for a solve.

A *point* has a value for each column of the user's model, without the encodings' own.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import pyomo.environ as pyo

from optmlm._utils.arrays import Floats, Indices
from optmlm.decision.products import with_menus, with_products_tabulated
from optmlm.decision.tabulated import solve_tabulated
from optmlm.decision.tabulated.pooling import pooled
from optmlm.decision.tabulated.structure import row_owners
from optmlm.decision.tabulated.switches import with_switches
from optmlm.embedding.block import PredictorBlock, blocks_in
from optmlm.embedding.bounds import Domain, domains_in, linear_part
from optmlm.embedding.milp import Milp
from optmlm.embedding.milp_block import deferred_rows_hidden
from optmlm.embedding.tabulation.asking import working_until
from optmlm.embedding.tabulation.rows import Tabulated
from optmlm.results import Model, ProblemClass, Result, Status, StopReason
from optmlm.solvers import SolverConfig, solve
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.compile.matrix_form import MatrixForm
from optmlm.solvers.compile.quadratic import quadratic_numbers
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.form_solving import solve_numbers
from optmlm.solvers.registry import choose_for_model
from optmlm.solvers.reporting import names_of, to_result
from optmlm.solvers.run import Deadline, Run

LARGE_REGION = 300


@dataclass(frozen=True, eq=False)
class BlockColumns:
    """Where a block's variables are. Each array has a row for each of the block's."""

    block: PredictorBlock
    inputs: Indices
    results: Indices

    @property
    def numbers(self) -> Indices:
        return self.inputs[:, : len(self.block.rows.numbers)]

    @property
    def shared(self) -> Indices:
        return np.r_[self.inputs.ravel(), self.results.ravel()]

    @property
    def is_judged(self) -> bool:
        """Whether the model itself may give other results. The spread of a table's exact rows is
        left alone, since each has too little to choose from for a solver to pick on its errors."""
        encoded = self.block.encoded
        widens = encoded.widens_its_spread and self.block.rows.index is None
        return bool(encoded.can_ask and self.results.size and (encoded.imitates or widens))

    def table(self, points: Any) -> pd.DataFrame:
        """What the block's model is asked at each of these points, for all rows in turn."""
        return self.block.rows.table(np.array([x[self.inputs] for x in points], float))


class CompiledModel:
    def __init__(self, model: Model) -> None:
        blocks = [block for block in blocks_in(model) if block.encoded.linear]
        shared = [variable for block in blocks for variable in block.coordinates + block.results]
        with deferred_rows_hidden():
            self.form = StandardForm(model, shared)
        quadratic = quadratic_numbers(self.form)
        self.model, self.numbers, self.blocks = model, quadratic or linear_part(self.form), []
        wants_duals = any(isinstance(model.component(n), pyo.Suffix) for n in ("dual", "rc"))
        self.in_tables = any(block.rows.index is not None for block in blocks)
        self.needs_pyomo = quadratic is None or (wants_duals and not self.in_tables)
        """Whether a solve must go through the encodings' rows in Pyomo."""
        self.solver = "auto"
        """The one that ran last."""
        self._reduced_costs: Floats | None = None
        columns = iter(self.form.outputs)
        for block in blocks:
            parts = (
                np.fromiter(columns, np.intp, len(v)) for v in (block.coordinates, block.results)
            )
            self.blocks.append(
                BlockColumns(block, *(p.reshape(len(block.rows), -1) for p in parts))
            )
        self.form.outputs = []
        self._milps: dict[tuple[BlockColumns, bool], tuple[Any, Domain, Milp]] = {}

    @property
    def is_linear(self) -> bool:
        return self.form.problem_class.linear

    @property
    def has_linear_rows(self) -> bool:
        """Whether only the objective may have products."""
        return self.form.problem_class.at_most_quadratic and not len(self.numbers.quadratic_rows)

    @cached_property
    def is_users(self) -> Any:
        """Which rows are the user's own, and neither a block's ties nor its region."""
        parts = [
            p for each in self.blocks for p in (each.block.tie, each.block.component("region"))
        ]
        inner = {id(part) for part in parts if part is not None}
        owners = ((row.parent_component(), row.parent_block()) for row in self.form.rows)
        return np.array([inner.isdisjoint(map(id, pair)) for pair in owners], bool)

    @cached_property
    def regions(self) -> dict[BlockColumns, tuple[Indices, list[int]]]:
        """By block of one row: the columns of its shares or picks, and their training rows."""
        found = {}
        for each in (each for each in self.blocks if each.block.rows.index is None):
            region, variables = each.block.component("region"), enumerate(self.form.variables)
            own = {
                k: v.index()
                for k, v in variables
                if each.block.within and v.parent_block() is region
            }
            found[each] = np.array([*own], np.intp), [*own.values()]
        return found

    @cached_property
    def monotonicity(self) -> Floats:
        """For each column: 1 if the user's model only gains by its rise, −1 by its fall, 0 if it is
        unused, and NaN if either may help."""
        numbers, entries = self.numbers, self.numbers.matrix.tocoo()
        if not self.is_linear:
            return np.full(len(numbers.cost), np.nan)
        # A predicted class is 0 or 1 anyway, so those bounds ask nothing of it.
        results = np.concatenate([each.results.ravel() for each in self.blocks])
        binary = numbers.integers & np.isin(np.arange(len(numbers.cost)), results)
        lower, upper = np.where(binary, 0, -np.inf), np.where(binary, 1, np.inf)
        for each in self.blocks:  # nor do those that are only there for a big-M
            if each.block.conditional:
                lower[each.results], upper[each.results] = np.inf, -np.inf
        up = (numbers.cost < 0) | (numbers.lower > lower)
        down = (numbers.cost > 0) | (numbers.upper < upper)
        for sides, sign in ((numbers.row_lower, 1), (numbers.row_upper, -1)):
            pulls = sign * entries.data * np.isfinite(sides[entries.row])
            up[entries.col[pulls > 0]] = down[entries.col[pulls < 0]] = True
        return np.where(up & down, np.nan, 1.0 * up - down)

    def domains(self, numbers: LinearData) -> list[Domain]:
        """Of the blocks. One whose input is an earlier one's output needs that one's rows."""
        found = domains_in(numbers, [(each.block, each.inputs) for each in self.blocks])
        for k, each in enumerate(self.blocks):
            if each.block.encoded.needs_bounds and found[k].unbounded.any():
                [domain] = domains_in(
                    self.stacked(numbers, found[:k]).bounded, [(each.block, each.inputs)]
                )
                found[k] = domain.require_bounded()
        return found

    def stacked(
        self,
        numbers: LinearData,
        domains: list[Domain],
        instead: dict[BlockColumns, Milp] | None = None,
    ) -> "Stacked":
        """With the encodings' columns and rows after the model's own, or others `instead`."""
        parts, tables, products = [], [], numbers.products
        for each, domain in zip(self.blocks, domains, strict=False):
            # A result that is multiplied by something else is linear only along cells.
            factors: Any = (
                [] if products is None else np.isin([products.left, products.right], each.results)
            )
            anyhow = bool(np.any(np.diff(factors, axis=0)))
            milp = (instead or {}).get(each) or self._milp(each, domain, anyhow)
            columns = np.r_[
                each.shared, len(numbers.cost) + np.arange(milp.n_columns - milp.n_shared)
            ]
            numbers = numbers.extended(milp.numbers(), each.shared)
            parts.append((milp, columns))
            tables += [replace(table, columns=columns[table.columns]) for table in milp.tables]
        tables = [each for table in tables for each in pooled(numbers, table)]
        for t, table in enumerate(tables):
            numbers, tables[t] = with_switches(numbers, table)
        numbers, tables = with_products_tabulated(numbers, tables)
        tables = [with_menus(numbers, table) for table in tables]
        # Where many of the integers are the user's, the solver's own habits are the safer guess.
        early = numbers.is_linear and numbers.integers.sum() > 5 * self.numbers.integers.sum()
        early &= not any(each.block.encoded.imitates for each in self.blocks)
        # A large region makes presolving, cuts and strong branching dear, and they gain it little.
        early |= (
            numbers.is_linear and sum(len(own) for own, _ in self.regions.values()) > LARGE_REGION
        )
        return Stacked(numbers, tables, parts, bool(early))

    def run(
        self,
        config: SolverConfig,
        deadline: Deadline,
        numbers: LinearData | None = None,
        start: Floats | None = None,
    ) -> Run:
        """Solve the blocks as they now stand, under the model's own numbers or under others."""
        numbers = numbers or self.numbers
        try:
            with working_until(deadline):
                stacked = self.stacked(numbers, self.domains(numbers))
        except TimeoutError:
            return Run(Status.limit_reached).stopped(StopReason.time_limit)
        self.solver = choose_for_model(config, stacked.problem_class).name
        start = (
            None if start is None or stacked.tables else stacked.completed(self.with_results(start))
        )
        run = stacked.solve(config.named(self.solver), deadline, self.form.sign, start)
        n_rows, n_columns = numbers.matrix.shape
        if self.in_tables and run.x is not None and run.duals is None and not stacked.tables:
            run = replace(run, duals=stacked.fixed_at(run.x).solve(SolverConfig(), deadline).duals)
        self._reduced_costs = None
        if run.duals is not None and not stacked.tables and stacked.numbers.is_linear:
            self._reduced_costs = (stacked.numbers.cost - run.duals @ stacked.numbers.matrix)[
                :n_columns
            ]
        duals = None if run.duals is None else run.duals[:n_rows]
        return replace(run, x=None if run.x is None else run.x[:n_columns], duals=duals)

    def run_with_integers_of(self, start: Floats, config: SolverConfig) -> Run:
        """The best point with the same integers, the encodings' too. That takes only an LP."""
        stacked = self.stacked(self.numbers, self.domains(self.numbers))
        if stacked.tables:
            return Run(Status.limit_reached)
        fixed = stacked.fixed_at(stacked.completed(self.with_results(start)))
        self.solver = choose_for_model(config, stacked.problem_class).name
        run = fixed.solve(config.named(self.solver), Deadline(None), self.form.sign)
        return replace(run, x=None if run.x is None else run.x[: len(start)], duals=None)

    def with_results(self, point: Floats) -> Floats:
        """With the results that the blocks give at the point's inputs."""
        point = point.copy()
        for each in self.blocks:
            point[each.results] = each.block.encoded.results(each.table([point]))
        return point

    def solve(
        self, config: SolverConfig, deadline: Deadline, start: Floats | None = None
    ) -> Result:
        """Solve the model as the user wrote it, and load the answer."""
        if self.needs_pyomo:
            if start is not None:
                self.load(self.with_results(start).tolist())
            config = replace(config, time_limit=deadline.seconds_left())
            warm = start is not None
            return solve(self.model, config, warm_start=warm, on_interrupt="stop", conflict=False)
        started = perf_counter()
        run = self.run(config, deadline, start=start)
        return self.result(run, perf_counter() - started)

    def result(self, run: Run, seconds: float | None = None) -> Result:
        """Load the last run's point, and name it."""
        form, suffix = self.form, self.model.component("dual")
        with deferred_rows_hidden():
            result = to_result(form, form.numbers(), replace(run, duals=None), self.solver, seconds)
        if result.objective is None or run.duals is None:
            return result

        def named(owners: list[Any], values: Floats) -> dict[str, float]:
            names, values = names_of(owners), form.sign * values + 0.0
            return dict(zip((names[id(each)] for each in owners), values.tolist(), strict=True))

        duals, costs = named(form.rows, run.duals), self._reduced_costs
        if isinstance(suffix, pyo.Suffix):
            suffix.update(zip(form.rows, duals.values(), strict=True))
        return replace(
            result,
            message=run.message * (run.status is not Status.optimal),
            duals=duals,
            reduced_costs=None if costs is None else named(form.variables, costs),
        )

    def shadow_prices(self, block: PredictorBlock, result: Result) -> dict[str, float] | None:
        """The duals of the user's constraints that concern more than one of a table's rows."""
        if block.rows.index is None or not result.duals:
            return None
        [each] = (each for each in self.blocks if each.block is block)
        owners = np.full(len(self.numbers.cost), -1)
        owners[each.inputs] = owners[each.results] = np.arange(len(block.rows))[:, None]
        alone = row_owners(self.numbers.matrix, owners)[0] >= 0
        alone |= np.diff(self.numbers.matrix.indptr) < min(len(block.rows), 2)
        alone[self.numbers.quadratic_rows] = False
        names = [self.form.rows[row].name for row in np.flatnonzero(self.is_users & ~alone)]
        return {name: result.duals[name] for name in names}

    def load(self, values: list[float | None]) -> None:
        self.form.load(values)
        for each in self.blocks:
            each.block.component(each.block.encoding).settle()

    def _milp(self, each: BlockColumns, domain: Domain, anyhow: bool) -> Milp:
        encoded, known = each.block.encoded, self._milps.get((each, anyhow))
        if known is None or known[0] is not encoded or not known[1].same_as(domain):
            milp = encoded.milp(domain, solving=True, anyhow=anyhow)
            known = self._milps[each, anyhow] = encoded, domain, milp
        return known[2]


@dataclass(frozen=True, eq=False)
class Stacked:
    """A model's numbers, with its encodings' rows and tabulations."""

    numbers: LinearData
    tables: list[Tabulated]
    parts: list[tuple[Milp, Indices]]
    """Each encoding's rows, and where its columns are."""
    branch_early: bool = False

    @property
    def problem_class(self) -> ProblemClass:
        kind = MatrixForm(self.numbers).problem_class
        return ProblemClass(f"MI{kind.removeprefix('MI')}") if self.tables else kind

    @property
    def bounded(self) -> LinearData:
        """The numbers, with the tabulated columns held to their cells' ranges."""
        lower, upper = self.numbers.lower.copy(), self.numbers.upper.copy()
        for table in self.tables:
            if (cells := table.cells).every_cell:
                continue
            errors = 4 * np.pad(cells.errors, [(0, 0), (cells.n_inputs, 0)])
            least = np.minimum.reduceat(cells.corners.min(axis=1) - errors, cells.starts)
            most = np.maximum.reduceat(cells.corners.max(axis=1) + errors, cells.starts)
            lower[table.columns] = np.maximum(lower[table.columns], least)
            upper[table.columns] = np.minimum(upper[table.columns], most)
        return replace(self.numbers, lower=lower, upper=upper)

    def fixed_at(self, x: Floats) -> "Stacked":
        """With the integers fixed, and so no longer integers."""
        numbers, whole = self.numbers, self.numbers.integers
        lower, upper = (np.where(whole, x.round(), side) for side in (numbers.lower, numbers.upper))
        return replace(
            self, numbers=replace(numbers, lower=lower, upper=upper, integers=whole & False)
        )

    def completed(self, point: Floats) -> Floats:
        """With the encodings' own columns."""
        x = np.r_[point, np.zeros(len(self.numbers.cost) - len(point))]
        for milp, columns in self.parts:
            x[columns] = milp.completed(x[columns[: milp.n_shared]])
        return x

    def solve(
        self, config: SolverConfig, deadline: Deadline, sign: int = 1, start: Floats | None = None
    ) -> Run:
        if self.tables:
            run = solve_tabulated(
                self.numbers, self.tables, config, deadline, sign, self.branch_early
            )
        else:
            run = solve_numbers(
                self.numbers,
                config,
                deadline,
                start=start,
                stop_on_interrupt=True,
                sign=sign,
                log=True,
                branch_early=self.branch_early,
            )
        if run.x is None:
            return run
        x = run.x.copy()
        for milp, columns in self.parts:
            own = x[columns]
            for snap in milp.snaps:
                snap(own)
            x[columns] = own
        return replace(run, x=x)
