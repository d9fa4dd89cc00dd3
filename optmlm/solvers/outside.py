"""What all outside solvers share: predictions through one scaled Pyomo model, reused."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from optmlm.arrays import Floats
from optmlm.formulations import Formulation, ProblemClass
from optmlm.results import Result, Status, conflict_message
from optmlm.solvers.base import Locations, Locator, Request
from optmlm.solvers.scaled import Part, ScaledGroup
from optmlm.solvers.session import Deadline, Session, report, total_effort

if TYPE_CHECKING:
    from optmlm.solvers.standard_form import StandardForm


class OutsideSolver(ABC):
    name: str
    solves: frozenset[ProblemClass]
    how_to_install: str

    @abstractmethod
    def version(self) -> str | None: ...

    @abstractmethod
    def check_options(self, options: Mapping[str, Any]) -> None: ...

    @abstractmethod
    def open(self, form: "StandardForm", request: Request) -> Session: ...

    def locator(self, formulation: Formulation, anchors: Floats, request: Request) -> Locator:
        restrictions, n_outputs = request.restrictions, anchors.shape[1]
        slices = formulation.groups(n_outputs)
        if restrictions is not None and restrictions.couple:
            slices = [slice(0, n_outputs)]
        if request.config.abs_gap is not None:
            share = request.config.abs_gap / len(slices)
            request = replace(request, config=replace(request.config, abs_gap=share))
        groups = [ScaledGroup(self.open, formulation, anchors, each, request) for each in slices]

        def locate(distances: Floats, bounds: Floats | None = None) -> Locations:
            y = np.full((len(distances), n_outputs), np.nan)
            intervals = np.full((*y.shape, 2), np.nan)
            reports = []
            for query, estimates in enumerate(distances):
                own = restrictions
                if restrictions is not None and bounds is not None:
                    own = restrictions.within(bounds[query])
                for group in groups:
                    group.prepare(estimates, own)
                started, deadline = perf_counter(), Deadline(request.config.time_limit)
                parts = [group.solve(deadline) for group in groups]
                reports.append(_report(self.name, parts, perf_counter() - started))
                if all(part.run.x is not None for part in parts):
                    y[query] = np.concatenate([part.y for part in parts])
                    intervals[query] = np.vstack([part.interval for part in parts])
                if own is not None:
                    y[query] = np.clip(y[query], *own.bounds.T)
            return Locations(y, intervals, reports)

        return locate


def _report(solver: str, parts: list[Part], seconds: float) -> Result:
    """Independent groups as one problem: the worst status, and the sum of the bounds."""
    runs = [part.run for part in parts]
    worst = max(runs, key=lambda run: list(Status).index(run.status))
    bounds = [run.bound for run in runs if run.bound is not None]
    bound = sum(bounds) if len(bounds) == len(runs) else None
    result = report(solver, total_effort(replace(worst, bound=bound), runs), seconds)
    if result.status in (Status.infeasible, Status.unbounded):
        conflict = next(filter(None, (part.conflict for part in parts)), ())
        if not conflict:
            message = f"the solver called the problem {result.status}, which it is not"
            return replace(result, status=Status.failed, message=message)
        return replace(result, conflict=conflict, message=conflict_message(conflict))
    duals = [part.duals for part in parts if part.duals is not None]
    return replace(result, duals=np.vstack(duals)) if len(duals) == len(parts) else result
