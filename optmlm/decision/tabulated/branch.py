"""One part of the search: price, refine, and solve ever larger restricted MILPs."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from optmlm._utils import progress
from optmlm._utils.arrays import Floats, Indices
from optmlm.decision.tabulated.goal import Goal
from optmlm.decision.tabulated.groups import groups_of
from optmlm.decision.tabulated.relaxation import Offer, Optimum, Priced, Relaxation
from optmlm.decision.tabulated.restricted import Opened, Restricted
from optmlm.decision.tabulated.structure import Definitions, owners_in, row_owners
from optmlm.decision.tabulated.ties import Ties
from optmlm.embedding.tabulation.asking import working_until
from optmlm.embedding.tabulation.cells import Mask
from optmlm.embedding.tabulation.rows import Tabulated
from optmlm.results import Status, StopReason
from optmlm.solvers import SolverConfig
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.run import Deadline, Run

FEW_CELLS, CELLS_TO_CLOSE, CHEAP_CELLS, MOST_CELLS = 600, 2500, 40_000, 20_000_000
FIRST_GROUPS, GROUPS_A_CONSTRAINT = 12, 8
CELLS_DRAWN, SAMPLED_GAP = 60, 1e-3
MANY_CELLS = 200_000
FEW_CONSTRAINTS = 3
SECONDS_A_TRY = 2.0
MOST_PASSES, MOST_PROOFS, ZOOMS = 40, 25, 5


class Branch:
    def __init__(
        self, goal: Goal, numbers: LinearData, tables: list[Tabulated], bound: float = -np.inf
    ) -> None:
        self.goal, self.numbers, self.tables, self.bound = goal, numbers, tables, bound
        self.n_rows = sum(len(table.columns) for table in tables)
        self.sampled = any(table.cells.every_cell for table in tables)
        self.lp: Optimum | None = None
        self.start: Floats | None = None
        """The best answer within this branch."""
        self.tries = self.proofs = 0
        self.exhausted = False
        self.verdict: Run | None = None
        """Of a run that was unbounded, or failed."""
        self.partings: list[list[Floats]] = [[] for _ in tables]
        """By table: points, for the rows that had mixed cells there, which no group may span."""

    @property
    def gap(self) -> float:
        return self.goal.gap(self.bound)

    @property
    def n_cells(self) -> int:
        return sum(len(table.cells) for table in self.tables)

    def relax(self) -> None:
        """Solve the relaxation, and cut the cells that may hide something cheaper than their row's
        best corner, until that is of no account."""
        others = self.numbers.integers[owners_in(len(self.numbers.cost), self.tables) < 0].any()
        wanted = not others or self.n_cells > FEW_CELLS or any(t.in_table for t in self.tables)
        if not (self.numbers.is_linear and wanted):
            return
        relaxation, deadline = Relaxation(self.numbers, self.tables), self.goal.deadline
        seconds = self.goal.patience if deadline.seconds_left() is None else deadline.seconds_left()
        refining = Deadline(seconds and seconds / 2)
        if self.n_cells > MANY_CELLS and all(
            each.is_possible for each in relaxation.offers
        ):  # a thinned table finds the prices sooner
            whole, relaxation.offers = (
                relaxation.offers,
                [each.thinned() for each in relaxation.offers],
            )
            relaxation.solve(deadline)
            relaxation.offers = whole
        for _ in range(MOST_PASSES):
            if not all(offer.is_possible for offer in relaxation.offers):
                self.bound = self.bound if self.sampled else np.inf
                return
            if (lp := relaxation.solve(deadline)) is None:
                return
            self.lp = lp if lp.feasible else None
            try:
                with working_until(refining if lp.feasible else deadline):
                    if not (self._drawn(lp) if self.sampled else self._refined(lp)):
                        return
            except TimeoutError:
                return
            pairs = zip(self.tables, relaxation.offers, strict=True)
            relaxation.offers = [Offer(table.cells, offer.local) for table, offer in pairs]
            self._price_again()

    def _refined(self, lp: Optimum) -> bool:
        """Whether there was a cell to cut."""
        self._bounded(lp, lp.bound)
        return self.gap > self.goal.aim and self._cut(self._promising(lp))

    def _drawn(self, lp: Optimum) -> bool:
        """Bring the cheapest of all cells into the samples. Whether those were not good enough."""
        if lp.objective - self.bound <= SAMPLED_GAP * self.goal.size(lp.objective):
            return False
        bound, tables = lp.constant, self.tables.copy()
        for t, (table, priced) in enumerate(zip(self.tables, lp.priced, strict=True)):
            least = priced.least_hopes
            if table.cells.every_cell:
                cells, least = table.cells.with_cheapest(priced.prices, CELLS_DRAWN)
                tables[t] = replace(table, cells=cells)
            bound += float(least.sum())
        self._bounded(lp, bound)
        self.tables = tables
        return self.bound < np.inf

    def _bounded(self, lp: Optimum, bound: float) -> None:
        if lp.feasible or bound > 1e-7:
            self.bound = max(self.bound, bound if lp.feasible else np.inf)

    def rescue(self) -> None:
        """After a stop without an answer: one quick try, which no limit holds back."""
        if self.lp is not None:
            self.goal.deadline, self.tries = Deadline(None), 0
            with suppress(KeyboardInterrupt):
                for count in (0, self._count(1)):
                    if self.goal.best is None:
                        self._try(self.lp, count)

    def _count(self, tries: int) -> int:
        """Of the groups that a try opens. The first opens only the rows that mix."""
        shared = min(int(np.count_nonzero(self.lp.duals)), 100) if self.lp else 0
        return (FIRST_GROUPS + GROUPS_A_CONSTRAINT * shared) * 4**tries // 4 * bool(tries)

    def step(self) -> None:
        """Look for an answer among a few cells, or solve with all once few enough are left."""
        if self.goal.deadline_within(None).seconds_left() == 0:
            raise TimeoutError
        candidates = sum(int(each.sum()) for each in self._candidates())
        few = FEW_CELLS if self.goal.best is None else CELLS_TO_CLOSE
        if self.lp and candidates > few and self.tries > 1 and self.gap <= self.goal.allowed:
            self.exhausted = True
            return
        count = self._count(self.tries)
        if self.lp and candidates > max(few * bool(self.tries), 8 * count):
            self._try(self.lp, count)
            self.tries += 1
        elif self.sampled and self.lp and self.goal.best is not None:
            self.exhausted = True  # a sample proves nothing
        else:
            self.proofs += 1
            self.exhausted = not self._prove() or self.proofs == MOST_PROOFS

    def _promising(self, lp: Optimum) -> list[Mask]:
        gains = [each.offer.cells.by_cell(each.best[1]) - each.hopes for each in lp.priced]
        if not lp.feasible:
            return [each > 0 for each in gains]
        share = self.goal.size(lp.objective) / self.n_rows / 4
        if sum(map(len, gains)) <= CHEAP_CELLS:
            return [each > self.goal.aim * share for each in gains]
        if lp.objective - lp.bound <= self.goal.allowed * self.goal.size(lp.objective) / 4:
            return [np.zeros(len(each), bool) for each in gains]
        return [each > self.goal.allowed * share for each in gains]

    def _cut(self, cuts: list[Mask]) -> bool:
        """Whether any cell could be cut."""
        before = sum(len(table.cells) for table in self.tables)
        if before < MOST_CELLS:
            pairs = zip(self.tables, cuts, strict=True)
            self.tables = [replace(table, cells=table.cells.divided(own)) for table, own in pairs]
        return sum(len(table.cells) for table in self.tables) > before

    def _price_again(self) -> None:
        """The present cells at the same prices, which bound the optimum as any prices do."""
        if self.lp is not None:
            pairs = zip(self.tables, self.lp.priced, strict=True)
            priced = [Priced(Offer(t.cells, old.offer.local), old.prices) for t, old in pairs]
            self.lp = replace(self.lp, priced=priced)

    def _candidates(self) -> list[Mask]:
        """The cells that a better answer than the best may use."""
        if self.lp is None:
            return [np.ones(len(table.cells), bool) for table in self.tables]
        room = self.goal.objective - self.lp.bound + 1e-9 * self.goal.size(self.lp.objective)
        return [
            (each.hopes - each.offer.cells.by_cell(each.least_hopes) <= room) & each.offer.judged[1]
            for each in self.lp.priced
        ]

    def _try(self, lp: Optimum, count: int) -> None:
        """For an answer, among the cells that are nearest to a tie."""
        goal, shared = self.goal, lp.duals != 0
        ties = Ties.nearest(lp, self._groups(), count, 1e-9 * goal.least_size)
        pairs = list(zip(ties, self._unsettled(lp), strict=True))
        rough = shared.sum() > FEW_CONSTRAINTS or any(len(t.cells.axes) > 1 for t in self.tables)
        if count and rough and (self.numbers.row_lower < self.numbers.row_upper)[shared].all():
            opened: list[Opened] = [(each.corners(rows), None) for each, rows in pairs]
        else:
            masks = [(each, each.cells(rows)) for each, rows in pairs]
            opened = [(each.priced.offer.cells.only(own), each.groups[own]) for each, own in masks]
        restricted = Restricted.of(self.numbers, self.tables, opened, lp.points)
        seconds = SECONDS_A_TRY * 2 ** (self.tries - 1)
        # A small try can afford to do better than it must. The first large one need only pass.
        gap = max(goal.aim, goal.allowed * (1.8 if self.tries == 2 else 0.2))
        self._solve(restricted, goal.deadline_within(seconds), gap, rough=rough)

    def _unsettled(self, lp: Optimum) -> list[Mask]:
        """The rows that have a constraint of their own on an integer that is not whole."""
        matrix, rows = self.numbers.matrix, np.zeros(self.n_rows + 1, bool)
        if len(lp.fractional):
            owner, _ = row_owners(matrix, owners_in(matrix.shape[1], self.tables))
            rows[owner[np.diff(matrix[:, lp.fractional].indptr) > 0]] = True
        return np.split(rows, np.cumsum([len(table.columns) for table in self.tables]))[:-1]

    def _prove(self) -> bool:
        """For a bound: with all candidates, each within its error. Whether to go on after that."""
        goal = self.goal
        while self.lp and goal.best is not None:
            least = goal.allowed * goal.size(goal.objective) / self.n_rows / 4
            pairs = zip(self._candidates(), self.lp.priced, strict=True)
            cuts = [own & (each.errors > least) for own, each in pairs]
            if sum(each.sum() for each in cuts) > CELLS_TO_CLOSE or not self._cut(cuts):
                break
            self._price_again()
        parts = zip(self.tables, self._candidates(), self._groups(), strict=True)
        opened: list[Opened] = [
            (table.cells.only(own), groups[own]) for table, own, groups in parts
        ]
        restricted = Restricted.of(self.numbers, self.tables, opened, None)
        seconds = SECONDS_A_TRY if self.gap <= goal.allowed else None
        run = self._solve(restricted, goal.deadline_within(seconds), goal.aim, proving=True)
        bound = run.objective if run.bound is None and run.status is Status.optimal else run.bound
        if self.sampled:
            return False
        if run.status is Status.infeasible:
            self.bound = self.goal.objective
        elif run.status in (Status.unbounded, Status.failed):
            self.verdict = run
        elif bound is not None:
            self.bound = max(self.bound, min(bound, goal.objective))
        if run.x is None or run.reason not in (None, StopReason.gap_limit) or self.gap <= goal.aim:
            return False
        x = restricted.whole(run.x)
        return self._part(x) | self._zoom(x)

    def _groups(self) -> list[Indices]:
        prices = [each.prices for each in self.lp.priced] if self.lp else [None] * len(self.tables)
        return list(map(groups_of, (table.cells for table in self.tables), prices, self.partings))

    def _part(self, x: Floats) -> bool:
        """Part the groups in which this point has left the function. Whether there are any."""
        numbers, parted = self.numbers, False
        if numbers.is_linear:
            numbers = Definitions.of(numbers, owners_in(len(x), self.tables)).eliminated(numbers)
        asks = np.isfinite(numbers.row_lower) | np.isfinite(numbers.row_upper)
        used = (numbers.cost != 0) | (asks @ abs(numbers.matrix) > 0) | (not numbers.is_linear)
        for table, partings in zip(self.tables, self.partings, strict=True):
            points, n = x[table.columns], table.cells.n_inputs
            cells = table.cells.only(table.cells.least(table.cells.distances(points)))
            misses = np.abs(cells.mixtures(points) - points) * used[table.columns]
            off = (misses > np.pad(cells.errors, [(0, 0), (n, 0)]) + 1e-8 * table.cells.ranges).any(
                axis=1
            )
            if off.any():
                partings.append(np.where(off[:, None], points, np.nan))
                parted = True
        return parted

    def _zoom(self, x: Floats) -> bool:
        """Cut the cells at and next to this point, again and again. Whether any could be."""
        cut = False
        for _ in range(ZOOMS):
            cuts = []
            for table in self.tables:
                cells = table.cells
                sizes = ((cells.upper - cells.lower) / cells.ranges[: cells.n_inputs]).max(axis=1)
                doubtful = (cells.errors > 1e-9 * cells.ranges[cells.n_inputs :]).any(axis=1)
                cuts.append(
                    (cells.distances(x[table.columns]) <= sizes * 0.6) & (doubtful | cells.twisted)
                )
            cut |= self._cut(cuts)
        self._price_again()
        return cut

    def _solve(
        self,
        restricted: Restricted,
        deadline: Deadline,
        gap: float,
        *,
        proving: bool = False,
        rough: bool = False,
    ) -> Run:
        """And keep the answer, if the models bear it out and it is the best so far."""
        config, start = replace(self.goal.config, rel_gap=gap / 2), self.start if proving else None
        with progress.task("Choosing among the cells", 1) as advance:
            run, chosen = restricted.solve(
                config, deadline, self.goal.sign, proving, start, rough, self.goal.branch_early
            )
            advance(1)
        self.goal.runs.append(run)
        if run.x is not None:
            x = restricted.borne_out(run.x, chosen, SolverConfig(config.name))
            if x is not None and (objective := self.numbers.objective(x)) < self.goal.objective:
                self.start = self.goal.best = x
                self.goal.objective = objective
        if run.reason is StopReason.interrupted:
            raise KeyboardInterrupt
        return run
