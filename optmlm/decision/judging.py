"""What the followed models themselves say of an answer, and of the training rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from optmlm._utils.arrays import Floats, Indices, distinct
from optmlm.decision.compiled import BlockColumns, CompiledModel
from optmlm.embedding.bounds import Domain
from optmlm.embedding.milp import Milp
from optmlm.embedding.tabulation.asking import Asker, working_until
from optmlm.embedding.tabulation.cells import Axes, Tabulation
from optmlm.embedding.tabulation.rows import Tabulated
from optmlm.results import Status
from optmlm.solvers import SolverConfig
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.form_solving import solve_numbers
from optmlm.solvers.run import Deadline

ROUNDING, EQUAL = 1e-9, 1e-6
"""How far an inequality and an equation may be missed, beside the size of their results."""
POINTS = Axes(np.zeros(0, np.intp), np.zeros(0), np.zeros(0, bool))
HIGHS = SolverConfig("highs")


@dataclass(frozen=True)
class Verdict:
    """A point, with the followed models' results in place of the blocks'."""

    x: Floats
    objective: float
    broken: str | None = None
    """A constraint that does not hold there."""
    as_it_stands: bool = True
    """Whether all hold without new values for the variables that the results define."""

    @property
    def rank(self) -> tuple[bool, float]:
        return self.broken is not None, self.objective


class Judge:
    def __init__(self, compiled: CompiledModel) -> None:
        self.compiled = compiled
        self.blocks = [each for each in compiled.blocks if each.is_judged]

    def verdict(self, x: Floats) -> Verdict:
        compiled, form, true = self.compiled, self.compiled.form, x.copy()
        for each in self.blocks:
            encoded = each.block.encoded
            true[each.results] = encoded.joined(
                encoded.followed(each.table([true])), len(each.results)
            )
        broken = at_first = self._broken(x, true)
        if (
            broken
            and compiled.is_linear
            and (defined := self._with_defined_columns(true)) is not None
        ):
            true, broken = defined, self._broken(x, defined)
        return Verdict(true, form.objective_at(form.numbers(), true), broken, not at_first)

    def beats(self, first: Verdict, second: Verdict) -> bool:
        return first.rank < (second.rank[0], second.objective - self._slack(second))

    def _slack(self, verdict: Verdict) -> float:
        terms = np.abs(self.compiled.numbers.cost * verdict.x).sum()
        return float(EQUAL * max(terms, abs(verdict.objective)))

    def _broken(self, x: Floats, true: Floats) -> str | None:
        """A row or a bound that `true` misses by more than the solver's own point does."""
        form, numbers = self.compiled.form, self.compiled.form.numbers()
        sizes = np.zeros(len(x))
        for each in self.blocks:
            sizes[each.results] = np.abs(true[each.results]) + 1e-3 * each.block.encoded.scale
        rows = [form.activities(numbers, each) for each in (x, true)]
        row_sizes = np.maximum(abs(numbers.matrix) @ sizes, np.abs(rows[1]))
        for (ours, theirs), lower, upper, size, name, counts in (
            (
                rows,
                numbers.row_lower,
                numbers.row_upper,
                row_sizes,
                form.row_name,
                self.compiled.is_users,
            ),
            ((x, true), numbers.lower, numbers.upper, sizes, form.column_name, True),
        ):
            before, after = (np.maximum(lower - v, v - upper).clip(0) for v in (ours, theirs))
            room = np.where(lower == upper, EQUAL, ROUNDING) * size
            for k in np.flatnonzero((after > before + room) & counts)[:1]:
                return str(name(k))
        return None

    def _with_defined_columns(self, x: Floats) -> Floats | None:
        """With new values for the user's variables that equations define by the results."""
        compiled, numbers = self.compiled, self.compiled.numbers
        numbers = numbers.with_rows(np.flatnonzero(compiled.is_users))
        free = abs(numbers.matrix[numbers.row_lower == numbers.row_upper]).sum(axis=0) > 0
        free &= ~numbers.integers
        free[np.concatenate([each.shared for each in compiled.blocks])] = False
        return self._solved_for(np.flatnonzero(free), x, numbers) if free.any() else None

    def _solved_for(self, columns: Indices, x: Floats, numbers: LinearData) -> Any:
        """With the best values in these columns, or None if there are none."""
        x = x.copy()
        x[columns] = 0
        held = numbers.about(x).with_columns(columns)
        held = held.with_rows(np.flatnonzero(np.diff(held.matrix.indptr)))
        if (found := solve_numbers(held, HIGHS, Deadline(None)).x) is None:
            return None
        x[columns] = found
        return x

    def best_row(self, deadline: Deadline) -> Verdict | None:
        """The best point at which each block's inputs are those of one of its training rows."""
        compiled, numbers, blocks = self.compiled, self.compiled.numbers, self.blocks
        if (
            compiled.needs_pyomo
            or not blocks
            or any(each not in compiled.regions for each in blocks)
        ):
            return None
        try:
            with working_until(deadline):
                domains = dict(zip(compiled.blocks, compiled.domains(numbers), strict=True))
                milps = {each: self._among_the_rows(each, domains[each]) for each in blocks}
                if not all(milp.tables for milp in milps.values()):
                    return None
                # A training row lies in every region.
                stacked = compiled.stacked(
                    self._without_regions(blocks), [*domains.values()], milps
                )
        except TimeoutError:
            return None
        run = stacked.solve(SolverConfig(), deadline)
        if run.x is None or run.status is Status.unbounded:
            return None
        x = self._in_regions(run.x[: len(numbers.cost)], blocks)
        return None if x is None else Verdict(x, numbers.objective(x))

    def _without_regions(self, blocks: list[BlockColumns]) -> LinearData:
        compiled, numbers = self.compiled, self.compiled.numbers
        regions = {id(each.block.component("region")) for each in blocks}
        rows = [k for k, row in enumerate(compiled.form.rows) if id(row.parent_block()) in regions]
        kept = np.ones(len(numbers.cost), bool)
        kept[np.concatenate([compiled.regions[each][0] for each in blocks])] = False
        matrix = (
            sparse.diags_array(1.0 * ~np.isin(range(len(numbers.row_lower)), rows)) @ numbers.matrix
        )
        return replace(
            numbers.without_rows(rows),
            matrix=sparse.csr_array(matrix),
            upper=np.where(kept, numbers.upper, 0),
            integers=numbers.integers & kept,
        )

    def _in_regions(self, x: Floats, blocks: list[BlockColumns]) -> Floats | None:
        """With the shares or the picks that go with these training rows."""
        for each in blocks:
            columns, rows = self.compiled.regions[each]
            if not len(columns):
                continue
            data, widths = each.block.rows.data, each.block.rows.widths
            distances = np.abs((data[rows] - x[each.inputs]) / widths).max(axis=1)
            if distances.min() < EQUAL:
                x[columns[distances.argmin()]] = 1
            elif (x := self._solved_for(columns, x, self.compiled.numbers)) is None:
                return None
        return x

    def _among_the_rows(self, each: BlockColumns, domain: Domain) -> Milp:
        rows, encoded = each.block.rows, each.block.encoded
        points, room = rows.data[distinct(rows.data)[0]], ROUNDING * rows.widths
        allowed = (points >= domain.lower - room) & (points <= domain.upper + room)
        allowed &= ~domain.integers | (points == points.round())
        points, milp = points[allowed.all(axis=1)], Milp(len(each.shared))
        if len(points):
            ask = Asker(lambda table: encoded.joined(encoded.followed(table), len(table)), rows)
            cells = Tabulation.exact(
                ask, POINTS, np.zeros(len(points), np.intp), np.stack([points] * 2)
            )
            columns = np.arange(len(each.shared))[None]
            milp.tables.append(Tabulated(cells, columns, rows.labels, columns[0].tolist(), False))
        return milp
