"""The protocol that every solver follows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from optmlm.arrays import Floats
from optmlm.formulations import Formulation, ProblemClass
from optmlm.formulations.restrictions import Restrictions
from optmlm.results import Result, Status
from optmlm.solvers.config import SolverConfig


@dataclass(frozen=True)
class Request:
    config: SolverConfig
    break_ties: bool = True
    details: bool = True
    """Whether to spend time on the log, and on ends of intervals that no tie-break needs."""
    restrictions: Restrictions | None = None


@dataclass(frozen=True)
class Locations:
    """The answers to Q queries. NaN stands for "not available"."""

    y: Floats
    intervals: Floats
    reports: Sequence[Result]
    """For each query, its result without the point."""

    def brief(self) -> "Locations":
        """Without the logs and duals, for which a table of many rows has no use."""
        if self.reports[0].log is None:
            return self
        return replace(
            self, reports=[replace(report, log=None, duals=None) for report in self.reports]
        )

    def result(self, query: int, objective: float) -> Result:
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
    def __call__(self, distances: Floats, bounds: Floats | None = None) -> Locations:
        """Solve for (Q, G, K) distances. The (Q, S, 2) bounds add to the request's own."""


class Solver(Protocol):
    name: str
    solves: frozenset[ProblemClass]
    how_to_install: str

    def version(self) -> str | None:
        """None if the solver is not installed."""

    def check_options(self, options: Mapping[str, Any]) -> None:
        """Raise InputError for a native option that the solver would not honour."""

    def locator(self, formulation: Formulation, anchors: Floats, request: Request) -> Locator:
        """Do once the work that all queries share."""
