"""The LP relaxation, in which each row may mix its corners, by Dantzig-Wolfe decomposition.

The master LP has only the shared constraints. Its columns are the best corners, at given prices, of
whole groups of rows, so it stays small however many rows there are.
"""

from dataclasses import dataclass
from functools import cached_property

import highspy
import numpy as np
from scipy import sparse

from optmlm._utils.arrays import Floats, Indices
from optmlm.decision.tabulated.structure import Definitions, LocalRows, owners_in, row_owners
from optmlm.embedding.tabulation.asking import require_time
from optmlm.embedding.tabulation.cells import Mask, Tabulation
from optmlm.embedding.tabulation.rows import Tabulated
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.run import Deadline

GROUPS, GROUPS_A_CONSTRAINT = 300, 10
MOST_ITERATIONS = 500
TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Offer:
    """A table's cells, and which of them its rows' own constraints leave."""

    cells: Tabulation
    local: LocalRows

    @cached_property
    def judged(self) -> tuple[Mask, Mask, Mask]:
        """The usable corners, the live cells, and the rows with no corner that is truly usable."""
        usable, alive = self.local.judge(self.cells)
        cornerless = ~np.logical_or.reduceat(usable.any(axis=0), self.cells.starts)
        return usable | (alive & self.cells.by_cell(cornerless)), alive, cornerless

    def thinned(self) -> "Offer":
        """With a sample of the cells that have a usable corner, and one in every row."""
        usable, sample = self.judged[0].any(axis=0), np.arange(len(self.cells)) % 13 == 0
        sample[self.cells.least(np.where(usable, 0.0, 1.0))] = True
        return Offer(self.cells.only(sample & usable), self.local)

    @property
    def is_possible(self) -> bool:
        """Whether every row has a live cell."""
        return bool(np.logical_or.reduceat(self.judged[1], self.cells.starts).all())


@dataclass(frozen=True, eq=False)
class Priced:
    """An offer at given prices, (rows, inputs and results)."""

    offer: Offer
    prices: Floats

    @cached_property
    def _weighed(self) -> tuple[Floats, Floats]:
        return self.offer.cells.weighed(self.prices)

    @property
    def errors(self) -> Floats:
        return self._weighed[1]

    @cached_property
    def costs(self) -> Floats:
        """(corners, cells), and ∞ where a corner cannot be used."""
        costs = self._weighed[0]
        return (
            np.where(self.offer.judged[0], costs, np.inf)
            if len(self.offer.local.weights)
            else costs
        )

    @cached_property
    def best(self) -> tuple[Floats, Floats]:
        """Each row's cheapest corner, and its cost."""
        cells = self.offer.cells.least(self.costs.min(axis=0))
        costs = self.costs[:, cells]
        return self.offer.cells.corners[cells, costs.argmin(axis=0)], costs.min(axis=0)

    @cached_property
    def hopes(self) -> Floats:
        """The least that each cell may cost, given its error. In a smooth cell that error is a
        parabola, 0 at the corners, so it tells only where two corners cost about the same."""
        costs, errors = self._weighed
        least, doubtful = costs.min(axis=0), np.flatnonzero(errors)
        if len(doubtful):
            slope = np.partition(costs[:, doubtful], 1, axis=0)[1] - least[doubtful]
            sag = 4 * errors[doubtful]
            gains = len(self.offer.cells.axes) * (sag - slope).clip(0) ** 2 / (4 * sag)
            least[doubtful] -= np.where(self.offer.cells.unresolved[doubtful], sag / 2, gains)
        return np.where(self.offer.judged[1], least, np.inf)

    @cached_property
    def least_hopes(self) -> Floats:
        return np.minimum.reduceat(self.hopes, self.offer.cells.starts)


@dataclass(frozen=True, eq=False)
class Optimum:
    """Of the relaxation or, if it is not `feasible`, of its misses of the shared constraints."""

    feasible: bool
    objective: float
    priced: list[Priced]
    constant: float
    """The Lagrangian, without the rows' own costs."""
    duals: Floats
    points: list[Floats]
    """Each row's mixture."""
    reaches: list[Floats]
    """How much more than its best corner the dearest one in its mixture costs. -1 if it is pure."""
    fractional: Indices
    """The model's other integer columns that are not whole."""

    @property
    def bound(self) -> float:
        return self.constant + sum(float(each.least_hopes.sum()) for each in self.priced)


class Relaxation:
    def __init__(self, numbers: LinearData, tables: list[Tabulated]) -> None:
        self.columns, owners = (
            [table.columns for table in tables],
            owners_in(len(numbers.cost), tables),
        )
        definitions = Definitions.of(numbers, owners)
        self.numbers = numbers = definitions.eliminated(numbers)
        owner, others = row_owners(numbers.matrix, owners)
        is_local, self.offers = (owner >= 0) & (others == 0), []
        self.firsts = np.cumsum([0, *map(len, self.columns)])
        for table, first, end in zip(tables, self.firsts, self.firsts[1:], strict=False):
            rows = np.flatnonzero(is_local & (first <= owner) & (owner < end))
            self.offers.append(
                Offer(table.cells, LocalRows.of(numbers, table, rows, owner[rows] - first))
            )
        self.shared = np.flatnonzero(~is_local)
        self.free = np.setdiff1d(np.flatnonzero(owners < 0), definitions.columns)
        n_rows = self.firsts[-1]
        self.n_groups = min(n_rows, max(GROUPS, GROUPS_A_CONSTRAINT * len(self.shared)))
        self.groups = np.arange(n_rows) * self.n_groups // n_rows

        # Each constraint and the objective count in units of their largest term.
        sizes = np.nan_to_num(numbers.upper - numbers.lower, posinf=0).clip(0, 1)
        for table in tables:
            sizes[table.columns] = table.cells.ranges
        matrix = numbers.matrix[self.shared]
        largest = (
            abs(matrix @ sparse.diags_array(sizes)).max(axis=1).toarray().ravel()
            if matrix.nnz
            else np.zeros(len(self.shared))
        )
        self.units = np.where(largest > 0, largest, 1)
        self.unit = float(np.abs(numbers.cost * sizes).max() or np.abs(numbers.cost).max() or 1)
        self.matrix = sparse.diags_array(1 / self.units) @ matrix
        self._start_master()

    def _start_master(self) -> None:
        numbers, n, ones = self.numbers, len(self.shared), np.ones(self.n_groups)
        self.highs, self.feasible = highspy.Highs(), False
        tolerances = dict.fromkeys(
            ["primal_feasibility_tolerance", "dual_feasibility_tolerance"], TOLERANCE
        )
        for option, value in {
            "output_flag": False,
            "small_matrix_value": 1e-12,
            **tolerances,
        }.items():
            self.highs.setOptionValue(option, value)
        sides = (
            np.r_[each[self.shared] / self.units, ones]
            for each in (numbers.row_lower, numbers.row_upper)
        )
        self.highs.addRows(n + self.n_groups, *sides, 0, [], [], [])
        self.costs = np.empty(0)
        self.proposals: list[tuple[Indices, list[Floats]]] = []
        """For each iteration, the groups that got a column, and every row's corner."""
        misses = sparse.hstack([sparse.eye_array(n), -sparse.eye_array(n)])
        self._add_columns(misses, np.zeros(2 * n), np.zeros(2 * n), np.full(2 * n, np.inf))
        self.highs.changeColsCost(2 * n, np.arange(2 * n), np.ones(2 * n))
        free = self.free
        self._add_columns(
            self.matrix[:, free], numbers.cost[free], numbers.lower[free], numbers.upper[free]
        )

    def solve(self, deadline: Deadline) -> Optimum | None:
        """For the offers as they now are. None if the LP is unbounded, or HiGHS fails."""
        n, highs = len(self.shared), self.highs
        if not self.proposals:
            self._propose(self._priced(self.numbers.cost), np.arange(self.n_groups))
        for iteration in range(MOST_ITERATIONS + 1):
            require_time()
            if (seconds := deadline.seconds_left()) is not None:
                highs.setOptionValue("time_limit", highs.getRunTime() + seconds)
            highs.run()
            if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
                require_time()
                return None
            objective = highs.getObjectiveValue()
            if not self.feasible and objective <= TOLERANCE:
                self.feasible, misses = True, np.arange(2 * n)
                highs.changeColsBounds(2 * n, misses, np.zeros(2 * n), np.zeros(2 * n))
                highs.changeColsCost(len(self.costs), np.arange(len(self.costs)), self.costs)
                continue
            solution, unit = highs.getSolution(), self.unit if self.feasible else 1.0
            duals, of_groups = np.split(unit * np.array(solution.row_dual), [n])
            priced = self._priced(self.feasible * self.numbers.cost - duals @ self.matrix)
            costs = np.concatenate([each.best[1] for each in priced])
            gains = of_groups - np.bincount(self.groups, costs)
            better = np.flatnonzero(gains > 10 * TOLERANCE * (unit + np.abs(of_groups)))
            if not len(better) or iteration == MOST_ITERATIONS:
                objective = unit * objective + self.feasible * self.numbers.offset
                weights = np.array(solution.col_value)
                return self._optimum(objective, priced, objective - of_groups.sum(), duals, weights)
            self._propose(priced, better)
        return None

    def _priced(self, prices: Floats) -> list[Priced]:
        return [
            Priced(offer, prices[own]) for offer, own in zip(self.offers, self.columns, strict=True)
        ]

    def _propose(self, priced: list[Priced], groups: Indices) -> None:
        points = [each.best[0] for each in priced]
        values, columns = (
            np.concatenate([each.ravel() for each in of]) for of in (points, self.columns)
        )
        widths = np.concatenate([np.full(len(each), each.shape[1]) for each in self.columns])
        shape = len(self.numbers.cost), self.n_groups
        chosen = sparse.csc_array((values, (columns, self.groups.repeat(widths))), shape)[:, groups]
        one_each = sparse.eye_array(self.n_groups, format="csc")[:, groups]
        matrix, none = sparse.vstack([self.matrix @ chosen, one_each]), np.zeros(len(groups))
        self._add_columns(matrix, self.numbers.cost @ chosen, none, none + np.inf)
        self.proposals.append((groups, points))

    def _add_columns(
        self, matrix: sparse.sparray, costs: Floats, lower: Floats, upper: Floats
    ) -> None:
        matrix, costs = sparse.csc_array(matrix), costs / self.unit
        self.costs = np.r_[self.costs, costs]
        entries = matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data
        self.highs.addCols(len(costs), costs * self.feasible, lower, upper, *entries)

    def _optimum(
        self,
        objective: float,
        priced: list[Priced],
        constant: float,
        duals: Floats,
        weights: Floats,
    ) -> Optimum:
        others, weights = np.split(weights[2 * len(self.shared) :], [len(self.free)])
        points = [np.full(each.shape, np.nan) for each in self.columns]
        reaches, mixed = (
            [np.zeros(len(each), kind) for each in self.columns] for kind in (float, bool)
        )
        for groups, corners in self.proposals:
            own, weights = np.split(weights, [len(groups)])
            in_use = np.isin(self.groups, groups[own > TOLERANCE])
            for t, used in enumerate(np.split(in_use, self.firsts[1:-1])):
                before, now = points[t][used], corners[t][used]
                mixed[t][used] |= ((before != now) & ~np.isnan(before)).any(axis=1)
                extra = (now * priced[t].prices[used]).sum(axis=1) - priced[t].best[1][used]
                points[t][used], reaches[t][used] = now, np.maximum(reaches[t][used], extra)
        reaches = [np.where(*pair, -1) for pair in zip(mixed, reaches, strict=True)]
        every = np.zeros(len(self.numbers.row_lower))
        every[self.shared] = duals / self.units
        fractional = self.free[
            self.numbers.integers[self.free] & (np.abs(others - others.round()) > 1e-6)
        ]
        return Optimum(
            self.feasible, objective, priced, constant, every, points, reaches, fractional
        )
