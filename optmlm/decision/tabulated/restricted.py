"""The MILP over some of the cells, in which the rows that have none stay where they are."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.decision.tabulated.structure import owners_in
from optmlm.embedding.milp import Milp
from optmlm.embedding.tabulation.asking import working_until
from optmlm.embedding.tabulation.cells import Tabulation
from optmlm.embedding.tabulation.rows import Tabulated, add_cells
from optmlm.results import Status
from optmlm.solvers import SolverConfig
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.form_solving import solve_numbers
from optmlm.solvers.run import Deadline, Run

MOST_CORRECTIONS = 12
ROUNDING, NOISE = 1e-9, 1e-7
Opened = tuple[Tabulation, Indices | None]
"""Some of a table's cells, and their groups."""


@dataclass(frozen=True, eq=False)
class Restricted:
    numbers: LinearData
    tables: list[Tabulated]
    groups: list[Indices | None]
    fixed: Floats
    """A point of the whole model, whose columns `kept` are the ones here."""
    kept: Indices

    @classmethod
    def of(
        cls,
        numbers: LinearData,
        tables: list[Tabulated],
        opened: list[Opened],
        points: list[Floats] | None,
    ) -> Self:
        """A row with no open cell stays at its point."""
        fixed, stays = np.zeros(len(numbers.cost)), np.zeros(len(numbers.cost), bool)
        for table, (cells, _), own in zip(tables, opened, points or (), strict=False):
            closed = np.bincount(cells.rows, minlength=len(own)) == 0
            fixed[table.columns[closed]], stays[table.columns[closed]] = own[closed], True
        kept, places = np.flatnonzero(~stays), np.cumsum(~stays) - 1
        if stays.any():
            moved, offset = numbers.matrix @ fixed, numbers.objective(fixed)
            sides = {"row_lower": numbers.row_lower - moved, "row_upper": numbers.row_upper - moved}
            numbers = replace(numbers.with_columns(kept), offset=offset, **sides)
            numbers = numbers.with_rows(np.flatnonzero(np.diff(numbers.matrix.indptr)))
        # A row that stays has no cells, and any column will do for it.
        tables = [
            replace(table, cells=cells, columns=places[table.columns].clip(0))
            for table, (cells, _) in zip(tables, opened, strict=True)
            if len(cells)
        ]
        return cls(numbers, tables, [groups for cells, groups in opened if len(cells)], fixed, kept)

    def whole(self, x: Floats) -> Floats:
        point = self.fixed.copy()
        point[self.kept] = x[: len(self.kept)]
        return point

    def solve(
        self,
        config: SolverConfig,
        deadline: Deadline,
        sign: int,
        bands: bool,
        start: Floats | None = None,
        heuristics: bool = False,
        branch_early: bool = False,
    ) -> tuple[Run, list[Tabulated]]:
        """The run, and the tables with only the cells in which its answer lies."""
        milp, n = Milp(len(self.kept)), len(self.kept)
        for table, groups in zip(self.tables, self.groups, strict=True):
            add_cells(milp, table, bands, groups)
        numbers = self.numbers.extended(milp.numbers(), np.arange(n))
        start = None if start is None else milp.completed(start[self.kept])
        # Under few constraints, branching settles the cells sooner than heuristics would.
        heuristics |= bool(self.numbers.integers[owners_in(n, self.tables) < 0].any())
        run = solve_numbers(
            numbers,
            config,
            deadline,
            start=start,
            stop_on_interrupt=True,
            sign=sign,
            heuristics=heuristics,
            branch_early=branch_early,
        )
        if run.x is None:
            return run, []
        nearest = [t.cells.least(t.cells.distances(run.x[t.columns])) for t in self.tables]
        return run, [
            replace(t, cells=t.cells.only(own)) for t, own in zip(self.tables, nearest, strict=True)
        ]

    def borne_out(self, x: Floats, chosen: list[Tabulated], config: SolverConfig) -> Floats | None:
        """A point in the same cells whose results are the model's own, and which keeps the
        constraints. Each cell is shifted to pass through the model's value, until that one does."""
        x, numbers = x[: len(self.kept)], self.numbers
        lower, upper = (
            np.where(numbers.integers, x.round(), s) for s in (numbers.lower, numbers.upper)
        )
        for attempt in range(MOST_CORRECTIONS):
            true, shifted = x.copy(), []
            for table in chosen:
                cells, n = table.cells, table.cells.n_inputs
                columns = table.columns[cells.rows]
                true[columns[:, :n]] = points = x[columns[:, :n]].clip(cells.lower, cells.upper)
                with working_until(None):
                    true[columns[:, n:]] = values = cells.ask(points, cells.rows)
                corners = cells.corners.copy()
                corners[:, :, n:] += (
                    values - (x[columns[:, n:]] if attempt else cells.mixtures(points)[:, n:])
                )[:, None]
                shifted.append(replace(table, cells=replace(cells, corners=corners)))
            # The solver's noise in a row of tiny terms must not excuse a real miss in another.
            given = _excess(numbers, x)
            allowed = np.maximum(given, min(given.max(initial=0), NOISE)) + ROUNDING
            if (_excess(numbers, true) <= allowed).all():
                return self.whole(true)
            held = replace(numbers, lower=lower, upper=upper)
            again = replace(self, numbers=held, tables=shifted, groups=[None] * len(shifted))
            run, chosen = again.solve(config, Deadline(None), 1, bands=False)
            if run.x is None or run.status is not Status.optimal:
                return None
            x = run.x[: len(x)]
        return None


def _excess(numbers: LinearData, x: Floats) -> Floats:
    """The miss of each constraint and each bound, beside the size of its largest term."""
    values, terms = numbers.activities(x), np.abs(numbers.matrix.data * x[numbers.matrix.indices])
    sizes = np.full(len(values), 1e-300)
    np.maximum.at(sizes, numbers.entry_rows, terms)
    sizes = np.maximum(sizes, np.abs(values - numbers.matrix @ x))
    rows = np.maximum(numbers.row_lower - values, values - numbers.row_upper) / np.maximum(
        sizes, 1e-6 * sizes.max(initial=0)
    )
    bounds = np.maximum(numbers.lower - x, x - numbers.upper) / (
        np.abs(x) + 1e-6 * np.abs(x).max(initial=0) + 1e-300
    )
    return np.asarray(np.r_[rows, bounds])
