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
from optmlm.embedding.block import PredictorBlock, blocks_in
from optmlm.embedding.bounds import Domain, domains_in, linear_part
from optmlm.embedding.deferred import deferred_rows_hidden
from optmlm.embedding.milp import Milp
from optmlm.results import Model, ProblemClass, Result
from optmlm.solvers import SolverConfig, solve
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.form_solving import solve_numbers
from optmlm.solvers.registry import choose_for_model
from optmlm.solvers.reporting import to_result
from optmlm.solvers.run import Deadline, Run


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

    def table(self, points: Any) -> pd.DataFrame:
        """What the block's model is asked at each of these points, for all rows in turn."""
        return self.block.rows.table(np.array([x[self.inputs] for x in points], float))


class CompiledModel:
    def __init__(self, model: Model) -> None:
        blocks = [block for block in blocks_in(model) if block.encoded.linear]
        shared = [variable for block in blocks for variable in block.coordinates + block.results]
        with deferred_rows_hidden():
            self.form = StandardForm(model, shared)
        self.model, self.numbers, self.blocks = model, linear_part(self.form), []
        columns = iter(self.form.outputs)
        for block in blocks:
            parts = (
                np.fromiter(columns, np.intp, len(v)) for v in (block.coordinates, block.results)
            )
            self.blocks.append(
                BlockColumns(block, *(p.reshape(len(block.rows), -1) for p in parts))
            )
        self.form.outputs = []
        self._milps: dict[BlockColumns, tuple[Any, Domain, Milp]] = {}

    @property
    def is_linear(self) -> bool:
        return self.form.problem_class.linear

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
    def monotonicity(self) -> Floats:
        """For each column: 1 if the user's model only gains by its rise, −1 by its fall, 0 if it is
        unused, and NaN if either may help."""
        numbers, entries = self.numbers, self.numbers.matrix.tocoo()
        if not self.is_linear:
            return np.full(len(numbers.cost), np.nan)
        up = (numbers.cost < 0) | np.isfinite(numbers.lower)
        down = (numbers.cost > 0) | np.isfinite(numbers.upper)
        for sides, sign in ((numbers.row_lower, 1), (numbers.row_upper, -1)):
            pulls = sign * entries.data * np.isfinite(sides[entries.row])
            up[entries.col[pulls > 0]] = down[entries.col[pulls < 0]] = True
        return np.where(up & down, np.nan, 1.0 * up - down)

    def domains(self, numbers: LinearData) -> list[Domain]:
        """Of the blocks. One whose input is an earlier one's output needs that one's rows."""
        found = domains_in(numbers, [(each.block, each.inputs) for each in self.blocks])
        for k, each in enumerate(self.blocks):
            if each.block.encoded.needs_bounds and found[k].unbounded.any():
                [domain] = domains_in(self.stacked(numbers, found[:k]), [(each.block, each.inputs)])
                found[k] = domain.require_bounded()
        return found

    def stacked(self, numbers: LinearData, domains: list[Domain]) -> LinearData:
        """With the encodings' columns and rows after the model's own."""
        for each, domain in zip(self.blocks, domains, strict=False):
            numbers = numbers.extended(self._milp(each, domain).numbers(), each.shared)
        return numbers

    def run(
        self,
        config: SolverConfig,
        deadline: Deadline,
        numbers: LinearData | None = None,
        start: Floats | None = None,
    ) -> Run:
        """Solve the blocks as they now stand, under the model's own numbers or under others."""
        numbers = numbers or self.numbers
        domains, n = self.domains(numbers), len(numbers.cost)
        stacked = self.stacked(numbers, domains)
        start = None if start is None else self.completed(start, domains)
        run = solve_numbers(
            stacked,
            config,
            deadline,
            start=start,
            stop_on_interrupt=True,
            sign=self.form.sign,
            log=True,
        )
        return replace(run, x=None if run.x is None else run.x[:n], duals=None)

    def run_with_integers_of(self, start: Floats, config: SolverConfig) -> Run:
        """The best point with the same integers, the encodings' too. That takes only an LP."""
        domains = self.domains(self.numbers)
        stacked, x = self.stacked(self.numbers, domains), self.completed(start, domains).round()
        lower, upper = (np.where(stacked.integers, x, s) for s in (stacked.lower, stacked.upper))
        fixed = replace(stacked, lower=lower, upper=upper)
        run = solve_numbers(fixed, config, Deadline(None), sign=self.form.sign)
        return replace(run, x=None if run.x is None else run.x[: len(start)], duals=None)

    def completed(self, point: Floats, domains: list[Domain]) -> Floats:
        """The point's inputs, with the results and the encodings' own columns that follow."""
        point, own = point.copy(), []
        for each, domain in zip(self.blocks, domains, strict=True):
            milp = self._milp(each, domain)
            point[each.results] = each.block.encoded.predict(each.table([point])).joined()
            own.append(milp.completed(point[each.shared])[milp.n_shared :])
        return np.concatenate([point, *own])

    def solve(
        self, config: SolverConfig, deadline: Deadline, start: Floats | None = None
    ) -> Result:
        """Solve the model as the user wrote it, and load the answer."""
        wants_duals = any(isinstance(self.model.component(n), pyo.Suffix) for n in ("dual", "rc"))
        if wants_duals or not self.form.problem_class.convex:  # these need the rows in Pyomo
            if start is not None:
                self.load(start.tolist())
            config = replace(config, time_limit=deadline.seconds_left())
            warm = start is not None
            return solve(self.model, config, warm_start=warm, on_interrupt="stop", conflict=False)
        started = perf_counter()
        run = self.run(config, deadline, start=start)
        return self.result(run, config, perf_counter() - started)

    def result(self, run: Run, config: SolverConfig, seconds: float | None = None) -> Result:
        with deferred_rows_hidden():
            return to_result(self.form, self.numbers, run, self.solver_name(config), seconds)

    def solver_name(self, config: SolverConfig) -> str:
        kind = ProblemClass(f"MI{self.form.problem_class.removeprefix('MI')}")
        return choose_for_model(config, kind).name

    def load(self, values: list[float | None]) -> None:
        self.form.load(values)
        for each in self.blocks:
            each.block.settle()

    def _milp(self, each: BlockColumns, domain: Domain) -> Milp:
        encoded, known = each.block.encoded, self._milps.get(each)
        if known is None or known[0] is not encoded or not known[1].same_as(domain):
            known = self._milps[each] = encoded, domain, encoded.milp(domain)
        return known[2]
