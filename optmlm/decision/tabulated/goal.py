"""What the branches of one search share: when to stop, and the best answer so far."""

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.embedding.tabulation.rows import Tabulated
from optmlm.solvers import SolverConfig
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.run import Deadline, Run

CLOSED_GAP, TABLE_GAP = 1e-6, 1e-4
"""The search aims at the first. A table of rows, or a sampled surface, may end at the second."""
PATIENCE = 20.0
"""Seconds after which such a table ends with the answer that it has, if no limit was given."""


class Goal:
    def __init__(
        self,
        numbers: LinearData,
        tables: list[Tabulated],
        config: SolverConfig,
        deadline: Deadline,
        sign: int,
        branch_early: bool = False,
    ) -> None:
        self.config, self.deadline, self.sign = config, deadline, sign
        self.branch_early = branch_early
        self.aim = max(config.rel_gap or 0, CLOSED_GAP)
        lenient = config.rel_gap is None and any(
            t.in_table or (len(t.cells.axes) > 1 and t.cells.errors.any()) for t in tables
        )
        self.allowed = TABLE_GAP if lenient else self.aim
        self.patience = PATIENCE if lenient and deadline.seconds_left() is None else None
        self._patient = Deadline(self.patience)
        terms = [np.abs(numbers.cost[each.columns] * each.cells.ranges).max() for each in tables]
        self.least_size = 0.01 * (max(terms) or min(np.abs(numbers.cost).max(), 1) or 1)
        """An objective nearer to 0 than this is judged as if it were this large."""
        self.best: Floats | None = None
        self.objective = np.inf
        self.runs: list[Run] = []

    def deadline_within(self, seconds: float | None) -> Deadline:
        limits = [seconds, self.deadline.seconds_left()]
        limits += [self._patient.seconds_left()] * (self.best is not None)
        return Deadline(min((each for each in limits if each is not None), default=None))

    def size(self, objective: float) -> float:
        return max(abs(objective), self.least_size)

    def gap(self, bound: float) -> float:
        if self.best is None:
            return np.inf if bound < np.inf else 0.0
        distance = self.objective - bound
        return (
            0.0 if distance <= (self.config.abs_gap or 0) else distance / self.size(self.objective)
        )
