"""What a solver of multilateration problems offers, be it a closed form or an outside solver."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.formulations import Formulation, ProblemClass
from optmlm.formulations.restrictions import Restrictions
from optmlm.results import Result, Status
from optmlm.solvers.config import SolveOptions


@dataclass(frozen=True)
class LocateOptions(SolveOptions):
    """`SolveOptions` for a prediction's problem, with any bounds and constraints on the point."""

    restrictions: Restrictions | None = None


@dataclass(frozen=True)
class BatchResult:
    """The answers to Q queries with S outputs each.

    Attributes:
        y: The points, of shape (Q, S). NaN stands for "not available".
        intervals: Each output's range over all optima, of shape (Q, S, 2).
        reports: For each query, its result without the point.
    """

    y: Floats
    intervals: Floats
    reports: Sequence[Result]

    def brief(self) -> "BatchResult":
        """Without the logs and the duals, for which a table of many rows has no use."""
        if self.reports[0].log is None:
            return self
        reports = [replace(report, log=None, duals=None) for report in self.reports]
        return replace(self, reports=reports)

    def unproven(self) -> list[tuple[int, Result]]:
        """The position and report of each query that was not solved to optimality."""
        optimal = Status.optimal
        return [(q, each) for q, each in enumerate(self.reports) if each.status is not optimal]

    def result(self, query: int, objective: float) -> Result:
        """One query's report with its point, if it has one, and the objective there."""
        report, y, interval = self.reports[query], self.y[query], self.intervals[query]
        if np.isnan(y).any():
            return report
        proven = report.bound is None and report.status is Status.optimal
        return replace(
            report,
            y=y,
            interval=None if np.isnan(interval).any() else interval,
            objective=objective,
            bound=objective if proven else report.bound,
        )


class Locator(Protocol):
    """A solver that is set up for one set of anchors. `Solver.locator` makes one."""

    def __call__(self, distances: Floats, bounds: Floats | None = None) -> BatchResult:
        """Solve for (Q, G, K) distances. The (Q, S, 2) bounds add to the request's own."""


class Solver(Protocol):
    """What a solver of predictions offers. `SOLVERS` holds them all by name.

    Attributes:
        name: The name by which users ask for it.
        solves: The classes of problem that it takes.
        how_to_install: A sentence for the user who lacks it.
        has_closed_forms: If so, it solves many queries at once, and on several threads.
    """

    name: str
    solves: frozenset[ProblemClass]
    how_to_install: str
    has_closed_forms: bool

    def version(self) -> str | None:
        """None if the solver is not installed."""

    def check_options(self, options: Mapping[str, Any]) -> None:
        """Refuse a native option that the solver would not honour."""

    def locator(self, formulation: Formulation, anchors: Floats, request: LocateOptions) -> Locator:
        """Do once the work that all queries share."""
